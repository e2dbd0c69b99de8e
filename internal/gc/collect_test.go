package gc_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/retention"
)

func TestWithoutRulesAllThatIsReachableStays(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f *fixture) {
		first := f.save("main", "a", big(1))
		second := f.save("main", "a", small(2))
		check.OK(t, f.HardReset(ctx, "main", first)) // main@{time} still leads to the second
		f.put("main", "b", big(3))
		f.put("main", "b", big(4))
		f.branch("dev", "main")
		dropped := f.save("dev", "c", big(5))
		check.OK(t, f.DeleteBranch(ctx, "dev"))
		f.wait(1000 * day)

		out := f.collect()
		check.Equal(t, []int64{out.Removed.Commits, out.Removed.Files.Count, out.Removed.Bytes}, []int64{1, 2, 600_000})
		f.whole(first, "a", big(1))
		f.whole(second, "a", small(2))
		f.whole("main", "b", big(4))
		f.fails(dropped, "c", fault.NotFound)
		check.Equal(t, append(f.holders(big(3)), f.holders(big(5))...), nil)
	})
}

func TestATagAndAnUncommittedCopyKeepTheirBytes(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f *fixture) {
		f.rules(retention.Rules{})
		f.save("main", "tagged", big(1))
		check.Value(f.CreateTag(ctx, "v1", "main"))(t)
		f.put("main", "source", big(2))
		old := f.save("main", "dead", big(3))
		f.branch("dev", "main~2")
		check.Value(f.Copy(ctx, repo.Source{Ref: "main", Path: "source"}, "dev", "copy", nil, repo.Condition{}))(t)
		check.OK(t, f.Remove(ctx, "main", []string{"tagged", "source"}, repo.Condition{}))
		f.save("main", "dead", nil)
		f.collect()
		for _, recovery := range []bool{false, true} {
			f.whole("v1", "tagged", big(1))
			f.whole(old, "source", big(2))
			f.fails(old, "dead", fault.Gone, "by the default retention of 0 days")
			check.Equal(t, f.holders(big(3)), nil)
			if !recovery {
				f.whole("dev", "copy", big(2))
				f.restart(true, nil)
			}
		}
		log, _, err := f.Log(ctx, "main", repo.LogQuery{Limit: 10})
		check.OK(t, err)
		check.Equal(t, len(log), 4)
		f.sound()
	})
}

// Each write is tried at each step of the run that would remove its data.
func TestWhatIsUsedAgainWhileACollectionRunsReadsWhole(t *testing.T) {
	data := big(1)
	for name, write := range map[string]func(f *fixture, old string) (ref string, _ error){
		"upload": func(f *fixture, _ string) (string, error) { f.put("main", "a", data); return "main", nil },
		"revert": func(f *fixture, _ string) (string, error) {
			_, err := f.Revert(ctx, "main", repo.Pick{Ref: "main"}, repo.Resolution{}, repo.Note{})
			return "main", err
		},
		"copy": func(f *fixture, old string) (string, error) {
			_, err := f.Copy(ctx, repo.Source{Ref: old, Path: "a"}, "main", "a", nil, repo.Condition{})
			return "main", err
		},
		"reset": func(f *fixture, old string) (string, error) { return "main", f.HardReset(ctx, "main", old) },
	} {
		for _, layout := range []repo.Layout{repo.Packed, repo.Plain} {
			t.Run(name+"/"+string(layout), func(t *testing.T) {
				revived := 0
				for at, steps := 0, 1; at < steps; at++ {
					f := setup(t, layout)
					f.rules(retention.Rules{})
					old := f.save("main", "a", data)
					f.save("main", "a", nil)
					f.run(hasty)
					var ref string
					var err error
					steps = 0
					f.run(gc.Options{Grace: hasty.Grace, Watch: func(p gc.Progress) {
						if p.Done == 0 {
							if steps++; steps == at+1 {
								ref, err = write(f, old)
							}
						}
					}})
					f.collect()
					if err != nil { // it came too late, and says so
						check.Kind(t, err, fault.Gone, "retention")
						f.fails("main", "a", fault.NotFound)
						continue
					}
					f.whole(ref, "a", data)
					revived++
				}
				check.Equal(t, revived > 7, true)
			})
		}
	}
}

func TestAStrangersFileIsReportedAndLeftAlone(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f *fixture) {
		f.put("main", "a", big(1))
		folder := strings.Join(strings.SplitAfter(f.objects()[0].Key, "/")[:2], "")
		f.put("main", "a", big(2))
		inside := []string{folder + "notes.txt", folder + "packs/ab/ab" + strings.Repeat("0", 30)}
		outside := []string{"journal/segments/notes", "notes.txt", "stores/" + strings.Repeat("1", 32) + "/packs/x"}
		for _, key := range slices.Concat(inside, outside) {
			check.OK(t, bucket.Put(ctx, f.bucket, key, []byte("mine"), bucket.Replace))
		}
		f.wait(2 * day)
		f.run(hasty)
		report := check.Value(f.try(hasty))(t)
		check.Equal(t, [][]string{report.Outcomes[0].Strangers.First, report.Strangers.First}, [][]string{inside, outside})
		found := f.fsck(false)
		check.Equal(t, []any{found.Sound(), found.Strangers.First}, []any{true, slices.Concat(inside, outside)})
		check.Equal(t, len(check.FilesWith(t, f.fs, "data/store", []byte("mine"))), 5)
		check.Equal(t, f.holders(big(1)), nil)
	})
}

func TestRulesGiveDaysByBranchAndByPrefix(t *testing.T) {
	f := setup(t, repo.Packed)
	f.rules(retention.Rules{
		Default: 7, Branches: []retention.Rule{{Match: "release-*", Days: 30}},
		Prefixes: []retention.Rule{{Match: "ledger/", Days: 2557}, {Match: "ledger/tmp/", Days: 2}},
	})
	f.branch("release-1", "main")
	versions := []struct {
		branch, path, rule string
		days               time.Duration
		commit             string
	}{
		{"release-1", "ledger/tmp/x", "2 days for the prefix ledger/tmp/", 2, ""},
		{"main", "a", "default retention of 7 days", 7, ""},
		{"release-1", "a", "30 days for the branch release-*", 30, ""},
		{"main", "ledger/a", "2557 days for the prefix ledger/", 2557, ""},
	}
	for i := range versions {
		v := &versions[i]
		v.commit = f.save(v.branch, v.path, small(byte(i)))
		f.save(v.branch, v.path, small(byte(100+i)))
	}
	for _, now := range versions {
		for _, margin := range []time.Duration{-time.Hour, time.Hour} {
			f.ahead.Store(int64(now.days*day + margin))
			f.collect()
			for i, v := range versions {
				if f.whole(v.branch, v.path, small(byte(100+i))); v.days*day > now.days*day+margin {
					f.whole(v.commit, v.path, small(byte(i)))
				} else {
					f.fails(v.commit, v.path, fault.Gone, v.rule)
				}
			}
		}
	}
}

func TestDaysCountFromWhenACommitStoppedBeingTheHead(t *testing.T) {
	f := setup(t, repo.Packed)
	f.rules(retention.Rules{Default: 7})
	var commits []string
	for i := range byte(2) {
		f.put("main", "a", small(i))
		commits = append(commits, check.Value(f.Commit(ctx, "main", repo.Note{Time: time.Unix(1e9, 0)}))(t).ID.String())
	}
	f.collect()
	f.whole(commits[0], "a", small(0))
}

func TestCondemnedDataStaysForItsGraceAndComesBackWithALongerRule(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f *fixture) {
		f.rules(retention.Rules{})
		old := f.save("main", "a", big(1))
		f.save("main", "a", big(2))
		for range 2 {
			out := f.run(gc.Options{})
			check.Equal(t, out.Condemned.Files.First, []gc.File{{Path: "a", Rule: "the default retention of 0 days", Size: 300_000}})
			check.Equal(t, out.WaitingBytes, int64(300_000))
			f.whole(old, "a", big(1))
		}
		f.wait(2 * day)
		f.rules(retention.None())
		f.run(gc.Options{})
		f.rules(retention.Rules{})
		f.run(gc.Options{})
		f.whole(old, "a", big(1)) // its grace has begun again
		f.wait(day)
		check.Equal(t, f.run(gc.Options{}).FreedBytes >= 299_000, true)
		f.fails(old, "a", fault.Gone)
	})
}

func TestADryRunSaysWhatWouldGoAndChangesNothing(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f *fixture) {
		f.rules(retention.Rules{Idle: []retention.Rule{{Match: "*", Days: 1}}})
		f.save("main", "a", big(1))
		f.save("main", "a", big(2))
		f.branch("dev", "main")
		f.save("dev", "b", big(3))
		f.upload("abandoned", small(4))
		f.wait(30 * day)
		state := func() []any {
			return []any{f.objects(), check.Value(check.Collect(f.lake.DB.Scan(ctx, kv.Range{Lo: []byte{0}, Hi: []byte{255}})))(t)}
		}
		for range 2 {
			f.ship()
			before := state()
			dry := f.run(gc.Options{DryRun: true, Grace: hasty.Grace})
			check.Equal(t, state(), before)
			wet := f.run(hasty)
			check.Equal(t, []any{dry.Branches, dry.Uploads, dry.Removed}, []any{wet.Branches, wet.Uploads, wet.Removed})
			check.Equal(t, []int64{dry.Condemned.Commits, dry.Condemned.Bytes / 1000, dry.FreedBytes / 10_000}, []int64{wet.Condemned.Commits, wet.Condemned.Bytes / 1000, wet.FreedBytes / 10_000})
			check.Equal(t, (dry.Condemned.Bytes+dry.Removed.Bytes)/1000, int64(600))
		}
	})
}

func TestIdleBranchesGo(t *testing.T) {
	f := setup(t, repo.Packed)
	f.rules(retention.Rules{Default: retention.Forever, Idle: []retention.Rule{{Match: "*", Days: 14}, {Match: "kept", Days: retention.Forever}}})
	for _, name := range []string{"idle", "kept", "written"} {
		f.branch(name, "main")
	}
	gone := func() (names []string) {
		for _, b := range f.run(gc.Options{}).Branches.First {
			names = append(names, b.Name)
		}
		return names
	}
	f.wait(13 * day)
	check.Equal(t, gone(), nil)
	f.put("written", "a", small(1))
	f.wait(2 * day)
	check.Equal(t, gone(), []string{"idle"})
	f.wait(13 * day)
	check.Equal(t, gone(), nil)
	f.whole("written", "a", small(1))
	f.wait(2 * day)
	check.Equal(t, gone(), []string{"written"})
	check.Value(f.Branch(ctx, "main"))(t)
}

func TestAnUploadIsKeptUntilItIsAbandoned(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f *fixture) {
		first := check.Noise(1, repo.MinPartSize)
		finish, late := f.upload("a", first, small(2)), f.upload("b", big(3))
		f.wait(6 * day)
		f.collect()
		check.OK(t, finish())
		f.wait(2 * day)
		f.collect()
		check.Is(t, late(), repo.ErrUploadNotFound)
		f.whole("main", "a", append(first, small(2)...))
		check.Equal(t, f.holders(big(3)), nil)
	})
}

func TestMostlyDeadPacksAreRewrittenAndTinyOnesJoined(t *testing.T) {
	f := setup(t, repo.Packed)
	long := check.Noise(1, 4<<20)
	f.put("main", "long", long)
	f.put("main", "long", long[:1<<20])
	for i := range byte(20) {
		f.save("main", fmt.Sprint(i), small(i))
		f.ship()
	}
	check.Equal(t, len(f.objects()) > 20, true)
	f.collect()
	check.Equal(t, len(f.objects()) <= 2 && f.stored() < 1<<20+100_000, true)
	settled := f.objects()
	f.collect()
	f.collect()
	check.Equal(t, len(f.objects()), len(settled))
	f.restart(true, nil)
	f.whole("main", "long", long[:1<<20])
	f.whole("main~19", "0", small(0))

	// What is left is still found by a writer.
	before := f.stored()
	f.put("main", "again", long[:1<<20])
	check.Equal(t, f.stored(), before)
}

func TestADeletedRepositoryGoesAfterItsGrace(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f *fixture) {
		f.save("main", "a", big(1))
		f.save("main", "b", small(2))
		check.OK(t, f.Delete(ctx))
		all := func() {
			check.OK(t, check.Value(f.lake.Collector.Collect(ctx, gc.Options{Lake: true}))(t).Outcomes[0].Failure)
		}
		all()
		all()
		check.Equal(t, len(f.holders(big(1))), 1)
		f.wait(day)
		all()
		check.Equal(t, check.Value(f.fs.List("data/store/stores"))(t), []string{})
		for _, table := range []keyspace.Table{keyspace.Stores, keyspace.Packs, keyspace.Nodes, keyspace.Manifests, keyspace.Samples, keyspace.Sentences} {
			check.Equal(t, check.Value(check.Collect(f.lake.DB.Scan(ctx, table.Prefix())))(t), nil)
		}
	})
}

func TestNothingIsDeletedIfMarkingCannotReadEverything(t *testing.T) {
	for _, table := range []keyspace.Table{keyspace.Nodes, keyspace.Commits, keyspace.Branches, keyspace.Staged, keyspace.Retention, keyspace.Packs, keyspace.Reflog} {
		f := setup(t, repo.Packed)
		f.rules(retention.Rules{Default: 5})
		f.save("main", "a", big(1))
		f.put("main", "b", big(2))
		f.put("main", "b", big(3))
		f.run(hasty)
		row, before := check.Value(check.Collect(f.lake.DB.Scan(ctx, table.Prefix())))(t)[0], f.objects()
		check.OK(t, f.lake.DB.Apply(ctx, &kv.Batch{Writes: []kv.Pair{{Key: row.Key, Value: []byte{0xff}}}}))
		f.restart(false, nil)
		_, err := f.try(hasty)
		check.Kind(t, err, fault.Damaged)
		check.Equal(t, f.objects(), before)
		check.Equal(t, f.fsck(false).Sound(), false)

		check.OK(t, f.lake.DB.Apply(ctx, &kv.Batch{Writes: []kv.Pair{row}}))
		f.collect()
		check.Equal(t, f.holders(big(2)), nil)
	}
}

func TestARunThatIsStoppedAtAnyStepIsMadeUpFor(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f *fixture) {
		f.rules(retention.Rules{})
		f.lake.Collector.Scratch.Memory = 500 // so that its maps are on disk
		for at, stopped := 1, true; stopped; at++ {
			old := f.save("main", "a", big(byte(2*at)))
			f.save("main", "a", big(byte(2*at+1)))
			f.run(hasty)
			running, stop := context.WithCancel(ctx)
			steps := 0
			_, err := f.lake.Collector.Collect(running, gc.Options{Repo: f.Repo, Grace: hasty.Grace, Watch: func(gc.Progress) {
				if steps++; steps == at {
					stop()
				}
			}})
			if stop(); err != nil {
				check.Is(t, err, context.Canceled)
			}
			stopped = steps >= at
			f.sound()
			f.run(hasty)
			f.fails(old, "a", fault.Gone)
			f.whole("main", "a", big(byte(2*at+1)))
			check.Equal(t, f.holders(big(byte(2*at))), nil)
		}
		check.Equal(t, check.Value(f.fs.List("data/scratch"))(t), []string{})
	})
}

func TestTheScheduleCollectsWhatIsDue(t *testing.T) {
	f := setup(t, repo.Packed)
	f.lake.Collector.Every = day
	f.put("main", "a", big(1))
	f.put("main", "a", big(2))
	for _, holders := range []int{1, 1, 1, 0} { // condemned by the second, and removed by the fourth
		f.wait(13 * time.Hour)
		check.OK(t, f.lake.Collector.RunDue(ctx))
		check.Equal(t, len(f.holders(big(1))), holders)
	}
}

type sized struct {
	vfs.FS
	free *atomic.Uint64
}

func (s sized) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: s.free.Load(), TotalBytes: 1 << 41}, nil
}

func TestADiskThatRefusesWritesCanBeCollected(t *testing.T) {
	fs := sized{vfs.NewMem(), &atomic.Uint64{}}
	fs.free.Store(1 << 40)
	f := setupOn(t, fs, repo.Packed)
	f.put("main", "a", big(1))
	f.put("main", "a", big(2))
	fs.free.Store(120 << 20)
	f.restart(false, nil)
	_, err := f.Put(ctx, "main", "b", repo.Body{Reader: strings.NewReader("b")}, repo.Attributes{}, repo.Condition{})
	check.Kind(t, err, fault.NoSpace)
	f.collect()
	check.Equal(t, f.holders(big(1)), nil)
}

func TestABackupFromBeforeACollectionRestores(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f *fixture) {
		f.branch("folded", "main")
		f.put("folded", "a", small(1))
		f.rules(retention.Rules{Default: retention.Forever, Idle: []retention.Rule{{Match: "folded", Days: 100}}})
		f.run(hasty) // which settles that branch
		f.put("main", "dropped", big(2))
		f.put("main", "kept", big(3))
		finish := f.upload("parts", big(4))
		var backup bytes.Buffer
		f.ship()
		check.OK(t, f.lake.Backup(ctx, &backup))
		check.OK(t, errors.Join(f.ResetPath(ctx, "main", "dropped"), f.Reset(ctx, "folded", "")))
		f.wait(10 * day)
		f.collect()

		f.restart(true, bytes.NewReader(backup.Bytes()))
		f.whole("main", "kept", big(3))
		f.fails("main", "dropped", fault.Gone, "by a collection")
		f.fails("folded", "a", fault.NotFound)
		check.Is(t, finish(), repo.ErrBadPart)
		f.collect()
	})
}

func TestABranchAtAnExpiredCommitCannotReplaceAFileThatReads(t *testing.T) {
	f := setup(t, repo.Packed)
	f.rules(retention.Rules{})
	old := f.save("main", "a", small(1))
	f.save("main", "a", small(2))
	f.collect()
	f.branch("old", old)
	_, err := f.Restore(ctx, "main", "old", "", repo.Note{})
	check.Kind(t, err, fault.Gone, "it would bring back a")
}
