package lake

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/cache"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/store"
)

// farBucket is a disk that passes for a cloud, and can be down.
type farBucket struct {
	bucket.Bucket
	down, silent, careless atomic.Bool // careless ignores create-if-absent
	refused                atomic.Int64
}

var errDown = fault.New(fault.Unavailable, "the bucket is down")

func (b *farBucket) Create(ctx context.Context, key string, mode bucket.Mode) (bucket.Writer, error) {
	if b.down.Load() {
		b.refused.Add(1)
		return nil, errDown
	}
	mode.IfAbsent = mode.IfAbsent && !b.careless.Load()
	return b.Bucket.Create(ctx, key, mode)
}

func (b *farBucket) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if b.down.Load() {
		return nil, errDown
	}
	if b.silent.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return b.Bucket.Open(ctx, key, offset, length)
}

func place(t *testing.T, text string) bucket.Place { return check.Value(bucket.ParsePrefix(text))(t) }

func far(t *testing.T, fs vfs.FS) (Config, *farBucket) {
	c, b, p := folder(fs, byHand), &farBucket{Bucket: bucketOf(t, fs)}, place(t, "s3://own/varve")
	c.Homes = store.Homes{Own: b, Place: &p}
	return c, b
}

func TestABucketThatIgnoresCreateIfAbsentIsRefused(t *testing.T) {
	fs := vfs.NewMem()
	c, b := far(t, fs)
	b.careless.Store(true)
	_, err := c.Open(ctx)
	check.Kind(t, err, fault.Misconfigured, "s3://own/varve/", "conditional writes")
	check.Equal(t, keys(t, fs, ""), nil)
}

func TestTheCacheSparesTheBucketAndIsNeverBelievedOverIt(t *testing.T) {
	c, b := far(t, vfs.NewMem())
	dir := t.TempDir()
	restart := func(l *Lake) (*Lake, *repo.Repo) {
		if l != nil {
			check.OK(t, l.Close())
		}
		c.Homes.Cache = check.Value(cache.Open(dir, 1<<30))(t)
		return open(t, c)
	}
	l, r := restart(nil)
	want := map[string]string{"large": string(check.Noise(1, 7<<20))}
	for i := range 300 {
		want[fmt.Sprint(i)] = fmt.Sprint("small ", i)
	}
	for path, data := range want {
		check.OK(t, put(r, "main", path, []byte(data)))
	}
	save(t, r)

	// With nothing in memory, reads, small writes and commits need no bucket.
	l, r = restart(l)
	b.down.Store(true)
	save(t, r, "new")
	want["new"] = "new"
	check.Equal(t, check.Value(files(r, "main"))(t), want)
	b.down.Store(false)

	for _, spoil := range []func([]byte) []byte{
		func(data []byte) []byte { data[len(data)/2] ^= 1; return data },
		func(data []byte) []byte { return data[:len(data)/2] },
	} {
		l, r = restart(l)
		check.OK(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
			if err != nil || d.IsDir() {
				return err
			}
			return os.WriteFile(path, spoil(check.Value(os.ReadFile(path))(t)), 0o600)
		}))
		for range 2 { // the second time fills the cache again
			check.Equal(t, check.Value(files(r, "main"))(t), want)
		}
	}
	// No pack was taken for damaged, so the same bytes are still not stored again.
	before := len(keys(t, c.FS, "stores/"))
	check.OK(t, put(r, "main", "copy", []byte(want["large"])))
	check.Equal(t, len(keys(t, c.FS, "stores/")), before)
}

func TestAReaderOfNodesDoesNotWaitLongForASilentBucket(t *testing.T) {
	c, b := far(t, vfs.NewMem())
	c.Homes.Haste = 100 * time.Millisecond
	l, r := open(t, c)
	save(t, r, "a")
	check.OK(t, l.Close())
	_, r = open(t, c)
	b.silent.Store(true)
	for range 2 {
		_, err := r.Stat(ctx, "main", "a")
		check.Kind(t, err, fault.Unavailable, "not answering")
	}
	b.silent.Store(false)
	eventually(t, "it was read", func() bool { _, err := r.Stat(ctx, "main", "a"); return err == nil })
}

func TestARepositoryKeepsItsDataInItsNamespace(t *testing.T) {
	fs, teamFS := vfs.NewMem(), vfs.NewMem()
	c, _ := far(t, fs)
	team := &farBucket{Bucket: bucketOf(t, teamFS)}
	c.Homes.Others = bucket.Sites{{Place: place(t, "gs://team/data"), Whole: team}}
	l, own := open(t, c)
	create := func(name, namespace string) (*repo.Repo, error) {
		return l.Catalog.Create(ctx, repo.Info{Name: name, Namespace: namespace}, "tester", false)
	}
	for _, namespace := range []string{"gs://team/database", "gs://team/", "gs://team/data/../other", "s3://team/data/x", "mem://x", "s3://own/other"} {
		_, err := create("refused", namespace)
		check.Kind(t, err, fault.Invalid, "storage_namespace")
	}
	check.Equal(t, check.Value(create("label", "s3://own/varve/journal"))(t).Namespace, "s3://own/varve/journal")
	r := check.Value(create("theirs", "gs://team/data/x"))(t)
	want := map[string]string{"large": string(check.Noise(1, 1<<20)), "a": "a"}
	check.OK(t, put(r, "main", "large", []byte(want["large"])))
	save(t, r, "a")
	check.OK(t, l.Ship(ctx))
	check.Equal(t, keys(t, fs, "stores/"), nil)
	for _, key := range keys(t, teamFS, "") {
		check.Equal(t, strings.HasPrefix(key, "data/x/stores/"), true)
	}

	// One that is down takes no new repository, and holds up the journal only once.
	neighbour := check.Value(create("neighbour", "gs://team/data/z"))(t)
	team.down.Store(true)
	_, err := create("late", "gs://team/data/y")
	check.Is(t, err, errDown)
	save(t, r, "b")
	save(t, neighbour, "b")
	save(t, own, "c")
	check.OK(t, l.Ship(ctx))
	check.Equal(t, team.refused.Load(), 2)
	check.Equal(t, strings.HasPrefix("s3://own/varve/"+keys(t, fs, "stores/")[0], own.Namespace+"/"), true)
	team.down.Store(false)
	check.OK(t, l.Close())

	check.OK(t, fs.RemoveAll("data/kv"))
	check.OK(t, rebuild(c))
	l, own = open(t, c)
	want["b"] = "b"
	check.Equal(t, check.Value(files(own, "main"))(t), map[string]string{"c": "c"})
	check.Equal(t, check.Value(files(check.Value(l.Catalog.Open(ctx, "theirs"))(t), "main"))(t), want)
	check.OK(t, l.Close())

	c.Homes.Others = nil
	l, _ = open(t, c)
	_, err = files(check.Value(l.Catalog.Open(ctx, "theirs"))(t), "main")
	check.Kind(t, err, fault.Misconfigured, "--namespace-allow")
}

func TestACopyOfALakeIsKeptOutOfTheOriginalsNamespaces(t *testing.T) {
	team := bucket.Sites{{Place: place(t, "gs://team/data"), Whole: bucketOf(t, vfs.NewMem())}}
	for name, elsewhere := range map[string]func(fs vfs.FS) (original, copied Config){
		"in a cloud": func(fs vfs.FS) (Config, Config) {
			c, _ := far(t, fs)
			copied := c
			copied.Homes.Place = new(place(t, "s3://own/rehearsal"))
			return c, copied
		},
		"on a disk": func(fs vfs.FS) (Config, Config) {
			copied := folder(fs, byHand)
			copied.Path = "rehearsal"
			return folder(fs, byHand), copied
		},
	} {
		t.Run(name, func(t *testing.T) {
			fs := vfs.NewMem()
			original, copied := elsewhere(fs)
			original.Homes.Others, copied.Homes.Others = team, team
			reopen := func(c Config) {
				l, _ := open(t, c)
				report := check.Value(l.Collector.Collect(ctx, gc.Options{Lake: true}))(t)
				check.Equal(t, report.Strangers.First, nil)
				check.OK(t, l.Close())
			}
			reopen(original)
			reopen(original)
			if copied.Path != original.Path {
				check.Value(vfs.Clone(fs, fs, original.Path, copied.Path))(t)
			}
			_, err := copied.Open(ctx)
			check.Kind(t, err, fault.Misconfigured, "leave out --namespace-allow")

			without := copied
			without.Homes.Others = nil
			reopen(without)

			// As after a move.
			check.OK(t, fs.Remove(fs.PathJoin(copied.Path, "store", bucket.AddressKey)))
			reopen(copied)
			reopen(copied)
		})
	}
}
