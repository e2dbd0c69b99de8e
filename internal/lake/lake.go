// Package lake puts a database and a bucket together as one place to keep
// repositories, and runs the background work that they need.
package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/disk"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/journal"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/pebblekv"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/scratch"
	"varve.example/varve/internal/source"
	"varve.example/varve/internal/store"
)

// lastShipment is how long Close waits for the bucket.
const lastShipment = 30 * time.Second

// Config says where a lake is. By default it is all in a data folder, which holds an
// embedded database and a disk bucket.
type Config struct {
	FS   vfs.FS
	Path string // the data folder
	// Homes.Own, if set, is the bucket.
	Homes store.Homes
	// Shared, if set, opens the database, which other servers may be using too.
	Shared func(context.Context) (kv.Store, error)

	// MustExist keeps Open from setting up a lake that is new.
	MustExist bool

	Collection gc.Settings
	Journal    journal.Config
	Places     *source.Places // where imports may read; nil for nowhere
	// Beat is how often the server that leads says so. It is a second by default.
	Beat time.Duration
	Log  *slog.Logger
}

// Lake is an open database and bucket.
type Lake struct {
	// DB is for the tables that are not version control's.
	DB        kv.Store
	Catalog   *repo.Catalog
	Collector *gc.Collector

	journal *journal.Journal
	stores  *store.Stores
	leader  *leader // nil if the database is not shared
	log     *slog.Logger
	stop    context.CancelFunc
	running sync.WaitGroup
}

// name is what errors call the lake.
func (c Config) name() string {
	if c.Homes.Place != nil {
		return "the lake in " + c.Homes.Place.String()
	}
	return "the data folder " + c.Path
}

// openBucket returns the bucket, unless a newer release wrote it. That comes first,
// because a newer release's database may not even open.
func (c *Config) openBucket(ctx context.Context) (m *marker, err error) {
	if c.Homes.Own == nil {
		if c.Homes.Own, err = disk.Open(c.FS, c.FS.PathJoin(c.Path, "store")); err != nil {
			return nil, err
		}
	}
	return readMarker(ctx, c.Homes.Own)
}

func (c Config) openEmbedded() (kv.Store, error) {
	db, err := pebblekv.Open(c.FS, c.FS.PathJoin(c.Path, "kv"), c.Log)
	if errors.Is(err, pebblekv.ErrLocked) {
		err = errors.New("another server is using it; stop that one, or give this one its own --data")
	}
	if err != nil {
		return nil, err
	}
	db.KeepInMemory(keyspace.Hot()...)
	return db, nil
}

// assemble opens the database, and starts nothing. The caller must close l.journal.
func (c Config) assemble(ctx context.Context) (l *Lake, raw kv.Store, err error) {
	if c.Shared != nil {
		raw, err = c.Shared(ctx)
	} else {
		raw, err = c.openEmbedded()
	}
	if err != nil {
		return nil, nil, err
	}
	raw = kv.Sealed(raw)
	l = &Lake{journal: journal.New(raw, c.Homes.Own, c.Journal, c.Log), log: c.Log}
	l.DB, l.stores = l.journal, store.New(l.journal, c.Homes, c.Log)
	l.Catalog = repo.NewCatalog(l.DB, l.stores, cmp.Or(c.Places, &source.Places{}), c.Log)
	l.Collector = gc.New(gc.Config{
		Lake: collected{l}, DB: l.DB, Catalog: l.Catalog, Stores: l.stores, Alone: c.Shared == nil, Settings: c.Collection, Log: c.Log,
		Scratch: scratch.Space{FS: c.FS, Dir: c.FS.PathJoin(c.Path, "scratch")},
	})
	return l, raw, nil
}

// Open opens the lake, and sets it up if it is new. The caller must Close it.
func (c Config) Open(ctx context.Context) (_ *Lake, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("open %s: %w", c.name(), err)
		}
	}()
	if m, err := c.openBucket(ctx); err != nil || m == nil && c.MustExist {
		return nil, cmp.Or(err, errNoData)
	}
	l, db, err := c.assemble(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.check(ctx, l, db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if c.Shared == nil { // every writer is of an earlier process, so none needs to be waited for
		l.sweep(ctx, time.Now().AddDate(100, 0, 0))
	}
	if err := l.Collector.Scratch.Clean(); err != nil {
		c.Log.Warn("could not remove the temporary files of an interrupted collection", "error", err)
	}
	l.heedPurges(ctx)
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	if c.Shared != nil {
		l.leader = newLeader(db, l.journal, cmp.Or(c.Beat, time.Second), c.Log)
		l.leader.beat(ctx) // so that a server which is alone leads from the start
		l.running.Go(func() { l.leader.run(ctx) })
	}
	l.running.Go(func() { l.journal.Run(ctx, l.stores, l.Leads) })
	l.startChores(ctx)
	return l, nil
}

// check makes sure that the two stores are fit for use, and belong together.
func (c Config) check(ctx context.Context, l *Lake, db kv.Store) (err error) {
	b := c.Homes.Own
	if _, isLocal := b.(*disk.Bucket); !isLocal {
		err = bucket.Probe(ctx, b)
	}
	if err == nil {
		err = bind(ctx, db, b)
	}
	if err == nil {
		err = l.journal.Verify(ctx)
	}
	if err == nil {
		err = c.mustBeOriginal(ctx)
	}
	if errors.Is(err, journal.ErrFenced) {
		return fmt.Errorf("%w; to go on from the store, run 'varve recover' with an empty database", err)
	}
	return err
}

// Leads reports whether this server is the one to do the work that one is enough for.
func (l *Lake) Leads() bool { return l.leader == nil || l.leader.leads() }

// Ready returns why the lake cannot take writes, or nil.
func (l *Lake) Ready(ctx context.Context) error {
	if _, err := readFormat(ctx, l.DB); err != nil {
		return err
	}
	if s := l.journal.Status(); s.Blocked {
		return s.Trouble
	}
	return nil
}

// Shipping says how far the bucket is behind the database.
func (l *Lake) Shipping() journal.Status { return l.journal.Status() }

// Ship brings the bucket up to date now.
func (l *Lake) Ship(ctx context.Context) error { return l.journal.Ship(ctx, l.stores) }

// Close ends the background work, ships what is left unless another server does,
// and closes the database.
func (l *Lake) Close() error {
	l.Catalog.Close()
	l.stop()
	l.running.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), lastShipment)
	defer cancel()
	if l.leader != nil {
		l.leader.beat(ctx) // the one that led may have just gone
	}
	if l.Leads() {
		if err := l.Ship(ctx); err != nil {
			l.log.Warn("the latest changes are in the database only; the next server to lead ships them", "error", err)
		}
	}
	if l.leader != nil {
		l.leader.resign(ctx)
	}
	return l.journal.Close()
}
