// Package table sees the rows inside files: it finds a repository's tables, compares their
// versions and merges them. This package runs in the server and parses no table itself. It
// hands copies of the files to workers, which run its subpackages.
package table

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/filecache"
	"varve.example/varve/internal/lru"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table/delta"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/split"
	"varve.example/varve/internal/table/survey"
	"varve.example/varve/internal/table/text"
	"varve.example/varve/internal/worker"
)

const (
	// DefaultCacheSize is that of a Config without one.
	DefaultCacheSize = 50 << 30
	// MaxFiles is the most of one table that a diff, a merge or a query looks at.
	MaxFiles = 100_000
	// fetchers is how many files are copied at once.
	fetchers = 8
)

var (
	diffTask         = worker.Task[rows.Diff, *rows.Diffed]{Name: "diff", Run: rows.Diff.Run}
	mergeTask        = worker.Task[rows.Merge, *rows.Merged]{Name: "merge", Run: rows.Merge.Run}
	keyTask          = worker.Task[rows.CheckKey, []string]{Name: "key", Run: rows.CheckKey.Run}
	linesTask        = worker.Task[text.Compare, string]{Name: "lines", Run: text.Compare.Run}
	deltaCompareTask = worker.Task[delta.Compare, *delta.Compared]{Name: "delta-compare", Run: delta.Compare.Run}
	deltaMergeTask   = worker.Task[delta.Merge, *delta.Merged]{Name: "delta-merge", Run: delta.Merge.Run}
	surveyTask       = worker.Task[survey.Job, []*survey.File]{Name: "survey", Run: survey.Job.Run}
	editTask         = worker.Task[rows.Edit, []string]{Name: "edit", Run: rows.Edit.Run}
	routeTask        = worker.Task[split.Route, []int]{Name: "route", Run: split.Route.Run}
	cutTask          = worker.Task[split.Cut, []split.Piece]{Name: "cut", Run: split.Cut.Run}
)

// WorkerMain is worker.Main for this package's tasks, and some more.
func WorkerMain(more ...worker.Served) {
	worker.Main(append(more, diffTask, mergeTask, keyTask, linesTask, deltaCompareTask, deltaMergeTask, surveyTask, editTask, routeTask, cutTask, sampleTask, sketchTask, ingestTask)...)
}

// Config is the limits of a server's work on tables.
type Config struct {
	CacheSize int64
	// Workers needs no Dir.
	Workers worker.Config
}

// Tables does that work.
type Tables struct {
	// Dir has the cache and the workers' folders.
	Dir string

	workers      worker.Config
	cache        *filecache.Cache
	pool         *worker.Pool
	declarations *lru.Cache[digest.ID, *Declaration]
	surveys      *lru.Cache[digest.ID, *survey.File]
	samples      *lru.Cache[string, sampled]
}

// New returns Tables that keep their files in a folder, which it does not touch yet.
func New(dir string, c Config) *Tables {
	if whole, err := filepath.Abs(dir); err == nil { // DuckDB compares paths as they are written
		dir = whole
	}
	c.Workers.Dir = filepath.Join(dir, "work")
	return &Tables{
		Dir: dir, workers: c.Workers, cache: filecache.New(filepath.Join(dir, "cache"), cmp.Or(c.CacheSize, DefaultCacheSize)),
		declarations: lru.New[digest.ID, *Declaration](16 << 20), surveys: lru.New[digest.ID, *survey.File](32 << 20), samples: lru.New[string, sampled](16 << 20),
	}
}

// HeedPurges drops all that was made of files' bytes, unless it was last called with this
// stamp. It must be called before Start.
func (t *Tables) HeedPurges(stamp []byte) error { return t.cache.WipeUnless(stamp) }

// Start takes the folder over. The caller must Close t.
func (t *Tables) Start() (err error) {
	t.pool, err = worker.NewPool(t.workers)
	return err
}

// Close ends the workers.
func (t *Tables) Close() { t.pool.Close() }

// Guard returns why a caller may not read a path, or nil.
type Guard func(path string) error

func mustBeFew(files int) error {
	if files > MaxFiles {
		return fault.New(fault.TooLarge, "it has more than %d files to look at", MaxFiles)
	}
	return nil
}

// bytesID is equal for objects of one repository that have the same bytes, as far as that is known.
func bytesID(r *repo.Repo, e *repo.Entry) digest.ID {
	var w codec.Writer
	w.Token(r.Store().ID())
	w.ID(e.Grave())
	if w.Uint(e.Size); e.Grave().IsZero() {
		w.Text(e.ETag)
	}
	return digest.Of(w)
}

// session is the copies of files and the worker of one request. It must be closed.
type session struct {
	*Tables
	r   *repo.Repo
	may Guard // nil for a merge, which shows nothing

	wanted []wanted
	size   int64
	held   map[digest.ID]bool
	mu     sync.Mutex
	ends   []func()
	job    *worker.Job
}

type wanted struct {
	repo.Object
	local *string
}

func (t *Tables) newSession(r *repo.Repo, may Guard) *session {
	return &session{Tables: t, r: r, may: may, held: map[digest.ID]bool{}}
}

func (s *session) close() {
	if s.job != nil {
		s.job.Close()
	}
	for _, end := range s.ends {
		end()
	}
}

// want has the next call of ready set local to the path of an object's copy.
func (s *session) want(o repo.Object, local *string) { s.wanted = append(s.wanted, wanted{o, local}) }

// check returns why what is wanted cannot be had, even if the cache has it.
func (s *session) check(ctx context.Context) error {
	objects := make([]repo.Object, len(s.wanted))
	for i, w := range s.wanted {
		if s.may != nil {
			if err := s.may(w.Path); err != nil {
				return err
			}
		}
		if id := bytesID(s.r, w.Entry); !s.held[id] {
			s.held[id], s.size = true, s.size+w.Size
		}
		objects[i] = w.Object
	}
	why, err := s.r.CheckEachReadable(ctx, objects)
	return cmp.Or(err, cmp.Or(why...), s.cache.Fits(s.size))
}

// ready makes the copies that are wanted, and then has a worker.
func (s *session) ready(ctx context.Context) error {
	err := s.fetch(ctx)
	if err == nil && s.job == nil {
		s.job, err = s.pool.Start(ctx)
	}
	return err
}

func (s *session) fetch(ctx context.Context) error {
	if len(s.wanted) == 0 {
		return nil
	}
	defer func() { s.wanted = nil }()
	if err := s.check(ctx); err != nil {
		return err
	}
	group, fetching := errgroup.WithContext(ctx)
	group.SetLimit(fetchers)
	for _, w := range s.wanted {
		group.Go(func() (err error) {
			*w.local, err = s.hold(fetching, bytesID(s.r, w.Entry), w.Size, func(to io.Writer) error { return s.r.Read(fetching, to, w.Object, 0, w.Size) })
			return err
		})
	}
	return group.Wait()
}

// hold is the cache's Get, until the session is closed.
func (s *session) hold(ctx context.Context, key digest.ID, size int64, fill func(io.Writer) error) (string, error) {
	path, release, err := s.cache.Get(ctx, key, size, fill)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ends = append(s.ends, release)
	}
	return path, err
}

// call runs a task on the files that are wanted. in must point at where their paths go.
func call[I, O any](ctx context.Context, s *session, task worker.Task[I, O], in *I) (out O, _ error) {
	if err := s.ready(ctx); err != nil {
		return out, err
	}
	return task.Call(ctx, s.job, *in)
}

func isNotFound(err error) bool { return errors.Is(err, repo.ErrObjectNotFound) }
