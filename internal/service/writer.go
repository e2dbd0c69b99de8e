package service

import (
	"context"
	"fmt"

	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
)

// Writer is a repository as one caller may change it. Package repo says what
// each method does.
type Writer struct {
	*Reader
	forbidden error // why nobody may, if that is so
}

func (w *Writer) intent(operation, ref string, targets ...string) *intent {
	i := w.session.intent(operation, targets...)
	i.event.Repository, i.event.Ref, i.forbidden = w.Name, ref, w.forbidden
	return i
}

// onBranch is an intent that takes one permission on a branch.
func (w *Writer) onBranch(operation string, action policy.Action, branch string, targets ...string) *intent {
	return w.intent(operation, branch, targets...).needing(action, policy.Branch(w.Name, branch))
}

// signed makes the caller the author of a commit.
func (w *Writer) signed(note repo.Note) repo.Note {
	note.Committer = w.session.User
	return note
}

// CreateBranch starts a branch.
func (w *Writer) CreateBranch(ctx context.Context, name, from string, hidden bool) (repo.Ref, error) {
	return perform(ctx, w.onBranch("create-branch", policy.CreateBranch, name).detail("from "+from), func(ctx context.Context) (repo.Ref, error) {
		return w.repo.CreateBranch(ctx, name, from, hidden)
	})
}

// DeleteBranch removes a branch. The audit log has the head that it had a moment before.
func (w *Writer) DeleteBranch(ctx context.Context, name string) error {
	i := w.onBranch("delete-branch", policy.DeleteBranch, name)
	return w.deleteRef(ctx, i, w.repo.Branch, w.repo.DeleteBranch)
}

// CreateTag names a commit.
func (w *Writer) CreateTag(ctx context.Context, name, from string) (repo.Ref, error) {
	i := w.intent("create-tag", name).needing(policy.CreateTag, policy.Tag(w.Name, name)).detail("from " + from)
	return perform(ctx, i, func(ctx context.Context) (repo.Ref, error) { return w.repo.CreateTag(ctx, name, from) })
}

// DeleteTag removes a tag. The audit log has its commit.
func (w *Writer) DeleteTag(ctx context.Context, name string) error {
	i := w.intent("delete-tag", name).needing(policy.DeleteTag, policy.Tag(w.Name, name))
	return w.deleteRef(ctx, i, w.repo.Tag, w.repo.DeleteTag)
}

func (w *Writer) deleteRef(ctx context.Context, i *intent, get func(context.Context, string) (repo.Ref, error), remove func(context.Context, string) error) error {
	if err := i.check(ctx); err != nil {
		return err
	}
	ref, err := get(ctx, i.event.Ref)
	if err != nil {
		return err
	}
	return i.detail("was at "+ref.Commit.String()).do(ctx, func(ctx context.Context) error { return remove(ctx, ref.Name) })
}

// Commit records uncommitted changes.
func (w *Writer) Commit(ctx context.Context, branch string, note repo.Note, prefixes []string) (*repo.Commit, error) {
	return perform(ctx, w.onBranch("commit", policy.CreateCommit, branch, prefixes...), func(ctx context.Context) (*repo.Commit, error) {
		return w.repo.Commit(ctx, branch, w.signed(note), prefixes...)
	})
}

func (w *Writer) merging(m repo.Merge) *intent {
	return w.onBranch("merge", policy.CreateCommit, m.Dest).detail("from " + m.Source)
}

// Merge merges a ref into a branch.
func (w *Writer) Merge(ctx context.Context, m repo.Merge) (*repo.Commit, error) {
	m.Note, m.Resolution = w.signed(m.Note), w.intoTables(ctx, m.Resolution)
	return perform(ctx, w.merging(m), func(ctx context.Context) (*repo.Commit, error) { return w.repo.Merge(ctx, m) })
}

// PreviewMerge says what Merge would change, or how it would fail.
func (w *Writer) PreviewMerge(ctx context.Context, m repo.Merge) (repo.Summary, error) {
	if err := w.merging(m).check(ctx); err != nil {
		return repo.Summary{}, err
	}
	m.Resolution = w.intoTables(ctx, m.Resolution)
	return w.repo.PreviewMerge(ctx, m)
}

// Revert undoes a commit's change.
func (w *Writer) Revert(ctx context.Context, branch string, p repo.Pick, how repo.Resolution, note repo.Note) (*repo.Commit, error) {
	return perform(ctx, w.onBranch("revert", policy.RevertBranch, branch).detail("of "+p.Ref), func(ctx context.Context) (*repo.Commit, error) {
		return w.repo.Revert(ctx, branch, p, w.intoTables(ctx, how), w.signed(note))
	})
}

// CherryPick repeats a commit's change. That can put back any old version, so it takes
// the permission for each path, unless the caller may revert the branch anyway.
func (w *Writer) CherryPick(ctx context.Context, branch string, p repo.Pick, how repo.Resolution, note repo.Note) (*repo.Commit, error) {
	return perform(ctx, w.onBranch("cherry-pick", policy.CreateCommit, branch).detail("of "+p.Ref), func(ctx context.Context) (_ *repo.Commit, err error) {
		if w.session.decide(ctx, need{policy.RevertBranch, policy.Branch(w.Name, branch)}, branch) != nil {
			if p, err = w.repo.Picked(ctx, p, func(path string, removed bool) error { return w.decideChange(ctx, branch, path, removed) }); err != nil {
				return nil, err
			}
		}
		return w.repo.CherryPick(ctx, branch, p, w.intoTables(ctx, how), w.signed(note))
	})
}

// Restore commits the paths under a prefix as they are at ref.
func (w *Writer) Restore(ctx context.Context, branch, ref, prefix string, note repo.Note) (*repo.Commit, error) {
	return perform(ctx, w.onBranch("restore", policy.RevertBranch, branch, prefix+"*").detail("from "+ref), func(ctx context.Context) (*repo.Commit, error) {
		return w.repo.Restore(ctx, branch, ref, prefix, w.signed(note))
	})
}

// Reset drops the uncommitted changes under a prefix.
func (w *Writer) Reset(ctx context.Context, branch, prefix string) error {
	return w.onBranch("reset", policy.RevertBranch, branch, prefix+"*").do(ctx, func(ctx context.Context) error { return w.repo.Reset(ctx, branch, prefix) })
}

// ResetPath drops the uncommitted change to one path.
func (w *Writer) ResetPath(ctx context.Context, branch, path string) error {
	return w.onBranch("reset", policy.RevertBranch, branch, path).do(ctx, func(ctx context.Context) error { return w.repo.ResetPath(ctx, branch, path) })
}

// HardReset moves a branch's head.
func (w *Writer) HardReset(ctx context.Context, branch, ref string) error {
	return w.onBranch("hard-reset", policy.RevertBranch, branch).detail("to "+ref).do(ctx, func(ctx context.Context) error { return w.repo.HardReset(ctx, branch, ref) })
}

// Adopt adds a commit of another server's history, under its own author.
func (w *Writer) Adopt(ctx context.Context, rec repo.Record) error {
	i := w.intent("adopt-commit", rec.Branch).needing(policy.ImportHistory, w.arn()).detail(fmt.Sprintf("%s by %s", rec.ID, rec.Note.Committer))
	if rec.Branch != "" { // which it may move anywhere
		i.needing(policy.CreateCommit, policy.Branch(w.Name, rec.Branch)).needing(policy.RevertBranch, policy.Branch(w.Name, rec.Branch))
	}
	return i.do(ctx, func(ctx context.Context) error { return w.repo.Adopt(ctx, rec) })
}
