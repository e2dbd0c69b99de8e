package search

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
)

const (
	// lookEvery is the pause between two looks at the refs, and lookShare how many times as long as a look it is at least.
	lookEvery, lookShare = time.Second, 20
	// busyShare is how many times as long as its work a lane's round lasts on a server that is never idle.
	busyShare = 20
	// maxPause is the longest after a failure.
	maxPause = time.Minute
	// stepBytes is about the most that one batch writes.
	stepBytes = 4 << 20
)

// followNames looks at the refs, numbers the new commits, and takes in their paths.
func (e *edition) followNames() {
	var due time.Time
	var known []digest.Token
	var took time.Duration
	e.repeat(names, func(isAsked bool, f *failures) (more bool) {
		if start := time.Now(); isAsked || !start.Before(due) {
			known = e.look(known, f)
			usual := min(took, time.Since(start)) // as one that finds many commits takes longer
			took, due = time.Since(start), start.Add(max(lookEvery, min(lookShare*usual, maxPause)))
			e.rouse(contents)
		}
		return e.stepEach(names, f, e.takeNames)
	})
}

// followContents takes in the files of the commits that have numbers.
func (e *edition) followContents() {
	e.repeat(contents, func(_ bool, f *failures) bool { return e.stepEach(contents, f, e.takeContents) })
}

// repeat does a lane's rounds until the edition ends. Unless a search is waiting, a lane rests
// for as long as it has worked, so that requests find a processor free, and longer while there are some.
func (e *edition) repeat(l lane, round func(isAsked bool, f *failures) (more bool)) {
	f := &failures{edition: e, of: map[digest.Token]failure{}}
	for isAsked := false; e.ctx.Err() == nil && !f.isBroken; {
		start, rest := time.Now(), lookEvery
		more := round(isAsked, f)
		worked := time.Since(start)
		if more {
			if rest = min(worked, lookEvery); e.waiting.Load() > 0 {
				rest = 0
			}
		}
		select {
		case <-e.wake[l]:
			isAsked = true
		case <-time.After(rest):
			isAsked = false
		case <-e.ctx.Done():
		}
		isAsked = e.giveWay(l, start.Add(min(busyShare*worked, worked+maxPause))) || isAsked
	}
}

// giveWay waits until the server is idle, a search waits, or a time has come. It reports whether the lane was asked for meanwhile.
func (e *edition) giveWay(l lane, until time.Time) (isAsked bool) {
	const glance = 20 * time.Millisecond
	for e.settings.IsBusy != nil && e.settings.IsBusy() && e.waiting.Load() == 0 && time.Now().Before(until) && e.ctx.Err() == nil {
		select {
		case <-e.wake[l]:
			isAsked = true
		case <-time.After(glance):
		}
	}
	return isAsked
}

// look is given the repositories of the last look that was whole, and returns those of this one.
func (e *edition) look(known []digest.Token, f *failures) (now []digest.Token) {
	number := e.begun.Add(1)
	var repos []*repo.Repo
	listed := f.try(digest.Token{}, "list the repositories", func(int) (err error) {
		if repos, err = e.catalog.All(e.ctx); err != nil {
			return err
		}
		for _, r := range repos {
			now = append(now, r.Token())
		}
		if known != nil && slices.Equal(known, now) {
			return nil
		}
		return e.forgetDeleted(repos)
	})
	if !listed {
		return known
	}
	e.stores.Store(new(byStore(repos)))
	failed := map[digest.Token]bool{}
	for _, r := range repos {
		if !f.try(r.Token(), r.Name, func(int) error { return e.lookAt(r) }) {
			failed[r.Token()] = true
		}
	}
	e.looked.Store(&look{number, failed})
	e.announce()
	return append([]digest.Token{}, now...)
}

// look is a reading of the refs of all repositories.
type look struct {
	number int64
	failed map[digest.Token]bool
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

// failures is what a lane has to leave alone for a while, by the token of a repository or a store.
type failures struct {
	*edition
	of       map[digest.Token]failure
	isBroken bool
}

type failure struct {
	attempts int
	until    time.Time
}

// try does some work unless that has just failed, and reports whether it is done.
func (f *failures) try(token digest.Token, about string, work func(attempts int) error) bool {
	last := f.of[token]
	if f.isBroken || time.Now().Before(last.until) {
		return false
	}
	err := work(last.attempts)
	switch {
	case err == nil:
		delete(f.of, token)
	case f.ctx.Err() != nil:
	case errors.Is(err, errBroken):
		f.isBroken = true
		go f.mend(f.edition, err) // which waits for this lane to end
	default:
		f.of[token] = failure{last.attempts + 1, time.Now().Add(min(lookEvery/4<<min(last.attempts, 10), maxPause))}
		if last.attempts == 2 { // the first may be a race with a deletion
			f.log.Warn("the search index cannot go on for now", "with", about, "error", err)
		}
	}
	return err == nil
}
