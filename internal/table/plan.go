package table

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table/rows"
)

// Combiner returns what merges tables for a caller. Conflicts show nothing of the files that
// may does not allow.
func (t *Tables) Combiner(may Guard) repo.Combiner { return combiner{Tables: t, may: may} }

// CombinerOf is Combiner for one table only, with a statement's own worker.
func (w *Work) CombinerOf(s *Spec, may Guard) repo.Combiner {
	return combiner{Tables: w.s.Tables, may: may, only: s, work: w}
}

// SampleCombiner is Combiner for a merge whose base is a sample of its destination.
func (t *Tables) SampleCombiner(may Guard) repo.Combiner {
	return combiner{Tables: t, may: may, sampled: true}
}

type combiner struct {
	*Tables
	may     Guard
	only    *Spec
	work    *Work
	sampled bool
}

// merge is that of one table which both sides have changed.
type merge struct {
	combiner
	r           *repo.Repo
	how         rows.Resolution
	declaration *Declaration // nil for a Delta table that has none
	path        string       // a folder's ends in a slash
	// files has, by side, the entries at each path where the three are not all equal.
	files  map[string][3]*repo.Entry
	others bool
	// problem is why its rows cannot be merged.
	problem error
	// strict is for two transactions, which may not both have written any row.
	strict bool

	isDelta   bool
	logs      [3]*deltaLog
	unchanged map[string]*repo.Entry
}

func (m *merge) key() []string { return cmp.Or(m.declaration, &Declaration{}).Key }

// Plan implements repo.Combiner.
func (c combiner) Plan(ctx context.Context, r *repo.Repo, base, source, dest repo.Tree, how repo.Resolution) (plans []repo.Plan, _ error) {
	trees := [3]repo.Tree{rows.Base: base, rows.Theirs: source, rows.Ours: dest}
	if err := checkNames(ctx, how, source, dest); err != nil {
		return nil, err
	}
	all, err := c.mergedDeclarations(ctx, r, trees)
	roots, rootsErr := deltaRoots(ctx, trees)
	if err := cmp.Or(err, rootsErr); err != nil || len(all)+len(roots) == 0 {
		return nil, err
	}
	plans, err = c.declarationPlans(ctx, r, trees)
	sides := map[repo.Side]int{repo.SourceSide: rows.Theirs, repo.DestSide: rows.Ours}
	resolution := rows.Resolution{Default: sides[how.Default], Sides: map[string]int{}}
	for id, side := range how.Paths {
		resolution.Sides[id] = sides[side]
	}
	add := func(path string, d *Declaration, gather func(*merge) (bool, error)) {
		if c.only != nil && strings.TrimSuffix(path, "/") != c.only.Path {
			return
		}
		m := &merge{combiner: c, r: r, how: resolution, declaration: d, path: path, files: map[string][3]*repo.Entry{}}
		if d != nil {
			m.problem = d.flaw
		}
		var needed bool
		if needed, err = gather(m); needed && err == nil {
			plans = append(plans, repo.Plan{ID: m.id(), Run: m.run})
		}
	}
	for i := 0; i < len(roots) && err == nil; i++ {
		add(roots[i], all[strings.TrimSuffix(roots[i], "/")], func(m *merge) (bool, error) { return m.gatherDelta(ctx, trees) })
	}
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if d := all[path]; err == nil && path != "" && (len(d.Key) > 0 || d.flaw != nil) {
			add(path, d, func(m *merge) (bool, error) { return m.gatherKeyed(ctx, trees, all) })
		}
	}
	return plans, err
}

// checkNames refuses a resolution of a path that neither side has, if a strategy would decide in silence what it was meant for.
func checkNames(ctx context.Context, how repo.Resolution, sides ...repo.Tree) error {
	if how.Default == "" {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(how.Paths)) {
		if found, err := namesSomething(ctx, name, sides); err != nil {
			return err
		} else if !found {
			return fault.New(fault.Invalid, "the resolution of %.200q names no object or folder of either side; a path starts at the repository's root", name)
		}
	}
	return nil
}

// namesSomething tries a name whole, as a path may have # in it, and then without a column and a key.
func namesSomething(ctx context.Context, name string, sides []repo.Tree) (bool, error) {
	for range 3 {
		for _, side := range sides {
			if e, err := side.Get(ctx, name); e != nil || err != nil {
				return err == nil, err
			}
			for _, err := range side.Scan(ctx, strings.TrimSuffix(name, "/")+"/") {
				return err == nil, err
			}
		}
		name = name[:max(strings.LastIndex(name, "#"), 0)]
	}
	return false, nil
}

// mergedDeclarations returns those that the merge leaves. Where that is in conflict, the destination's counts.
func (c combiner) mergedDeclarations(ctx context.Context, r *repo.Repo, trees [3]repo.Tree) (declared, error) {
	all := declared{}
	for _, side := range []int{rows.Ours, rows.Theirs} {
		err := loop.Over(trees[side].Scan(ctx, Folder), func(o repo.Object) error {
			e, err := entriesAt(ctx, trees, o.Path)
			if errors.Is(err, repo.ErrNoBase) {
				err = nil
			}
			if theirs := e[rows.Ours].Identity() == e[rows.Base].Identity(); err != nil || theirs != (side == rows.Theirs) {
				return err
			}
			return c.addDeclaration(ctx, r, all, o)
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// entriesAt has the two sides' even if its error is repo.ErrNoBase.
func entriesAt(ctx context.Context, trees [3]repo.Tree, path string) (e [3]*repo.Entry, err error) {
	for side := len(trees) - 1; side >= 0 && err == nil; side-- {
		e[side], err = trees[side].Get(ctx, path)
	}
	return e, err
}

// contested reports whether all three differ under a prefix.
func contested(ctx context.Context, trees [3]repo.Tree, prefix string) (bool, error) {
	for side, tree := range trees {
		differ := false
		if err := loop.Over(tree.Changes(ctx, trees[(side+1)%3], prefix), func(string) error { differ = true; return loop.ErrEnough }); !differ {
			return false, err
		}
	}
	return true, nil
}

// note makes an error the merge's problem, if it is the table's fault.
func (m *merge) note(err error) error {
	if kind := fault.KindOf(err); err != nil && (kind == fault.Invalid || kind == fault.TooLarge || kind == fault.Gone) {
		m.problem, err = cmp.Or(m.problem, err), nil
	}
	return err
}

func (m *merge) gather(ctx context.Context, trees [3]repo.Tree, isMember func(path string) bool) error {
	for _, side := range []int{rows.Theirs, rows.Ours} {
		err := loop.Over(trees[rows.Base].Changes(ctx, trees[side], m.path), func(path string) (err error) {
			if _, known := m.files[path]; !known && isMember(path) {
				m.files[path], err = entriesAt(ctx, trees, path)
			}
			return cmp.Or(m.note(err), mustBeFew(len(m.files)))
		})
		if err != nil {
			return fault.New(fault.KindOf(err), "%s: %w", m.path, err)
		}
	}
	return nil
}

// gatherKeyed completes a merge of a declared table, and reports whether it is needed. It is
// not if a side has deleted the table, which is a conflict of files.
func (m *merge) gatherKeyed(ctx context.Context, trees [3]repo.Tree, all declared) (bool, error) {
	if ok, err := contested(ctx, trees, m.path); !ok {
		return false, err
	}
	d := m.declaration
	e, err := entriesAt(ctx, trees, m.path)
	if e[rows.Theirs] != nil || e[rows.Ours] != nil {
		if m.files[m.path] = e; d.member(m.path, m.path).Format == "" {
			m.problem = cmp.Or(m.problem, errFormat)
		}
		return e[rows.Theirs] != nil && e[rows.Ours] != nil && m.bothChanged(err), m.note(err)
	}
	m.path += "/"
	isMember := func(path string) bool { return d.member(m.path, path).Format != "" && all.of(path) == d }
	if err := cmp.Or(m.note(err), m.gather(ctx, trees, isMember)); err != nil {
		return false, err
	}
	var present [3]bool
	for _, e := range m.files {
		present[rows.Theirs], present[rows.Ours] = present[rows.Theirs] || e[rows.Theirs] != nil, present[rows.Ours] || e[rows.Ours] != nil
	}
	hasLog, err := isDelta(ctx, trees[rows.Ours], d.Path)
	err = cmp.Or(err, m.findOthers(ctx, trees[rows.Ours], isMember))
	return !hasLog && (m.others || present[rows.Theirs] && present[rows.Ours]) && m.bothChanged(m.problem), err
}

// findOthers looks for a file of the table that neither side has changed.
func (m *merge) findOthers(ctx context.Context, ours repo.Tree, isMember func(path string) bool) error {
	return loop.Over(ours.Scan(ctx, m.path), func(o repo.Object) error {
		if _, changed := m.files[o.Path]; !changed && isMember(o.Path) {
			m.others = true
			return loop.ErrEnough
		}
		return nil
	})
}

// bothChanged reports whether all three versions of the table differ, given why the base may not be known.
func (m *merge) bothChanged(why error) bool {
	var differ [3]bool
	for _, e := range m.files {
		for side := range e {
			differ[side] = differ[side] || e[side].Identity() != e[(side+1)%3].Identity()
		}
	}
	return differ[rows.Theirs] && (errors.Is(why, repo.ErrNoBase) || differ[rows.Base] && differ[rows.Ours])
}

func (m *merge) id() digest.ID {
	var w codec.Writer
	w.Text(m.path)
	w.Bool(m.others)
	if w.Bool(m.problem == nil); m.declaration != nil {
		w.Text(m.declaration.file.Identity())
	}
	for _, path := range m.paths() {
		w.Text(path)
		for _, e := range m.files[path] {
			if w.Text(e.Identity()); e != nil {
				w.ID(e.Grave())
			}
		}
	}
	return digest.Of(w)
}
