package disk_test

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/buckettest"
	"varve.example/varve/internal/bucket/disk"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/localfs"
)

func TestConformance(t *testing.T) {
	buckettest.Run(t, func(t *testing.T) bucket.Bucket { return check.Value(disk.Open(vfs.Default, t.TempDir()))(t) })
}

func TestConformanceInMemory(t *testing.T) {
	buckettest.Run(t, func(t *testing.T) bucket.Bucket { return check.Value(disk.Open(vfs.NewMem(), "store"))(t) })
}

func TestPowerLossKeepsWhatWasCommittedAndNothingElse(t *testing.T) {
	fs := vfs.NewCrashableMem()
	b := check.Value(disk.Open(fs, "data/store"))(t)
	check.OK(t, bucket.Put(t.Context(), b, "a/b/replaced", []byte("one"), bucket.Replace))
	check.OK(t, bucket.Put(t.Context(), b, "c/d/created", []byte("two"), bucket.IfAbsent))
	check.OK(t, bucket.Put(t.Context(), b, "deleted", nil, bucket.Replace))
	check.OK(t, b.Delete(t.Context(), "deleted"))
	unfinished := check.Value(b.Create(t.Context(), "unfinished", bucket.Replace))(t)
	defer unfinished.Abort()
	check.Value(unfinished.Write([]byte("half")))(t)
	check.OK(t, localfs.SyncDir(fs, "data/store/.partial")) // as the system may at any time

	fs = fs.CrashClone(vfs.CrashCloneCfg{})
	b = check.Value(disk.Open(fs, "data/store"))(t)
	check.OK(t, b.RemoveUnfinished(time.Now().Add(time.Hour)))
	got := map[string]string{}
	for o, err := range b.List(t.Context(), "") {
		check.OK(t, err)
		got[o.Key] = string(check.Value(bucket.Get(t.Context(), b, o.Key, 10))(t))
	}
	check.Equal(t, got, map[string]string{"a/b/replaced": "one", "c/d/created": "two"})
	check.Equal(t, len(check.Value(fs.List("data/store/.partial"))(t)), 0)
}

func TestKeysCannotLeaveTheFolder(t *testing.T) {
	b := check.Value(disk.Open(vfs.NewMem(), "store"))(t)
	for _, key := range []string{"", "../x", "/x", "a//b", "a/", ".partial/x", `a\..\x`} {
		check.Kind(t, bucket.Put(t.Context(), b, key, nil, bucket.Replace), fault.Internal, "not a valid bucket key")
	}
}

func TestAFullDiskLeavesNothingBehind(t *testing.T) {
	fs := vfs.NewMem()
	fs.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: disk.Reserve + 10})
	b := check.Value(disk.Open(fs, "store"))(t)
	check.Kind(t, bucket.Put(t.Context(), b, "key", make([]byte, 11), bucket.Replace), fault.NoSpace, "disk is full")
	check.Equal(t, check.Value(fs.List("store"))(t), []string{".partial"})
	check.Equal(t, len(check.Value(fs.List("store/.partial"))(t)), 0)
}

func TestAFolderThatWasLeftUnsyncedIsNotReliedOn(t *testing.T) {
	fs := vfs.NewCrashableMem()
	b := check.Value(disk.Open(fs, "store/"))(t)
	check.OK(t, fs.MkdirAll("store/a/b", 0o700))
	check.OK(t, bucket.Put(t.Context(), b, "a/b/c", []byte("x"), bucket.Replace))
	after := check.Value(disk.Open(fs.CrashClone(vfs.CrashCloneCfg{}), "store"))(t)
	check.Equal(t, check.Value(bucket.Get(t.Context(), after, "a/b/c", -1))(t), []byte("x"))
}

func TestPruneMakesDeletionsDurableAndLeavesFiles(t *testing.T) {
	fs := vfs.NewCrashableMem()
	b := check.Value(disk.Open(fs, "store"))(t)
	for _, key := range []string{"a/b/gone", "a/c/gone", "a/c/kept"} {
		check.OK(t, bucket.Put(t.Context(), b, key, nil, bucket.Replace))
	}
	check.OK(t, fs.Remove("store/a/b/gone"))
	check.OK(t, fs.Remove("store/a/c/gone"))
	check.OK(t, b.Prune("a/"))
	after := fs.CrashClone(vfs.CrashCloneCfg{})
	check.Equal(t, [][]string{check.Value(after.List("store/a"))(t), check.Value(after.List("store/a/c"))(t)}, [][]string{{"c"}, {"kept"}})
}

func TestAFileThatIsKeptOpenIsNotReadOnceItIsReplacedOrDeleted(t *testing.T) {
	b, ctx, got := check.Value(disk.Open(vfs.Default, t.TempDir()))(t), t.Context(), make([]byte, 3)
	for _, text := range []string{"one", "two"} {
		check.OK(t, bucket.Put(ctx, b, "key", []byte(text), bucket.Replace))
		check.OK(t, bucket.ReadAt(ctx, b, "key", got, 0))
		check.Equal(t, string(got), text)
	}
	check.Is(t, bucket.ReadAt(ctx, b, "key", got, 1), io.ErrUnexpectedEOF)
	check.OK(t, b.Delete(ctx, "key"))
	check.Is(t, bucket.ReadAt(ctx, b, "key", got, 0), bucket.ErrNotFound)
}

func TestBulkMayBeginAndEndAnywhere(t *testing.T) {
	b, data := check.Value(disk.Open(vfs.Default, t.TempDir()))(t), check.Noise(1, 7<<20)
	for _, cut := range [][2]int{{0, 4 << 20}, {1, 7 << 20}, {300_001, 6_000_003}, {256 << 10, 256 << 10}} {
		w := check.Value(b.Create(t.Context(), "key", bucket.Replace))(t)
		check.Value(w.Write(data[:cut[0]]))(t)
		w.(bucket.BulkWriter).ExpectBulk()
		check.Value(w.Write(data[cut[0]:cut[1]]))(t)
		check.OK(t, w.Commit())
		check.Equal(t, bytes.Equal(check.Value(bucket.Get(t.Context(), b, "key", 8<<20))(t), data[:cut[1]]), true)
	}
}
