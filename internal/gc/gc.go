// Package gc works on all that a store holds, while writes go on: it collects what is
// no longer needed, purges what must not be kept, checks the rest, and measures it.
//
// Each job keeps its working data in scratch maps, so its memory does not grow with the
// repository, and may be killed at any point. docs/architecture.md has the protocol.
package gc

import (
	"context"
	"encoding/binary"
	"log/slog"
	"sync"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/scratch"
	"varve.example/varve/internal/store"
)

const (
	// DefaultGrace is how long what is condemned stays.
	DefaultGrace = 24 * time.Hour
	// DefaultUploadLifetime is how long a multipart upload may go without a new part.
	DefaultUploadLifetime = 7 * 24 * time.Hour
	// MaxListed is how many of a kind a report names. It counts them all.
	MaxListed = 1000
	// maxJobs is how many jobs a server runs at once. Others wait.
	maxJobs = 3
)

// Lake is what a Collector needs of the bucket as a whole.
type Lake interface {
	// Checkpoint returns once no recovery can find the rows as they were before the call.
	Checkpoint(ctx context.Context) error
	// CheckJournal returns what would stop a recovery. With data it reads every file.
	CheckJournal(ctx context.Context, data bool) error
	// Owns reports whether a key outside the stores is Varve's.
	Owns(key string) bool
}

// Config is what a Collector is made of.
type Config struct {
	Lake    Lake
	DB      kv.Store
	Catalog *repo.Catalog
	Stores  *store.Stores
	Scratch scratch.Space
	// Alone means that no other server uses the database.
	Alone bool
	Settings
	Log *slog.Logger
}

// Settings is what the operator chooses.
type Settings struct {
	// Every is the time between scheduled collections, or 0 for none.
	Every time.Duration
	// Grace is for a collection that is given none.
	Grace time.Duration
	// UploadLifetime is 0 for DefaultUploadLifetime.
	UploadLifetime time.Duration
	// Now is nil for time.Now.
	Now func() time.Time
}

// Collector runs the jobs of one server.
type Collector struct {
	Config
	slots chan struct{}

	mu   sync.Mutex
	busy map[digest.Token]chan struct{} // by store; closed when its job ends
}

// New returns a Collector.
func New(c Config) *Collector {
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.UploadLifetime == 0 {
		c.UploadLifetime = DefaultUploadLifetime
	}
	return &Collector{Config: c, slots: make(chan struct{}, maxJobs), busy: map[digest.Token]chan struct{}{}}
}

// admit waits for the server to have room for a job.
func (c *Collector) admit(ctx context.Context, m *meter) (done func(), _ error) {
	m.begin("waiting for other jobs")
	select {
	case c.slots <- struct{}{}:
		return func() { <-c.slots }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// lock waits until no other job of this server works on a store. That only spares
// work: between servers, the later collection ends the earlier.
func (c *Collector) lock(ctx context.Context, s store.Store, m *meter) (unlock func(), _ error) {
	for {
		c.mu.Lock()
		other, taken := c.busy[s.ID()]
		if !taken {
			own := make(chan struct{})
			c.busy[s.ID()] = own
			c.mu.Unlock()
			return func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				delete(c.busy, s.ID())
				close(own)
			}, nil
		}
		c.mu.Unlock()
		m.begin("waiting for another job on this repository")
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// overlapped reports whether another server may have collected since a store had a status.
func (c *Collector) overlapped(ctx context.Context, before store.Status) bool {
	after, err := before.Status(ctx)
	return !c.Alone && (err != nil || before.Running || !after.Collected.Equal(before.Collected))
}

// look runs steps that read a store and are no collection themselves. What one of those
// removes meanwhile must not pass for damage.
func (c *Collector) look(ctx context.Context, s store.Store, all ...func(context.Context) error) error {
	before, err := s.Status(ctx)
	if err == nil {
		err = steps(ctx, all...)
	}
	if fault.KindOf(err) == fault.Damaged && c.overlapped(ctx, before) {
		return fault.New(fault.Conflict, "a collection on another server may have got in the way; try again after it, or after 'varve gc' (%s)", err.Error())
	}
	return err
}

// inspect runs a job that reads all of a store and changes none of it. If the job finds
// something amiss while another server was collecting, it runs again.
func (c *Collector) inspect(ctx context.Context, r *repo.Repo, m *meter, job func(*census, *scratch.Map) (sound bool, _ error)) error {
	s := r.Store()
	m.Repository = r.Name
	done, err := c.admit(ctx, m)
	if err != nil {
		return err
	}
	defer done()
	unlock, err := c.lock(ctx, s, m)
	if err != nil {
		return err
	}
	defer unlock()
	for attempt := 1; ; attempt++ {
		before, err := s.Status(ctx)
		if err != nil {
			return err
		}
		census, rows := c.newCensus(s), c.Scratch.New()
		sound, err := job(census, rows)
		census.close()
		rows.Close()
		if sound && err == nil || err != nil && fault.KindOf(err) != fault.Damaged || attempt == 3 || !c.overlapped(ctx, before) {
			return err
		}
	}
}

// Progress is how far a job has come.
type Progress struct {
	Repository string
	Step       string
	Done       int64 // of what the step counts
}

// meter tells a job's caller of its progress, at each step and now and then within one.
type meter struct {
	Progress
	watch func(Progress)
	told  time.Time
}

func (m *meter) begin(step string) {
	m.Step, m.Done, m.told = step, 0, time.Time{}
	m.add(0)
}

func (m *meter) add(n int) {
	if m.Done += int64(n); m.watch != nil && time.Since(m.told) > 200*time.Millisecond {
		m.told = time.Now()
		m.watch(m.Progress)
	}
}

// Sight reports whether a job's caller may be told the paths and branches of a repository. Nil is for all.
type Sight func(repository string) bool

func (s Sight) has(repository string) bool { return s == nil || s(repository) }

// Listed is the first MaxListed of some things, and the count of them all.
type Listed[T any] struct {
	First []T
	Count int64
}

func (l *Listed[T]) add(v T) { l.addUpTo(MaxListed, v) }

func (l *Listed[T]) addUpTo(limit int, v T) {
	if l.Count++; len(l.First) < limit {
		l.First = append(l.First, v)
	}
}

// forRows is loop.Over for the rows of a scratch map that start with a byte.
func forRows(ctx context.Context, m *scratch.Map, table byte, visit func(key, value *codec.Reader) error) error {
	return loop.Over(m.Scan(table), func(row kv.Pair) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return visit(codec.NewReader(row.Key), codec.NewReader(row.Value))
	})
}

// key returns that of a scratch row.
func key(table byte, fields ...[]byte) []byte { return keyspace.Table(table).Key(fields...) }

func readOrdered(r *codec.Reader) int64 { return int64(binary.BigEndian.Uint64(r.Raw(8))) }

// batcher hands things on so many at a time. Its user must call flush at the end.
type batcher[T any] struct {
	size  int
	send  func([]T) error
	items []T
}

// rowsInBatch is how many rows one transaction changes.
const rowsInBatch = 512

func (b *batcher[T]) add(v T) error {
	if b.items = append(b.items, v); len(b.items) < b.size {
		return nil
	}
	return b.flush()
}

func (b *batcher[T]) flush() error {
	items := b.items
	if b.items = nil; items == nil {
		return nil
	}
	return b.send(items)
}

// steps runs each in turn, up to the first error.
func steps(ctx context.Context, all ...func(context.Context) error) error {
	for _, step := range all {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
