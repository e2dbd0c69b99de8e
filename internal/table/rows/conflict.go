package rows

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"varve.example/varve/internal/wire"
)

// The sides of a merge.
const (
	Base = iota
	Theirs
	Ours
)

// MaxConflicts is how many a merge describes. It counts them all.
const MaxConflicts = 1000

// Resolution decides conflicts. A conflict's id is the table's path, #, its key's values with
// commas between them, and for a cell # and the column. The most exact of these counts: cell,
// row, column (with an empty key), file, table, and Default.
type Resolution struct {
	Sides   map[string]int
	Default int // Base for none
}

var idEscaper = strings.NewReplacer("%", "%25", "#", "%23", ",", "%2C", "\n", "%0A", "\r", "%0D")

func (m *merger) rowID(r *row) string {
	key := m.keyOf(r)
	for i := range key {
		key[i] = cmp.Or(idEscaper.Replace(key[i]), `""`)
	}
	return m.Path + "#" + strings.Join(key, ",")
}

// OfTable returns the side that is named for some of a table's files or for all of it, or Base.
func (r Resolution) OfTable(table string, files ...string) int {
	for _, id := range append(files, table, strings.TrimSuffix(table, "/")) {
		if side := r.Sides[id]; side != Base {
			return side
		}
	}
	return Base
}

// decide returns the side that wins a conflict of a row, or of one of its cells. If nothing
// says, it records the conflict and goes on with Ours.
func (m *merger) decide(g *group, c *column, kind, reason string) int {
	r := cmp.Or(g.rows[Ours], g.rows[Theirs])
	ids, shown := []string{m.rowID(r)}, m.shown
	conflict := wire.TableConflict{Kind: kind, Path: r.file.Path, Reason: reason, Key: m.keyOf(r)}
	if c != nil {
		name := "#" + idEscaper.Replace(c.name)
		ids, shown, conflict.Column = []string{ids[0] + name, ids[0], m.Path + "#" + name}, []*column{c}, c.name
	}
	for _, r := range slices.Backward(g.rows[:]) {
		if r != nil {
			ids = append(ids, r.file.Path)
		}
	}
	if side := cmp.Or(m.How.OfTable(m.Path, ids...), m.How.Default); side != Base {
		return side
	}
	if conflict.ID = ids[0]; len(m.out.Conflicts) < MaxConflicts {
		conflict.Base, conflict.Theirs, conflict.Ours = cellsOf(g.rows[Base], shown), cellsOf(g.rows[Theirs], shown), cellsOf(g.rows[Ours], shown)
	}
	m.record(conflict)
	return Ours
}

// maxShown is how much of a cell a conflict shows.
const maxShown = 1000

func (m *merger) record(c wire.TableConflict) {
	if m.out.Count++; !slices.Contains(m.out.Paths, c.Path) {
		m.out.Paths = append(m.out.Paths, c.Path)
	}
	if len(m.out.Conflicts) < MaxConflicts {
		m.out.Conflicts = append(m.out.Conflicts, c)
	}
}

// settleTypes finds the columns that must have one type in every file of the result.
func (m *merger) settleTypes() {
	m.retyped = map[*column]*file{}
	for _, c := range m.columns {
		var fresh [3]*file // one with a type that the base lacks
		for _, f := range m.files {
			if own := f.slots[c.at].own; own >= 0 && f.Columns()[own].Type != "" && !slices.Contains(c.types[Base], f.Columns()[own].Type) {
				fresh[f.side] = cmp.Or(fresh[f.side], f)
			}
		}
		switch theirs, ours := fresh[Theirs], fresh[Ours]; {
		case theirs != nil && ours != nil && !slices.Contains(c.types[Ours], c.typeIn(theirs)):
			m.retyped[c] = fresh[m.decideType(c, fresh)]
		case theirs != nil && ours == nil && len(c.types[Theirs]) == 1 && c.files[Base] > 0 && !m.Others:
			m.retyped[c] = theirs
		case ours != nil && theirs == nil && len(c.types[Ours]) == 1 && c.files[Base] > 0 && !m.Others:
			m.retyped[c] = ours
		}
	}
}

func (c *column) typeIn(f *file) string { return f.Columns()[f.slots[c.at].own].Type }

func (m *merger) decideType(c *column, fresh [3]*file) int {
	id := m.Path + "##" + idEscaper.Replace(c.name)
	if side := cmp.Or(m.How.OfTable(m.Path, id, fresh[Ours].Path, fresh[Theirs].Path), m.How.Default); side != Base {
		return side
	}
	conflict := wire.TableConflict{
		ID: id, Kind: wire.TypeConflict, Path: fresh[Ours].Path, Column: c.name, Reason: "the two sides give the column different types",
		Ours: wire.Cells{c.name: new(c.typeIn(fresh[Ours]))}, Theirs: wire.Cells{c.name: new(c.typeIn(fresh[Theirs]))},
	}
	if c.types[Base] != nil {
		conflict.Base = wire.Cells{c.name: new(strings.Join(c.types[Base], " or "))}
	}
	m.record(conflict)
	return Ours
}

// cellsOf returns those of a row in the columns that its version has.
func cellsOf(r *row, columns []*column) wire.Cells {
	if r == nil {
		return nil
	}
	cells := wire.Cells{}
	for _, c := range columns {
		if !c.isOf(r) {
			continue
		}
		if cells[c.name] = nil; r.cells[c.at] != nil {
			text := c.spell(r)
			if len(text) > maxShown {
				text = append(bytes.ToValidUTF8(text[:maxShown], nil), "…"...)
			}
			cells[c.name] = new(string(text))
		}
	}
	return cells
}
