// Package hook runs the actions that a repository defines, in lakeFS's format, and keeps their history.
// Those before an operation run while its caller waits. Those after it are queued by the very batch
// that makes it, so none is lost, and one may run twice.
package hook

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"path/filepath"
	"strconv"
	"time"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/hook/script"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/lru"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/worker"
)

// DefaultMemory is the limit of a script's process that Settings leave out.
const DefaultMemory = 256 << 20

// Settings is what the operator grants to hooks.
type Settings struct {
	// Allow has the hosts that they may call, as HOST or HOST:PORT.
	Allow []string
	// Env has the variables that they may see.
	Env map[string]string
	// Secret, if set, signs the webhooks that have none of their own.
	Secret string
	Memory int64
	// FirstRetry is the wait after the first failure of a post hook. It is a second by default.
	FirstRetry time.Duration
	// KeepRuns is how long a run and its output stay. It is 30 days by default.
	KeepRuns time.Duration
}

// Config is what Hooks is made of.
type Config struct {
	Settings
	Dir     string // for the workers
	DB      kv.Store
	Catalog *repo.Catalog
	// API answers a script's request about a repository, as an Event's Caller.
	API func(ctx context.Context, caller []byte, repository string, r script.Request) (status int, body []byte, _ error)
	Log *slog.Logger
}

// maxDepth is how many hooks may set each other off in a row.
const maxDepth = 4

// Hooks is a server's means to run them.
type Hooks struct {
	c      Config
	hosts  []host
	client *http.Client
	parsed *lru.Cache[digest.ID, parsed]
	// pools has one for each depth, as a script keeps its worker while it waits for those that it has set off.
	pools [maxDepth]*worker.Pool
	kick  chan struct{}
}

// New starts nothing yet. The caller must Close it.
func New(c Config) (_ *Hooks, err error) {
	c.FirstRetry, c.KeepRuns = cmp.Or(c.FirstRetry, time.Second), cmp.Or(c.KeepRuns, 30*24*time.Hour)
	h := &Hooks{c: c, client: newClient(), parsed: lru.New[digest.ID, parsed](32 << 20), kick: make(chan struct{}, 1)}
	h.hosts, err = parseHosts(c.Allow)
	for i := 0; i < maxDepth && err == nil; i++ {
		h.pools[i], err = worker.NewPool(worker.Config{
			Dir: filepath.Join(c.Dir, strconv.Itoa(i)), Memory: cmp.Or(c.Memory, DefaultMemory), Time: maxTimeout, Jobs: 16, Flags: "--hook",
		})
	}
	if err != nil { // a pool starts no process before it is used
		return nil, err
	}
	return h, nil
}

// Close ends the workers.
func (h *Hooks) Close() {
	for _, pool := range h.pools {
		pool.Close()
	}
	h.client.CloseIdleConnections()
}

type depthKey struct{}

// depthOf returns how many hooks have led to the request of a context.
func depthOf(ctx context.Context) int64 {
	depth, _ := ctx.Value(depthKey{}).(int64)
	return depth
}
