package repo

import (
	"context"
	"maps"
	"slices"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

// Batch is writes that reach a branch's uncommitted changes together or not at all. The caller must Close it.
type Batch struct {
	r       *Repo
	content *store.Draft
	fresh   map[*Entry]bool
}

// NewBatch starts one.
func (r *Repo) NewBatch() *Batch { return &Batch{r, r.data.NewDraft(), map[*Entry]bool{}} }

// Close discards what was not staged.
func (b *Batch) Close(ctx context.Context) { b.content.Close(ctx) }

// Store returns an object with new bytes, for Stage. like is an earlier version of it, or nil.
func (b *Batch) Store(ctx context.Context, body Body, a Attributes, like *Entry) (*Entry, error) {
	if err := a.check(); err != nil {
		return nil, err
	}
	body.contentType = a.ContentType
	written, err := b.r.write(ctx, b.content, body, b.r.newObjectName(), func() (store.Hint, error) { return hintFrom(like, 0), nil })
	e := newEntry(written, a)
	b.fresh[e] = true
	return e, err
}

// ErrMoved means that a branch is no longer as a Batch expected it.
var ErrMoved = fault.New(fault.Precondition, "the branch has changed meanwhile")

// Stage puts objects at paths, or for nil deletes them. It returns ErrMoved unless the branch
// is still like seen at each of some files or folders. Only the changed paths themselves are
// held against other kinds of write, but no other Batch can come in between.
func (b *Batch) Stage(ctx context.Context, branch string, changes map[string]*Entry, seen Tree, within []string) error {
	if len(changes) > MaxChanges {
		return fault.New(fault.TooLarge, "a transaction may change %d files", MaxChanges)
	}
	if err := b.content.Finish(ctx); err != nil {
		return err
	}
	paths, removed := slices.Sorted(maps.Keys(changes)), 0
	err := b.r.staging(ctx, branch, func(s *stager) error {
		if err := s.mustBeLike(ctx, seen, within, paths); err != nil {
			return err
		}
		removed = 0
		for _, path := range paths {
			err := checkPath(path)
			switch e := changes[path]; {
			case err != nil:
			case e == nil:
				removed, err = removed+1, s.remove(ctx, path)
			default:
				if err = s.put(ctx, path, e, Condition{}); err == nil && !b.fresh[e] {
					err = b.r.reuse(ctx, s.tx, path, e)
				}
			}
			if err != nil {
				return err
			}
		}
		return b.content.Publish(ctx, s.tx)
	})
	if err == nil && removed > 0 {
		b.r.addLitter(branch, removed)
	}
	return err
}

func (s *stager) mustBeLike(ctx context.Context, seen Tree, within, paths []string) error {
	head, err := s.r.readBranch(ctx, s.tx, s.branch)
	if err != nil {
		return err
	}
	v := s.r.viewOf(s.tx.Unchecked(), s.branch, branchState{head, s.stage})
	for _, path := range within {
		for _, paths := range fileOrFolder(path) {
			var changed *tree.Change
			now, err := v.freeze(ctx, paths, -1)
			if err == nil {
				changed, err = first(seen.changes(ctx, now, paths))
			}
			if changed != nil {
				err = ErrMoved
			}
			if err != nil {
				return err
			}
		}
	}
	keys := make([][]byte, len(paths))
	for i, path := range paths {
		keys[i] = s.r.stagedKey(s.stage.open, path)
	}
	if _, err := s.tx.GetMany(ctx, keys); err != nil {
		return err
	}
	_, err = CountIn(ctx, s.tx, s.r.key(keyspace.Counters, nil), func(n int64) int64 { return n + 1 })
	return err
}

// TakeTurn waits until nobody on this server works out a write to the branch that takes long,
// and that another would outdate. The caller must call done.
func (r *Repo) TakeTurn(ctx context.Context, branch string) (done func(), _ error) {
	return r.c.turns.take(ctx, branchKey{r.id, branch})
}
