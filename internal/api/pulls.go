package api

import (
	"cmp"
	"context"
	"strconv"

	"varve.example/varve/internal/pull"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

func (a *api) pullRoutes() {
	const all, one = repoPath + "/pulls", repoPath + "/pulls/{pull_request}"
	reads(a, op{"GET", all, "listPullRequests", "List pull requests, newest first", 200}, listPulls)
	writes(a, op{"POST", all, "createPullRequest", "Open a pull request", 201}, createPull)
	reads(a, op{"GET", one, "getPullRequest", "Describe a pull request", 200}, getPull)
	writes(a, op{"PATCH", one, "updatePullRequest", "Reword, close or reopen a pull request", 200}, updatePull)
	writes(a, op{"PUT", one + "/merge", "mergePullRequest", "Merge a pull request", 200}, mergePull)
	writes(a, op{"PUT", one + "/approval", "approvePullRequest", "Approve a pull request as it is now", 200}, approvePull)
	writes(a, op{"DELETE", one + "/approval", "unapprovePullRequest", "Take the caller's approval back", 200}, unapprovePull)
	reads(a, op{"GET", one + "/comments", "listComments", "List the comments on a pull request, oldest first", 200}, listComments)
	writes(a, op{"POST", one + "/comments", "createComment", "Comment on a pull request", 201}, createComment)
	reads(a, op{"GET", one + "/checks", "checkPullRequest", "Run the checks on what a pull request would make, or has made", 200}, checkPull)
}

// OnPull is the parameters that name a pull request.
type OnPull struct {
	InRepo
	ID string `path:"pull_request"`
}

func (OnPull) forced() bool { return false }

type pullBody[B any] struct {
	OnPull
	Body B
}

func toPull(p *pull.Pull) (wire.Pull, string) {
	out := wire.Pull{
		ID: p.ID(), Title: p.Title, Description: p.Description, Status: string(p.Status), Author: p.Author, From: p.From, Source: p.Source, Dest: p.Dest,
		Created: p.Created.UTC(), Closed: p.Closed.UTC(), MergedCommitID: p.Made, SourceCommitID: p.Head, Needs: p.Needs, Comments: p.Comments,
		Approvals: make([]wire.Approval, len(p.Approvals)),
	}
	for i, a := range p.Approvals {
		out.Approvals[i] = wire.Approval{User: a.User, CommitID: a.Commit, Time: a.Time.UTC(), Void: a.Commit != p.Head}
	}
	return out, out.ID
}

var replyPull = replyOf(toPull)

func listPulls(ctx context.Context, r *service.Reader, in *struct {
	InRepo
	Prefixed
	Status string `query:"status" enum:"open,closed,merged,all" default:"all"`
},
) (*reply[wire.List[wire.Pull]], error) {
	q := pull.Query{Prefix: in.Prefix, After: in.After, Limit: in.limit()}
	if in.Status != "all" {
		q.Status = pull.Status(in.Status)
	}
	found, more, err := r.Pulls(ctx, q)
	return listOf(found, more, toPull), err
}

type pullCreation struct {
	InRepo
	Body wire.PullCreation
}

func (pullCreation) forced() bool { return false }

func createPull(ctx context.Context, w *service.Writer, in *pullCreation) (*reply[wire.Pull], error) {
	b := in.Body
	return replyPull(w.OpenPull(ctx, pull.Pull{Title: b.Title, Description: b.Description, From: b.From, Source: b.Source, Dest: b.Dest}))
}

func getPull(ctx context.Context, r *service.Reader, in *OnPull) (*reply[wire.Pull], error) {
	return replyPull(r.Pull(ctx, in.ID))
}

func updatePull(ctx context.Context, w *service.Writer, in *pullBody[wire.PullEdit]) (*reply[wire.Pull], error) {
	return replyPull(w.EditPull(ctx, in.ID, pull.Edit{Title: in.Body.Title, Description: in.Body.Description, Status: pull.Status(in.Body.Status)}, in.Body.Offer))
}

func mergePull(ctx context.Context, w *service.Writer, in *pullBody[*wire.PullMerge]) (*reply[wire.MergeResult], error) {
	b := cmp.Or(in.Body, &wire.PullMerge{})
	how, err := toResolution(b.Resolution)
	if err != nil {
		return nil, err
	}
	return replyMerge(w.Overriding(b.Reason).MergePull(ctx, in.ID, b.CommitID, repo.Merge{Resolution: how, Squash: b.SquashMerge, Note: toNote(b.Note, false)}))
}

func approvePull(ctx context.Context, w *service.Writer, in *pullBody[*wire.Seen]) (*reply[wire.Pull], error) {
	return replyPull(w.Approve(ctx, in.ID, cmp.Or(in.Body, &wire.Seen{}).CommitID))
}

func unapprovePull(ctx context.Context, w *service.Writer, in *OnPull) (*reply[wire.Pull], error) {
	return replyPull(w.Unapprove(ctx, in.ID))
}

func toComment(c pull.Comment) (wire.Comment, string) {
	id := strconv.FormatInt(c.Number, 10)
	return wire.Comment{ID: id, Author: c.Author, Text: c.Text, Time: c.Time.UTC()}, id
}

func listComments(ctx context.Context, r *service.Reader, in *struct {
	OnPull
	Paged
},
) (*reply[wire.List[wire.Comment]], error) {
	found, more, err := r.Comments(ctx, in.ID, in.After, in.limit())
	return listOf(found, more, toComment), err
}

func createComment(ctx context.Context, w *service.Writer, in *pullBody[wire.CommentCreation]) (*reply[wire.Comment], error) {
	return replyOf(toComment)(w.Comment(ctx, in.ID, in.Body.Text))
}

func checkPull(ctx context.Context, r *service.Reader, in *OnPull) (*reply[*wire.CheckReport], error) {
	report, err := r.CheckPull(ctx, in.ID)
	return replyWith(report), err
}
