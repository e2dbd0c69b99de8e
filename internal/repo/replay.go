package repo

import (
	"cmp"
	"context"
	"fmt"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/tree"
)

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
