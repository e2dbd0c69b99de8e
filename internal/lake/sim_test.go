package lake

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/journal"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/pebblekv"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/retention"
)

// The simulation has writers and collectors on two servers, with a database and a bucket
// that stall and fail, until the power goes; then again on what that has left. A seed
// fixes each one's choices, but not how they interleave.
var (
	simSeed = flag.Uint64("sim.seed", 1, "the first seed of the simulation")
	simTime = flag.Duration("sim.time", 0, "go on with further seeds for so long")
)

const simRounds = 6

var errPowerOff = fault.New(fault.Unavailable, "the power is off (%w)", errorfs.ErrInjected)

// injected goes by the words, as some errors pass through rows and reports.
func injected(err error) bool {
	return err != nil && (errors.Is(err, kv.ErrUncertain) || strings.Contains(err.Error(), errorfs.ErrInjected.Error()))
}

// world is the storage of one round.
type world struct {
	fs    *cuttable
	rough atomic.Bool
	off   atomic.Bool
	power sync.RWMutex // held by each write to the database
	steps atomic.Int64 // those that are left
	after *vfs.MemFS

	mu  sync.Mutex
	rng *rand.Rand
}

func (w *world) chance(oneIn int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.rough.Load() && w.rng.IntN(oneIn) == 0
}

type collecting struct{}

// stall holds up a writer, now and then for long enough to fit two collections.
func (w *world) stall(ctx context.Context) {
	if ctx.Value(collecting{}) == nil && w.chance(40) || w.chance(1000) {
		time.Sleep(80 * time.Millisecond)
	} else if w.chance(10) {
		time.Sleep(time.Millisecond)
	}
}

// inject is called for each operation on a file. The embedded database cannot survive errors.
func (w *world) inject(op errorfs.Op) error {
	if !strings.HasPrefix(op.Path, "data/store") {
		return nil
	}
	if (op.Kind == errorfs.OpCreate || op.Kind == errorfs.OpRemove) && w.chance(10) {
		time.Sleep(5 * time.Millisecond)
	}
	if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && w.chance(400) || w.chance(10_000) {
		return errorfs.ErrInjected
	}
	return nil
}

// cut takes the files as they would be found, with some of what was not synced.
func (w *world) cut() {
	w.off.Store(true)
	w.power.Lock()
	defer w.power.Unlock()
	w.mu.Lock()
	loss := vfs.CrashCloneCfg{UnsyncedDataPercent: oneOf(w.rng, []int{0, 0, 50, 100}), RNG: rand.New(rand.NewPCG(w.rng.Uint64(), 0))}
	w.mu.Unlock()
	w.after = w.fs.cut(loss)
}

// roughDB is a server's way to the database.
type roughDB struct {
	kv.Store
	*world
}

func (roughDB) Close() error { return nil }

func (db roughDB) Snapshot(ctx context.Context) (kv.Snapshot, error) {
	db.stall(ctx)
	return db.Store.Snapshot(ctx)
}

func (db roughDB) Apply(ctx context.Context, b *kv.Batch) error {
	if db.stall(ctx); db.rough.Load() && db.steps.Add(-1) == 0 {
		db.cut()
	}
	if db.chance(300) {
		return fault.New(fault.Unavailable, "the database is down (%w)", errorfs.ErrInjected)
	}
	db.power.RLock()
	err := errPowerOff
	if !db.off.Load() {
		err = db.Store.Apply(ctx, b)
	}
	db.power.RUnlock()
	if db.stall(ctx); err == nil && db.chance(300) {
		return kv.ErrUncertain
	}
	return err
}

type simulation struct {
	*model
	t      *testing.T
	seed   uint64
	fs     *vfs.MemFS
	db     func(vfs.FS) kv.Store
	actors []*actor
	ahead  atomic.Int64 // of the collectors' clock
}

func TestSimulation(t *testing.T) {
	simulate(t, func(t *testing.T) func(vfs.FS) kv.Store {
		return func(fs vfs.FS) kv.Store {
			return check.Value(pebblekv.Open(fs, "data/kv", slog.New(slog.DiscardHandler)))(t)
		}
	})
}

// simulate runs two seeds at least: one for each layout.
func simulate(t *testing.T, newDatabase func(*testing.T) func(vfs.FS) kv.Store) {
	counts := map[string]int{}
	for seed, start := *simSeed, time.Now(); (seed < *simSeed+2 || time.Since(start) < *simTime) && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := &simulation{model: &model{purged: map[blob]bool{}, counts: counts}, t: t, seed: seed, fs: vfs.NewCrashableMem(), db: newDatabase(t)}
			for i := range uint64(3) {
				s.actors = append(s.actors, &actor{model: s.model, name: fmt.Sprint(i), rng: rand.New(rand.NewPCG(seed, i)), refs: map[string]*ownRef{}})
			}
			for round := range simRounds + 1 {
				s.round(round)
			}
		})
	}
	t.Log(counts)
	for _, kind := range strings.Fields("put commit copy multipart merge revert delete collection freed") {
		if counts[kind] == 0 && !t.Failed() {
			t.Errorf("no %s ever succeeded", kind)
		}
	}
}

// start opens two servers on what the last round has left.
func (s *simulation) start(w *world, fs vfs.FS, db kv.Store) (servers [2]*Lake) {
	t := s.t
	c := folder(fs, journal.Config{Interval: 10 * time.Millisecond, CheckpointEvery: 20})
	c.Beat, c.Collection.Now = 25*time.Millisecond, func() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())) }
	c.Shared = func(context.Context) (kv.Store, error) { return roughDB{db, w}, nil }
	for i := range servers {
		servers[i] = check.Value(c.Open(ctx))(t)
		if i == 0 {
			servers[0].sweep(ctx, time.Now().Add(24*time.Hour)) // after the dead
		}
	}
	servers[1].Collector.Scratch.Memory = 20_000
	if s.commits == nil {
		r := check.Value(servers[0].Catalog.Create(ctx, repo.Info{Name: "lake", Layout: []repo.Layout{repo.Packed, repo.Packed, repo.Plain}[s.seed%3]}, "", false))(t)
		check.Value(r.EditRetention(ctx, func(r *retention.Rules) error { *r = simRules; return nil }))(t)
		s.commits = []string{check.Value(r.Resolve(ctx, "main"))(t).ID.String()}
		check.OK(t, servers[0].Ship(ctx))
	}
	return servers
}

func (s *simulation) round(round int) {
	t := s.t
	w := &world{fs: &cuttable{MemFS: s.fs}, rng: rand.New(rand.NewPCG(s.seed, uint64(100+round)))}
	db := s.db(w.fs)
	defer func() { check.OK(t, db.Close()) }()
	servers := s.start(w, errorfs.Wrap(w.fs, errorfs.InjectorFunc(w.inject)), db)
	defer func() { check.OK(t, errors.Join(servers[0].Close(), servers[1].Close())) }()
	for i, a := range s.actors {
		a.l, a.world = servers[i%2], w
		a.r = check.Value(a.l.Catalog.Open(ctx, "lake"))(t)
		check.OK(t, a.settle(false))
		for name := range a.refs {
			check.OK(t, a.verifyRef(name))
		}
	}
	s.mustBeSound(servers[0])
	if round == simRounds {
		s.deadDataGoes(servers[0], w.fs)
		return
	}

	w.steps.Store(200 + w.rng.Int64N(2500))
	w.rough.Store(true)
	var running sync.WaitGroup
	repeat := func(step func() error) {
		running.Go(func() {
			for !w.off.Load() && !t.Failed() {
				if err := step(); err != nil {
					t.Errorf("round %d: %v", round, err)
				}
			}
		})
	}
	for _, a := range s.actors {
		repeat(a.step)
	}
	repeat(func() error { return s.collect(servers[0], w) })
	repeat(func() error { // which ends the other's, when they meet
		if time.Sleep(10 * time.Millisecond); w.chance(100) {
			return s.collect(servers[1], w)
		}
		return nil
	})
	running.Wait()
	if w.rough.Store(false); t.Failed() {
		t.FailNow()
	}
	s.fs = w.after

	// What the bucket alone restores is older, but whole.
	l, _ := recovered(t, powerCut(s.fs))
	s.mustBeSound(l)
	check.OK(t, l.Close())
}

func (s *simulation) collect(l *Lake, w *world) error {
	report, err := l.Collector.Collect(context.WithValue(ctx, collecting{}, true), gc.Options{Lake: true, Grace: new(time.Duration)})
	for i := 0; err == nil && i < len(report.Outcomes); i++ {
		out := report.Outcomes[i]
		if err = out.Failure; err == nil && out.Repository == "lake" {
			s.count("collection", 1)
			s.count("freed", out.Removed.Files.Count)
			s.count("repacked", out.Repacked)
		}
		if err == nil && out.Warnings.Count > 0 && strings.Contains(out.Warnings.First[0], "damaged") {
			err = errors.New(out.Warnings.First[0])
		}
	}
	if err != nil && !refusal(err) && !w.off.Load() {
		return fmt.Errorf("collect: %w", err)
	}
	return nil
}

func (s *simulation) mustBeSound(l *Lake) {
	t := s.t
	t.Helper()
	found := check.Value(l.Collector.Check(ctx, gc.Check{Repo: check.Value(l.Catalog.Open(ctx, "lake"))(t), Data: true}))(t)
	for _, h := range found.Hurt.First {
		t.Errorf("fsck: %+v", *h)
	}
	check.Equal(t, []any{found.Sound(), found.Problems.First, found.Warnings.First, found.Strangers.First}, []any{true, []string(nil), []string(nil), []string(nil)})
}

func (s *simulation) deadDataGoes(l *Lake, fs vfs.FS) {
	t, r := s.t, s.actors[0].r
	for _, a := range s.actors {
		if own, err := l.Catalog.Open(ctx, "own-"+a.name); err == nil {
			check.OK(t, own.Delete(ctx))
		}
	}
	s.ahead.Store(int64(2 * gc.DefaultUploadLifetime))
	for range 3 { // the third joins what the second has written
		for _, out := range check.Value(l.Collector.Collect(ctx, gc.Options{Lake: true, Grace: new(time.Duration)}))(t).Outcomes {
			check.Equal(t, []any{out.Failure, out.Warnings.First}, []any{nil, []string(nil)})
		}
	}
	live, dead, reachable, err := census(r)
	check.OK(t, err)
	for _, o := range dead {
		if check.Value(readable(r, o))(t) {
			t.Fatalf("blob %d is still there, as %s", blobOf(o.Entry), o.Path)
		}
	}
	for _, id := range s.commits {
		if _, err := r.Resolve(ctx, id); (err == nil) != reachable[id] {
			t.Fatalf("commit %s is reachable: %v, and resolving it gives %v", id, reachable[id], err)
		}
	}
	check.Equal(t, len(check.Value(check.Collect(l.stores.All(ctx)))(t)), 1)
	t.Log("the store is", r.Store().ID())
	var stored, needed int64
	for o, err := range bucketOf(t, fs).List(ctx, "stores/") {
		check.OK(t, err)
		stored += o.Size
	}
	for b := range live {
		needed += int64(len(b.bytes()))
	}
	for b := range firstSecret + s.secrets {
		if s.purged[b] {
			check.Equal(t, check.FilesWith(t, fs, "data", b.mark()), nil)
		} else if !live[b] && r.Layout == repo.Plain {
			check.Equal(t, check.FilesWith(t, fs, "data/store/stores", b.mark()), nil)
		}
	}
	// A quarter of an object may be dead, and each commit has a tree.
	if limit := needed*4/3 + int64(len(reachable))*3000; r.Layout == repo.Packed && stored > limit {
		t.Fatalf("the bucket holds %d bytes, and %d are needed", stored, needed)
	}
	s.count("dead", int64(len(dead)))
	s.mustBeSound(l)
	for _, a := range s.actors {
		for name := range a.refs {
			check.OK(t, a.verifyRef(name))
		}
	}
}
