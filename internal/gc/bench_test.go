package gc_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"strconv"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/lake"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/retention"
)

func onDisk(b *testing.B, dir string) (*lake.Lake, *repo.Repo) {
	l := check.Value(lake.Config{FS: vfs.Default, Path: dir, Log: slog.Default()}.Open(ctx))(b)
	b.Cleanup(func() { check.OK(b, l.Close()) })
	return l, check.Value(l.Catalog.Create(ctx, repo.Info{Name: "lake"}, "bench", false))(b)
}

func storeSize(b *testing.B, l *lake.Lake) (size int64) {
	check.OK(b, l.Ship(ctx))
	for o, err := range l.Catalog.Homes().Own.List(ctx, "") {
		check.OK(b, err)
		size += o.Size
	}
	return size
}

// Thirty people each branch 1 GiB of noise in 16 files, overwrite 1% of every file at a
// place of their own, and upload all the files again.
func BenchmarkThirtyCopies(b *testing.B) {
	const people, files, fileSize, gib = 30, 16, 64 << 20, 1 << 30
	l, r := onDisk(b, b.TempDir())
	rng, fresh, data := rand.New(rand.NewPCG(1, 1)), rand.NewChaCha8([32]byte{255}), make([]byte, fileSize)
	upload := func(branch string, changed int) {
		for i := range files {
			check.Value(rand.NewChaCha8([32]byte{byte(i)}).Read(data))(b)
			check.Value(fresh.Read(data[rng.IntN(fileSize-changed):][:changed]))(b)
			check.Value(r.Put(ctx, branch, fmt.Sprint("part-", i), repo.Body{Reader: bytes.NewReader(data)}, repo.Attributes{}, repo.Condition{}))(b)
		}
		check.Value(r.Commit(ctx, branch, repo.Note{}))(b)
	}
	upload("main", 0)
	for i := range people {
		upload(check.Value(r.CreateBranch(ctx, fmt.Sprint("person-", i), "main", false))(b).Name, fileSize/100)
	}
	stored := storeSize(b, l)
	if stored >= gib*3/2 {
		b.Errorf("the store holds %d bytes", stored)
	}
	b.ReportMetric(float64(stored)/gib, "stored-GiB")
	b.ReportMetric(float64(check.Value(l.Collector.Measure(ctx, r, nil, nil))(b).Logical)/gib, "logical-GiB")
	for i := range people {
		check.OK(b, r.DeleteBranch(ctx, fmt.Sprint("person-", i)))
	}
	for range 2 {
		check.Value(l.Collector.Collect(ctx, gc.Options{Repo: r, Grace: hasty.Grace}))(b)
	}
	b.ReportMetric(float64(storeSize(b, l))/gib, "collected-GiB")
}

// watched reports how long a job takes, and the most that Go's heap holds meanwhile. The
// databases' caches are not in that.
func watched(b *testing.B, name string, job func()) {
	runtime.GC()
	start, done, peak := time.Now(), make(chan struct{}), make(chan uint64)
	go func() {
		sample, most := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}, uint64(0)
		for {
			select {
			case <-time.After(10 * time.Millisecond):
				metrics.Read(sample)
				most = max(most, sample[0].Value.Uint64())
			case <-done:
				peak <- most
				return
			}
		}
	}()
	job()
	close(done)
	b.ReportMetric(time.Since(start).Seconds(), name+"-s")
	b.ReportMetric(float64(<-peak>>20), name+"-heap-MiB")
}

// Every object is a different small file. A tenth of them are deleted, and expire.
func BenchmarkManyObjects(b *testing.B) {
	for _, objects := range []int{1_000_000, 10_000_000} {
		b.Run(strconv.Itoa(objects), func(b *testing.B) {
			l, r := onDisk(b, b.TempDir())
			noise := rand.NewChaCha8([32]byte{})
			const perCommit = 100_000
			change := func(from int, edit func(set *repo.ChangeSet, path string) error) {
				set := check.Value(r.NewChangeSet(ctx, "main"))(b)
				defer set.Close(ctx)
				for i := from; i < from+perCommit; i++ {
					check.OK(b, edit(set, fmt.Sprintf("events/day=%05d/part-%03d.json", i/1000, i%1000)))
				}
				check.Value(set.Commit(ctx, "main", repo.Resolution{}, repo.Note{}))(b)
			}
			for i := 0; i < objects; i += perCommit {
				change(i, func(set *repo.ChangeSet, path string) error {
					return set.Put(ctx, path, repo.Body{Reader: io.LimitReader(noise, 64)}, repo.Attributes{})
				})
			}
			for i := 0; i < objects/10; i += perCommit {
				change(i, func(set *repo.ChangeSet, path string) error { return set.Remove(path) })
			}
			check.Value(r.EditRetention(ctx, func(r *retention.Rules) error { r.Default = 0; return nil }))(b)
			check.OK(b, l.Ship(ctx))
			var out *gc.Outcome
			for _, name := range []string{"condemn", "remove"} {
				watched(b, name, func() {
					out = check.Value(l.Collector.Collect(ctx, gc.Options{Repo: r, Grace: hasty.Grace}))(b).Outcomes[0]
				})
			}
			check.Equal(b, out.Removed.Files.Count, int64(objects/10))
			watched(b, "fsck", func() {
				check.Equal(b, check.Value(l.Collector.Check(ctx, gc.Check{Repo: r, Data: true}))(b).Sound(), true)
			})
		})
	}
}

// Each commit has its row of the reflog too. An older fork then takes them all, as for a merge.
func BenchmarkFork(b *testing.B) {
	for _, commits := range []int{10_000, 100_000} {
		b.Run(strconv.Itoa(commits), func(b *testing.B) { forkOf(b, commits) })
	}
}

func forkOf(b *testing.B, commits int) {
	const writers = 50
	l, r := onDisk(b, b.TempDir())
	behind := check.Value(r.Fork(ctx, "behind"))(b)
	var all errgroup.Group
	for range writers {
		all.Go(func() (err error) {
			for i := 0; i < commits/writers && err == nil; i++ {
				_, err = r.Commit(ctx, "main", repo.Note{Committer: "bench", Message: "Load the orders of one more hour", AllowEmpty: true})
			}
			return err
		})
	}
	check.OK(b, errors.Join(all.Wait(), l.Ship(ctx)))
	head := check.Value(r.Resolve(ctx, "main"))(b)
	watched(b, "idle", func() {})
	watched(b, "fork", func() { check.Value(r.Fork(ctx, "fork"))(b) })
	check.OK(b, l.Ship(ctx))
	watched(b, "receive", func() { check.OK(b, behind.Receive(ctx, r, []digest.ID{head.ID}, nil)) })
}
