package gc_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/retention"
)

func (f *fixture) purge(p gc.Purge) (*gc.Purged, error) {
	p.Repo = f.Repo
	return f.lake.Collector.Purge(ctx, p)
}

func TestAPurgeLeavesNoByteOfAnyVersion(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f *fixture) {
		secrets := [][]byte{small(1), big(2), small(3), big(4), small(5), big(6), small(7), big(8)}
		f.put("main", "other", small(100))
		first := f.save("main", "secret", secrets[0])
		f.ship() // into one pack with the other
		f.save("main", "secret", secrets[1])
		check.Value(f.CreateTag(ctx, "v1", "main"))(t)
		f.branch("dev", "main")
		f.branch("deleted", "main")
		f.save("deleted", "secret", secrets[2])
		check.OK(t, f.DeleteBranch(ctx, "deleted"))
		f.put("dev", "secret", secrets[3]) // overwritten, so that nothing tells its path
		f.put("dev", "secret", secrets[4])
		check.OK(t, f.upload("secret", secrets[5])())
		f.put("main", "secret2", big(101))
		f.commit("main")
		f.put("main", "secret", secrets[6])
		unfinished := f.upload("secret", secrets[7])
		for _, secret := range secrets {
			check.Equal(t, len(f.holders(secret)) > 0, true)
		}

		done := check.Value(f.purge(gc.Purge{Path: "secret"}))(t)
		check.Equal(t, []any{done.Paths.First, done.Versions, done.Uploads, done.Copies.Count}, []any{[]gc.Place{{"lake", "secret"}}, int64(7), int64(1), int64(0)})
		check.Is(t, unfinished(), repo.ErrUploadNotFound)
		for range 2 {
			for i, secret := range secrets {
				check.Equal(t, []any{i, f.holders(secret)}, []any{i, []string(nil)})
			}
			for _, ref := range []string{first, "v1", "main", "main@", "dev"} {
				f.fails(ref, "secret", fault.Gone, "by a purge")
				f.whole(ref, "other", small(100))
			}
			f.whole("main", "secret2", big(101))
			f.sound()
			f.restart(true, nil)
		}
		f.collect()
		f.fails("v1", "secret", fault.Gone, "by a purge")
		f.put("main", "secret", big(102))
		f.whole("main", "secret", big(102))
	})
}

func TestAPurgeListsCopiesAndRefusesUnlessAllMayGo(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f *fixture) {
		secret := big(1)
		f.save("main", "people/ana", secret)
		check.Value(f.Copy(ctx, repo.Source{Ref: "main", Path: "people/ana"}, "main", "copied", nil, repo.Condition{}))(t)
		check.OK(t, f.upload("in parts", secret)())
		old := f.save("main", "uploaded", secret)
		f.save("main", "uploaded", nil)
		f.put("main", "same size", big(2))
		ask := gc.Purge{Path: "people/", Recursive: true}
		_, err := f.purge(ask)
		refusal, _ := errors.AsType[*gc.CopiesError](err)
		var paths []string
		for _, p := range refusal.Copies.First {
			paths = append(paths, p.Path)
		}
		slices.Sort(paths)
		check.Equal(t, paths, []string{"copied", "in parts", "uploaded"})

		denied := errors.New("not there")
		ask.AllCopies, ask.Allow = true, func(p gc.Place) error { return map[string]error{"uploaded": denied}[p.Path] }
		_, err = f.purge(ask)
		check.Is(t, err, denied)
		ask.Allow, ask.DryRun = nil, true
		check.Equal(t, check.Value(f.purge(ask))(t).Copies.Count, int64(3))
		f.whole("main", "people/ana", secret)

		ask.DryRun = false
		check.Value(f.purge(ask))(t)
		for _, path := range append(paths, "people/ana") {
			f.fails(old, path, fault.Gone)
		}
		check.Equal(t, f.holders(secret), nil)
		f.whole("main", "same size", big(2))
		f.sound()
		_, err = f.purge(gc.Purge{Path: "people"})
		check.Is(t, err, repo.ErrObjectNotFound)
	})
}

func TestAFileThatSharesChunksWithAPurgedOneIsNamedAndStaysWhole(t *testing.T) {
	f := setup(t, repo.Packed)
	common, own := check.Noise(1, 2<<20), check.Noise(2, 1<<20)
	f.save("main", "secret", slices.Concat(common, own))
	check.Value(f.Copy(ctx, repo.Source{Ref: "main", Path: "secret"}, "main", "public", nil, repo.Condition{}))(t)
	f.save("main", "public", common)
	check.Equal(t, check.Value(f.purge(gc.Purge{Path: "secret"}))(t).Sharers.First, []gc.Place{{"lake", "public"}})
	f.whole("main", "public", common)
	check.Equal(t, f.holders(own), nil)
}

func TestTheScheduleFinishesAPurgeThatWasCutShort(t *testing.T) {
	f := setup(t, repo.Packed)
	for at, stopped := byte(1), true; stopped; at++ {
		f.save("main", "secret", small(at))
		running, stop := context.WithCancel(ctx)
		steps := byte(0)
		_, err := f.lake.Collector.Purge(running, gc.Purge{Repo: f.Repo, Path: "secret", Watch: func(gc.Progress) {
			if steps++; steps == at {
				stop()
			}
		}})
		if stop(); err != nil {
			check.Is(t, err, context.Canceled)
		}
		stopped = steps >= at
		f.restart(false, nil)
		f.wait(day)
		check.OK(t, f.lake.Collector.RunDue(ctx))
		if _, unread := f.read("main", "secret"); unread != nil || err == nil {
			check.Kind(t, unread, fault.Gone)
			check.Equal(t, f.holders(small(at)), nil)
		}
	}
}

func TestAPurgeOfManyFilesErasesAllOrNone(t *testing.T) {
	f := setup(t, repo.Packed)
	const files = 1500
	set := check.Value(f.NewChangeSet(ctx, "main"))(t)
	for i := range files {
		check.OK(t, set.Put(ctx, fmt.Sprint("people/", i), repo.Body{Reader: strings.NewReader(fmt.Sprint("name ", i))}, repo.Attributes{}))
	}
	check.Value(set.Commit(ctx, "main", repo.Resolution{}, repo.Note{}))(t)
	set.Close(ctx)
	db, seen := f.lake.Collector.DB, map[int]bool{}
	for batches := int64(1); !seen[files]; batches++ {
		running := &countdown{Context: ctx, db: db, left: batches}
		_, _ = f.lake.Collector.Purge(running, gc.Purge{Repo: f.Repo, Path: "people/", Recursive: true})
		f.run(gc.Options{})
		gone := 0
		for i := range files {
			if _, err := f.read("main", fmt.Sprint("people/", i)); err != nil {
				gone++
			}
		}
		seen[gone] = true
	}
	check.Equal(t, seen, map[int]bool{0: true, files: true})
}

// countdown is cancelled once it has seen the number of a purge's targets change so often.
type countdown struct {
	context.Context
	db         kv.Reader
	left, last int64
}

func (c *countdown) Err() error {
	rows, _ := check.Collect(c.db.Scan(ctx, keyspace.Targets.Prefix()))
	if n := int64(len(rows)); n != c.last {
		c.last, c.left = n, c.left-1
	}
	if c.left <= 0 {
		return context.Canceled
	}
	return nil
}

func TestCopiesOfAnExpiredVersionAndPartsAreFound(t *testing.T) {
	f := setup(t, repo.Plain)
	f.rules(retention.Rules{})
	f.put("main", "copy", big(1))
	f.save("main", "secret", big(1))
	f.save("main", "secret", nil)
	f.collect()
	check.Equal(t, check.Value(f.purge(gc.Purge{Path: "secret", AllCopies: true}))(t).Copies.First, []gc.Place{{"lake", "copy"}})
	check.Equal(t, f.holders(big(1)), nil)

	inBothLayouts(t, func(t *testing.T, f *fixture) {
		f.save("main", "secret", big(1))
		finish := f.upload("other", big(1))
		check.Value(f.purge(gc.Purge{Path: "secret", AllCopies: true}))(t)
		check.Is(t, finish(), repo.ErrBadPart)
		check.Equal(t, check.Value(f.lake.Collector.Measure(ctx, f.Repo, nil, nil))(t).Logical, int64(0))
	})
}
