// Package search finds things by their words over all history, and files by what they share.
//
// Its index is a database of each server's own, made of nothing but what the lake has. No write to
// the lake waits for it or even tells it: it looks at the refs, and takes in the commits that are new.
// Whatever is wrong with it is mended by starting again.
package search

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv/pebblekv"
	"varve.example/varve/internal/localfs"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
)

const (
	// DefaultReadSize is that of Settings without one.
	DefaultReadSize = 64 << 20
	// reserve is the free space that the index leaves. It is more than the lake's, so that the index stops first.
	reserve = 512 << 20
	// reopenEvery is how often an index that cannot be opened is tried again.
	reopenEvery = 10 * time.Second
)

var errStopped = fault.New(fault.Unavailable, "the server is stopping")

// Settings is what an operator may choose.
type Settings struct {
	// ReadSize is the most bytes of a file that is read whole, to find those like it.
	ReadSize int64
	// IsBusy, if set, reports whether the server has requests to serve, which come first.
	IsBusy func() bool
}

// Index is one server's search index. It is safe for concurrent use.
type Index struct {
	dir      string
	settings Settings
	tables   *table.Tables
	log      *slog.Logger

	// mu is held while one edition gives way to the next.
	mu      sync.Mutex
	catalog *repo.Catalog // nil before Start and after Close
	stamp   []byte        // of the last purge
	current *edition
	trouble error // why there is none
	// When one was last to be opened, and was last found damaged.
	tried, mended time.Time
}

// New returns an index in a folder, which it does not touch yet.
func New(dir string, s Settings, tables *table.Tables, log *slog.Logger) *Index {
	s.ReadSize = cmp.Or(s.ReadSize, DefaultReadSize)
	return &Index{dir: dir, settings: s, tables: tables, log: log, trouble: errStopped}
}

// Start has the index follow a catalog, until Close. If it cannot be opened, only searches fail.
func (x *Index) Start(c *repo.Catalog) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.catalog, x.mended = c, time.Time{}
	x.open()
}

// Close ends the index's work and the searches under way.
func (x *Index) Close() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.shut()
	x.catalog, x.trouble = nil, errStopped
}

// Rebuild discards the index, and starts on a new one.
func (x *Index) Rebuild() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.catalog == nil {
		return errStopped
	}
	x.shut()
	err := x.remove()
	x.open()
	return cmp.Or(err, x.trouble)
}

// HeedPurges erases what the index has of the bytes that were purged, unless it was last called with
// this stamp. It must be called before Start, and then every few seconds.
func (x *Index) HeedPurges(stamp []byte) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	isNew := !bytes.Equal(stamp, x.stamp)
	x.stamp = bytes.Clone(stamp)
	if x.catalog != nil && (isNew || x.current == nil && time.Since(x.tried) > reopenEvery) {
		x.shut()
		x.open()
	}
	if isNew && x.catalog != nil && x.current == nil {
		return x.remove()
	}
	return nil
}

// remove renames the folder first, as a database that has lost only some of its files might open.
func (x *Index) remove() error {
	if errors.Is(x.trouble, pebblekv.ErrLocked) {
		return x.trouble
	}
	old := x.dir + ".old"
	err := os.RemoveAll(old)
	if err == nil {
		err = os.Rename(x.dir, old)
	}
	if err == nil || errors.Is(err, os.ErrNotExist) {
		err = os.RemoveAll(old)
	}
	return fault.About(err, "remove the search index")
}

// open takes up what is in the folder, and failing that starts from nothing.
func (x *Index) open() {
	first := x.trouble == nil || errors.Is(x.trouble, errStopped)
	if x.tried, x.trouble = time.Now(), x.load(); x.trouble != nil {
		if first {
			x.log.Warn("the search index cannot be used, and is to be built again", "error", x.trouble)
		}
		if x.remove() == nil {
			x.trouble = x.load()
		}
	}
	if x.trouble != nil {
		x.trouble = fault.New(fault.Unavailable, "the search index cannot be opened: %w", x.trouble)
	}
}

func (x *Index) load() error {
	err := cmp.Or(os.RemoveAll(x.dir+".old"), localfs.MakeDir(vfs.Default, x.dir))
	space := localfs.NewGuard(vfs.Default, x.dir, reserve)
	if err = cmp.Or(err, space.Take(1)); err != nil {
		return err
	}
	db, err := pebblekv.Open(vfs.Default, x.dir, x.log.With("database", "search index"))
	if err != nil {
		return err
	}
	e := newEdition(x, db, space)
	if err := e.prepare(x.stamp); err != nil {
		return errors.Join(err, e.close())
	}
	x.current = e
	e.work.Go(e.followNames)
	e.work.Go(e.followContents)
	return nil
}

func (x *Index) shut() {
	if x.current != nil {
		if err := x.current.close(); err != nil {
			x.log.Warn("could not close the search index", "error", err)
		}
	}
	x.current = nil
}

// mend replaces an edition that is damaged, unless that has happened. A disk that spoils one after
// another is not kept busy with that.
func (x *Index) mend(e *edition, damage error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.current != e {
		return
	}
	x.log.Warn("the search index is damaged, and is to be built again", "error", damage)
	x.shut()
	if err := x.remove(); err != nil || time.Since(x.mended) < reopenEvery {
		x.tried, x.trouble = time.Now(), fault.New(fault.Unavailable, "%v; a new one is about to be built", cmp.Or(err, damage))
	} else {
		x.open()
	}
	x.mended = time.Now()
}

// use runs a read on the current edition, and again if that is replaced meanwhile.
func (x *Index) use(ctx context.Context, read func(context.Context, *edition) error) (err error) {
	for range 3 {
		x.mu.Lock()
		e, trouble := x.current, x.trouble
		if e != nil {
			e.work.Add(1)
		}
		x.mu.Unlock()
		if e == nil {
			return trouble
		}
		switch err = e.serve(ctx, read); {
		case errors.Is(err, errBroken):
			x.mend(e, err)
		case err == nil || e.ctx.Err() == nil || ctx.Err() != nil:
			return err
		}
	}
	return fault.New(fault.Unavailable, "the search index is being replaced (%v); try again", err)
}
