package gc_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/retention"
	"varve.example/varve/internal/store"
)

// on returns the fixture for another repository of its lake.
func (f *fixture) on(r *repo.Repo) *fixture {
	return &fixture{Repo: r, t: f.t, fs: f.fs, lake: f.lake, bucket: f.bucket}
}

func (f *fixture) fork(name string) *fixture { return f.on(check.Value(f.Fork(ctx, name))(f.t)) }

// dropped returns a commit with a file that no ref leads to.
func (f *fixture) dropped(path string, data []byte) string {
	f.branch("tmp", "main")
	id := f.save("tmp", path, data)
	check.OK(f.t, f.DeleteBranch(ctx, "tmp"))
	return id
}

func (f *fixture) receive(from *fixture, ref string) (string, error) {
	c, err := from.Resolve(ctx, ref)
	if err != nil {
		return "", err
	}
	return c.ID.String(), f.Receive(ctx, from.Repo, []digest.ID{c.ID}, nil)
}

// rows counts those of the tables that a fork writes.
func (f *fixture) rows() (n int) {
	for _, table := range []keyspace.Table{keyspace.Repos, keyspace.Commits, keyspace.Branches, keyspace.Reflog, keyspace.Tags, keyspace.Retention, keyspace.Forking, keyspace.Leases} {
		n += len(check.Value(check.Collect(f.lake.DB.Scan(ctx, table.Prefix())))(f.t))
	}
	return n
}

// stepped is a database that asks before each batch.
type stepped struct {
	kv.Store
	before func() error
}

func (s stepped) Apply(ctx context.Context, b *kv.Batch) error {
	if err := s.before(); err != nil {
		return err
	}
	return s.Store.Apply(ctx, b)
}

// stepwise returns the repository as another server has it, which numbers its batches and asks before each.
func (f *fixture) stepwise(before func(step int) error) *repo.Repo {
	step, quiet := 0, slog.New(slog.DiscardHandler)
	db := stepped{f.lake.DB, func() error { step++; return before(step) }}
	catalog := repo.NewCatalog(db, store.New(db, f.lake.Catalog.Homes(), quiet), nil, quiet)
	f.t.Cleanup(catalog.Close)
	return check.Value(catalog.Open(ctx, f.Name))(f.t)
}

func TestAForkCopiesNoDataAndOutlivesItsOrigin(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, lake *fixture) {
		origin := lake.on(check.Value(lake.lake.Catalog.Create(ctx, repo.Info{Name: "origin", Layout: lake.Layout}, "tester", false))(t))
		check.OK(t, lake.Delete(ctx))
		old := origin.save("main", "a", big(1))
		then := time.Now().UTC().Format("main@{2006-01-02T15:04:05.000000Z}")
		origin.save("main", "a", big(2))
		check.Value(origin.CreateTag(ctx, "v1", old))(t)
		check.OK(t, origin.CreateOrphan(ctx, "_lfs", "tester"))
		origin.save("_lfs", "object", small(3))
		loose := origin.dropped("b", big(4))
		origin.put("main", "staged", big(5))
		origin.ship()
		before := origin.stored()

		fork := origin.fork("lake")
		fork.ship()
		check.Equal(t, fork.stored(), before)
		fork.whole(loose, "b", big(4))
		fork.fails("main", "staged", fault.NotFound)
		visible, _, err := fork.Branches(ctx, repo.Page{Limit: 10}, false)
		check.Equal(t, []any{len(visible), err}, []any{1, nil})

		origin.save("main", "later", big(6))
		fork.put("main", "own", big(7))
		check.OK(t, origin.Delete(ctx))
		fork.collect()
		check.Equal(t, [][]string{fork.holders(big(4)), fork.holders(big(5)), fork.holders(big(6))}, [][]string{nil, nil, nil})
		fork.ship()
		var backup bytes.Buffer
		check.OK(t, fork.lake.Backup(ctx, &backup))
		lake.restart(true, nil)
		lake.whole("main", "a", big(2))
		lake.fails("main", "own", fault.NotFound) // which only a backup has
		lake.restart(true, bytes.NewReader(backup.Bytes()))
		lake.collect()
		check.Equal(t, lake.ForkOf, "origin")
		lake.whole("v1", "a", big(1))
		lake.whole(then, "a", big(1))
		lake.whole("main", "a", big(2))
		lake.whole("main", "own", big(7))
		lake.whole("_lfs", "object", small(3))
	})
}

func TestBytesStayWhileAnyRelativeRetainsThem(t *testing.T) {
	f := setup(t, repo.Packed)
	f.rules(retention.Rules{Default: 0, Idle: []retention.Rule{{Match: "*", Days: 1}}})
	old := f.save("main", "a", big(1))
	fork := f.fork("fork")
	check.Equal(t, check.Value(fork.Retention(ctx))(t), retention.Rules{Default: 0})
	f.save("main", "a", big(2))
	f.collect()
	f.whole(old, "a", big(1))
	fork.save("main", "a", big(3))
	f.collect()
	f.fails(old, "a", fault.Gone, "or its relatives")
	fork.fails(old, "a", fault.Gone)
	fork.sound()
}

func TestCollectionsAtEachStepOfAFork(t *testing.T) {
	for at := 1; at <= 3; at++ {
		f := setup(t, repo.Packed)
		f.branch("dev", "main")
		f.save("dev", "a", big(1))
		due := f.dropped("b", big(2))
		f.run(hasty)
		fork := f.on(check.Value(f.stepwise(func(step int) error {
			if step == at {
				check.OK(t, f.DeleteBranch(ctx, "dev"))
				f.collect()
				f.collect()
			}
			return nil
		}).Fork(ctx, "fork"))(t))
		fork.sound()
		if at > 1 { // after its snapshot
			fork.whole(due, "b", big(2))
			f.collect()
			fork.whole("dev", "a", big(1))
		}
		f.collect()
		check.Equal(t, f.holders(big(2)), nil)
	}
}

// during returns options for a run that calls meanwhile once, when it begins a step.
func during(step string, meanwhile func()) gc.Options {
	o, once := hasty, sync.OnceFunc(meanwhile)
	o.Watch = func(p gc.Progress) {
		if p.Step == step {
			once()
		}
	}
	return o
}

func TestForkingAndReceivingDuringACollection(t *testing.T) {
	for _, step := range []string{"reading refs and commits", "marking objects", "judging", "removing"} {
		f := setup(t, repo.Packed)
		due := f.dropped("a", big(1))
		f.run(hasty)
		var fork *fixture
		f.run(during(step, func() { fork = f.fork("fork") }))
		fork.whole(due, "a", big(1))

		f.collect()
		due = fork.dropped("b", big(2))
		f.run(hasty)
		f.run(during(step, func() { check.Value(f.receive(fork, due))(t) }))
		f.whole(due, "b", big(2))
		f.sound()
	}
}

func TestAnInterruptedForkLeavesNoTrace(t *testing.T) {
	f, died := setup(t, repo.Packed), errors.New("died")
	for i := range 1100 { // more than a batch
		check.Value(f.CreateTag(ctx, fmt.Sprint("v", i), "main"))(t)
	}
	before := f.rows()
	for at := 1; at <= 4; at++ {
		for _, forGood := range []bool{false, true} {
			_, err := f.stepwise(func(step int) error {
				_, err := f.lake.Catalog.Open(ctx, "fork")
				if check.Is(t, err, repo.ErrRepoNotFound); step == at || step > at && forGood {
					return died
				}
				return nil
			}).Fork(ctx, "fork")
			if check.Is(t, err, died); forGood {
				f.ship()
				f.restart(at%2 == 0, nil)
				f.run(gc.Options{})
			}
			check.Equal(t, f.rows(), before)
		}
	}
	_, err := f.stepwise(func(step int) error {
		if step == 3 {
			return f.Delete(ctx)
		}
		return nil
	}).Fork(ctx, "fork")
	check.Is(t, err, repo.ErrRepoNotFound)
	check.Equal(t, f.rows(), 0)
}

func TestAPurgeReachesAForkThatIsBeingMade(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f *fixture) {
		f.save("main", "secret", big(1))
		f.save("main", "beside", big(2))
		fork := f.on(check.Value(f.stepwise(func(step int) error {
			if step == 3 {
				check.Value(f.lake.Collector.Purge(ctx, gc.Purge{Repo: f.Repo, Path: "secret"}))(t)
			}
			return nil
		}).Fork(ctx, "fork"))(t))
		fork.fails("main", "secret", fault.Gone, "purge")
		fork.whole("main", "beside", big(2))
		check.Equal(t, f.holders(big(1)), nil)
		fork.sound()
	})
}

func TestAForksRulesDoNotBreakOffAPurge(t *testing.T) {
	f := setup(t, repo.Packed)
	f.save("main", "secret", big(1))
	fork, days := f.fork("fork"), retention.Days(0)
	check.Value(f.lake.Collector.Purge(ctx, gc.Purge{Repo: f.Repo, Path: "secret", AllCopies: true, Watch: func(p gc.Progress) {
		if days++; p.Step == "judging" && days < 20 {
			fork.rules(retention.Rules{Default: days})
		}
	}}))(t)
	check.Equal(t, f.holders(big(1)), nil)
}

func TestForksAreOfOneMomentWhileTheOriginMoves(t *testing.T) {
	forkWhileMoving(t, setup(t, repo.Packed))
}

// forkWhileMoving makes several forks at once, of several batches each, while the origin commits and tags.
func forkWhileMoving(t *testing.T, f *fixture) {
	var all errgroup.Group
	all.SetLimit(32)
	for range 600 {
		all.Go(func() error {
			_, err := f.Commit(ctx, "main", repo.Note{AllowEmpty: true})
			return err
		})
	}
	check.OK(t, all.Wait())
	forks := make([]*repo.Repo, 6)
	for i := range forks {
		all.Go(func() (err error) {
			forks[i], err = f.Fork(ctx, fmt.Sprint("fork-", i))
			return err
		})
		check.Value(f.CreateTag(ctx, fmt.Sprint("v", i), f.save("main", "a", small(byte(i)))))(t)
	}
	check.OK(t, errors.Join(all.Wait(), f.Delete(ctx)))
	f.on(forks[0]).collect()
	for _, fork := range forks {
		found := f.on(fork).fsck(true)
		head := check.Value(fork.Resolve(ctx, "main"))(t)
		check.Equal(t, []any{found.Sound(), found.Commits}, []any{true, head.Generation})
	}
}

// Forks are made, take each other's commits and are deleted while collections without a grace follow each other.
func TestForksRaceWithCollections(t *testing.T) { raceForks(t, setup(t, repo.Packed)) }

func raceForks(t *testing.T, f *fixture) {
	var collector sync.WaitGroup
	running, stop := context.WithCancel(ctx)
	defer collector.Wait()
	defer stop()
	collector.Go(func() {
		for running.Err() == nil {
			if _, err := f.try(hasty); err != nil {
				t.Error(err)
				return
			}
		}
	})
	rng, family := rand.New(rand.NewPCG(1, 1)), []*fixture{f}
	for i := range 60 {
		from, to, path := family[rng.IntN(len(family))], family[rng.IntN(len(family))], fmt.Sprint("f", i)
		id := from.dropped(path, small(byte(i)))
		time.Sleep(time.Duration(rng.IntN(8000)) * time.Microsecond)
		var err error
		if i%3 == 0 {
			to = from.fork(fmt.Sprint("fork-", i))
			family = append(family, to)
		} else {
			_, err = to.receive(from, id)
		}
		if err == nil {
			_, err = to.Merge(ctx, repo.Merge{Source: id, Dest: "main"})
		}
		if fault.KindOf(err) != fault.NotFound { // it was collected in time
			check.OK(t, err)
			to.whole("main", path, small(byte(i)))
		}
		if len(family) > 4 {
			family[1].sound()
			check.OK(t, family[1].Delete(ctx))
			family = append(family[:1], family[2:]...)
		}
	}
	for _, one := range family {
		one.sound()
	}
}

func TestAMigratedCommitIsReceivedOnlyIfVouchedForAndUnique(t *testing.T) {
	f := setup(t, repo.Packed)
	fork, id, refusal := f.fork("fork"), digest.Of([]byte("theirs")), errors.New("who says")
	check.OK(t, fork.Adopt(ctx, repo.Record{ID: id, Note: repo.Note{Committer: "ana", Time: time.Unix(1, 0)}}))
	check.Is(t, f.Receive(ctx, fork.Repo, []digest.ID{id}, refusal), refusal)
	other := f.fork("other")
	check.OK(t, other.Adopt(ctx, repo.Record{ID: id, Note: repo.Note{Committer: "bo", Time: time.Unix(1, 0)}}))
	check.OK(t, f.Receive(ctx, fork.Repo, []digest.ID{id, id}, nil))
	check.Kind(t, f.Receive(ctx, other.Repo, []digest.ID{id}, nil), fault.Conflict, "another commit")
	check.Equal(t, check.Value(f.Resolve(ctx, id.String()))(t).Committer, "ana")
}

func TestSizesAndDamageAreEachRepositorysOwn(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f *fixture) {
		f.save("main", "a", big(1))
		check.OK(t, f.upload("parts", big(4))())
		f.commit("main")
		fork := f.fork("fork")
		fork.branch("dev", "main")
		fork.save("dev", "b", big(2))
		f.ship()
		measure := func() *gc.Stats { return check.Value(f.lake.Collector.Measure(ctx, fork.Repo, nil, nil))(t) }
		stats, checked := measure(), fork.fsck(true)
		check.Equal(t, []int64{stats.Logical, stats.Stored / 10_000, stats.Branches.First[0].Frees / 10_000}, []int64{1_500_000, 90, 30})

		f.save("main", "later", big(3))
		f.save("main", "later", big(5))
		f.ship()
		f.flip(big(3))
		check.Equal(t, measure(), stats)
		check.Equal(t, fork.fsck(true), checked)
		check.Equal(t, f.fsck(true).Hurt.First[0].Path, "later")
		f.flip(big(4))
		check.Equal(t, fork.fsck(true).Hurt.First[0].Path, "parts")

		check.Value(f.Merge(ctx, repo.Merge{Source: check.Value(f.receive(fork, "dev"))(t), Dest: "main"}))(t)
		check.Equal(t, measure().Branches.First[0].Frees < 1000, true)
	})
}
