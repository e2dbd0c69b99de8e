package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/localfs"
)

// The limits that a Config leaves out.
const (
	DefaultMemory = 2 << 30
	DefaultDisk   = 100 << 30
	DefaultTime   = time.Hour
)

// Config is where a Pool's jobs have their folders, and the limits of each.
type Config struct {
	Dir          string
	Memory, Disk int64
	Time         time.Duration // of one call
	// Jobs is how many run at once: by default as many as there are processors, and four at least.
	Jobs int
	// Flags is how the names of the server's flags for these limits start, for errors: by default "--worker".
	Flags string
}

// Pool runs jobs.
type Pool struct {
	c     Config
	slots chan struct{}

	mu     sync.Mutex
	idle   []*process
	closed bool
}

// NewPool removes what an earlier one has left in the folder. It starts no process yet.
func NewPool(c Config) (*Pool, error) {
	c.Memory, c.Disk, c.Time = cmp.Or(c.Memory, DefaultMemory), cmp.Or(c.Disk, DefaultDisk), cmp.Or(c.Time, DefaultTime)
	c.Flags = cmp.Or(c.Flags, "--worker")
	return &Pool{c: c, slots: make(chan struct{}, cmp.Or(c.Jobs, max(4, runtime.GOMAXPROCS(0))))}, os.RemoveAll(c.Dir)
}

// Close ends the idle processes, and the others with their jobs.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, idle := range p.idle {
		idle.kill()
	}
	p.idle, p.closed = nil, true
}

// Job is a worker and a temporary folder, for some calls in turn. It must be closed.
type Job struct {
	pool    *Pool
	temp    string
	process *process // nil until it is needed

	// These run on from call to call, or a job of many short calls would never be looked at.
	tick  *time.Ticker
	looks int
}

// Start waits for the pool to have room.
func (p *Pool) Start(ctx context.Context) (*Job, error) {
	select {
	case p.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	j, err := &Job{pool: p}, os.MkdirAll(p.c.Dir, 0o700)
	if err == nil {
		j.temp, err = os.MkdirTemp(p.c.Dir, "")
	}
	if err != nil {
		<-p.slots
		return nil, err
	}
	j.tick = time.NewTicker(20 * time.Millisecond)
	p.mu.Lock()
	defer p.mu.Unlock()
	for n := len(p.idle); n > 0 && j.process == nil; n-- {
		if last := p.idle[n-1]; last.alive() {
			j.process = last
		}
		p.idle = p.idle[:n-1]
	}
	return j, nil
}

// Temp returns the job's folder.
func (j *Job) Temp() string { return j.temp }

// Limits returns those of the job's pool.
func (j *Job) Limits() Config { return j.pool.c }

// Kill ends the job's worker, for when its calls have left something there that no other job may find.
func (j *Job) Kill() {
	if j.process != nil {
		j.process.kill()
		j.process = nil
	}
}

// Close removes the job's folder. A worker that has kept much memory is ended, as that would count against the next job.
func (j *Job) Close() {
	p := j.pool
	j.tick.Stop()
	_ = os.RemoveAll(j.temp) // or the next start does
	if j.process != nil && j.process.memory() > p.c.Memory/4 {
		j.Kill()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if j.process != nil && p.closed {
		j.process.kill()
	} else if j.process != nil {
		p.idle = append(p.idle, j.process)
	}
	<-p.slots
}

// Call runs a task in a job's worker. If that is killed or dies, the error is of the kind fault.TooLarge.
func (t Task[I, O]) Call(ctx context.Context, j *Job, in I) (out O, err error) {
	input, err := json.Marshal(in)
	if j.process == nil && err == nil {
		j.process, err = start(j.pool.c.Memory)
	}
	if err != nil {
		return out, err
	}
	p, answered := j.process, make(chan error, 1)
	var a answer
	go func() { answered <- p.exchange(request{t.Name, j.temp, input}, &a) }()
	if err := j.watch(ctx, answered); err != nil {
		p.kill()
		if j.process = nil; errors.Is(err, errDied) {
			err = fault.New(fault.TooLarge, "its worker crashed, so something in it is damaged or too large (%s)", p.lastWords())
		}
		return out, err
	}
	if a.Failure != "" {
		return out, fault.New(a.Kind, "%s", a.Failure)
	}
	err = json.Unmarshal(a.Output, &out)
	return out, err
}

var errDied = errors.New("the worker has died")

// watch returns once the worker has answered, or must be killed.
func (j *Job) watch(ctx context.Context, answered <-chan error) error {
	c, began := j.pool.c, time.Now()
	for {
		select {
		case err := <-answered:
			if err != nil {
				return errDied
			}
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-j.tick.C:
			j.looks++
		}
		switch {
		case j.process.memory() > c.Memory:
			return fault.New(fault.TooLarge, "it takes more than %d MiB of memory; the server's %s-memory sets that limit", c.Memory>>20, c.Flags)
		case time.Since(began) > c.Time:
			return fault.New(fault.TooLarge, "it takes more than %s; the server's %s-time sets that limit", c.Time, c.Flags)
		case j.looks%25 == 0 && sizeOf(j.temp) > c.Disk:
			return fault.New(fault.TooLarge, "it takes more than %d MiB of temporary files; the server's %s-disk sets that limit", c.Disk>>20, c.Flags)
		case j.looks%25 == 0 && localfs.NewGuard(vfs.Default, j.temp, reserve).Take(0) != nil:
			return fault.New(fault.NoSpace, "the server's disk is too full for temporary files")
		}
	}
}

// reserve is the free space at which a job is stopped. It is what a fast disk takes between
// two looks, and must leave the database its own.
const reserve = 512 << 20

func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil // files come and go
	})
	return size
}
