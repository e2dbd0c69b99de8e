// Package mount shows a commit as a read-only folder. A commit never changes, so the kernel
// may keep all that it has been told for good.
package mount

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/lru"
	"varve.example/varve/internal/sharedcache"
	"varve.example/varve/internal/wire"
)

const (
	// window is about how much of a file is fetched at once. A smaller file comes whole.
	window = 2 << 20
	// readAhead is how many windows are fetched before a reader who goes straight on needs them.
	readAhead = 3
	// The bytes of windows, of lists of chunks and of folders' listings that stay in memory.
	windowMemory, chunkMemory, folderMemory = 256 << 20, 256 << 20, 1 << 30
)

// Mount is one that is yet to be served.
type Mount struct {
	Client *client.Client
	Cache  *sharedcache.Cache
	// From is a folder at the id of a commit, and Time that commit's.
	From       client.URI
	Time       time.Time
	AllowOther bool
	// Failed is told why a read has, as the reader gets only a number.
	Failed func(error)
}

// source reads the commit. Many readers may wait for one fetch, so that runs under the mount's own context.
type source struct {
	Mount
	ctx     context.Context
	ahead   sync.WaitGroup
	folders *memo[[]wire.File]
	layouts *memo[[]span]
	windows *memo[[]byte]
}

func (m Mount) newSource(ctx context.Context) *source {
	return &source{Mount: m, ctx: ctx, folders: newMemo[[]wire.File](folderMemory), layouts: newMemo[[]span](chunkMemory), windows: newMemo[[]byte](windowMemory)}
}

// memo works each value out once, however many ask for it, and keeps those that were used last.
type memo[V any] struct {
	kept    *lru.Cache[string, V]
	flights singleflight.Group
}

func newMemo[V any](bytes int) *memo[V] { return &memo[V]{kept: lru.New[string, V](bytes)} }

func (m *memo[V]) get(key string, work func() (_ V, bytes int, _ error)) (V, error) {
	if v, ok := m.kept.Get(key); ok {
		return v, nil
	}
	v, err, _ := m.flights.Do(key, func() (any, error) {
		v, bytes, err := work()
		if err == nil {
			m.kept.Add(key, v, 256+bytes)
		}
		return v, err
	})
	return v.(V), err
}

// idOf returns zero for what is none, which is not cached.
func idOf(f wire.File) digest.ID {
	id, _ := digest.Parse(f.ID)
	return id
}
