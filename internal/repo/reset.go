package repo

import (
	"cmp"
	"context"
	"errors"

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
	return r.Update(ctx, func(tx *kv.Txn) error {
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
