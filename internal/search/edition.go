package search

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/localfs"
	"varve.example/varve/internal/repo"
)

// layout is raised whenever a row, or the way in which a text or a file is taken apart, changes.
const layout = "3"

// edition is an index from when it is opened until it is closed. A purge, damage and a rebuild each
// end one, so nothing that it remembers or has under way outlasts those.
type edition struct {
	*Index
	catalog *repo.Catalog
	db      kv.Store
	space   *localfs.Guard

	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup

	// wake has a channel for each of the lanes.
	wake map[lane]chan struct{}
	// stores has some repository of each.
	stores atomic.Pointer[map[digest.Token]*repo.Repo]
	// begun counts the looks, and looked is the last that has ended.
	begun  atomic.Int64
	looked atomic.Pointer[look]
	// waiting counts the searches that wait for progress, which is closed and replaced whenever there is some.
	waiting  atomic.Int64
	progress atomic.Pointer[chan struct{}]
}

func newEdition(x *Index, db kv.Store, space *localfs.Guard) *edition {
	e := &edition{Index: x, catalog: x.catalog, db: db, space: space}
	e.ctx, e.cancel = context.WithCancel(context.Background())
	e.wake = map[lane]chan struct{}{names: make(chan struct{}, 1), contents: make(chan struct{}, 1)}
	e.progress.Store(new(make(chan struct{})))
	e.stores.Store(new(byStore(nil)))
	e.looked.Store(&look{})
	return e
}

func (e *edition) close() error {
	e.cancel()
	e.work.Wait()
	return e.db.Close()
}

// serve runs a read that work counts already, until the edition is closed.
func (e *edition) serve(ctx context.Context, read func(context.Context, *edition) error) error {
	defer e.work.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(e.ctx, cancel)()
	return read(ctx, e)
}

// prepare checks the layout, and carries out the purges that the index has not heard of.
func (e *edition) prepare(stamp []byte) error {
	t := newTx(e.ctx, e.db)
	found := t.get(layoutKey)
	switch {
	case t.err != nil:
		return t.err
	case found == nil:
		t.put(layoutKey, []byte(layout))
	case string(found) != layout:
		return errors.New("another release has made it")
	case bytes.Equal(t.get(stampKey), stamp):
		return t.err
	default:
		if err := e.erase(); err != nil {
			return err
		}
	}
	t.put(stampKey, stamp)
	return e.commit(t)
}

// erase drops all that was made of files' bytes, in each store that has lost any since that began. It
// cannot tell a purge from a collection, nor ask about each file: a collection may leave no trace of one.
func (e *edition) erase() error {
	repos, err := e.catalog.All(e.ctx)
	if err != nil {
		return err
	}
	t, stores := newTx(e.ctx, e.db), byStore(repos)
	for _, store := range t.stores(contents) {
		a, r := area{contents, store}, stores[store]
		if r != nil {
			last, err := r.LastErasure(e.ctx)
			if err != nil {
				return err
			}
			if bytes.Equal(last, t.get(a.key(erasureRow))) {
				continue
			}
		}
		t.clear(a)
	}
	if err = e.commit(t); err == nil {
		_, err = e.db.Scrub(e.ctx, kv.Prefix([]byte{byte(contents)}))
	}
	return err
}

func byStore(repos []*repo.Repo) map[digest.Token]*repo.Repo {
	stores := map[digest.Token]*repo.Repo{}
	for _, r := range repos {
		stores[r.Store().ID()] = r
	}
	return stores
}

// commit applies what t has written, unless any of its reads has failed. A crash may lose
// that, but only with all that follows, so the index is always as it once was.
func (e *edition) commit(t *tx) error {
	if t.err != nil || len(t.written) == 0 && len(t.cleared) == 0 {
		return t.err
	}
	b := &kv.Batch{Clears: t.cleared, Writes: t.written, Lazy: true}
	if len(b.Clears) == 0 {
		t.fail(e.space.Take(t.size))
	}
	if t.err == nil {
		t.fail(e.db.Apply(t.ctx, b))
	}
	t.forget()
	e.announce()
	return t.err
}

func (e *edition) announce() { close(*e.progress.Swap(new(make(chan struct{})))) }

func (e *edition) rouse(l lane) {
	select {
	case e.wake[l] <- struct{}{}:
	default:
	}
}

// read runs visit on the index as it is at one moment.
func (e *edition) read(ctx context.Context, visit func(*tx)) error {
	snap, err := e.db.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer snap.Close()
	t := newTx(ctx, snap)
	visit(t)
	return t.err
}
