package repo

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// together runs n goroutines and fails the test with their errors.
func together(t *testing.T, n int, fn func(i int) error) {
	t.Helper()
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = fn(i) })
	}
	wg.Wait()
	check.OK(t, errors.Join(errs...))
}

// twoServers returns a repository as two servers on one database see it.
func twoServers(t *testing.T) [2]fixture {
	f := setup(t)
	return [2]fixture{f, f.through(f.c.db)}
}

// churn commits and folds main on both servers until the returned function is called.
func churn(t *testing.T, servers [2]fixture) (stop func()) {
	var stopped atomic.Bool
	var wg sync.WaitGroup
	for _, f := range servers {
		wg.Go(func() {
			for i := 0; !stopped.Load(); i++ {
				_, err := f.Commit(ctx, "main", Note{}, []string{"", "", "k1"}[i%3])
				if i%7 == 0 {
					err = f.settle(ctx, "main")
				} else if i%2 == 0 && err == nil {
					err = f.closeStage(ctx, "main")
				}
				if err != nil && !errors.Is(err, ErrNoChanges) {
					t.Error(err)
				}
			}
		})
	}
	return func() { stopped.Store(true); wg.Wait() }
}

// get returns "" for an absent object.
func (f fixture) get(ref, path string) (string, error) {
	e, err := f.Stat(ctx, ref, path)
	if errors.Is(err, ErrObjectNotFound) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return f.content(Object{path, e})
}

func TestEveryReadSeesTheLastWriteWhileCommitsRun(t *testing.T) {
	servers := twoServers(t)
	stop := churn(t, servers)
	together(t, 32, func(client int) error {
		for i := range 25 {
			f, other, path := servers[i%2], servers[1-i%2], fmt.Sprintf("k%d/%d", client, i)
			sees := func(want string) error {
				if got, err := other.get("main", path); err != nil || got != want {
					return fmt.Errorf("%s is %q, want %q: %w", path, got, want, err)
				}
				return nil
			}
			_, fresh := f.Put(ctx, "main", path, text("1"), Attributes{}, Condition{Absent: true})
			if _, err := f.Put(ctx, "main", path, text("refused"), Attributes{}, Condition{Absent: true}); !errors.Is(err, ErrPrecondition) {
				return fmt.Errorf("a second create of %s: %w", path, err)
			}
			if err := errors.Join(fresh, sees("1"), f.put("main", path, "2"), sees("2"), f.Remove(ctx, "main", []string{path}, Condition{}), sees("")); err != nil {
				return err
			}
		}
		return nil
	})
	stop()
	servers[0].save("main")
	servers[0].has("main@") // no deleted key came back
}

func TestObjectsAreLinearizable(t *testing.T) {
	type call struct{ kind, key, value string }
	servers, start := twoServers(t), time.Now()
	stop := churn(t, servers)
	var mu sync.Mutex
	history := map[string][]porcupine.Operation{}
	together(t, 6, func(client int) error {
		f, rng := servers[client%2], rand.New(rand.NewPCG(uint64(client), 1))
		for i := range 300 {
			in := call{[]string{"get", "get", "put", "create", "delete"}[rng.IntN(5)], fmt.Sprint("k", rng.IntN(3)), fmt.Sprint(client, "-", i)}
			op := porcupine.Operation{ClientId: client, Input: in, Call: int64(time.Since(start))}
			var err error
			switch in.kind {
			case "get":
				op.Output, err = f.get("main", in.key)
			case "delete":
				err = f.Remove(ctx, "main", []string{in.key}, Condition{})
			default:
				_, err = f.Put(ctx, "main", in.key, text(in.value), Attributes{}, Condition{Absent: in.kind == "create"})
				op.Output = err == nil
			}
			if op.Return = int64(time.Since(start)); err != nil && !errors.Is(err, ErrPrecondition) {
				return err
			}
			mu.Lock()
			history[in.key] = append(history[in.key], op)
			mu.Unlock()
		}
		return nil
	})
	stop()
	register := porcupine.Model{Init: func() any { return "" }, Step: func(now, input, output any) (bool, any) {
		switch in := input.(call); {
		case in.kind == "get":
			return output == now, now
		case in.kind == "delete":
			return true, ""
		case in.kind == "create" && now != "":
			return output == false, now
		default:
			return output == true, in.value
		}
	}}
	for key, ops := range history {
		if !porcupine.CheckOperations(register, ops) {
			t.Errorf("the history of %s is not linearizable", key)
		}
	}
}

func TestSixteenClientsCommitToOneBranch(t *testing.T) {
	servers := twoServers(t)
	together(t, 16, func(client int) error {
		for i := range 20 {
			f, path := servers[client%2], fmt.Sprint(client, "/", i)
			if err := errors.Join(f.put("main", path, "x"), f.put("main", "hot", path)); err != nil {
				return err
			}
			if _, err := f.Commit(ctx, "main", Note{}); err != nil && !errors.Is(err, ErrNoChanges) {
				return err
			}
			if _, err := f.Stat(ctx, "main@", path); err != nil {
				return fmt.Errorf("after its commit: %w", err)
			}
		}
		return nil
	})
	check.Equal(t, len(servers[0].files("main@")), 16*20+1)
}

func TestThirtyTwoBranchesMergeAtOnceAndReadersSeeEachWhole(t *testing.T) {
	servers := twoServers(t)
	f := servers[0]
	for i := range 32 {
		f.branch(strconv.Itoa(i))
		f.save(strconv.Itoa(i), fmt.Sprintf("a/%d=x", i), fmt.Sprintf("m/%d=x", i), fmt.Sprintf("z/%d=x", i))
	}
	together(t, 36, func(i int) error {
		if i < 32 {
			_, err := servers[i%2].Merge(ctx, Merge{Source: strconv.Itoa(i), Dest: "main"})
			return err
		}
		for range 50 {
			if objects, _, err := f.List(ctx, "main", all); err != nil || len(objects)%3 != 0 {
				return fmt.Errorf("a listing has %d objects: %w", len(objects), err)
			}
		}
		return nil
	})
	check.Equal(t, len(f.files("main")), 96)
	check.Equal(t, check.Value(f.Resolve(ctx, "main~32"))(t).Message, "Repository created")
}

func TestWaitingCommitsShareOneWrite(t *testing.T) {
	f := setup(t)
	var refUpdates atomic.Int64
	var slow fixture
	slow = f.through(hooked{f.c.db, func(b *kv.Batch) error {
		for waiting := 0; writes(b, keyspace.Branches) && refUpdates.Load() == 0 && waiting+countWrites(b, keyspace.Commits) < 20; runtime.Gosched() {
			slow.c.mu.Lock()
			waiting = len(slow.c.queues[branchKey{f.id, "main"}])
			slow.c.mu.Unlock()
		}
		refUpdates.Add(1)
		return f.c.db.Apply(ctx, b)
	}})
	together(t, 20, func(int) error {
		_, err := slow.Commit(ctx, "main", Note{AllowEmpty: true})
		return err
	})
	check.Equal(t, refUpdates.Load() <= 2, true)
	check.Equal(t, check.Value(f.Resolve(ctx, "main"))(t).Generation, 21)
}

// raced returns a server on which meanwhile happens just before its first
// update of a ref reaches the database.
func (f fixture) raced(meanwhile func()) fixture {
	once := sync.OnceFunc(meanwhile)
	return f.through(hooked{f.c.db, func(b *kv.Batch) error {
		if writes(b, keyspace.Branches) {
			once()
		}
		return f.c.db.Apply(ctx, b)
	}})
}

// Otherwise the write would hide the merged object, and a Delta table would
// lose a version.
func TestAWriteThatOvertakesAMergeOrChangeSetStopsIt(t *testing.T) {
	for _, everWritten := range []bool{false, true} {
		f := setup(t)
		f.branch("job")
		f.save("job", "log/1=job")
		if everWritten {
			f.save("main", "other=1")
		}
		overtake := func() { f.stage("main", "log/1=direct") }
		_, err := f.raced(overtake).Merge(ctx, Merge{Source: "job", Dest: "main"})
		check.Is(t, err, ErrDirty)

		check.OK(t, f.Reset(ctx, "main", ""))
		set := check.Value(f.raced(overtake).NewChangeSet(ctx, "main"))(t)
		check.OK(t, set.Copy("log/1", Source{"job", "log/1"}))
		_, err = set.Commit(ctx, "main", Resolution{}, Note{})
		set.Close(ctx)
		check.Equal(t, err.Error(), "commit: 1 conflict")
	}
}

func TestACommitOfUnknownOutcomeIsMadeExactlyOnce(t *testing.T) {
	for _, applied := range []bool{true, false} {
		f, lost := setup(t), false
		flaky := f.through(hooked{f.c.db, func(b *kv.Batch) error {
			if lost || !writes(b, keyspace.Branches) {
				return f.c.db.Apply(ctx, b)
			}
			if lost = true; applied {
				return errors.Join(kv.ErrUncertain, f.c.db.Apply(ctx, b))
			}
			return kv.ErrUncertain
		}})
		c := flaky.save("main", "a=1")
		check.Equal(t, check.Value(f.Resolve(ctx, "main"))(t).ID, c.ID)
		check.Equal(t, f.rows(keyspace.Commits), 2)
	}
}

func TestASmallWriteIsOneBatch(t *testing.T) {
	f, batches := setup(t), 0
	counted := f.through(hooked{f.c.db, func(b *kv.Batch) error {
		batches++
		return f.c.db.Apply(ctx, b)
	}})
	for i, op := range []func(){
		func() { counted.branch("dev") },
		func() { counted.stage("dev", "a=1") },
		func() { counted.save("dev") },
		func() { counted.merge("dev", "main") },
	} {
		op()
		check.Equal(t, batches, i+1)
	}
}

func TestMovesStayInOrderWhenAServersClockIsAhead(t *testing.T) {
	f := setup(t)
	ahead := f.through(f.c.db)
	ahead.c.clock.Store(time.Now().Add(time.Hour).UnixMicro())
	first, second := ahead.save("main", "a=1"), f.save("main", "a=2")
	check.Equal(t, second.Time.After(first.Time), true)
	f.has("main@{2999-01-01}", "a=2")
}

// asked is a database that counts what would be round trips to a remote one.
type asked struct {
	kv.Store
	reads, snapshots int
}

func (a *asked) Get(ctx context.Context, key []byte) ([]byte, error) {
	a.reads++
	return a.Store.Get(ctx, key)
}

func (a *asked) GetMany(ctx context.Context, keys [][]byte) ([][]byte, error) {
	if len(keys) > 0 {
		a.reads++
	}
	return a.Store.GetMany(ctx, keys)
}

func (a *asked) Snapshot(ctx context.Context) (kv.Snapshot, error) {
	a.snapshots++
	return a.Store.Snapshot(ctx)
}

func TestASmallWriteOrALookUpTakesNoSnapshot(t *testing.T) {
	f := setup(t)
	db := &asked{Store: f.c.db}
	counted, head := f.through(db), f.save("main", "a=1").ID.String()
	takes := func(reads int, op func()) {
		t.Helper()
		op() // which fills the caches
		db.reads = 0
		op()
		check.Equal(t, []int{db.reads, db.snapshots}, []int{reads, 0})
	}
	stat := func(ref string) func() { return func() { check.Value(counted.Stat(ctx, ref, "a"))(t) } }
	takes(1, stat(head))
	takes(2, stat("main"))
	check.OK(t, f.closeStage(ctx, "main"))
	takes(1, stat("main"))
	takes(1, func() { counted.stage("main", "b=2") })
	check.OK(t, f.closeStage(ctx, "main"))
	f.has("main", "a=1", "b=2")
	check.OK(t, f.settleInQueue(ctx, "main"))
	check.OK(t, f.closeStage(ctx, "main"))
	f.has("main", "a=1", "b=2")
}

// slowHook is a gate during whose one review something happens.
type slowHook struct{ meanwhile func() }

func (h *slowHook) Look(context.Context, Proposal) (Verdict, error) {
	if h.meanwhile != nil {
		return ReviewAlone, nil
	}
	return Pass, nil
}

func (h *slowHook) Review(context.Context, Proposal) error {
	h.meanwhile()
	h.meanwhile = nil
	return nil
}

func (*slowHook) Admit(context.Context, *Txn, Proposal) error { return nil }

func TestWhatIsUndoneDuringAHookStaysSoThoughTheBranchFallsQuiet(t *testing.T) {
	for _, isReset := range []bool{false, true} {
		f := setup(t)
		f.stage("main", "a=1")
		_, err := f.Through(&slowHook{func() {
			f.stage("main", "a")
			if check.OK(t, f.closeStage(ctx, "main")); isReset {
				check.OK(t, f.Reset(ctx, "main", ""))
			}
		}}).Commit(ctx, "main", Note{})
		if f.has("main"); isReset {
			check.Is(t, err, ErrNoChanges)
		} else {
			check.OK(t, err)
			f.has("main@", "a=1")
		}
	}
}
