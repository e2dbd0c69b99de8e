package gc_test

import (
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/lineage"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/retention"
	"varve.example/varve/internal/wire"
)

func (f *fixture) place(ref string) *lineage.Place {
	return &lineage.Place{Repo: f.Repo, Ref: ref, Snapshot: check.Value(f.Snapshot(ctx, ref))(f.t)}
}

func (f *fixture) input(ref, path, match string) wire.Input {
	return check.Value(lineage.Version(ctx, f.place(ref), path, match))(f.t)
}

// make stages a job's output on main, with its record.
func (f *fixture) make(path string, data []byte, inputs ...wire.Input) {
	f.t.Helper()
	f.put("main", path, data)
	step, reader := wire.Step{Job: "job", Outputs: []wire.Output{{Path: path}}}, &lineage.Reader{Catalog: f.lake.Catalog, May: func(string, string) bool { return true }}
	for _, in := range inputs {
		step.Inputs = append(step.Inputs, lineage.SeenFrom(in, f.Name, "main"))
	}
	p := f.place("main")
	entered := check.Value(reader.Enter(ctx, p, p.Tree, step))(f.t)
	check.OK(f.t, reader.Announce(ctx, f.Repo, &entered.Step))
	f.put("main", wire.RecordOf(path), entered.Files[wire.RecordOf(path)])
}

func (f *fixture) drop(paths ...string) {
	check.OK(f.t, f.Remove(ctx, "main", paths, repo.Condition{}))
	f.commit("main")
}

func TestARetainedResultKeepsJustItsInputsAndTheirs(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f *fixture) {
		f.rules(retention.Rules{})
		f.put("main", "raw/a.csv", big(1))
		f.put("main", "raw/b.txt", big(2))
		f.put("main", "raw2", big(3))
		raw := f.input("main", "raw", "raw/*.csv") // which is never committed
		check.OK(t, f.Reset(ctx, "main", ""))
		f.make("clean", big(4), raw)
		f.commit("main")
		f.branch("gone", "main")
		f.save("gone", "labels", big(5))
		clean, labels := f.input("main", "clean", ""), f.input("gone", "labels", "")
		f.make("model", big(6), clean, labels)
		f.collect() // of a result that is only staged
		f.commit("main")
		check.OK(t, f.DeleteBranch(ctx, "gone"))
		f.drop("clean", wire.RecordOf("clean"))
		f.put("main", wire.RecordOf("broken"), []byte("["))

		f.restart(false, nil)
		f.collect()
		f.whole(raw.Commit, "raw/a.csv", big(1))
		f.whole(clean.Commit, "clean", big(4))
		f.whole(labels.Commit, "labels", big(5))
		f.fails(raw.Commit, "raw/b.txt", fault.Gone)
		f.fails(raw.Commit, "raw2", fault.Gone)

		f.drop("model", wire.RecordOf("model"))
		f.collect()
		f.fails(clean.Commit, "clean", fault.Gone)
		f.fails(raw.Commit, "raw/a.csv", fault.NotFound)
		check.Equal(t, len(f.holders(big(1)))+len(f.holders(big(5))), 0)
	})
}

func TestAResultThatAPrefixKeepsKeepsItsInputs(t *testing.T) {
	f := setup(t, repo.Packed)
	f.rules(retention.Rules{Prefixes: []retention.Rule{{Match: "models/", Days: 30}}})
	f.save("main", "other", big(1))
	f.save("main", "raw", big(2))
	raw, other := f.input("main", "raw", ""), f.input("main", "other", "")
	f.make("models/m", big(3), raw)
	f.make("report", big(4), other)
	f.commit("main")
	f.drop("raw", "other", "models/m", "report", wire.RecordOf("models/m"), wire.RecordOf("report"))
	f.collect()
	f.fails(other.Commit, "other", fault.Gone)
	f.wait(29 * day)
	f.collect()
	f.whole(raw.Commit, "raw", big(2))
	f.wait(2 * day)
	f.collect()
	f.fails(raw.Commit, "raw", fault.Gone)
}

func TestATableThatIsMadeFromItselfKeepsOneEarlierVersion(t *testing.T) {
	f := setup(t, repo.Packed)
	f.rules(retention.Rules{})
	nights := []string{f.save("main", "t", big(0))}
	for night := range byte(3) {
		f.make("t", big(night+1), f.input("main", "t", ""))
		nights = append(nights, f.commit("main"))
	}
	f.collect()
	f.whole(nights[2], "t", big(2))
	f.fails(nights[1], "t", fault.Gone)
}

func TestATagThatIsMadeDuringACollectionKeepsTheInputsToo(t *testing.T) {
	for _, step := range []string{"marking the inputs of results", "marking objects", "judging", "removing"} {
		f := setup(t, repo.Packed)
		f.rules(retention.Rules{})
		f.put("main", "raw", big(1))
		raw := f.input("main", "raw", "")
		check.OK(t, f.Reset(ctx, "main", ""))
		f.make("model", big(2), raw)
		made := f.commit("main")
		f.drop("model", wire.RecordOf("model"))
		f.run(hasty)
		tagged, o := false, hasty
		o.Watch = func(p gc.Progress) {
			if p.Step == step && !tagged {
				tagged = check.Value(f.CreateTag(ctx, "v1", made))(t).Name == "v1"
			}
		}
		f.run(o)
		check.Equal(t, tagged, true)
		f.whole(raw.Commit, "raw", big(1))
		f.sound()
	}
}

func TestAnotherRepositoryKeepsAnInputUntilItIsReleased(t *testing.T) {
	for _, end := range []string{"the result expires", "its repository is deleted"} {
		f := setup(t, repo.Packed)
		user := &fixture{t: t, lake: f.lake, Repo: check.Value(f.lake.Catalog.Create(ctx, repo.Info{Name: "marts"}, "tester", false))(t)}
		f.rules(retention.Rules{})
		user.rules(retention.Rules{})
		f.save("main", "raw", big(1))
		raw := f.input("main", "raw", "")
		f.drop("raw")
		both := func() {
			user.collect()
			f.collect()
		}
		user.make("model", big(2), raw)
		check.OK(t, user.Reset(ctx, "main", "")) // as if it were yet to be committed
		both()
		f.whole(raw.Commit, "raw", big(1))

		user.make("model", big(2), raw)
		user.commit("main")
		f.wait(2 * day)
		both()
		f.whole(raw.Commit, "raw", big(1))

		if end == "the result expires" {
			user.drop("model", wire.RecordOf("model"))
			user.run(gc.Options{})
			user.run(gc.Options{}) // within the grace
			f.collect()
			f.whole(raw.Commit, "raw", big(1))
			both()
		} else {
			check.OK(t, user.Delete(ctx))
			f.collect()
		}
		f.fails(raw.Commit, "raw", fault.Gone)
	}
}

func TestAUseIsRecoveredFromTheBucket(t *testing.T) {
	f := setup(t, repo.Packed)
	user := &fixture{t: t, lake: f.lake, Repo: check.Value(f.lake.Catalog.Create(ctx, repo.Info{Name: "marts"}, "tester", false))(t)}
	f.rules(retention.Rules{})
	f.save("main", "raw", big(1))
	raw := f.input("main", "raw", "")
	user.make("model", big(2), raw)
	user.commit("main")
	f.drop("raw")
	f.ship()
	f.restart(true, nil)
	f.collect()
	f.whole(raw.Commit, "raw", big(1))
}
