package search

import (
	"errors"
	"slices"
	"time"

	"varve.example/varve/internal/digest"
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
