// Package table sees the rows inside files: it finds a repository's tables, compares their
// versions and merges them. This package runs in the server and parses no table itself. It
// hands copies of the files to workers, which run its subpackages.
package table

import (
	"cmp"
	"errors"
	"path/filepath"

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

func isNotFound(err error) bool { return errors.Is(err, repo.ErrObjectNotFound) }
