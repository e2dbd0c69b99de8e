// Package repo is version control: repositories, refs, commits, staging and
// merges, over the trees and contents of package store.
//
// A branch is read as three layers from one snapshot: staging rows, over a
// working tree, which is the head commit's tree plus the uncommitted changes
// that were folded into it. Writes to objects add staging rows, side by side.
// Everything that moves the head goes through the branch's queue.
package repo

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/lru"
	"varve.example/varve/internal/source"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

const (
	nodeCacheSize   = 64 << 20
	commitCacheSize = 16 << 20
)

// Catalog is all the repositories in one database. Any number of Catalogs may
// share a database.
type Catalog struct {
	db      kv.Store
	stores  *store.Stores
	places  *source.Places
	nodes   *tree.Cache
	commits *lru.Cache[commitKey, *Commit]
	walks   *lru.Cache[logPlace, *walk]
	log     *slog.Logger
	clock   atomic.Int64 // the last time handed out, in microseconds

	// ctx lasts until Close. Queues work under it, as they serve many requests.
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu     sync.Mutex
	queues map[branchKey][]*job // has a key for as long as its worker runs
	litter map[branchKey]*litter
	turns  turns // of the merges that look inside files

	// An import holds a slot of the first from its start, and one of the second while it reads.
	imports, importing chan struct{}
}

// NewCatalog returns the repositories in db, which may import from places. The
// caller must Close it.
func NewCatalog(db kv.Store, stores *store.Stores, places *source.Places, log *slog.Logger) *Catalog {
	ctx, cancel := context.WithCancel(context.Background())
	return &Catalog{
		db: db, stores: stores, places: places, log: log, ctx: ctx, cancel: cancel,
		nodes:   tree.NewCache(nodeCacheSize),
		commits: lru.New[commitKey, *Commit](commitCacheSize), walks: lru.New[logPlace, *walk](pausedWalksSize),
		queues:  map[branchKey][]*job{},
		litter:  map[branchKey]*litter{},
		imports: make(chan struct{}, maxImports), importing: make(chan struct{}, maxImporting),
	}
}

// Close ends the work in the queues, and waits for it.
func (c *Catalog) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.workers.Wait()
}

// Places returns where the repositories may import from.
func (c *Catalog) Places() *source.Places { return c.places }

// Sweep forgets the uploads and imports that ended long ago.
func (c *Catalog) Sweep(ctx context.Context) error {
	for _, old := range []kv.Range{oldCompletions(), oldImports()} {
		row, err := first(c.db.Scan(ctx, old))
		if row != nil {
			err = c.db.Apply(ctx, &kv.Batch{Clears: []kv.Range{old}, Lazy: true})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// now returns the time, later than any that it returned before.
func (c *Catalog) now() time.Time {
	for {
		last := c.clock.Load()
		if now := max(time.Now().UnixMicro(), last+1); c.clock.CompareAndSwap(last, now) {
			return time.UnixMicro(now).UTC()
		}
	}
}

// Create makes a repository with the settings in info. Unless it is bare, it
// has a default branch at an empty root commit.
func (c *Catalog) Create(ctx context.Context, info Info, committer string, bare bool) (*Repo, error) {
	if err := info.normalize(); err != nil {
		return nil, err
	}
	err := c.locate(ctx, &info)
	if err != nil {
		return nil, err
	}
	given := info.Namespace
	info.id, info.Created = digest.NewToken(), c.now()
	err = kv.Update(ctx, c.db, func(tx *kv.Txn) error {
		key := keyspace.Repos.Key([]byte(info.Name))
		if taken, err := tx.Get(ctx, key); err != nil {
			return err
		} else if taken != nil {
			return fmt.Errorf("%w: %s exists already", ErrRepoExists, info.Name)
		}
		info.store = store.Create(tx, info.home)
		info.Namespace = cmp.Or(given, c.Homes().Label(info.Name, info.store))
		tx.Put(key, info.encode())
		if !bare {
			r := c.repo(info)
			r.putNewBranch(tx, info.DefaultBranch, r.putRoot(tx, info.Created, committer, "Repository created"), false)
		}
		audit.Record(ctx, tx, digest.ID{})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c.repo(info), nil
}

// locate decides where a new repository's data goes.
func (c *Catalog) locate(ctx context.Context, info *Info) (err error) {
	if info.home, err = c.Homes().Locate(info.Namespace); info.home != "" {
		err = fault.About(c.stores.Probe(ctx, info.home), "write to the storage namespace %s", info.home)
	}
	return err
}

// DB returns the database, for the rows that another package keeps for no one repository.
func (c *Catalog) DB() kv.Store { return c.db }

// Homes returns where the repositories may keep their data.
func (c *Catalog) Homes() store.Homes { return c.stores.Homes() }

// Open returns the repository with this name.
func (c *Catalog) Open(ctx context.Context, name string) (*Repo, error) {
	info, err := readInfo(ctx, c.db, name)
	if err != nil {
		return nil, err
	}
	return c.repo(info), nil
}

// List returns a page of the repositories whose names pass keep, if that is set,
// and whether more follow.
func (c *Catalog) List(ctx context.Context, p Page, keep func(name string) bool) ([]Info, bool, error) {
	return pageRows(ctx, c.db, keyspace.Repos.Key(), p, func(name string, value []byte) (Info, bool, error) {
		info, err := decodeInfo(name, value)
		return info, keep == nil || keep(name), err
	})
}

// All returns every repository, by name.
func (c *Catalog) All(ctx context.Context) (all []*Repo, err error) {
	err = eachInfo(ctx, c.db, func(info Info) { all = append(all, c.repo(info)) })
	return all, err
}

// Using returns the repositories that use a store.
func (c *Catalog) Using(ctx context.Context, store digest.Token) ([]*Repo, error) {
	return c.using(ctx, c.db, store)
}

func (c *Catalog) using(ctx context.Context, from kv.Reader, store digest.Token) (repos []*Repo, err error) {
	err = eachInfo(ctx, from, func(info Info) {
		if info.store == store {
			repos = append(repos, c.repo(info))
		}
	})
	return repos, err
}

// Stores returns those that some repository uses.
func (c *Catalog) Stores(ctx context.Context) (map[digest.Token]bool, error) {
	stores := map[digest.Token]bool{}
	return stores, eachInfo(ctx, c.db, func(info Info) { stores[info.store] = true })
}

func eachInfo(ctx context.Context, from kv.Reader, visit func(Info)) error {
	for row, err := range from.Scan(ctx, keyspace.Repos.Prefix()) {
		var info Info
		if err == nil {
			info, err = decodeInfo(string(row.Key[1:]), row.Value)
		}
		if err != nil {
			return err
		}
		visit(info)
	}
	return nil
}
