package gc_test

import (
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/repo"
)

func TestStatsSayWhatDeletingEachBranchFrees(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f *fixture) {
		const unit = 300_000
		f.save("main", "a", big(1))
		f.save("main", "a", big(2))
		for _, name := range []string{"own", "same", "tagged"} {
			f.branch(name, "main")
		}
		f.save("own", "b", big(3))
		f.save("own", "b", big(4))
		f.put("own", "c", big(5))
		f.save("tagged", "b", big(6))
		check.Value(f.CreateTag(ctx, "v1", "tagged"))(t)
		check.OK(t, f.Remove(ctx, "same", []string{"a"}, repo.Condition{}))
		check.OK(t, f.upload("parts", big(7))())
		f.ship()

		stats := check.Value(f.lake.Collector.Measure(ctx, f.Repo, nil, nil))(t)
		check.Equal(t, []int64{stats.Logical, stats.Stored, stats.Commits}, []int64{(2 + 3 + 1 + 2 + 2) * unit, f.stored(), 6})
		frees := stats.Branches.First[0].Frees
		for i := range stats.Branches.First {
			stats.Branches.First[i].Frees /= 10_000 // which leaves out the trees
		}
		check.Equal(t, stats.Branches.First, []gc.BranchStats{{"own", 3, 3 * unit, 90}, {"main", 2, 2 * unit, 30}, {"same", 0, 0, 0}, {"tagged", 2, 2 * unit, 0}})

		check.OK(t, f.DeleteBranch(ctx, "own"))
		f.wait(2 * day)
		f.collect()
		check.Equal(t, (stats.Stored-f.stored())/10_000, frees/10_000)
	})
}
