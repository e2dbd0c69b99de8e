package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/tree"
)

// Reset drops a branch's uncommitted changes to the paths that start with prefix.
func (r *Repo) Reset(ctx context.Context, branch, prefix string) error {
	return r.reset(ctx, branch, tree.Prefix(prefix))
}

// ResetPath drops a branch's uncommitted change to one path.
func (r *Repo) ResetPath(ctx context.Context, branch, path string) error {
	return r.reset(ctx, branch, tree.Only(path))
}

func (r *Repo) reset(ctx context.Context, branch string, paths tree.Range) error {
	_, err := r.enqueue(ctx, branch, &job{alone: func(ctx context.Context) error {
		for {
			if err := r.dropChanges(ctx, branch, paths); !errors.Is(err, errUnsettled) {
				return err
			}
			if err := r.foldSealed(ctx, branch); err != nil {
				return err
			}
		}
	}})
	return fault.About(err, "reset %s", branch)
}

func (r *Repo) dropChanges(ctx context.Context, branch string, paths tree.Range) error {
	d, trees := r.draft()
	defer d.Close(ctx)
	return r.update(ctx, func(tx *kv.Txn) error {
		s, err := r.readState(ctx, tx, branch)
		if err = cmp.Or(err, r.mustBeOpen(ctx, tx, branch, Resetting)); err != nil {
			return err
		}
		if !s.sealed.IsZero() {
			return errUnsettled // another server may be folding those rows
		}
		work, err := copyRanges(ctx, trees, d, s.tree, s.workingTree(), []tree.Range{paths})
		if err != nil {
			return err
		}
		for _, g := range s.generations() {
			tx.Batch.Clears = append(tx.Batch.Clears, r.stagedRange(g, paths))
		}
		s.setWorkingTree(work)
		s.resets++
		r.putStage(tx, branch, s.stage)
		return publish(ctx, tx, d)
	})
}

// HardReset moves the head of a branch without uncommitted changes to any commit.
func (r *Repo) HardReset(ctx context.Context, branch, ref string) error {
	return r.moveHead(ctx, branch, ref, false)
}

// Follow is HardReset for a migration, which keeps even a protected branch in step with its original.
func (r *Repo) Follow(ctx context.Context, branch, ref string) error {
	return r.moveHead(ctx, branch, ref, true)
}

func (r *Repo) moveHead(ctx context.Context, branch, ref string, evenProtected bool) error {
	to, err := r.Resolve(ctx, ref)
	if err != nil {
		return err
	}
	_, err = r.enqueue(ctx, branch, &job{chained: func(ctx context.Context, l *landing) (*move, error) {
		if err := l.protection.Refusal(branch, Resetting); err != nil && !evenProtected {
			return nil, err
		}
		m, err := l.cleanMove(ctx)
		if err != nil {
			return nil, err
		}
		m.to, m.work = to, to.Tree
		return m, l.bring(ctx, m, to, to.Tree)
	}})
	return fault.About(r.unlessCollected(ctx, err, ref), "reset %s to %s", branch, ref)
}

// Restore makes a commit after which the paths that start with prefix are on
// the branch as they are at ref.
func (r *Repo) Restore(ctx context.Context, branch, ref, prefix string, note Note) (*Commit, error) {
	from, err := r.Resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	what := cmp.Or(prefix, "everything")
	note = note.with(fmt.Sprintf("Restore %s from %s", what, ref), map[string]string{"restored-from": from.ID.String()})
	c, err := r.rewrite(ctx, branch, note, func(ctx context.Context, l *landing, m *move, _ *combination) (err error) {
		if err := l.protection.Refusal(branch, Committing); err != nil {
			return err
		}
		if m.tree, err = copyRanges(ctx, l.trees, l.nodes, from.Tree, m.tree, []tree.Range{tree.Prefix(prefix)}); err != nil {
			return err
		}
		return cmp.Or(mustChange(ctx, l.trees, l.head.Tree, m.tree, note), l.bring(ctx, m, from, m.tree))
	})
	return c, fault.About(r.unlessCollected(ctx, err, ref), "restore %s on %s from %s", what, branch, ref)
}

// edit is given a move whose tree is the branch's, and changes that.
type edit func(context.Context, *landing, *move, *combination) error

// rewrite makes a commit on a branch without uncommitted changes.
func (r *Repo) rewrite(ctx context.Context, branch string, note Note, e edit) (*Commit, error) {
	if err := note.check(); err != nil {
		return nil, err
	}
	return r.pass(ctx, branch, e.planner(note))
}

func (e edit) planner(note Note) planner {
	return func(ctx context.Context, l *landing, p *passage) (*move, error) {
		m, err := l.cleanMove(ctx)
		if err != nil {
			return nil, err
		}
		if err := e(ctx, l, m, &p.combination); err != nil {
			return nil, err
		}
		m.note, m.work = note, m.tree
		return m, nil
	}
}

// Pick names the change that a commit made.
type Pick struct {
	Ref string
	// Parent is the one to compare it with, from 1. A merge commit needs it.
	Parent int
}

// ErrParentNeeded means that a Pick of a merge commit does not say which side
// is the one that was merged into.
var ErrParentNeeded = fault.New(fault.Invalid, "it is a merge commit, so parent_number must say which parent to compare it with; 1 is the branch that was merged into")

func (r *Repo) pick(ctx context.Context, p Pick) (c, parent *Commit, err error) {
	if c, err = r.Resolve(ctx, p.Ref); err != nil {
		return nil, nil, err
	}
	switch {
	case len(c.Parents) == 0:
		return nil, nil, fault.New(fault.Invalid, "it is the first commit, which has no parent")
	case p.Parent == 0 && len(c.Parents) > 1:
		return nil, nil, ErrParentNeeded
	case p.Parent < 0 || p.Parent > len(c.Parents):
		return nil, nil, fault.New(fault.Invalid, "invalid parent_number %d: the commit has %d", p.Parent, len(c.Parents))
	}
	parent, err = r.commit(ctx, c.Parents[max(p.Parent, 1)-1])
	return c, parent, err
}

// Picked visits the paths that a commit changed, and whether it removed each. It
// returns the pick by the commit's id, which cannot move meanwhile.
func (r *Repo) Picked(ctx context.Context, p Pick, visit func(path string, removed bool) error) (Pick, error) {
	c, parent, err := r.pick(ctx, p)
	if err != nil {
		return p, fault.About(err, "cherry-pick %s", p.Ref)
	}
	for change, err := range changes(ctx, r.trees, parent.Tree, c.Tree, tree.Range{}) {
		if err == nil {
			err = visit(change.Key, change.New == nil)
		}
		if err != nil {
			return p, err
		}
	}
	return Pick{c.ID.String(), p.Parent}, nil
}

// Revert makes a commit that undoes the change of another.
func (r *Repo) Revert(ctx context.Context, branch string, p Pick, how Resolution, note Note) (*Commit, error) {
	c, parent, err := r.pick(ctx, p)
	if err == nil {
		note = note.with("Revert "+p.Ref, nil)
		c, err = r.replay(ctx, branch, c.Tree, parent, how, note)
	}
	return c, fault.About(r.unlessCollected(ctx, err, p.Ref), "revert %s on %s", p.Ref, branch)
}

// CherryPick makes a commit that repeats the change of another. It has that
// one's message and metadata, unless note has its own.
func (r *Repo) CherryPick(ctx context.Context, branch string, p Pick, how Resolution, note Note) (*Commit, error) {
	c, parent, err := r.pick(ctx, p)
	if err == nil {
		if note.Metadata == nil {
			note.Metadata = c.Metadata
		}
		note = note.with(c.Message, map[string]string{"cherry-pick-origin": c.ID.String(), "cherry-pick-committer": c.Committer})
		c, err = r.replay(ctx, branch, parent.Tree, c, how, note)
	}
	return c, fault.About(r.unlessCollected(ctx, err, p.Ref), "cherry-pick %s onto %s", p.Ref, branch)
}

// replay commits on a branch the change from the tree base to source's.
func (r *Repo) replay(ctx context.Context, branch string, base digest.ID, source *Commit, how Resolution, note Note) (*Commit, error) {
	if err := how.check(); err != nil {
		return nil, err
	}
	return r.rewrite(ctx, branch, note, func(ctx context.Context, l *landing, m *move, inside *combination) error {
		if err := inside.mergeInto(ctx, l, m, how, base, source.Tree); err != nil {
			return err
		}
		return cmp.Or(mustChange(ctx, l.trees, l.head.Tree, m.tree, note), l.bring(ctx, m, source, m.tree))
	})
}
