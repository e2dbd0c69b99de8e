package wire

// GCRules is the retention rules that lakeFS knows of.
type GCRules struct {
	DefaultDays int64          `json:"default_retention_days" minimum:"0" doc:"Above 100,000 means forever."`
	Branches    []GCBranchRule `json:"branches"`
}

// GCBranchRule is one of GCRules.
type GCBranchRule struct {
	Branch string `json:"branch_id"`
	Days   int64  `json:"retention_days" minimum:"0"`
}

// Retention is all of a repository's rules. It takes no unknown field, as a misspelt
// rule would let data go.
type Retention struct {
	_           struct{}        `json:"-" additionalProperties:"false"`
	DefaultDays *int64          `json:"default_days,omitempty" minimum:"0" maximum:"100000" doc:"Without it, forever."`
	Branches    []RetentionRule `json:"branches,omitempty" doc:"By name, or by a pattern with * and ?."`
	Prefixes    []RetentionRule `json:"prefixes,omitempty" doc:"The longest that a path has overrides the two above."`
	Idle        []RetentionRule `json:"idle_branches,omitempty" doc:"How long a branch may go unchanged before it is deleted."`
	Version     string          `json:"version,omitempty" doc:"If it is sent, the rules must still be those that it was read with."`
}

// RetentionRule is one of Retention.
type RetentionRule struct {
	_     struct{} `json:"-" additionalProperties:"false"`
	Match string   `json:"match"`
	Days  *int64   `json:"days,omitempty" minimum:"0" maximum:"100000" doc:"Without it, forever."`
}

// JobLine is a line of the reply to a long request with progress=true. The last has
// the result, or an error and the status that it would have had.
type JobLine[T any] struct {
	Progress *Progress `json:"progress,omitempty"`
	Result   *T        `json:"result,omitempty"`
	Error    *Error    `json:"error,omitempty"`
	Status   int       `json:"status,omitempty"`
}

// Progress is how far a long request has come.
type Progress struct {
	Repository string `json:"repository,omitempty"`
	Step       string `json:"step"`
	Done       int64  `json:"done"`
}

// Some is the first of some things, and the count of them all.
type Some[T any] struct {
	First []T   `json:"first"`
	Count int64 `json:"count"`
}

// CollectionRequest asks for a collection.
type CollectionRequest struct {
	_            struct{} `json:"-" additionalProperties:"false"`
	DryRun       bool     `json:"dry_run,omitempty"`
	GraceSeconds *int64   `json:"grace_seconds,omitempty" minimum:"0" maximum:"315360000" doc:"How long condemned data stays. Without it, as the server is set."`
}

// Collection is what a collection did, or would do.
type Collection struct {
	DryRun       bool         `json:"dry_run"`
	Repositories []Collected  `json:"repositories"`
	Strangers    Some[string] `json:"strangers" doc:"Files outside all repositories that are not Varve's."`
}

// Collected is one repository's part of a Collection.
type Collected struct {
	Repository     string           `json:"repository" doc:"Empty for one that was deleted."`
	Failure        string           `json:"failure,omitempty"`
	IdleBranches   Some[IdleBranch] `json:"idle_branches"`
	Uploads        int64            `json:"abandoned_uploads"`
	Condemned      Tally            `json:"condemned" doc:"What stays readable until a later collection."`
	Removed        Tally            `json:"removed"`
	Repacked       int64            `json:"repacked_packs"`
	DeletedObjects int64            `json:"deleted_objects"`
	FreedBytes     int64            `json:"freed_bytes"`
	WaitingBytes   int64            `json:"waiting_bytes" doc:"What the condemned takes in the store."`
	Strangers      Some[string]     `json:"strangers"`
	Warnings       Some[string]     `json:"warnings"`
}

// IdleBranch is a branch whose lifetime has passed.
type IdleBranch struct {
	Name     string `json:"name"`
	CommitID string `json:"commit_id"`
	Since    int64  `json:"idle_since"`
	Rule     string `json:"rule"`
}

// Tally counts commits and versions of files.
type Tally struct {
	Commits   int64             `json:"commits"`
	Files     Some[FileVersion] `json:"files"`
	SizeBytes int64             `json:"size_bytes"`
}

// FileVersion is one of a Tally.
type FileVersion struct {
	Path      string `json:"path,omitempty" doc:"One that it had, if that is known."`
	Rule      string `json:"rule,omitempty" doc:"Without it, nothing refers to it."`
	SizeBytes int64  `json:"size_bytes"`
}

// PurgeRequest asks for a purge.
type PurgeRequest struct {
	_         struct{} `json:"-" additionalProperties:"false"`
	Path      string   `json:"path" minLength:"1"`
	Recursive bool     `json:"recursive,omitempty" doc:"Take path as a prefix."`
	AllCopies bool     `json:"all_copies,omitempty" doc:"Erase the same bytes at other paths too."`
	DryRun    bool     `json:"dry_run,omitempty"`
	Force     bool     `json:"force,omitempty" doc:"Allow it although the repository is read-only."`
}

// Place is a path of a repository, at any ref. An empty one stands for a fork that the caller may not list.
type Place struct {
	Repository string `json:"repository"`
	Path       string `json:"path"`
}

// Purged is what a purge did, or would do.
type Purged struct {
	DryRun    bool         `json:"dry_run"`
	Paths     Some[Place]  `json:"paths"`
	Copies    Some[Place]  `json:"copies" doc:"Other paths with the same bytes."`
	Sharers   Some[Place]  `json:"sharers" doc:"Other files that have, and keep, some of the same chunks."`
	Imported  Some[string] `json:"imported" doc:"Files outside the store, which their owner must delete."`
	Versions  int64        `json:"versions"`
	SizeBytes int64        `json:"size_bytes"`
	Uploads   int64        `json:"aborted_uploads"`
	Caveat    string       `json:"caveat,omitempty" doc:"Where else bytes may remain."`
}

// Checked is what fsck found.
type Checked struct {
	Sound       bool         `json:"sound"`
	Commits     int64        `json:"commits"`
	Versions    int64        `json:"versions"`
	Packs       int64        `json:"packs"`
	ReadBytes   int64        `json:"read_bytes"`
	Problems    Some[string] `json:"problems" doc:"Damage that is no one file's."`
	Hurt        Some[Hurt]   `json:"hurt"`
	HurtCommits Some[string] `json:"hurt_commits"`
	Strangers   Some[string] `json:"strangers"`
	Warnings    Some[string] `json:"warnings"`
}

// Hurt is a version of a file that cannot be read or, without a path, a part of a tree.
type Hurt struct {
	Path    string       `json:"path,omitempty"`
	Problem string       `json:"problem"`
	Commits Some[string] `json:"commits"`
	Refs    Some[string] `json:"refs"`
}

// RepositoryStats is a repository's sizes.
type RepositoryStats struct {
	LogicalBytes  int64             `json:"logical_bytes" doc:"A copy of each branch, and of each other version."`
	StoredBytes   int64             `json:"stored_bytes"`
	SavedBytes    int64             `json:"saved_bytes" doc:"Negative if more is stored."`
	ImportedBytes int64             `json:"imported_bytes" doc:"Files outside the store, which the others leave out."`
	Commits       int64             `json:"commits"`
	Branches      Some[BranchStats] `json:"branches" doc:"Those first whose deletion would free most."`
}

// BranchStats is a branch's sizes.
type BranchStats struct {
	Name       string `json:"name"`
	Files      int64  `json:"files"`
	SizeBytes  int64  `json:"size_bytes"`
	FreesBytes int64  `json:"frees_bytes" doc:"The stored bytes that no other branch or tag needs."`
}
