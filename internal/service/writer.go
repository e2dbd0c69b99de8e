package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"varve.example/varve/internal/hook"
	"varve.example/varve/internal/lineage"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/pull"
	"varve.example/varve/internal/repo"
)

// Writer is a repository as one caller may change it. Package repo says what
// each method does.
type Writer struct {
	*Reader
	forbidden error  // why nobody may, if that is so
	override  string // the reason to pass checks and hooks by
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
	note.Committer, note.Override = w.session.User, w.override
	return note
}

// Overriding returns a Writer whose merges, reverts and cherry-picks pass by the checks, the hooks before them and
// the need for a pull request, and whose changes to refs set off no hooks. Without a reason it overrides nothing.
func (w *Writer) Overriding(reason string) *Writer {
	return &Writer{w.Reader, w.forbidden, fmt.Sprintf("%.1000s", strings.TrimSpace(reason))}
}

// noting puts the reason for an override into the audit log.
func (w *Writer) noting(i *intent) *intent {
	if w.override != "" {
		i.detail(strings.TrimPrefix(i.event.Detail+"; override: "+w.override, "; "))
	}
	return i
}

// gated is the intent of an operation that an override can get onto a branch.
func (w *Writer) gated(operation string, action policy.Action, branch, detail string) *intent {
	i := w.noting(w.onBranch(operation, action, branch).detail(detail))
	if w.override != "" {
		i.needing(policy.ManageChecks, policy.Branch(w.Name, branch))
	}
	return i
}

// Commit records uncommitted changes.
func (w *Writer) Commit(ctx context.Context, branch string, note repo.Note, prefixes []string) (*repo.Commit, error) {
	g, note := w.newGate(ctx, hook.Commit, branch), w.signed(note)
	g.staged, g.unprepared, g.event.SourceRef = true, true, branch
	return g.pass(ctx, w.onBranch("commit", policy.CreateCommit, branch, prefixes...), func(ctx context.Context, r *repo.Repo) (*repo.Commit, error) {
		var err error
		if g.copies, err = lineage.PendingIn(ctx, r, branch, prefixes); err != nil {
			return nil, err
		}
		note.Metadata = g.copies.Into(note.Metadata)
		made, err := r.Commit(ctx, branch, note, prefixes...)
		if !errors.Is(err, errUnprepared) && !errors.Is(err, repo.ErrNoChanges) { // a hook may make some
			return made, err
		}
		if failed := g.prepare(ctx, note); failed != nil || g.runs == nil && errors.Is(err, repo.ErrNoChanges) {
			return nil, cmp.Or(failed, err)
		}
		return r.Commit(ctx, branch, note, prefixes...)
	})
}

func (w *Writer) merging(m repo.Merge) *intent {
	return w.gated("merge", policy.CreateCommit, m.Dest, "from "+m.Source)
}

// Merge merges a ref, which may be a relative's, into a branch.
func (w *Writer) Merge(ctx context.Context, m repo.Merge) (*repo.Commit, error) {
	return w.merge(ctx, w.merging(m), m, nil, offer{})
}

// merge takes source, which comes with a pull request, or else what m names.
func (w *Writer) merge(ctx context.Context, i *intent, m repo.Merge, request *pull.Pull, source offer) (*repo.Commit, error) {
	g := w.newGate(ctx, hook.Merge, m.Dest)
	if g.pull, g.event.MergeSource = request, m.Source; request != nil {
		g.event.Pull = request.ID()
	}
	m.Note, m.Resolution = w.signed(m.Note), w.intoTables(ctx, m.Resolution)
	return g.pass(ctx, i, func(ctx context.Context, r *repo.Repo) (_ *repo.Commit, err error) {
		if request == nil {
			if source, err = w.sourceOf(ctx, m); err != nil {
				return nil, err
			}
		}
		m.At, g.source, g.event.SourceRef = source.commit, source.commit, source.commit.ID.String()
		if source.from != nil {
			if err := w.receive(ctx, g, source, m); err != nil {
				return nil, err
			}
		}
		return r.Merge(ctx, m)
	})
}

// PreviewMerge says what Merge would change, or how it would fail. It calls no hook.
func (w *Writer) PreviewMerge(ctx context.Context, m repo.Merge) (repo.Summary, error) {
	return perform(ctx, w.merging(m), func(context.Context) (s repo.Summary, err error) {
		source, err := w.sourceOf(ctx, m)
		if err = cmp.Or(err, w.decideBringing(ctx, source, m.Dest)); err != nil {
			return s, err
		}
		trial := &Writer{w.borrowing(source), w.forbidden, w.override}
		m.At, m.Resolution = source.commit, w.intoTables(ctx, m.Resolution)
		if s, err = trial.repo.PreviewMerge(ctx, m); err != nil || w.override != "" {
			return s, err
		}
		return s, trial.newGate(ctx, hook.Merge, m.Dest).try(ctx, m)
	})
}

// Revert undoes a commit's change.
func (w *Writer) Revert(ctx context.Context, branch string, p repo.Pick, how repo.Resolution, note repo.Note) (*repo.Commit, error) {
	i := w.gated("revert", policy.RevertBranch, branch, "of "+p.Ref)
	return w.newGate(ctx, hook.Revert, branch).pass(ctx, i, func(ctx context.Context, r *repo.Repo) (*repo.Commit, error) {
		return r.Revert(ctx, branch, p, w.intoTables(ctx, how), w.signed(note))
	})
}

// CherryPick repeats a commit's change. That can put back any old version, so it takes
// the permission for each path, unless the caller may revert the branch anyway.
func (w *Writer) CherryPick(ctx context.Context, branch string, p repo.Pick, how repo.Resolution, note repo.Note) (*repo.Commit, error) {
	i := w.gated("cherry-pick", policy.CreateCommit, branch, "of "+p.Ref)
	return w.newGate(ctx, hook.CherryPick, branch).pass(ctx, i, func(ctx context.Context, r *repo.Repo) (_ *repo.Commit, err error) {
		if w.session.decide(ctx, need{policy.RevertBranch, policy.Branch(w.Name, branch)}, branch) != nil {
			if p, err = r.Picked(ctx, p, func(path string, removed bool) error { return w.decideChange(ctx, branch, path, removed) }); err != nil {
				return nil, err
			}
		}
		return r.CherryPick(ctx, branch, p, w.intoTables(ctx, how), w.signed(note))
	})
}

// Restore commits the paths under a prefix as they are at ref.
func (w *Writer) Restore(ctx context.Context, branch, ref, prefix string, note repo.Note) (*repo.Commit, error) {
	i := w.onBranch("restore", policy.RevertBranch, branch, prefix+"*").detail("from " + ref)
	return w.newGate(ctx, hook.Commit, branch).pass(ctx, i, func(ctx context.Context, r *repo.Repo) (*repo.Commit, error) {
		return r.Restore(ctx, branch, ref, prefix, w.signed(note))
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

// Follow moves the head of a branch that a migration keeps in step. If that is
// protected, it takes what it would to lift the protection for a moment.
func (w *Writer) Follow(ctx context.Context, branch, ref string) error {
	if w.repo.Protection.Of(branch) == nil {
		return w.HardReset(ctx, branch, ref)
	}
	i := w.onBranch("hard-reset", policy.RevertBranch, branch).needing(policy.ImportHistory, w.arn()).needing(policy.SetProtection, w.arn())
	return i.detail("to "+ref+", by a migration, though it is protected").do(ctx, func(ctx context.Context) error { return w.repo.Follow(ctx, branch, ref) })
}

// Adopt adds a commit of another server's history, under its own author.
func (w *Writer) Adopt(ctx context.Context, rec repo.Record) error {
	i := w.intent("adopt-commit", rec.Branch).needing(policy.ImportHistory, w.arn()).detail(fmt.Sprintf("%s by %s", rec.ID, rec.Note.Committer))
	if rec.Branch != "" { // which it may move anywhere
		i.needing(policy.CreateCommit, policy.Branch(w.Name, rec.Branch)).needing(policy.RevertBranch, policy.Branch(w.Name, rec.Branch))
	}
	return i.do(ctx, func(ctx context.Context) error { return w.repo.Adopt(ctx, rec) })
}
