package wire

import "time"

// The statuses of a pull request.
const (
	PullOpen   = "open"
	PullClosed = "closed"
	PullMerged = "merged"
)

// Pull is a pull request.
type Pull struct {
	ID             string     `json:"id"`
	Title          string     `json:"title"`
	Description    string     `json:"description"`
	Status         string     `json:"status" enum:"open,closed,merged"`
	Author         string     `json:"author"`
	From           string     `json:"source_repository,omitempty" doc:"The relative that has the source, unless this repository does. Varve's own."`
	Source         string     `json:"source_branch"`
	Dest           string     `json:"destination_branch"`
	Created        time.Time  `json:"creation_date"`
	Closed         time.Time  `json:"closed_date,omitzero" required:"false"`
	MergedCommitID string     `json:"merged_commit_id,omitempty"`
	SourceCommitID string     `json:"source_commit_id,omitempty" doc:"The source's head now, or when it was closed or merged. Varve's own."`
	Approvals      []Approval `json:"approvals" nullable:"false" doc:"Varve's own."`
	Needs          int64      `json:"approvals_needed" doc:"By the destination's rules, while it is open. Varve's own."`
	Comments       int64      `json:"comments" doc:"How many it has. Varve's own."`
}

// Approval is a user's consent to one commit of a pull request's source.
type Approval struct {
	User     string    `json:"user"`
	CommitID string    `json:"commit_id"`
	Time     time.Time `json:"time"`
	Void     bool      `json:"void" doc:"The source has moved since."`
}

// PullCreation asks for a pull request.
type PullCreation struct {
	Title       string `json:"title"`
	Description string `json:"description,omitempty"`
	From        string `json:"source_repository,omitempty" doc:"A fork, the origin or a sibling that has the source. Varve's own."`
	Source      string `json:"source_branch"`
	Dest        string `json:"destination_branch"`
}

// PullEdit changes a pull request. What is left out stays.
type PullEdit struct {
	Title       *string `json:"title,omitempty"`
	Description *string `json:"description,omitempty"`
	Status      string  `json:"status,omitempty" doc:"open or closed."`
	Offer       bool    `json:"offer,omitempty" doc:"Show what a source in another repository has now to those who may not read that repository. Varve's own."`
}

// Seen is in the requests about a pull request that are meant for what their sender has looked at.
type Seen struct {
	CommitID string `json:"commit_id,omitempty" doc:"Refuse it unless the source is at this commit."`
}

// PullMerge says how to merge a pull request. Varve's own.
type PullMerge struct {
	Seen
	Note
	Resolution
	SquashMerge bool `json:"squash_merge,omitempty"`
	Override
}

// Comment is one on a pull request. Varve's own.
type Comment struct {
	ID     string    `json:"id"`
	Author string    `json:"author"`
	Text   string    `json:"text"`
	Time   time.Time `json:"time"`
}

// CommentCreation asks for one.
type CommentCreation struct {
	Text string `json:"text"`
}
