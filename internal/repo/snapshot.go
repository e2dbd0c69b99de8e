package repo

import (
	"context"
	"errors"
	"slices"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/tree"
)

// Snapshot is a ref as it was at one moment. It holds nothing open.
type Snapshot struct {
	Tree
	Head *Commit
	// Branch is set if the ref is one, with its uncommitted changes.
	Branch string
}

// snapshotRows is the most staging rows that a Snapshot copies before it has them folded.
const snapshotRows = 4096

// Snapshot returns a ref as it is now.
func (r *Repo) Snapshot(ctx context.Context, ref string) (Snapshot, error) {
	s, err := r.snapshot(ctx, ref, snapshotRows)
	if errors.Is(err, errUnsettled) {
		// If that fails, as on a full disk, the rows may still be few enough.
		_ = r.settleInQueue(ctx, s.Branch)
		if s, err = r.snapshot(ctx, ref, MaxChanges); errors.Is(err, errUnsettled) {
			err = fault.New(fault.Unavailable, "%s has too many new uncommitted changes to be read at one moment; try again", ref)
		}
	}
	return s, err
}

func (r *Repo) snapshot(ctx context.Context, ref string, maxRows int) (s Snapshot, _ error) {
	err := r.read(ctx, func(snap kv.Reader) error {
		t, err := r.resolve(ctx, snap, ref)
		if err != nil {
			return err
		}
		v, err := r.viewAt(ctx, snap, t)
		if s.Branch = t.branch; err == nil {
			s.Tree, err = v.freeze(ctx, tree.Range{}, maxRows)
		}
		if err == nil {
			s.Head, err = r.commit(ctx, t.head)
		}
		return err
	})
	return s, err
}

// freeze returns a tree that is like the view within a range.
func (v *view) freeze(ctx context.Context, paths tree.Range, maxRows int) (Tree, error) {
	t := Tree{trees: v.trees, root: v.root}
	for e, err := range v.over(ctx, each[tree.Entry](nil), paths) {
		if err == nil && len(t.over) == maxRows {
			err = errUnsettled
		}
		if err != nil {
			return t, err
		}
		t.over = append(t.over, tree.Entry{Key: e.Key, Value: slices.Clone(e.Value)})
	}
	return t, nil
}
