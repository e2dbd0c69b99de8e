package search

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/disk"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/kv/pebblekv"
	"varve.example/varve/internal/lake"
	"varve.example/varve/internal/localfs"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/source"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/wire"
)

// fickle is a bucket whose packs cannot be read while it is away.
type fickle struct {
	bucket.Bucket
	isAway  atomic.Bool
	refused chan bool
}

func (b *fickle) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if b.isAway.Load() && strings.Contains(key, "/packs/") {
		b.refused <- true
		return nil, fault.New(fault.Unavailable, "the bucket is away")
	}
	return b.Bucket.Open(ctx, key, offset, length)
}

func TestAnOutageDelaysColumnsButNotPaths(t *testing.T) {
	t.Parallel()
	b := &fickle{Bucket: check.Value(disk.Open(vfs.NewMem(), "store"))(t), refused: make(chan bool, 1000)}
	f := open(t, Settings{}, lake.Config{Homes: store.Homes{Own: b}})
	b.isAway.Store(true)
	f.save("", "city.csv="+header+people(0, 20_000))
	check.Equal(t, brief(f.search("city", wire.HitPath)), []string{"path lake/city.csv"})
	<-b.refused
	check.Equal(t, check.Value(f.index.Search(ctx, f.scopes(), Query{Text: "city"}))(t).Indexing, true)
	b.isAway.Store(false)
	f.finds("city", "path lake/city.csv", "column lake/city.csv city")
}

// byHand opens an index that is closed, and has it look at the refs. It takes no step by itself.
func (f fixture) byHand(use func(*edition, *failures)) {
	dir := f.index.dir
	db := check.Value(pebblekv.Open(vfs.Default, dir, quiet))(f)
	e := newEdition(f.index, db, localfs.NewGuard(vfs.Default, dir, 0))
	defer func() { check.OK(f, e.close()) }()
	e.catalog = f.lake.Catalog
	past := &failures{edition: e, of: map[digest.Token]failure{}}
	e.look(nil, past)
	use(e, past)
}

func TestALongOutageLosesNoFile(t *testing.T) {
	t.Parallel()
	b := &fickle{Bucket: check.Value(disk.Open(vfs.NewMem(), "store"))(t), refused: make(chan bool, 1000)}
	f := open(t, Settings{}, lake.Config{Homes: store.Homes{Own: b}})
	f.index.Close()
	f.save("", "a.csv="+header+people(0, 20_000))
	b.isAway.Store(true)
	f.byHand(func(e *edition, past *failures) {
		past.of[f.Store().ID()] = failure{attempts: maxAttempts}
		e.stepEach(contents, past, e.takeContents)
	})
	check.Equal(t, len(b.refused) > 0, true)
	b.isAway.Store(false)
	f.index.Start(f.lake.Catalog)
	f.finds("city", "column lake/a.csv city")
}

func TestCommitsThatAreCollectedBeforeTheirTurnHoldUpNoOther(t *testing.T) {
	f := setup(t)
	f.index.Close()
	check.Value(f.CreateBranch(ctx, "brief", "main", false))(t)
	f.write("brief", repo.Note{}, append(numbered("trial/%d=x", 5000), "trial.csv="+header+people(0, 20_000))...)
	f.write("brief", repo.Note{}, "trial.csv")
	f.byHand(func(*edition, *failures) {})
	check.OK(t, f.DeleteBranch(ctx, "brief"))
	for range 3 {
		check.Value(f.lake.Collector.Collect(ctx, gc.Options{Grace: new(time.Duration(0))}))(t)
	}
	f.save("", "trial-two.csv=trial\n1\n")
	f.index.Start(f.lake.Catalog)
	f.finds("trial", "column lake/trial-two.csv trial", "path lake/trial-two.csv")
}

func TestImportedFilesAreReadUnlessTheyAreGone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, content := range map[string]string{"a.csv": header + people(0, 30), "gone.csv": "lost_column\n" + people(0, 30), "z.bin": string(check.Noise(1, 1<<20))} {
		check.OK(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	f := open(t, Settings{}, lake.Config{Places: check.Value(source.NewPlaces([]string{dir}))(t)})
	f.index.Close()
	id := check.Value(f.StartImport(ctx, repo.Import{Branch: "main", Paths: []repo.ImportPath{{Source: "local://" + dir + "/", Dest: "in/", Folder: true}}}))(t)
	for s := (repo.ImportStatus{}); s.Commit == nil; time.Sleep(time.Millisecond) {
		s = check.Value(f.ImportStatus(ctx, "main", id))(t)
		check.Equal(t, s.Failure, "")
	}
	check.OK(t, os.Remove(filepath.Join(dir, "gone.csv")))
	f.index.Start(f.lake.Catalog)
	f.save("", "copy.bin="+string(check.Noise(1, 1<<20)))
	f.finds("city", "column lake/in/a.csv city")
	f.finds("lost")
	check.Equal(t, f.similar("copy.bin"), []string{"lake/in/z.bin 1.00 1.00 chunks"})
}

func TestAnIndexThatCannotBeOpenedFailsOnlySearches(t *testing.T) {
	f := setup(t)
	blocked := filepath.Join(f.dir, "file")
	check.OK(t, os.WriteFile(blocked, nil, 0o600))
	x := New(filepath.Join(blocked, "search"), Settings{}, f.tables, quiet)
	x.Start(f.lake.Catalog)
	defer x.Close()
	f.save("", "found=x")
	_, err := x.Search(ctx, f.scopes(), Query{Text: "found"})
	check.Kind(t, err, fault.Unavailable, "cannot be opened", "not a directory")
	check.OK(t, os.Remove(blocked))
	check.OK(t, x.Rebuild())
	check.Equal(t, len(check.Value(x.Search(ctx, f.scopes(), Query{Text: "found", Limit: 1, Wait: patience}))(t).Hits), 1)
}

func TestAServerThatIsNeverIdleStillHasAllIndexed(t *testing.T) {
	t.Parallel()
	f := open(t, Settings{IsBusy: func() bool { return true }}, lake.Config{})
	f.save("Load", "fares.csv=ticket_kind,price\nadult,300\n")
	check.Equal(t, len(f.search("ticket_kind")), 1)
}
