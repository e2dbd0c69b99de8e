// Package wire has the JSON bodies of the REST API, for its server and its
// client. They follow lakeFS's shapes; fields marked "Varve's own" are additions.
// Times are Unix seconds unless they have the type time.Time.
package wire

// Base is the path under which the API is served.
const Base = "/api/v1"

// MaxPage is the most items in one page of a listing.
const MaxPage = 1000

// Error is the body of every failure.
type Error struct {
	Message            string          `json:"message"`
	Conflicts          []string        `json:"conflicts,omitempty" doc:"The first 1,000 paths in conflict. Varve's own."`
	Uncertain          bool            `json:"uncertain,omitempty" doc:"The write may have been made all the same. Varve's own."`
	Retry              bool            `json:"retry,omitempty" doc:"A SQL transaction was rolled back, and may be run again. Varve's own."`
	ConflictCount      int             `json:"conflict_count,omitempty" doc:"Varve's own."`
	TableConflicts     []TableConflict `json:"table_conflicts,omitempty" doc:"The first 1,000 conflicts inside those paths. Varve's own."`
	TableConflictCount int             `json:"table_conflict_count,omitempty" doc:"Varve's own."`
	Copies             *Some[Place]    `json:"copies,omitempty" doc:"The other paths that a purge would erase. Varve's own."`
	Checks             *CheckReport    `json:"checks,omitempty" doc:"The checks that have failed. Varve's own."`
}

// Pagination says how a listing goes on.
type Pagination struct {
	HasMore    bool   `json:"has_more"`
	NextOffset string `json:"next_offset" doc:"The value of after for the next page."`
	Results    int    `json:"results"`
	MaxPerPage int    `json:"max_per_page"`
}

// List is one page of a listing.
type List[T any] struct {
	Pagination Pagination `json:"pagination"`
	Results    []T        `json:"results" nullable:"false"`
}

// Repository is a repository.
type Repository struct {
	ID               string `json:"id"`
	CreationDate     int64  `json:"creation_date"`
	DefaultBranch    string `json:"default_branch"`
	StorageNamespace string `json:"storage_namespace"`
	ReadOnly         bool   `json:"read_only"`
	Layout           string `json:"layout" doc:"Varve's own."`
	ForkOf           string `json:"fork_of,omitempty" doc:"The name of its origin, if it is a fork. Varve's own."`
	OriginDeleted    bool   `json:"origin_deleted,omitempty" doc:"Varve's own."`
}

// ForkCreation asks for a fork. Varve's own.
type ForkCreation struct {
	Name string `json:"name"`
}

// RepositoryCreation asks for a new repository.
type RepositoryCreation struct {
	Name             string `json:"name"`
	StorageNamespace string `json:"storage_namespace,omitempty" doc:"A prefix in a bucket that the server allows; or local://NAME or none, for the server's own store."`
	StorageID        string `json:"storage_id,omitempty" doc:"Must be empty."`
	DefaultBranch    string `json:"default_branch,omitempty"`
	ReadOnly         bool   `json:"read_only,omitempty"`
	SampleData       bool   `json:"sample_data,omitempty"`
	Layout           string `json:"layout,omitempty" doc:"packed or plain; by default as the server is set. Varve's own."`
}

// RepositoryMetadataSet adds to a repository's metadata.
type RepositoryMetadataSet struct {
	Metadata map[string]string `json:"metadata"`
}

// RepositoryMetadataKeys removes from a repository's metadata.
type RepositoryMetadataKeys struct {
	Keys []string `json:"keys"`
}

// Ref is a branch or a tag.
type Ref struct {
	ID       string `json:"id" doc:"Its name."`
	CommitID string `json:"commit_id"`
}

// Force is in every request that changes a repository.
type Force struct {
	Force bool `json:"force,omitempty" doc:"Allow it although the repository is read-only."`
}

// Forced returns the field, for code that takes any such request.
func (f Force) Forced() bool { return f.Force }

// BranchCreation asks for a new branch.
type BranchCreation struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	Hidden bool   `json:"hidden,omitempty"`
	Override
	Force
}

// TagCreation asks for a new tag.
type TagCreation struct {
	ID  string `json:"id"`
	Ref string `json:"ref"`
	Override
	Force
}
