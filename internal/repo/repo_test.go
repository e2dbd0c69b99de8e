package repo

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/store"
)

func TestMergingABranchAgainIsNoConflict(t *testing.T) {
	f := setup(t)
	f.save("main", "f=0")
	f.branch("dev")
	for _, change := range []string{"f=1", "f=2"} {
		f.save("dev", change)
		f.merge("dev", "main")
		f.has("main", change)
	}
}

func crissCross(f fixture, onA, onB string, how Side) {
	f.save("main", "x=0", "y=0")
	f.branch("a")
	f.branch("b")
	a, b := f.save("a", onA), f.save("b", onB)
	check.Value(f.Merge(ctx, Merge{Source: b.ID.String(), Dest: "a", Resolution: Resolution{Default: how}}))(f)
	check.Value(f.Merge(ctx, Merge{Source: a.ID.String(), Dest: "b", Resolution: Resolution{Default: how}}))(f)
}

func TestSeveralMergeBasesAreMergedFirst(t *testing.T) {
	f := setup(t)
	crissCross(f, "x=1", "y=1", "")
	f.save("a", "x=0")
	f.save("b", "y=0")
	f.merge("b", "a")
	f.has("a", "x=0", "y=0")

	// Each side kept its own value. Either base alone would silently drop one.
	f = setup(t)
	crissCross(f, "x=a", "x=b", DestSide)
	_, err := f.Merge(ctx, Merge{Source: "b", Dest: "a"})
	check.Kind(t, err, fault.Conflict, "merge b into a: 1 conflict")
}

func TestTheSameBytesAgainChangeNothing(t *testing.T) {
	f := setup(t)
	paths := numbered("f%05d", maxBatchRows+1)
	f.fill("main", paths, "same")
	f.stage("main", "big="+string(check.Noise(1, 1<<20)))
	f.save("main")
	size := func() []int { return []int{f.rows(keyspace.Nodes), f.rows(keyspace.Manifests), f.rows(keyspace.Packs)} }
	before := size()
	f.fill("main", paths, "same")
	f.stage("main", "big="+string(check.Noise(1, 1<<20)))
	changes, _, err := f.Status(ctx, "main", all)
	check.OK(t, err)
	check.Equal(t, changes, nil)
	_, err = f.Commit(ctx, "main", Note{})
	check.Is(t, err, ErrNoChanges)
	check.Equal(t, size(), before)

	// Nor do those rows stand in the way of a merge, or hide its work.
	f.branch("dev")
	f.save("dev", "f00001=new")
	f.merge("dev", "main")
	check.Equal(t, check.Value(f.get("main", "f00001"))(t), "new")
}

func TestWhatCountsAsAChange(t *testing.T) {
	whole := Entry{
		Content: store.Content{ID: digest.ID{1}, Size: 5}, ETag: strings.Repeat("ab", 16) + "-3",
		Attributes: Attributes{"text/x-own", map[string]string{"k": "v"}, map[string]string{"Expires": "0"}, map[string]string{"t": ""}},
		Modified:   time.UnixMilli(1234567).UTC(), Checksum: Checksum{"CRC32", []byte{1, 2, 3, 4}, true}, partSums: store.Content{ID: digest.ID{2}, Size: 60},
	}
	for i, edit := range []func(*Entry){
		func(e *Entry) { e.Modified = e.Modified.Add(time.Hour) },
		func(e *Entry) { e.SetChecksum(Checksum{}) },
		func(e *Entry) { e.ID[0]++ }, // from here on, changes
		func(e *Entry) { e.ETag = strings.Repeat("ab", 16) + "-03" },
		func(e *Entry) { e.ContentType = "text/csv" },
		func(e *Entry) { e.Metadata = nil },
		func(e *Entry) { e.Headers = nil },
		func(e *Entry) { e.Tags = nil },
		func(e *Entry) { e.ID, e.Plain = digest.ID{}, &Location{"s3://b/k", "pin", "sum"} },
	} {
		e := whole
		edit(&e)
		check.Equal(t, same(e.encode(), whole.encode()), i < 2)
		check.Equal(t, *check.Value(decodeEntry("p", e.encode()))(t), e)
	}
	for stored := whole.encode(); len(stored) > 0; {
		stored = stored[:len(stored)-1]
		_, err := decodeEntry("p", stored)
		check.Kind(t, err, fault.Damaged)
	}
}

func TestACommitShowsObjectsJustAsTheBranchDid(t *testing.T) {
	f := setup(t)
	f.save("main", "_SUCCESS=")
	for old := check.Value(f.Stat(ctx, "main", "_SUCCESS"))(t); check.Value(f.Stat(ctx, "main", "_SUCCESS"))(t).Modified.Equal(old.Modified); {
		f.stage("main", "_SUCCESS=")
	}
	f.stage("main", "data=1")
	before := check.Value(f.Stat(ctx, "main", "_SUCCESS"))(t)
	f.save("main")
	check.Equal(t, check.Value(f.Stat(ctx, "main@", "_SUCCESS"))(t), before)
}

func TestDeletesLeaveNoLitter(t *testing.T) {
	f := setup(t)
	f.stage("main", "temporary=1", "temporary")
	check.Equal(t, f.rows(keyspace.Staged), 0)

	paths := numbered("part-%06d", 200_000)
	f.fill("main", paths, "x")
	f.save("main")
	for batch := range slices.Chunk(paths[:len(paths)-1], MaxDeletes) {
		check.OK(t, f.Remove(ctx, "main", batch, Condition{}))
	}
	// A listing is right at once, and the fold comes by itself. It leaves a
	// listing fewer tombstones to step over than would set off another.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		f.has("main", "part-199999=x")
		if f.rows(keyspace.Staged) < longRun {
			break
		}
		check.Equal(t, time.Now().Before(deadline), true)
	}
	check.OK(t, f.Reset(ctx, "main", "part-00000"))
	check.Equal(t, len(f.files("main")), 11)
}

func TestRefExpressions(t *testing.T) {
	f := setup(t)
	root := check.Value(f.Resolve(ctx, "main"))(t)
	one := f.save("main", "a=1")
	f.branch("dev")
	side, two := f.save("dev", "b=1"), f.save("main", "a=2")
	merged := f.merge("dev", "main")
	check.Value(f.CreateTag(ctx, "v1.0", "main~2"))(t)
	check.Value(f.CreateTag(ctx, merged.ID.String()[:12], "dev"))(t)
	at := func(t time.Time) string { return "@{" + t.Format(time.RFC3339Nano) + "}" }
	check.OK(t, f.HardReset(ctx, "dev", "main~3"))

	for ref, want := range map[string]*Commit{
		"main": merged, "main@": merged, "main^0": merged, "main~0": merged, merged.ID.String(): merged, merged.ID.String()[:13]: merged,
		"main~": two, "main^": two, "main^2": side, "main^2~": one, "main~~": one, "v1.0": one, "v1.0^": root, merged.ID.String()[:12]: side,
		"main" + at(two.Time): two, "main" + at(two.Time.Add(-time.Microsecond)): one, "main" + at(two.Time) + "~1": one,
		"main" + at(two.Time.In(time.FixedZone("", 5*3600))): two, "main@{2999-01-01}": merged, "main@{2999-03-01T12:00Z}": merged,
		"dev" + at(merged.Time): side, // where it was, although it has been moved back since
	} {
		if got, err := f.Resolve(ctx, ref); err != nil || got.ID != want.ID {
			t.Errorf("%s is %v (%v), want %q", ref, got, err, want.Message)
		}
	}
	for _, ref := range []string{"nothing", "main~4", "main@{2001-01-01}", strings.Repeat("0", 64), "MAIN", one.ID.String()[:3]} {
		_, err := f.Resolve(ctx, ref)
		check.Kind(t, err, fault.NotFound, "not found")
	}
	for _, ref := range []string{"", "~1", "main^3", "main$", "main@~1", "main~1@", "v1.0@", "v1.0@{2999-01-01}", "main@{noon}", "main@{2999-01-01", "main~x", "main~99999999999999999999"} {
		_, err := f.Resolve(ctx, ref)
		check.Is(t, err, ErrBadRef)
	}
}

func TestATimeBeforeTheBranchFollowsCommitDates(t *testing.T) {
	f := setup(t)
	for _, year := range []int{2019, 2021} {
		check.Value(f.Commit(ctx, "main", Note{AllowEmpty: true, Time: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)}))(t)
	}
	check.Equal(t, check.Value(f.Resolve(ctx, "main@{2020-06-01 08:30}"))(t).Time.Year(), 2019)
}

func TestACommitResolvesOnlyInItsRepositoryAndOnlyIfUnambiguous(t *testing.T) {
	f, seen := setup(t), map[string]bool{}
	for {
		id := f.save("main").ID.String()
		if !seen[id[:MinPrefix]] {
			seen[id[:MinPrefix]] = true
			continue
		}
		_, err := f.Resolve(ctx, id[:MinPrefix])
		check.Kind(t, err, fault.NotFound, "several")
		_, err = check.Value(f.c.Create(ctx, Info{Name: "other"}, "", false))(t).Resolve(ctx, id)
		check.Is(t, err, ErrCommitNotFound)
		_, err = f.CreateBranch(ctx, id, "main", false)
		check.Kind(t, err, fault.Conflict)
		return
	}
}

func TestNames(t *testing.T) {
	f := setup(t)
	for _, name := range []string{"", "-a", "a/b", "a.b", "é", "a\n", strings.Repeat("a", 256)} {
		_, err := f.CreateBranch(ctx, name, "main", false)
		check.Kind(t, err, fault.Invalid, "invalid branch name")
	}
	for _, name := range []string{"", "@", "a.", "a.lock", "a..b", "a/b", "a b", "a~1", "a$", "a\x00", "\xff"} {
		_, err := f.CreateTag(ctx, name, "main")
		check.Kind(t, err, fault.Invalid, "invalid tag name")
	}
	for _, path := range []string{"", "\xff", strings.Repeat("p", MaxPath+1)} {
		check.Kind(t, f.put("main", path, "x"), fault.Invalid, "path")
	}
	_, err := f.CreateTag(ctx, "main", "main")
	check.Is(t, err, ErrBranchExists)
	check.Is(t, f.put("main@", "a", "x"), ErrBranchNotFound)
	_, err = f.Put(ctx, "main", "a", text("x"), Attributes{Metadata: map[string]string{"k": strings.Repeat("v", maxAttributes)}}, Condition{})
	check.Kind(t, err, fault.TooLarge, "metadata")
	f.has("main")
}

func TestLog(t *testing.T) {
	f := setup(t)
	f.save("main", "a/1=x")
	f.branch("dev")
	f.save("dev", "a/2=x")
	f.save("main", "ab=x")
	f.save("dev", "a/1")
	f.merge("dev", "main")
	const merged = "Merge 'dev' into 'main'"
	for i, c := range []struct {
		query LogQuery
		want  []string
	}{
		{LogQuery{}, []string{merged, "a/1", "ab=x", "a/2=x", "a/1=x", "Repository created"}},
		{LogQuery{FirstParent: true, StopAt: "dev~2"}, []string{merged, "ab=x", "a/1=x"}},
		{LogQuery{Prefixes: []string{"a/"}}, []string{"a/1", "a/2=x", "a/1=x"}},
		{LogQuery{Paths: []string{"a", "ab", "a/2"}}, []string{"ab=x", "a/2=x"}},
		{LogQuery{Since: check.Value(f.Resolve(ctx, "dev"))(t).Time}, []string{merged, "a/1"}},
	} {
		var got []string
		c.query.Limit = 1 + i%2
		for more := true; more; {
			page, hasMore, err := f.Log(ctx, "main", c.query)
			check.OK(t, err)
			for _, commit := range page {
				got, c.query.After = append(got, commit.Message), commit.ID.String()
			}
			more = hasMore
		}
		check.Equal(t, got, c.want)
	}
}

func TestRevertingAMergeNeedsItsParent(t *testing.T) {
	f := setup(t)
	f.branch("dev")
	f.save("dev", "a=1")
	f.merge("dev", "main")
	for pick, words := range map[Pick]string{{"main", 0}: "parent_number", {"main", 3}: "parent_number 3", {"main~1", 0}: "no parent"} {
		_, err := f.Revert(ctx, "main", pick, Resolution{}, Note{})
		check.Kind(t, err, fault.Invalid, words)
	}
	check.Value(f.Revert(ctx, "main", Pick{"main", 1}, Resolution{}, Note{}))(t)
	f.has("main")
}

func TestAMergeCountsAllConflictsAndLeavesNothing(t *testing.T) {
	f, paths := setup(t), numbered("f%04d", 1500)
	f.branch("dev")
	for _, branch := range []string{"main", "dev"} {
		f.fill(branch, numbered(branch[:1]+"%04d", 300), "x")
		f.fill(branch, paths, branch)
		f.save(branch)
	}
	nodes := f.rows(keyspace.Nodes)
	_, err := f.Merge(ctx, Merge{Source: "dev", Dest: "main"})
	var conflict *ConflictError
	check.Equal(t, errors.As(err, &conflict), true)
	check.Equal(t, *conflict, ConflictError{Paths: paths[:MaxConflicts], Total: 1500})
	check.Equal(t, f.rows(keyspace.Nodes), nodes)
}

func TestAPinnedListingHasAllOfAMergeOrNone(t *testing.T) {
	f := setup(t)
	f.save("main", "b=old", "c=old", "d=old")
	f.branch("dev")
	f.save("dev", "a=new", "b", "c", "d", "e=new")
	var pin digest.ID
	var got []string
	for p, more := (Page{Limit: 1}), true; more; {
		objects, hasMore, err := f.ListPinned(ctx, "main", p, &pin)
		check.OK(t, err)
		if p.After, more = objects[0].Path, hasMore; got == nil {
			f.merge("dev", "main")
		}
		got = append(got, p.After)
	}
	check.Equal(t, got, []string{"b", "c", "d"})
}

func TestDeletingLeavesNothingForASuccessor(t *testing.T) {
	f := setup(t)
	f.branch("dev")
	f.stage("dev", "staged=1")
	check.OK(t, f.DeleteBranch(ctx, "dev"))
	check.Is(t, f.put("dev", "late", "x"), ErrBranchNotFound)
	f.branch("dev")
	f.has("dev")

	f.save("dev", "a=1")
	f.stage("dev", "b=1")
	check.OK(t, f.StartUpload(ctx, &Upload{UploadRef: UploadRef{Branch: "dev", Path: "c"}}))
	check.OK(t, f.Delete(ctx))
	for _, table := range []keyspace.Table{keyspace.Branches, keyspace.Commits, keyspace.Reflog, keyspace.Stages, keyspace.Staged, keyspace.Uploads} {
		check.Equal(t, f.rows(table), 0)
	}
	successor := fixture{t, check.Value(f.c.Create(ctx, Info{Name: f.Name}, "", false))(t)}
	check.Is(t, f.put("main", "late", "x"), ErrRepoNotFound)
	successor.has("main")
}

func TestOnlyAnEmptyRepositoryIsDeletedIfEmpty(t *testing.T) {
	for _, fill := range []func(fixture){
		func(f fixture) { f.stage("main", "a=1") },
		func(f fixture) { f.stage("main", "a=1"); check.OK(t, f.settle(ctx, "main")) },
		func(f fixture) { f.save("main", "a=1"); f.save("main", "a") },
		func(f fixture) { f.branch("dev") },
		func(f fixture) {
			check.OK(t, f.StartUpload(ctx, &Upload{UploadRef: UploadRef{Branch: "main", Path: "a"}}))
		},
		func(f fixture) { check.Value(f.CreateTag(ctx, "v", "main"))(t) },
	} {
		f := setup(t)
		fill(f)
		check.Is(t, f.DeleteIfEmpty(ctx), ErrNotEmpty)
	}
	f := setup(t)
	f.stage("main", "a=1")
	check.OK(t, f.settle(ctx, "main"))
	f.stage("main", "a")
	check.OK(t, f.DeleteIfEmpty(ctx))
}

type marks []store.Item

func (m *marks) Mark(_ context.Context, root store.Item) error { *m = append(*m, root); return nil }
func (m *marks) Marked(it store.Item) (bool, error)            { return slices.Contains(*m, it), nil }

func TestNewReferencesToOldDataAreReportedToACollection(t *testing.T) {
	f := setup(t)
	old := f.save("main", "a=1")
	content := store.Item{Kind: store.ContentKind, ID: check.Value(f.Stat(ctx, "main", "a"))(t).Grave()}
	f.save("main", "a")
	id := old.ID.String()
	for i, c := range []struct {
		run  func() (any, error)
		root store.Item
	}{
		{func() (any, error) { return f.CreateTag(ctx, "v", id) }, old.root()},
		{func() (any, error) { return f.CreateBranch(ctx, "dev", id, false) }, old.root()},
		{func() (any, error) { return f.Copy(ctx, Source{id, "a"}, "dev", "copy", nil, Condition{}) }, content},
		{func() (any, error) { return f.Revert(ctx, "main", Pick{Ref: "main"}, Resolution{}, Note{}) }, old.root()},
		{func() (any, error) { return f.Restore(ctx, "main", id, "", Note{AllowEmpty: true}) }, old.root()},
		{func() (any, error) { return nil, f.HardReset(ctx, "main", id) }, old.root()},
	} {
		collection := check.Value(f.data.BeginCollection(ctx, time.Now()))(t)
		check.Value(c.run())(t)
		var roots marks
		if check.Value(collection.Remove(ctx, nil, &roots))(t); !slices.Equal(roots, []store.Item{c.root}) {
			t.Errorf("case %d left the roots %v", i, roots)
		}
	}
}

func TestUploadsAreListedByKeyAndAge(t *testing.T) {
	f := setup(t)
	var want []string
	for _, path := range []string{"a", "a", "a\x00", "a\x00b", "a-", "a/1", "a/2", "b"} {
		u := &Upload{UploadRef: UploadRef{Branch: "main", Path: path}}
		check.OK(t, f.StartUpload(ctx, u))
		if strings.HasPrefix(path, "a/") {
			want = append(want, "main/a/ ")
		} else {
			want = append(want, u.Key()+" "+u.ID)
		}
	}
	var got []string
	for p, id, more := (Page{Prefix: "main/", Delimiter: "/", Limit: 1}), "", true; more; {
		page, hasMore, err := f.Uploads(ctx, p, id)
		check.OK(t, err)
		if p.After, id, more = page[0].Key, "", hasMore; page[0].Upload != nil {
			id = page[0].ID
		}
		got = append(got, p.After+" "+id)
	}
	check.Equal(t, got, slices.Compact(want))
}
