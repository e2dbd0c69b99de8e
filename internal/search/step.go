package search

import (
	"cmp"
	"context"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
)

// cursor says that a lane has so many commits whole, and of the next the paths below from.
type cursor struct {
	done int
	from string
}

func (t *tx) cursor(a area) (c cursor) {
	t.read(a.key(cursorRow), func(r *codec.Reader) { c = cursor{int(r.Uint()), r.Text()} })
	return c
}

// step is one batch of a lane, which moves its cursor too.
type step struct {
	*tx
	area
	cursor
	last int // the highest commit
	r    *repo.Repo
	docs *appender
	// attempts counts the steps that have failed here.
	attempts int
}

// stepEach takes one step in each store, so that a large import holds up no other repository.
func (e *edition) stepEach(l lane, f *failures, take func(*step) error) (more bool) {
	for store, r := range *e.stores.Load() {
		f.try(store, r.Name, func(attempts int) error {
			s := &step{tx: newTx(e.ctx, e.db), area: area{l, store}, r: r, attempts: attempts}
			s.cursor, s.last = s.tx.cursor(s.area), s.number(s.in(names).key(countRow))
			if s.done >= s.last {
				return s.err
			}
			s.docs = s.appender(s.area)
			if err := cmp.Or(take(s), s.err); err != nil {
				return err
			}
			var w codec.Writer
			w.Uint(int64(s.done))
			w.Text(s.from)
			s.put(s.key(cursorRow), w)
			s.docs.flush()
			more = more || s.done < s.last
			return e.commit(s.tx)
		})
	}
	return more
}

// change is one that a commit makes to its first parent.
type change struct {
	repo.Change
	// isMerged means that another parent has the same there.
	isMerged bool
}

func (s *step) tree(c commit) repo.Tree { return s.r.TreeOf(&repo.Commit{Tree: c.tree}) }

// advance returns the next commit with more of its changes, until those weigh enough, and moves the cursor past them.
// Damage in the lake costs the rest of that commit, and must not keep the later ones from being found.
func (e *edition) advance(s *step, enough int64, weigh func(repo.Change) int64) (c commit, changes []change, err error) {
	c = s.commit(s.area, s.done+1)
	parents := []repo.Tree{s.r.TreeOf(nil)}
	for i, n := range c.parents {
		parents = append(parents[:i], s.tree(s.commit(s.area, n)))
	}
	if s.err != nil {
		return c, nil, s.err
	}
	for found, failure := range parents[0].DiffFrom(s.ctx, s.tree(c), s.from) {
		if failure == nil && enough <= 0 {
			s.from = found.Path
			return c, changes, nil
		}
		next := change{Change: found}
		if err = failure; err == nil {
			next.isMerged, err = anyHas(s.ctx, parents[1:], found)
		}
		if err != nil {
			break
		}
		changes, enough = append(changes, next), enough-weigh(found)
	}
	if fault.KindOf(err) == fault.Damaged {
		e.log.Warn("search leaves out part of a commit, which has been collected or is damaged", "repository", s.r.Name, "commit", c.id, "error", err)
		err = nil
	}
	s.cursor = cursor{done: c.number}
	return c, changes, err
}

func anyHas(ctx context.Context, trees []repo.Tree, c repo.Change) (bool, error) {
	for _, tree := range trees {
		if theirs, err := tree.Get(ctx, c.Path); err != nil || theirs.Identity() == c.Right.Identity() {
			return true, err
		}
	}
	return false, nil
}
