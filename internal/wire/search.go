package wire

import "time"

// The routes of search.
const (
	SearchPath  = "/search"
	RebuildPath = "/search/rebuild"
)

// The kinds of Hit.
const (
	HitRepository = "repository"
	HitPath       = "path"
	HitTable      = "table"
	HitColumn     = "column"
	HitCommit     = "commit"
	HitAuthor     = "author"
	HitBranch     = "branch"
	HitTag        = "tag"
	HitMetadata   = "metadata"
)

// HitKinds returns them all.
func HitKinds() []string {
	return []string{HitRepository, HitPath, HitTable, HitColumn, HitCommit, HitAuthor, HitBranch, HitTag, HitMetadata}
}

// Hits is one page of what a search has found, the best first.
type Hits struct {
	List[Hit]
	Indexing  bool `json:"indexing" doc:"Some commits of the repositories that were searched are not in the index yet."`
	Truncated bool `json:"truncated" doc:"This is the last page, although more would match."`
}

// Hit is something that a search has found.
type Hit struct {
	Kind       string   `json:"kind" enum:"repository,path,table,column,commit,author,branch,tag,metadata"`
	Repository string   `json:"repository"`
	Path       string   `json:"path,omitempty" doc:"The object. For a table of many files, and its columns, it is their folder, and ends in a slash."`
	Matches    []string `json:"matches,omitempty" doc:"What matched, other than the path: a name, columns, lines of a message, or key=value. 10 at most."`
	Score      int      `json:"score"`
	// Version is left out for a repository.
	Version *Version  `json:"version,omitempty" doc:"The newest commit that brought it in. For a table or columns, and with a filter, the newest that touched it."`
	History []Version `json:"history,omitempty" doc:"The newest 10 commits that added or removed it, oldest first."`
	Deleted bool      `json:"deleted,omitempty" doc:"No branch has it now."`
	// The lists have the default branch first, and then go by name.
	Branches    []string `json:"branches,omitempty" doc:"The first 10 that have it now."`
	BranchCount int      `json:"branch_count,omitempty"`
	Tags        []string `json:"tags,omitempty" doc:"The first 10 that have it."`
	TagCount    int      `json:"tag_count,omitempty"`
	// Forks and their origin have one hit between them. The fields above are those of Repository.
	Relatives     []Relative `json:"relatives,omitempty" doc:"The first 10 other repositories, of a fork and its origin, that have or had it too."`
	RelativeCount int        `json:"relative_count,omitempty"`
}

// Relative is another repository that has a Hit.
type Relative struct {
	Repository string `json:"repository"`
	Deleted    bool   `json:"deleted,omitempty" doc:"None of its branches has it now."`
}

// What a Version did to a hit.
const (
	HitAdded   = "added"
	HitChanged = "changed"
	HitRemoved = "removed"
)

// Version is a commit in a Hit. Its author and subject are only for those who may read commits.
type Version struct {
	Change   string    `json:"change,omitempty" enum:"added,changed,removed"`
	CommitID string    `json:"commit_id"`
	Time     time.Time `json:"time"`
	Author   string    `json:"author,omitempty"`
	Subject  string    `json:"subject,omitempty"`
}
