package repo

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/kv"
)

// The model is version control at its most naive: whole maps, copied.

type state map[string]string // path to content

var modelPaths = []string{"a", "a-b", "a/", "a//x", "a/1", "a/2", "b/1", "b/c/1", "é"}

type modelCommit struct {
	id      digest.ID
	files   state
	parents []*modelCommit
}

func ancestors(of ...*modelCommit) map[*modelCommit]bool {
	seen := map[*modelCommit]bool{}
	for todo := slices.Clone(of); len(todo) > 0; todo = todo[1:] {
		if !seen[todo[0]] {
			seen[todo[0]], todo = true, append(todo, todo[0].parents...)
		}
	}
	return seen
}

// naiveBases returns the common ancestors from which no other descends, in the
// order of commits.
func naiveBases(commits, left, right []*modelCommit) (bases []*modelCommit) {
	common, ofRight := ancestors(left...), ancestors(right...)
	maps.DeleteFunc(common, func(c *modelCommit, _ bool) bool { return !ofRight[c] })
	var parents []*modelCommit
	for c := range common {
		parents = append(parents, c.parents...)
	}
	older := ancestors(parents...)
	for _, c := range commits {
		if common[c] && !older[c] {
			bases = append(bases, c)
		}
	}
	return bases
}

// naiveMerge leaves a conflict to resolve.
func naiveMerge(base, source, dest state, resolve func(path string) string) state {
	out := state{}
	for _, p := range modelPaths {
		switch {
		case source[p] == base[p] || source[p] == dest[p]:
			out.set(p, dest[p])
		case dest[p] == base[p]:
			out.set(p, source[p])
		default:
			out.set(p, resolve(p))
		}
	}
	return out
}

func (s state) set(path, content string) {
	if delete(s, path); content != "" {
		s[path] = content
	}
}

// taking returns s with what from has under prefix.
func (s state) taking(from state, prefix string) state {
	out := maps.Clone(s)
	for _, p := range modelPaths {
		if strings.HasPrefix(p, prefix) {
			out.set(p, from[p])
		}
	}
	return out
}

type modelBranch struct {
	head *modelCommit
	work state
}

type machine struct {
	fixture
	t        *rapid.T
	commits  []*modelCommit
	branches map[string]*modelBranch
}

func pick[T any](m *machine, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(m.t, label)
}

func (m *machine) anyBranch() (string, *modelBranch) {
	name := pick(m, "branch", slices.Sorted(maps.Keys(m.branches))...)
	return name, m.branches[name]
}

func (m *machine) anyCommit() *modelCommit {
	return m.commits[len(m.commits)-1-rapid.IntRange(0, len(m.commits)-1).Draw(m.t, "age")]
}

func (m *machine) anyPrefix() string { return pick(m, "prefix", "", "", "a", "a/", "b/c") }

func (m *machine) base(left, right []*modelCommit) state {
	bases := naiveBases(m.commits, left, right)
	slices.SortStableFunc(bases, func(a, b *modelCommit) int { // the order in which Varve merges them
		x, y := check.Value(m.commit(ctx, a.id))(m), check.Value(m.commit(ctx, b.id))(m)
		return cmp.Or(cmp.Compare(y.Generation, x.Generation), newerFirst(x, y))
	})
	merged := bases[0].files
	for i := 1; i < len(bases); i++ {
		source, dest := bases[i].files, merged
		merged = naiveMerge(m.base(bases[:i], bases[i:i+1]), source, dest, func(p string) string { return "<" + source[p] + "|" + dest[p] + ">" })
	}
	return merged
}

// resolve draws a Resolution and merges by it.
func (m *machine) resolve(base, source, dest state) (how Resolution, merged state, conflicts []string) {
	how = Resolution{Paths: map[string]Side{pick(m, "resolved", modelPaths...): pick(m, "side", SourceSide, DestSide)}, Default: pick(m, "strategy", "", SourceSide, DestSide)}
	merged = naiveMerge(base, source, dest, func(p string) string {
		side := cmp.Or(how.Paths[p], how.Default)
		if side == "" {
			conflicts = append(conflicts, p)
		}
		return map[Side]state{SourceSide: source, DestSide: dest}[side][p]
	})
	return how, merged, conflicts
}

// expectation is what an operation that makes a commit should come to.
type expectation struct {
	dirty, unchanged bool
	conflicts        []string
	files            state
	merged           *modelCommit
}

// expect checks the result of an operation, and reports whether it succeeded.
func (m *machine) expect(b *modelBranch, want expectation, got *Commit, err error) bool {
	m.Helper()
	var conflict *ConflictError
	switch {
	case want.dirty:
		check.Is(m, err, ErrDirty)
	case want.conflicts != nil:
		check.Equal(m, errors.As(err, &conflict), true)
		check.Equal(m, *conflict, ConflictError{Paths: want.conflicts, Total: len(want.conflicts)})
	case want.unchanged:
		check.Is(m, err, ErrNoChanges)
	default:
		check.OK(m, err)
		c, parents := &modelCommit{got.ID, want.files, []*modelCommit{b.head}}, []digest.ID{b.head.id}
		if want.merged != nil {
			c.parents, parents = append(c.parents, want.merged), append(parents, want.merged.id)
		}
		check.Equal(m, got.Parents, parents)
		m.commits, b.head = append(m.commits, c), c
	}
	return err == nil
}

// rewrite is expect for an operation that needs a clean branch.
func (m *machine) rewrite(b *modelBranch, want expectation, got *Commit, err error) {
	m.Helper()
	if want.dirty = !maps.Equal(b.work, b.head.files); m.expect(b, want, got, err) {
		b.work = maps.Clone(want.files)
	}
}

func (m *machine) write() {
	name, b := m.anyBranch()
	for range rapid.IntRange(1, 4).Draw(m.t, "writes") {
		path, content := pick(m, "path", modelPaths...), pick(m, "content", "", "1", "2", "3")
		if content == "" {
			m.stage(name, path)
		} else if absent := pick(m, "if absent", false, false, true); absent && b.work[path] != "" {
			_, err := m.Put(ctx, name, path, text(content), Attributes{}, Condition{Absent: true})
			check.Is(m, err, ErrPrecondition)
			continue
		} else {
			check.Value(m.Put(ctx, name, path, text(content), Attributes{}, Condition{Absent: absent}))(m)
		}
		b.work.set(path, content)
	}
	switch pick(m, "then", "commit", "commit", "commit", "fold", "seal", "") {
	case "commit":
		m.record(name, b, "")
	case "fold":
		check.OK(m, m.settle(ctx, name))
	case "seal": // as a crash between the two steps of settle leaves it
		check.OK(m, m.Update(ctx, func(tx *kv.Txn) error {
			s, err := m.readStage(ctx, tx, name)
			if s.sealed.IsZero() {
				m.putStage(tx, name, stage{digest.NewToken(), s.open, s.folded, s.work, s.resets})
			}
			return err
		}))
	}
}

func (m *machine) record(name string, b *modelBranch, prefix string) {
	files := b.head.files.taking(b.work, prefix)
	c, err := m.Commit(ctx, name, Note{}, prefix, prefix+"1")
	m.expect(b, expectation{unchanged: maps.Equal(files, b.head.files), files: files}, c, err)
}

func (m *machine) mergeAny() {
	name, b := m.anyBranch()
	source, squash := m.anyCommit(), pick(m, "squash", false, false, false, true)
	base := m.base([]*modelCommit{source}, []*modelCommit{b.head})
	how, files, conflicts := m.resolve(base, source.files, b.head.files)
	want := expectation{unchanged: maps.Equal(base, source.files), conflicts: conflicts, files: files}
	if !squash {
		want.merged = source
	}
	request := Merge{Source: source.id.String(), Dest: name, Resolution: how, Squash: squash}
	summary, previewErr := m.PreviewMerge(ctx, request)
	c, err := m.Merge(ctx, request)
	if check.Equal(m, fmt.Sprint(previewErr), fmt.Sprint(err)); err == nil {
		check.Equal(m, summary.Added+summary.Changed+summary.Removed, len(naiveDiff(b.head.files, files, nil)))
	}
	m.rewrite(b, want, c, err)
}

func (m *machine) replayAny() {
	name, b := m.anyBranch()
	of := m.anyCommit()
	if of.parents == nil {
		return
	}
	n := rapid.IntRange(1, len(of.parents)).Draw(m.t, "parent")
	base, source, run := of.parents[n-1].files, of.files, m.CherryPick
	if pick(m, "revert", true, false) {
		base, source, run = source, base, m.Revert
	}
	how, files, conflicts := m.resolve(base, source, b.head.files)
	c, err := run(ctx, name, Pick{of.id.String(), n}, how, Note{})
	m.rewrite(b, expectation{unchanged: maps.Equal(files, b.head.files), conflicts: conflicts, files: files}, c, err)
}

func (m *machine) changeSet() {
	name, b := m.anyBranch()
	base := m.anyCommit()
	set, source := check.Value(m.NewChangeSet(ctx, base.id.String()))(m), maps.Clone(base.files)
	defer set.Close(ctx)
	named := rapid.SliceOfNDistinct(rapid.SampledFrom(modelPaths), 1, 3, rapid.ID).Draw(m.t, "paths")
	for _, path := range named {
		if source.set(path, pick(m, "content", "", "1", "4")); source[path] == "" {
			check.OK(m, set.Remove(path))
		} else {
			check.OK(m, set.Put(ctx, path, text(source[path]), Attributes{}))
		}
	}
	old := b.head.files
	how, files, conflicts := m.resolve(base.files, source, old)
	for _, p := range named {
		if b.work[p] != old[p] && !slices.Contains(conflicts, p) {
			conflicts = append(conflicts, p)
		}
	}
	slices.Sort(conflicts)
	c, err := set.Commit(ctx, name, how, Note{})
	if m.expect(b, expectation{unchanged: maps.Equal(files, old), conflicts: conflicts, files: files}, c, err) {
		b.work = naiveMerge(old, files, b.work, nil)
	}
}

// naiveDiff lists "kind path" from one state to another. With a base it lists
// only what to has changed since, and marks what from has changed too.
func naiveDiff(from, to, base state) (lines []string) {
	for _, p := range modelPaths {
		kind := Changed
		switch {
		case from[p] == to[p] || base != nil && to[p] == base[p]:
			continue
		case base != nil && from[p] != base[p]:
			kind = Conflicting
		case from[p] == "":
			kind = Added
		case to[p] == "":
			kind = Removed
		}
		lines = append(lines, string(kind)+" "+p)
	}
	return lines
}

// paged compares all pages of a listing with the model's lines of "kind path".
func paged[T any](m *machine, lines []string, list func(Page) ([]T, bool, error), line func(T) (kind, path string)) {
	m.Helper()
	p := Page{Prefix: m.anyPrefix(), Delimiter: pick(m, "delimiter", "", "/"), Limit: pick(m, "limit", 1, 2, 100)}
	var got, want []string
	for _, l := range lines {
		if _, path, _ := strings.Cut(l, " "); strings.HasPrefix(path, p.Prefix) {
			if i := strings.Index(path[len(p.Prefix):], "/"); i >= 0 && p.Delimiter != "" {
				l = string(InPrefix) + " " + path[:len(p.Prefix)+i+1]
			}
			want = append(want, l)
		}
	}
	for more := true; more; {
		items, hasMore, err := list(p)
		check.OK(m, err)
		check.Equal(m, len(items) == p.Limit || !hasMore, true)
		for _, item := range items {
			kind, path := line(item)
			got, p.After = append(got, kind+" "+path), path
		}
		more = hasMore
	}
	check.Equal(m, got, slices.Compact(want))
}

func (m *machine) compare() {
	name, b := m.anyBranch()
	for ref, files := range map[string]state{name: b.work, name + "@": b.head.files} {
		got := state{}
		for _, file := range m.files(ref) {
			path, content, _ := strings.Cut(file, "=")
			got[path] = content
		}
		check.Equal(m, got, files)
	}
	paged(m, naiveDiff(nil, b.work, nil), func(p Page) ([]Object, bool, error) { return m.List(ctx, name, p) }, func(o Object) (string, string) {
		return string(map[bool]ChangeKind{true: InPrefix, false: Added}[o.Entry == nil]), o.Path
	})
	diff := func(want []string, list func(Page) ([]Change, bool, error)) {
		m.Helper()
		paged(m, want, list, func(c Change) (string, string) { return string(c.Kind), c.Path })
	}
	other := m.anyCommit()
	id, base := other.id.String(), m.base([]*modelCommit{b.head}, []*modelCommit{other})
	diff(naiveDiff(b.head.files, b.work, nil), func(p Page) ([]Change, bool, error) { return m.Status(ctx, name, p) })
	diff(naiveDiff(other.files, b.head.files, nil), func(p Page) ([]Change, bool, error) { return m.Diff(ctx, id, name, p) })
	diff(naiveDiff(other.files, b.work, nil), func(p Page) ([]Change, bool, error) { return m.Diff(ctx, id, name+"$", p) })
	diff(naiveDiff(other.files, b.head.files, base), func(p Page) ([]Change, bool, error) { return m.MergeDiff(ctx, id, name, p) })
}

func TestRandomHistoriesEqualANaiveModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{fixture: setup(t), t: t, branches: map[string]*modelBranch{}}
		m.commits = []*modelCommit{{id: check.Value(m.Resolve(ctx, "main"))(t).ID, files: state{}}}
		for _, name := range []string{"x", "y", "z"} {
			m.branch(name)
			m.branches[name] = &modelBranch{m.commits[0], state{}}
		}
		for range 60 {
			switch name, b := m.anyBranch(); pick(m, "operation", "write", "merge", "write", "merge", "replay", "set", "partial", "reset", "restore", "hard") {
			case "write":
				m.write()
			case "merge":
				m.mergeAny()
			case "replay":
				m.replayAny()
			case "set":
				m.changeSet()
			case "partial":
				m.record(name, b, m.anyPrefix())
			case "reset":
				prefix := m.anyPrefix()
				check.OK(t, m.Reset(ctx, name, prefix))
				b.work = b.work.taking(b.head.files, prefix)
			case "restore":
				from, prefix := m.anyCommit(), m.anyPrefix()
				files := b.head.files.taking(from.files, prefix)
				c, err := m.Restore(ctx, name, from.id.String(), prefix, Note{})
				m.rewrite(b, expectation{unchanged: maps.Equal(files, b.head.files), files: files}, c, err)
			case "hard":
				if to := m.anyCommit(); maps.Equal(b.work, b.head.files) {
					check.OK(t, m.HardReset(ctx, name, to.id.String()))
					b.head, b.work = to, maps.Clone(to.files)
				} else {
					check.Is(t, m.HardReset(ctx, name, to.id.String()), ErrDirty)
				}
			}
			m.compare()
		}
	})
}
