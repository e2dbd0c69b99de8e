package gc_test

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/disk"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/journal"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/lake"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/retention"
)

var ctx = context.Background()

const day = 24 * time.Hour

// fixture is a lake with one repository, whose collector's clock a test can put forward.
type fixture struct {
	*repo.Repo
	t      *testing.T
	fs     vfs.FS
	lake   *lake.Lake
	bucket bucket.Bucket
	ahead  atomic.Int64
	shared func(context.Context) (kv.Store, error) // nil for the embedded database
}

func (f *fixture) config() lake.Config {
	return lake.Config{
		FS: f.fs, Path: "data", Shared: f.shared, Journal: journal.Config{Interval: time.Hour}, Log: slog.New(slog.DiscardHandler),
		Collection: gc.Settings{Grace: day, Now: func() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) }},
	}
}

func (f *fixture) open() {
	f.lake = check.Value(f.config().Open(ctx))(f.t)
	f.bucket = check.Value(disk.Open(f.fs, "data/store"))(f.t)
}

func setup(t *testing.T, layout repo.Layout) *fixture { return setupOn(t, vfs.NewMem(), layout) }

func setupOn(t *testing.T, fs vfs.FS, layout repo.Layout) *fixture {
	return (&fixture{t: t, fs: fs}).begin(layout)
}

func (f *fixture) begin(layout repo.Layout) *fixture {
	t := f.t
	f.open()
	t.Cleanup(func() { check.OK(t, f.lake.Close()) })
	f.Repo = check.Value(f.lake.Catalog.Create(ctx, repo.Info{Name: "lake", Layout: layout}, "tester", false))(t)
	return f
}

func inBothLayouts(t *testing.T, test func(*testing.T, *fixture)) {
	for _, layout := range []repo.Layout{repo.Packed, repo.Plain} {
		t.Run(string(layout), func(t *testing.T) { test(t, setup(t, layout)) })
	}
}

// restart drops what the lake has in memory. With a recovery it drops the database too.
func (f *fixture) restart(recovery bool, backup io.ReadSeeker) {
	check.OK(f.t, f.lake.Close())
	if recovery {
		check.OK(f.t, f.fs.RemoveAll("data/kv"))
		check.Value(f.config().Recover(ctx, backup))(f.t)
	}
	f.open()
	f.Repo = check.Value(f.lake.Catalog.Open(ctx, "lake"))(f.t)
}

func (f *fixture) wait(d time.Duration) { f.ahead.Add(int64(d)) }

// big is a file of several chunks, and small one that starts out in the database.
func big(seed byte) []byte   { return check.Noise(seed, 300_000) }
func small(seed byte) []byte { return check.Noise(seed, 200) }

func (f *fixture) put(branch, path string, data []byte) {
	f.t.Helper()
	check.Value(f.Put(ctx, branch, path, repo.Body{Reader: bytes.NewReader(data)}, repo.Attributes{}, repo.Condition{}))(f.t)
}

func (f *fixture) commit(branch string) string {
	f.t.Helper()
	return check.Value(f.Commit(ctx, branch, repo.Note{}))(f.t).ID.String()
}

// save commits a file, or with nil its removal.
func (f *fixture) save(branch, path string, data []byte) string {
	f.t.Helper()
	if data == nil {
		check.OK(f.t, f.Remove(ctx, branch, []string{path}, repo.Condition{}))
	} else {
		f.put(branch, path, data)
	}
	return f.commit(branch)
}

func (f *fixture) branch(name, from string) {
	f.t.Helper()
	check.Value(f.CreateBranch(ctx, name, from, false))(f.t)
}

// upload starts a multipart upload, and returns what completes it.
func (f *fixture) upload(path string, parts ...[]byte) func() error {
	u := &repo.Upload{UploadRef: repo.UploadRef{Branch: "main", Path: path}}
	check.OK(f.t, f.StartUpload(ctx, u))
	var done repo.Completion
	for i, data := range parts {
		p := check.Value(f.PutPart(ctx, u, i+1, repo.Body{Reader: bytes.NewReader(data)}, nil, 0))(f.t)
		done.Parts = append(done.Parts, repo.ChosenPart{Number: p.Number, ETag: p.ETag()})
	}
	return func() error {
		_, err := f.CompleteUpload(ctx, u.UploadRef, done)
		return err
	}
}

func (f *fixture) read(ref, path string) ([]byte, error) {
	e, err := f.Stat(ctx, ref, path)
	var data bytes.Buffer
	if err == nil {
		err = f.Read(ctx, &data, repo.Object{Path: path, Entry: e}, 0, e.Size)
	}
	return data.Bytes(), err
}

func (f *fixture) whole(ref, path string, want []byte) {
	f.t.Helper()
	if !bytes.Equal(check.Value(f.read(ref, path))(f.t), want) {
		f.t.Fatalf("%s/%s has other bytes", ref, path)
	}
}

func (f *fixture) fails(ref, path string, kind fault.Kind, words ...string) {
	f.t.Helper()
	_, err := f.read(ref, path)
	check.Kind(f.t, err, kind, words...)
}

func (f *fixture) rules(rules retention.Rules) {
	check.Value(f.EditRetention(ctx, func(r *retention.Rules) error { *r = rules; return nil }))(f.t)
}

func (f *fixture) try(o gc.Options) (*gc.Report, error) {
	o.Repo, o.Lake = f.Repo, true
	return f.lake.Collector.Collect(ctx, o)
}

func (f *fixture) run(o gc.Options) *gc.Outcome {
	f.t.Helper()
	return check.Value(f.try(o))(f.t).Outcomes[0]
}

var hasty = gc.Options{Grace: new(time.Duration)}

// collect does the two runs that free everything, and returns the second.
func (f *fixture) collect() *gc.Outcome {
	f.t.Helper()
	f.run(hasty)
	out := f.run(hasty)
	f.sound()
	return out
}

func (f *fixture) fsck(data bool) *gc.Checked {
	f.t.Helper()
	return check.Value(f.lake.Collector.Check(ctx, gc.Check{Repo: f.Repo, Data: data, Lake: true}))(f.t)
}

func (f *fixture) sound() {
	f.t.Helper()
	if found := f.fsck(true); len(found.Hurt.First) > 0 {
		f.t.Fatalf("fsck found %+v", *found.Hurt.First[0])
	} else {
		check.Equal(f.t, found.Problems.First, nil)
	}
}

func (f *fixture) ship() { check.OK(f.t, f.lake.Ship(ctx)) }

func (f *fixture) objects() []bucket.Object {
	return check.Value(check.Collect(f.bucket.List(ctx, "stores/")))(f.t)
}

func (f *fixture) stored() (bytes int64) {
	for _, o := range f.objects() {
		bytes += o.Size
	}
	return bytes
}

// holders returns the files of the data folder that have a stretch from the middle of data.
func (f *fixture) holders(data []byte) []string {
	return check.FilesWith(f.t, f.fs, "data", data[len(data)/2:][:32])
}

// flip damages the bucket's copy of data, and returns the key of its object.
func (f *fixture) flip(data []byte) string {
	f.t.Helper()
	stretch := data[len(data)/2:][:16]
	found := check.FilesWith(f.t, f.fs, "data/store/stores", stretch)
	check.Equal(f.t, len(found), 1)
	key := strings.TrimPrefix(found[0], "data/store/")
	object := check.Value(bucket.Get(ctx, f.bucket, key, -1))(f.t)
	object[bytes.Index(object, stretch)] ^= 1
	check.OK(f.t, bucket.Put(ctx, f.bucket, key, object, bucket.Replace))
	return key
}
