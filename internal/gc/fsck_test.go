package gc_test

import (
	"fmt"
	"strings"
	"testing"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/repo"
)

func ids(l gc.Listed[digest.ID]) (all []string) {
	for _, id := range l.First {
		all = append(all, id.String())
	}
	return all
}

func TestFsckNamesWhatIsHurtAndAnUploadHealsIt(t *testing.T) {
	for name, spoil := range map[string]func(f *fixture, key string){
		"flipped": func(*fixture, string) {},
		"missing": func(f *fixture, key string) { check.OK(f.t, f.bucket.Delete(ctx, key)) },
		"cut short": func(f *fixture, key string) {
			check.OK(f.t, bucket.Put(ctx, f.bucket, key, check.Value(bucket.Get(ctx, f.bucket, key, -1))(f.t)[:1000], bucket.Replace))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBothLayouts(t, func(t *testing.T, f *fixture) {
				f.save("main", "sound", big(1))
				first := f.save("main", "a", big(2))
				second := f.save("main", "other", small(3))
				check.Value(f.CreateTag(ctx, "v1", "main"))(t)
				f.branch("dev", first+"~1")
				check.Value(f.Copy(ctx, repo.Source{Ref: "main", Path: "a"}, "dev", "copy", nil, repo.Condition{}))(t)
				f.sound()
				key := f.flip(big(2))
				spoil(f, key)

				for _, data := range []bool{name == "flipped", false} { // damage that was found once is not forgotten
					found := f.fsck(data)
					check.Equal(t, []any{found.Hurt.Count, ids(found.HurtCommits)}, []any{int64(2), []string{second, first}})
					a, copied := found.Hurt.First[0], found.Hurt.First[1]
					check.Equal(t, []any{a.Path, ids(a.Commits), a.Refs.First}, []any{"a", []string{second, first}, []string{"main", "v1"}})
					check.Equal(t, []any{copied.Path, copied.Commits.Count, copied.Refs.First}, []any{"copy", int64(0), []string{"dev"}})
					check.Equal(t, strings.Contains(a.Problem, key), true)
				}
				f.put("main", "a", big(2))
				f.sound()
				f.whole(first, "a", big(2))
				f.collect()
				f.whole("dev", "copy", big(2))
			})
		})
	}
}

func TestFsckTellsTheFilesOfOnePackApart(t *testing.T) {
	f := setup(t, repo.Packed)
	for i := range byte(10) {
		f.put("main", fmt.Sprint(i), small(i))
	}
	f.commit("main")
	f.ship()
	f.flip(small(7))
	check.Equal(t, f.fsck(false).Sound(), true)
	found := f.fsck(true)
	check.Equal(t, []any{found.Hurt.Count, found.Hurt.First[0].Path, found.Versions}, []any{int64(1), "7", int64(10)})
	f.put("main", "elsewhere", small(7))
	f.ship()
	f.sound()
	f.collect()
	f.whole("main", "7", small(7))
}

func TestFsckFollowsDamageUpThroughParts(t *testing.T) {
	f := setup(t, repo.Packed)
	parts := [][]byte{check.Noise(1, repo.MinPartSize), big(2)}
	check.OK(t, f.upload("joined", parts...)())
	f.flip(parts[1])
	check.Equal(t, f.fsck(true).Hurt.First[0].Path, "joined")
	check.OK(t, f.upload("joined", parts...)())
	f.sound()
}

func TestFsckFindsLostRowsNodesAndSegments(t *testing.T) {
	f := setup(t, repo.Packed)
	for i := range 400 {
		f.put("main", fmt.Sprintf("a long name for file %03d", i), nil)
	}
	f.commit("main")
	f.ship()
	head := f.save("main", "z", big(1))
	f.ship()
	without := func(table keyspace.Table) *gc.Checked {
		rows := check.Value(check.Collect(f.lake.DB.Scan(ctx, table.Prefix())))(t)
		check.OK(t, f.lake.DB.Apply(ctx, &kv.Batch{Clears: []kv.Range{table.Prefix()}}))
		defer func() { check.OK(t, f.lake.DB.Apply(ctx, &kv.Batch{Writes: rows})) }()
		return f.fsck(false)
	}
	has := func(text, words string) {
		t.Helper()
		if !strings.Contains(text, words) {
			t.Fatalf("%q lacks %q", text, words)
		}
	}
	has(without(keyspace.Manifests).Hurt.First[0].Problem, "is missing from the database")
	has(without(keyspace.Packs).Hurt.First[0].Problem, "a whole tree cannot be listed: pack")
	has(without(keyspace.Commits).Problems.First[0], head+" is missing from the database, and branch main")

	check.OK(t, f.bucket.Delete(ctx, "journal/segments/0000000000000001"))
	has(f.fsck(false).Problems.First[0], "segments/0000000000000001 is missing")
	f.collect()

	id := check.Value(f.Stat(ctx, "main", "z"))(t).ID
	f.flip(id[:]) // in the leaf that has it
	found := f.fsck(false)
	has(found.Hurt.First[0].Problem, `and up to "z" cannot be listed`)
	check.Equal(t, ids(found.HurtCommits), []string{head})
	_, err := f.try(hasty)
	check.Kind(t, err, fault.Damaged, "nothing was removed")
}

func TestDamageThatHurtsNoFileIsOnlyAWarning(t *testing.T) {
	f := setup(t, repo.Packed)
	f.put("main", "a", big(1))
	f.put("main", "a", big(2))
	f.flip(big(1))
	found := f.fsck(true)
	check.Equal(t, []any{found.Sound(), found.Warnings.Count}, []any{true, int64(1)})
	f.collect()
	check.Equal(t, f.fsck(true).Warnings.Count, int64(0))
}

func TestAnUploadHealsDamageThatNobodyHasMet(t *testing.T) {
	for _, data := range [][]byte{small(1), big(1), []byte(strings.Repeat("text ", 30_000))} {
		for _, lose := range []bool{false, true} {
			f := setup(t, repo.Packed)
			f.put("main", "a", data)
			f.ship()
			f.whole("main", "a", data)
			key := f.objects()[0].Key
			object := check.Value(bucket.Get(ctx, f.bucket, key, -1))(t)
			object[20] ^= 1
			if check.OK(t, f.bucket.Delete(ctx, key)); !lose {
				check.OK(t, bucket.Put(ctx, f.bucket, key, object, bucket.Replace))
			}
			f.put("main", "b", data)
			f.whole("main", "b", data)
			f.whole("main", "a", data)
		}
	}
}
