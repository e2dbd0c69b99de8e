package lake

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/journal"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/repo"
)

// ledger holds what has been acknowledged: for a ref and path, that it is there
// or that it is gone.
type ledger struct {
	sync.Mutex
	facts map[repo.Source]bool
}

func (l *ledger) note(ref, path string, there bool) {
	l.Lock()
	defer l.Unlock()
	l.facts[repo.Source{Ref: ref, Path: path}] = there
}

// contentOf makes every file's bytes follow from its path. Some go through the
// database, and some straight to packs.
func contentOf(path string) []byte {
	if strings.HasSuffix(path, "0/b") {
		return append([]byte(path), check.Noise(path[len(path)-4], 70_000)...)
	}
	return []byte(path)
}

// publishPair writes two files and a temporary one to a branch, deletes that,
// commits, and merges into main.
func publishPair(r *repo.Repo, acked *ledger, branch, dir string) error {
	for _, path := range []string{dir + "/a", dir + "/tmp", dir + "/b"} {
		if err := put(r, branch, path, contentOf(path)); err != nil {
			return err
		}
		if !strings.HasSuffix(path, "tmp") {
			acked.note(branch, path, true)
		}
	}
	if err := r.Remove(ctx, branch, []string{dir + "/tmp"}, repo.Condition{}); err != nil {
		return err
	}
	acked.note(branch, dir+"/tmp", false)
	if _, err := r.Commit(ctx, branch, repo.Note{}, dir+"/"); err != nil {
		return err
	}
	acked.note(branch+"@", dir+"/b", true)
	if _, err := r.Merge(ctx, repo.Merge{Source: branch, Dest: "main"}); err != nil {
		return err
	}
	acked.note("main", dir+"/a", true)
	return nil
}

// whole reads a ref. Every file must have its bytes, and a commit both of each pair.
func whole(t *testing.T, r *repo.Repo, ref string) map[string]string {
	t.Helper()
	found := check.Value(files(r, ref))(t)
	for path, data := range found {
		dir := path[:strings.LastIndex(path, "/")]
		if committed := ref == "main" || strings.HasSuffix(ref, "@"); data != string(contentOf(path)) || committed && (found[dir+"/a"] == "" || found[dir+"/b"] == "") {
			t.Fatalf("%s/%s is wrong or has lost its twin", ref, path)
		}
	}
	return found
}

// cuttable lets the power be cut while other goroutines write. MemFS alone would
// deadlock: these two methods take the lock that CrashClone waits for twice.
type cuttable struct {
	*vfs.MemFS
	mu sync.Mutex
}

func (c *cuttable) Link(from, to string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.MemFS.Link(from, to)
}

func (c *cuttable) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.MemFS.ReuseForWrite(from, to, category)
}

func (c *cuttable) cut(loss vfs.CrashCloneCfg) *vfs.MemFS {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.CrashClone(loss)
}

// The power fails at a random step of the file system, under writers and a busy
// shipper, again and again on what the last failure left.
func TestPowerLossLosesNothingAcknowledged(t *testing.T) {
	rng, fs := rand.New(rand.NewPCG(1, 1)), vfs.NewCrashableMem()
	busy := journal.Config{Interval: time.Millisecond, CheckpointEvery: 5}
	branches, acked := []string{"w0", "w1", "w2"}, &ledger{facts: map[repo.Source]bool{}}
	l, r := open(t, folder(fs, byHand))
	for _, b := range branches {
		check.Value(r.CreateBranch(ctx, b, "main", false))(t)
	}
	check.OK(t, l.Close())

	for round := range 40 {
		var stepsLeft atomic.Int64
		var after *vfs.MemFS
		var known map[repo.Source]bool
		cut := make(chan struct{})
		loss := vfs.CrashCloneCfg{UnsyncedDataPercent: []int{0, 0, 50, 100}[round%4], RNG: rand.New(rand.NewPCG(2, uint64(round)))}
		live := &cuttable{MemFS: fs}
		watched := errorfs.Wrap(live, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && stepsLeft.Add(-1) == 0 {
				acked.Lock()
				known = maps.Clone(acked.facts)
				acked.Unlock()
				after = live.cut(loss)
				close(cut)
			}
			return nil
		}))
		l, r := open(t, folder(watched, busy))
		stepsLeft.Store(1 + rng.Int64N(300))
		errs := make([]error, len(branches))
		var writers sync.WaitGroup
		for w, branch := range branches {
			writers.Go(func() {
				for i := 0; errs[w] == nil && stepsLeft.Load() > 0; i++ {
					errs[w] = publishPair(r, acked, branch, fmt.Sprintf("%d/%d/%d", round, w, i*5))
				}
			})
		}
		writers.Wait()
		check.OK(t, errors.Join(errs...))
		<-cut
		check.OK(t, l.Close())
		fs, acked.facts = after, known

		// What the bucket alone restores is older, but whole.
		l, r = recovered(t, powerCut(fs))
		for _, ref := range []string{"main", "w0@", "w1@", "w2@"} {
			whole(t, r, ref)
		}
		check.OK(t, l.Close())

		l, r = open(t, folder(fs, byHand))
		state := map[string]map[string]string{}
		for at, there := range known {
			if state[at.Ref] == nil {
				state[at.Ref] = whole(t, r, at.Ref)
			}
			if _, found := state[at.Ref][at.Path]; found != there {
				t.Fatalf("round %d: %v is there: %v, but was acknowledged otherwise", round, at, found)
			}
		}
		// Interrupted writes have left no pack behind that the database does not know.
		check.Equal(t, len(keys(t, fs, "stores/")), len(check.Value(check.Collect(l.DB.Scan(ctx, keyspace.Packs.Prefix())))(t)))
		check.OK(t, l.Close())
	}
	check.Equal(t, len(acked.facts) > 200, true)

	// Once the shipper has caught up, the bucket has it all.
	l, r = open(t, folder(fs, byHand))
	want := whole(t, r, "main")
	check.OK(t, l.Close())
	_, r = recovered(t, fs)
	check.Equal(t, whole(t, r, "main"), want)
}
