package search

import (
	"iter"
	"slices"
	"strings"
)

// addColumns gives each table those of the files that the commit has written to it, and returns the tables.
func (x reading) addColumns(c *commit, files []*file) (written map[string]bool) {
	var order []string
	tables, written := map[string]*event{}, map[string]bool{}
	for _, f := range files {
		if f.Table == "" {
			continue
		}
		if !written[f.Table] {
			order, tables[f.Table], written[f.Table] = append(order, f.Table), &event{isMerged: true}, true
		}
		e := tables[f.Table]
		if e.isMerged = e.isMerged && f.isMerged; len(f.columns) > 0 {
			e.widen(slices.Concat(f.columns, f.Partitions()), f.Object.Path)
		}
	}
	for _, at := range order {
		e := tables[at]
		if !e.isThere && strings.HasSuffix(at, "/") { // which says nothing of its other files
			continue
		}
		if x.setColumns(c, at, *e); !e.isMerged && e.isThere {
			x.docs.add(c, doc{kind: tablePath, path: at})
			x.docs.add(c, doc{kind: columns, path: at, fields: e.fields, sources: e.sources})
		}
	}
	return written
}

// widen adds the columns of some files, if any is new.
func (e *event) widen(columns []string, sources ...string) {
	if len(e.sources) >= maxSources || slices.Equal(columns, e.fields) {
		return
	}
	had, before := map[string]bool{}, len(e.fields)
	for _, name := range e.fields {
		had[name] = true
	}
	e.fields = clip(append(e.fields, slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return had[name] })...))
	if len(e.fields) > before {
		e.isThere, e.sources = true, append(e.sources, sources...)
	}
}

type dated struct {
	event
	commit int
}

// pastColumns yields a table's events on all branches, the highest commit first.
func (x reading) pastColumns(at string) iter.Seq[dated] {
	return func(yield func(dated) bool) {
		for _, d := range slices.Backward(x.latest[at]) {
			if !yield(d) {
				return
			}
		}
		x.eachEvent(x.area, columns, at, func(commit int, e event) bool { return yield(dated{e, commit}) })
	}
}

func (x reading) lastColumns(at string) (dated, bool) {
	for last := range x.pastColumns(at) {
		return last, true
	}
	return dated{}, false
}

// restoreColumns gives a table that has lost the files that its columns came from those that it had before.
func (x reading) restoreColumns(c *commit, at string, isMerged bool) error {
	line, passed := *c, 0
	for past := range x.pastColumns(at) {
		if line = x.descend(x.area, line, past.commit); past.commit > line.number || x.commit(x.area, past.commit).chain != line.chain {
			continue
		}
		if !past.isThere || passed == maxUndone {
			break
		}
		stands := true
		for _, source := range past.sources {
			e, err := x.tree(*c).Get(x.ctx, source)
			if err != nil {
				return err
			}
			stands = stands && e != nil
		}
		if stands {
			if past.isMerged = isMerged; passed > 0 {
				x.setColumns(c, at, past.event)
			}
			break
		}
		passed++
	}
	return nil
}

// setColumns adds an event, unless the last one is known to hold at the commit and says the same.
// Its sources are part of that, since they decide who may see it.
func (x reading) setColumns(c *commit, at string, e event) {
	switch last, has := x.lastColumns(at); {
	case !has && !e.isThere:
		return
	case !has:
	case last.commit == c.number: // from an earlier step
		e.widen(last.fields, last.sources...)
		e.isMerged = e.isMerged && last.isMerged
	case slices.Equal(last.fields, e.fields) && slices.Equal(last.sources, e.sources) && x.commit(x.area, last.commit).chain == c.chain:
		return
	}
	x.latest[at] = append(x.latest[at], dated{e, c.number})
	x.putEvent(x.area, columns, at, c.number, e)
}
