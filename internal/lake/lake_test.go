package lake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/disk"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/journal"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/pebblekv"
	"varve.example/varve/internal/repo"
)

var (
	ctx = context.Background()
	all = repo.Page{Limit: 1 << 30}
)

// byHand keeps the shipper from running unless a test calls it.
var byHand = journal.Config{Interval: time.Hour}

func folder(fs vfs.FS, config journal.Config) Config {
	return Config{FS: fs, Path: "data", Journal: config, Log: slog.New(slog.DiscardHandler)}
}

// open returns the folder's lake and its repository, which it creates if need be.
func open(t *testing.T, f Config) (*Lake, *repo.Repo) {
	t.Helper()
	l := check.Value(f.Open(ctx))(t)
	t.Cleanup(func() { check.OK(t, l.Close()) })
	r, err := l.Catalog.Open(ctx, "lake")
	if fault.KindOf(err) == fault.NotFound {
		r, err = l.Catalog.Create(ctx, repo.Info{Name: "lake"}, "tester", false)
	}
	check.OK(t, err)
	return l, r
}

func rebuild(c Config) error {
	_, err := c.Recover(ctx, nil)
	return err
}

func put(r *repo.Repo, branch, path string, data []byte) error {
	_, err := r.Put(ctx, branch, path, repo.Body{Reader: bytes.NewReader(data)}, repo.Attributes{}, repo.Condition{})
	return err
}

func save(t *testing.T, r *repo.Repo, paths ...string) {
	t.Helper()
	for _, path := range paths {
		check.OK(t, put(r, "main", path, []byte(path)))
	}
	check.Value(r.Commit(ctx, "main", repo.Note{}))(t)
}

// files reads every object at a ref.
func files(r *repo.Repo, ref string) (map[string]string, error) {
	objects, _, err := r.List(ctx, ref, all)
	found := map[string]string{}
	for i := 0; err == nil && i < len(objects); i++ {
		var data strings.Builder
		err = r.Read(ctx, &data, objects[i], 0, objects[i].Size)
		found[objects[i].Path] = data.String()
	}
	return found, err
}

func database(t *testing.T, fs vfs.FS) kv.Store {
	return check.Value(pebblekv.Open(fs, "data/kv", slog.New(slog.DiscardHandler)))(t)
}

func bucketOf(t *testing.T, fs vfs.FS) bucket.Bucket {
	return check.Value(disk.Open(fs, "data/store"))(t)
}

func keys(t *testing.T, fs vfs.FS, prefix string) (keys []string) {
	for o, err := range bucketOf(t, fs).List(ctx, prefix) {
		check.OK(t, err)
		keys = append(keys, o.Key)
	}
	return keys
}

func powerCut(fs *vfs.MemFS) *vfs.MemFS { return fs.CrashClone(vfs.CrashCloneCfg{}) }

func recovered(t *testing.T, fs vfs.FS) (*Lake, *repo.Repo) {
	t.Helper()
	check.OK(t, fs.RemoveAll("data/kv"))
	check.OK(t, rebuild(folder(fs, byHand)))
	return open(t, folder(fs, byHand))
}

func refused(t *testing.T, fs vfs.FS, words string) {
	t.Helper()
	if _, err := folder(fs, byHand).Open(ctx); err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want a refusal with %q", err, words)
	}
}

func TestAFolderThatDoesNotFitIsRefused(t *testing.T) {
	fs := vfs.NewCrashableMem()
	l, r := open(t, folder(fs, byHand))
	refused(t, fs, "another server is using it")
	early := powerCut(fs)
	for _, path := range []string{"a", "b"} {
		save(t, r, path)
		check.OK(t, l.Ship(ctx))
	}
	replace := func(dir string, from vfs.FS) func(*vfs.MemFS) {
		return func(fs *vfs.MemFS) {
			check.OK(t, fs.RemoveAll(dir))
			check.Value(vfs.Clone(from, fs, dir, dir))(t)
		}
	}
	stranger := vfs.NewMem()
	check.OK(t, check.Value(folder(stranger, byHand).Open(ctx))(t).Close())
	marked := func(text string) func(*vfs.MemFS) {
		return func(fs *vfs.MemFS) {
			check.OK(t, bucket.Put(ctx, bucketOf(t, fs), bucket.MarkerKey, []byte(text), bucket.Replace))
		}
	}
	for words, spoil := range map[string]func(*vfs.MemFS){
		"its store has format version 2, and this release of Varve reads up to 1": marked(`{"format": 2, "lake": {"new": "shape"}}`),
		"varve.json in its store is damaged":                                      marked(`{"form`),
		"its database has format version 2": func(fs *vfs.MemFS) {
			db := kv.Sealed(database(t, fs))
			check.OK(t, writeFormat(ctx, db, check.Value(readFormat(ctx, db))(t), formatRow{marker: marker{Format: 2}}))
			check.OK(t, db.Close())
		},
		"varve recover":           replace("data/kv", vfs.NewMem()),
		"not mounted":             replace("data/store", vfs.NewMem()),
		"different installations": replace("data/store", stranger),
		"holds newer history":     replace("data/kv", early),
		"holds older history":     replace("data/store", early),
	} {
		spoiled := powerCut(fs)
		spoil(spoiled)
		before := keys(t, spoiled, "")
		refused(t, spoiled, words)
		check.Equal(t, keys(t, spoiled, ""), before)
	}
	check.Kind(t, rebuild(folder(powerCut(fs), byHand)), fault.Internal, "it has a database")
	mistyped := vfs.NewMem()
	check.Kind(t, rebuild(folder(mistyped, byHand)), fault.Internal, "holds no Varve data")
	check.Equal(t, len(check.Value(mistyped.List("/"))(t)), 0)
}

func TestAFlippedBitInATreeIsNeverAShorterListingOrCommit(t *testing.T) {
	fs := vfs.NewCrashableMem()
	l, r := open(t, folder(fs, byHand))
	check.OK(t, l.Ship(ctx))
	var paths []string
	for i := range 400 {
		paths = append(paths, fmt.Sprintf("dir/%04d", i))
		check.OK(t, put(r, "main", paths[i], nil)) // empty, so that the one pack holds only nodes
	}
	check.Value(r.Commit(ctx, "main", repo.Note{}))(t)
	check.OK(t, l.Ship(ctx))
	packs := keys(t, fs, "stores/")
	check.Equal(t, len(packs), 1)
	pack := check.Value(bucket.Get(ctx, bucketOf(t, fs), packs[0], -1))(t)
	for at := 0; at < len(pack); at += len(pack) / 25 {
		damaged, flipped := powerCut(fs), bytes.Clone(pack)
		flipped[at] ^= 4
		check.OK(t, bucket.Put(ctx, bucketOf(t, damaged), packs[0], flipped, bucket.Replace))
		l, r := open(t, folder(damaged, byHand))
		head := check.Value(r.Resolve(ctx, "main"))(t)
		_, _, err := r.List(ctx, "main", all)
		check.Kind(t, err, fault.Damaged, "tree node", packs[0])
		for i := 0; i < len(paths); i += 20 { // into every leaf
			check.OK(t, put(r, "main", paths[i]+"x", nil))
		}
		_, err = r.Commit(ctx, "main", repo.Note{})
		check.Kind(t, err, fault.Damaged)
		check.Equal(t, check.Value(r.Resolve(ctx, "main"))(t), head)
		check.OK(t, l.Close())
	}
}

func journaled(t *testing.T, db kv.Reader) []kv.Pair {
	return check.Value(check.Collect(db.Scan(ctx, keyspace.AllJournaled())))(t)
}

func TestTheBucketAloneRestoresEveryJournaledRow(t *testing.T) {
	for _, every := range []int64{1000, 3} {
		fs := vfs.NewCrashableMem()
		l, r := open(t, folder(fs, journal.Config{Interval: time.Hour, CheckpointEvery: every}))
		for i := range 10 {
			name := fmt.Sprint("ref", i)
			check.OK(t, put(r, "main", "big", check.Noise(byte(i), 100_000)))
			save(t, r, name)
			check.Value(r.CreateBranch(ctx, name, "main", i%2 == 0))(t)
			check.Value(r.CreateTag(ctx, "v"+name, "main~1"))(t)
			other := check.Value(l.Catalog.Create(ctx, repo.Info{Name: name, ReadOnly: true}, "", false))(t)
			check.OK(t, l.Ship(ctx))
			if i%3 == 0 {
				check.OK(t, errors.Join(r.DeleteBranch(ctx, name), r.DeleteTag(ctx, "v"+name), other.Delete(ctx)))
			}
		}
		check.OK(t, put(r, "main", "uncommitted", []byte("x")))
		check.OK(t, l.Ship(ctx))
		check.Equal(t, check.Value(check.Collect(l.DB.Scan(ctx, keyspace.Outbox.Prefix())))(t), nil)
		rows, committed := journaled(t, l.DB), check.Value(files(r, "main@"))(t)
		check.OK(t, l.Close())
		if segments, checkpoints := len(keys(t, fs, "journal/s")), len(keys(t, fs, "journal/c")); every == 3 {
			check.Equal(t, segments < 11 && checkpoints == 1, true)
		} else {
			check.Equal(t, []int{segments, checkpoints}, []int{11, 0})
		}

		l, r = recovered(t, powerCut(fs))
		check.Equal(t, journaled(t, l.DB), rows)
		check.Equal(t, check.Value(files(r, "main"))(t), committed)
		save(t, r, "after recovery")
		check.OK(t, l.Ship(ctx))
	}
}

func TestRecoveryRefusesADamagedJournal(t *testing.T) {
	fs := vfs.NewCrashableMem()
	l, r := open(t, folder(fs, byHand))
	for _, path := range []string{"a", "b", "c"} {
		save(t, r, path)
		check.OK(t, l.Ship(ctx))
	}
	key := keys(t, fs, "journal/")[1]
	segment := check.Value(bucket.Get(ctx, bucketOf(t, fs), key, -1))(t)
	flipped := bytes.Clone(segment)
	flipped[len(flipped)/2] ^= 1
	for _, data := range [][]byte{nil, flipped, segment[:len(segment)-5]} {
		fs := powerCut(fs)
		if b := bucketOf(t, fs); data == nil {
			check.OK(t, b.Delete(ctx, key))
		} else {
			check.OK(t, bucket.Put(ctx, b, key, data, bucket.Replace))
		}
		check.OK(t, fs.RemoveAll("data/kv"))
		check.Kind(t, rebuild(folder(fs, byHand)), fault.Damaged, key)
		refused(t, fs, "varve recover") // and not served half restored
	}
}

func TestRecoveryFencesOffTheOldDatabase(t *testing.T) {
	fs := vfs.NewMem()
	l, r := open(t, folder(fs, byHand))
	check.OK(t, l.Ship(ctx))
	successor := database(t, vfs.NewMem())
	defer func() { check.OK(t, successor.Close()) }()
	check.OK(t, journal.Restore(ctx, bucketOf(t, fs), successor))
	save(t, r, "too late")
	check.Is(t, l.Ship(ctx), journal.ErrFenced)
	check.Is(t, put(r, "main", "a", []byte("x")), journal.ErrFenced)
	check.Is(t, r.Remove(ctx, "main", []string{"too late"}, repo.Condition{}), journal.ErrFenced)
}

func TestADatabaseThatWasAwayIsFencedOffAfterItsFenceHasBeenDropped(t *testing.T) {
	fs := vfs.NewMem()
	old, r := open(t, folder(fs, journal.Config{Interval: time.Hour, VerifyAfter: time.Nanosecond}))
	check.OK(t, old.Ship(ctx))
	c := folder(vfs.NewMem(), journal.Config{Interval: time.Hour, CheckpointEvery: 3})
	c.Homes.Own = bucketOf(t, fs)
	check.OK(t, rebuild(c))
	successor, current := open(t, c)
	for i := range 5 {
		save(t, current, fmt.Sprint(i))
		check.OK(t, successor.Ship(ctx))
	}
	check.OK(t, successor.Close())
	segments := keys(t, fs, "journal/segments/")
	check.Equal(t, segments[0] > "journal/segments/0000000000000002", true)
	save(t, r, "too late")
	check.Is(t, old.Ship(ctx), journal.ErrFenced)
	check.Equal(t, keys(t, fs, "journal/segments/"), segments)
}

func TestWritersWaitForTheShipperAndThenAreRefused(t *testing.T) {
	fs := vfs.NewMem()
	var broken atomic.Bool
	faulty := errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if broken.Load() && strings.Contains(op.Path, "store") {
			return errorfs.ErrInjected
		}
		return nil
	}))
	l, r := open(t, folder(faulty, journal.Config{Interval: 5 * time.Millisecond, MaxBacklog: 100_000, MaxWait: 50 * time.Millisecond}))
	broken.Store(true)
	var err error
	written := 0
	for ; err == nil && written < 100; written++ {
		err = put(r, "main", fmt.Sprint(written), check.Noise(byte(written), 10_000))
	}
	check.Kind(t, err, fault.Unavailable, "writes are paused")
	broken.Store(false)
	check.OK(t, l.Ship(ctx))
	save(t, r, "later")
	check.OK(t, l.Close())
	_, r = recovered(t, fs)
	check.Equal(t, len(check.Value(files(r, "main"))(t)), written)
}

func TestAFullDiskIsAClearErrorAndLosesNothing(t *testing.T) {
	var free atomic.Uint64
	free.Store(1 << 40)
	fs := sized{vfs.NewMem(), &free}
	l, r := open(t, folder(fs, byHand))
	save(t, r, "kept")
	check.OK(t, l.Close())
	for _, c := range []struct {
		free uint64
		size int
	}{{disk.Reserve, 1 << 20}, {pebblekv.Reserve, 10}} {
		free.Store(c.free)
		l, r = open(t, folder(fs, byHand))
		before := keys(t, fs, "")
		check.Kind(t, put(r, "main", "new", check.Noise(1, c.size)), fault.NoSpace, "disk is full")
		check.Equal(t, check.Value(files(r, "main"))(t), map[string]string{"kept": "kept"})
		check.Equal(t, keys(t, fs, ""), before)
		check.OK(t, l.Close())
	}
}

type sized struct {
	vfs.FS
	free *atomic.Uint64
}

func (s sized) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: s.free.Load(), TotalBytes: 1 << 41}, nil
}
