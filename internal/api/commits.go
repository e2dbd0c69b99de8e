package api

import (
	"context"
	"time"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

func (a *api) commitRoutes() {
	writes(a, op{"POST", branchPath + "/commits", "commit", "Commit uncommitted changes", 201}, commit)
	reads(a, op{"GET", repoPath + "/commits/{ref}", "getCommit", "Describe the commit that any ref names", 200}, getCommit)
	reads(a, op{"GET", refPath + "/commits", "logCommits", "List history, newest first", 200}, logCommits)
}

func toCommit(c *repo.Commit) (wire.Commit, string) {
	out := wire.Commit{
		ID: c.ID.String(), Parents: make([]string, len(c.Parents)), Committer: c.Committer, Message: c.Message,
		CreationDate: c.Time.Unix(), CommittedAt: c.Time, Metadata: orEmpty(c.Metadata), Generation: c.Generation, Version: 1,
	}
	for i, p := range c.Parents {
		out.Parents[i] = p.String()
	}
	if !c.Tree.IsZero() {
		out.MetaRangeID = c.Tree.String()
	}
	return out, out.ID
}

func replyCommit(c *repo.Commit, err error) (*reply[wire.Commit], error) {
	if err != nil {
		return nil, err
	}
	body, _ := toCommit(c)
	return replyWith(body), nil
}

func toNote(n wire.Note, allowEmpty bool) repo.Note {
	return repo.Note{Message: n.Message, Metadata: n.Metadata, AllowEmpty: allowEmpty}
}

type commitInput struct {
	OnBranch
	SourceMetarange string `query:"source_metarange" hidden:"true"`
	Body            wire.CommitCreation
}

func (in commitInput) forced() bool { return in.Body.Forced() }

func commit(ctx context.Context, w *service.Writer, in *commitInput) (*reply[wire.Commit], error) {
	if in.SourceMetarange != "" {
		return nil, fault.New(fault.Unsupported, "source_metarange belongs to lakeFS's file format; use restore to commit the objects of another ref")
	}
	note := toNote(in.Body.Note, in.Body.AllowEmpty)
	if in.Body.Date != nil {
		const farFuture = 1 << 40 // past the year 9999, but clear of overflow
		note.Time = time.Unix(min(max(*in.Body.Date, -farFuture), farFuture), 0).UTC()
	}
	return replyCommit(w.Commit(ctx, in.Branch, note, in.Body.Prefixes))
}

func getCommit(ctx context.Context, r *service.Reader, in *AtRef) (*reply[wire.Commit], error) {
	return replyCommit(r.Resolve(ctx, in.Ref))
}

type logInput struct {
	AtRef
	Paged
	Objects     []string  `query:"objects,explode" doc:"Only commits that changed one of these paths."`
	Prefixes    []string  `query:"prefixes,explode" doc:"Only commits that changed a path that starts with one of these."`
	Limit       bool      `query:"limit" doc:"Report no further pages."`
	FirstParent bool      `query:"first_parent"`
	Since       time.Time `query:"since"`
	StopAt      string    `query:"stop_at" doc:"A ref; its commit is the last."`
}

func logCommits(ctx context.Context, r *service.Reader, in *logInput) (*reply[wire.List[wire.Commit]], error) {
	commits, more, err := r.Log(ctx, in.Ref, repo.LogQuery{
		After: in.After, Limit: in.limit(), FirstParent: in.FirstParent, Since: in.Since, StopAt: in.StopAt,
		Paths: in.Objects, Prefixes: in.Prefixes,
	})
	return listOf(commits, more && !in.Limit, toCommit), err
}
