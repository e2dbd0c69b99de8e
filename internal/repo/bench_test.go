package repo_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/lake"
	"varve.example/varve/internal/repo"
)

const objects = 1_000_000

// bench is a repository of a million objects, on disk, with the shipper running.
type bench struct {
	ctx  context.Context
	dir  string
	lake *lake.Lake
	*repo.Repo
	rng  *rand.Rand
	next atomic.Int64
}

func pathOf(i int) string {
	return fmt.Sprintf("events/day=%04d/part-%05d-%08x.parquet", i/1000, i%1000, uint32(i)*2654435761)
}

func (x *bench) body() repo.Body {
	return repo.Body{Reader: strings.NewReader(fmt.Sprint("content ", x.next.Add(1)))}
}

func (x *bench) reopen(b *testing.B) {
	if x.lake != nil {
		check.OK(b, x.lake.Close())
	}
	x.lake = check.Value(lake.Config{FS: vfs.Default, Path: x.dir, Log: slog.Default()}.Open(x.ctx))(b)
	x.Repo, _ = x.lake.Catalog.Open(x.ctx, "lake")
}

func (x *bench) load(b *testing.B) {
	x.reopen(b)
	x.Repo = check.Value(x.lake.Catalog.Create(x.ctx, repo.Info{Name: "lake"}, "bench", false))(b)
	for start := 0; start < objects; start += 50_000 {
		set := check.Value(x.NewChangeSet(x.ctx, "main"))(b)
		for i := start; i < start+50_000; i++ {
			check.OK(b, set.Put(x.ctx, pathOf(i), x.body(), repo.Attributes{}))
		}
		check.Value(set.Commit(x.ctx, "main", repo.Resolution{}, repo.Note{}))(b)
		set.Close(x.ctx)
	}
	x.reopen(b) // with empty caches
}

func (x *bench) branch(b *testing.B) string {
	return check.Value(x.CreateBranch(x.ctx, fmt.Sprint("b", x.next.Add(1)), "main", false))(b).Name
}

// spread runs fn for 0 to n-1, from 16 clients.
func spread(b *testing.B, n int, fn func(i int) error) {
	var wg sync.WaitGroup
	for client := range 16 {
		wg.Go(func() {
			for i := client; i < n; i += 16 {
				if err := fn(i); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func (x *bench) put(branch string, i int) error {
	_, err := x.Put(x.ctx, branch, pathOf(i), x.body(), repo.Attributes{}, repo.Condition{})
	return err
}

// scatter changes n objects, evenly spread, from offset on.
func (x *bench) scatter(b *testing.B, branch string, n, offset int) {
	spread(b, n, func(i int) error { return x.put(branch, i*(objects/n)+offset) })
}

func (x *bench) commit(branch string) error {
	_, err := x.Commit(x.ctx, branch, repo.Note{AllowEmpty: true})
	return err
}

func (x *bench) changed(b *testing.B, offset int) string {
	branch := x.branch(b)
	x.scatter(b, branch, 1000, offset)
	check.OK(b, x.commit(branch))
	return branch
}

// measure times op rounds times, each after prepare, and reports the median.
func measure(b *testing.B, rounds int, prepare func(), op func() error) {
	var times []time.Duration
	for range rounds {
		prepare()
		start := time.Now()
		check.OK(b, op())
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[rounds/2].Seconds()*1000, "median-ms")
}

// BenchmarkMillionObjects has what the load tool cannot arrange. Cold is just after a restart, when only the
// system's cache holds anything. It sets its own numbers of rounds: run it with -benchtime=1x.
func BenchmarkMillionObjects(b *testing.B) {
	x := &bench{ctx: b.Context(), dir: b.TempDir(), rng: rand.New(rand.NewPCG(1, 1))}
	x.load(b)
	defer func() { check.OK(b, x.lake.Close()) }()
	var one, other string

	for name, diff := range map[string]func(*repo.Repo, context.Context, string, string, repo.Page) ([]repo.Change, bool, error){
		"Diff1000Cold": (*repo.Repo).Diff, "ThreeDotDiff1000Cold": (*repo.Repo).MergeDiff,
	} {
		b.Run(name, func(b *testing.B) {
			measure(b, 11, func() { one = x.changed(b, x.rng.IntN(1000)); x.reopen(b) }, func() error {
				changes, _, err := diff(x.Repo, x.ctx, "main", one, repo.Page{Limit: 1000})
				check.Equal(b, len(changes), 1000)
				return err
			})
		})
	}
	b.Run("Merge1000Against1000Cold", func(b *testing.B) {
		measure(b, 11, func() {
			offset := x.rng.IntN(999) // the sides change neighbours, so nothing changed can be grafted
			one, other = x.changed(b, offset), x.changed(b, offset+1)
			x.reopen(b)
		}, func() error {
			_, err := x.Merge(x.ctx, repo.Merge{Source: one, Dest: other})
			return err
		})
	})
	x.listings(b)
}

// listings times a listing of one key that lies behind 200,000 deleted ones.
func (x *bench) listings(b *testing.B) {
	const deleted = 200_000
	list := func(b *testing.B, branch, after string) {
		measure(b, 201, func() {}, func() error {
			found, _, err := x.List(x.ctx, branch, repo.Page{After: after, Limit: 1})
			check.Equal(b, len(found), 1)
			return err
		})
	}
	remove := func(b *testing.B, branch string, name func(int) string) {
		spread(b, deleted/repo.MaxDeletes, func(batch int) error {
			paths := make([]string, repo.MaxDeletes)
			for i := range paths {
				paths[i] = name(batch*repo.MaxDeletes + i)
			}
			return x.Remove(x.ctx, branch, paths, repo.Condition{})
		})
		time.Sleep(2 * time.Second) // for the fold
	}
	b.Run("ListOne", func(b *testing.B) { list(b, "main", pathOf(deleted)) })
	b.Run("ListOneAfterMassDelete", func(b *testing.B) {
		branch := x.branch(b)
		remove(b, branch, pathOf)
		list(b, branch, "")
	})
	b.Run("ListOneAfterTemporaryFiles", func(b *testing.B) {
		branch, temporary := x.branch(b), func(i int) string { return "_temporary/" + pathOf(i) }
		spread(b, deleted, func(i int) error {
			_, err := x.Put(x.ctx, branch, temporary(i), x.body(), repo.Attributes{}, repo.Condition{})
			return err
		})
		remove(b, branch, temporary)
		list(b, branch, "")
	})
}
