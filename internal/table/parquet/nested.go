package parquet

import "encoding/binary"

// A nested cell has the entries of its first leaf, then those of the second, and so on:
//
//	| repetition level: 1 | definition level: 1 | size: uvarint | value |
//
// Only a leaf's first entry has repetition level 0. There is a value only at the leaf's highest
// definition level, and a size only if the type has no fixed width. Definition levels leave
// out the column's own, so a cell is the same whether the column is required or optional.
type entry struct {
	rep, def byte
	value    []byte // nil if there is none
}

func appendEntry(cell []byte, leaf *node, e entry) []byte {
	cell = append(cell, e.rep, e.def)
	if e.value != nil && leaf.scalar.width == 0 {
		cell = binary.AppendUvarint(cell, uint64(len(e.value)))
	}
	return append(cell, e.value...)
}

func cutEntry(cell []byte, leaf *node) (e entry, rest []byte, ok bool) {
	if len(cell) < 2 {
		return e, nil, false
	}
	e, rest = entry{rep: cell[0], def: cell[1]}, cell[2:]
	if e.def != leaf.def {
		return e, rest, e.def < leaf.def
	}
	size := uint64(leaf.scalar.width)
	if size == 0 {
		var n int
		if size, n = binary.Uvarint(rest); n <= 0 || n > 1 && rest[n-1] == 0 {
			return e, nil, false
		}
		rest = rest[n:]
	}
	if size > uint64(len(rest)) {
		return e, nil, false
	}
	e.value = rest[:size]
	return e, rest[size:], true
}

// walk assembles a nested cell's value from its leaves, and so checks that they agree on it.
type walk struct {
	leaves  []*node
	entries [][]byte // what is left for each leaf
	render  bool
	json    []byte
}

// run reports whether the cell is a value of the column.
func (w *walk) run(c *column, cell []byte) bool {
	w.leaves, w.entries = c.leaves, w.entries[:0]
	for _, leaf := range c.leaves {
		rest := cell
		for more := true; more; more = len(rest) > 0 && rest[0] != 0 {
			var ok bool
			if _, rest, ok = cutEntry(rest, leaf); !ok {
				return false
			}
		}
		w.entries, cell = append(w.entries, cell[:len(cell)-len(rest)]), rest
	}
	if len(cell) > 0 || !w.value(c.root, 0) {
		return false
	}
	for _, rest := range w.entries {
		if len(rest) > 0 {
			return false
		}
	}
	return true
}

// value takes one value of n, which each of its leaves must start at repetition level rep.
func (w *walk) value(n *node, rep byte) bool {
	next := w.entries[n.from]
	switch {
	case len(next) == 0:
		return false
	case n.optional && next[1] < n.def:
		w.write("null")
		return w.skip(n, rep, n.def-1)
	case n.kind == leafKind:
		value, ok := w.take(n.from, rep, n.def)
		if ok && w.render {
			w.json = appendJSON(w.json, n.scalar, value)
		}
		return ok
	case n.kind == structKind:
		return w.members(n, rep)
	}
	return w.elements(n, rep)
}

func (w *walk) members(n *node, rep byte) bool {
	before := "{"
	for _, child := range n.children {
		if w.render {
			w.json = append(appendQuoted(append(w.json, before...), []byte(child.name)), ':')
		}
		if !w.value(child, rep) {
			return false
		}
		before = ","
	}
	w.write("}")
	return true
}

// elements takes a list or a map. A map whose keys are not all strings is a list of pairs.
func (w *walk) elements(n *node, rep byte) bool {
	first := n.children[0]
	open, end, before, between, after := "[", "]", "", "", ""
	if n.kind == mapKind && first.kind == leafKind && first.scalar.textual && !first.optional {
		open, end, between = "{", "}", ":"
	} else if n.kind == mapKind {
		before, between, after = "[", ",", "]"
	}
	w.write(open)
	if w.entries[n.from][1] <= n.def {
		w.write(end)
		return w.skip(n, rep, n.def)
	}
	for ; ; rep = n.rep {
		w.write(before)
		if !w.value(first, rep) {
			return false
		}
		w.write(between)
		if n.kind == mapKind && !w.value(n.children[1], rep) {
			return false
		}
		w.write(after)
		if next := w.entries[n.from]; len(next) == 0 || next[0] != n.rep {
			w.write(end)
			return true
		}
		w.write(",")
	}
}

// skip takes the entry that each leaf has for a null or an empty list above it.
func (w *walk) skip(n *node, rep, def byte) bool {
	for leaf := n.from; leaf < n.to; leaf++ {
		if _, ok := w.take(leaf, rep, def); !ok {
			return false
		}
	}
	return true
}

func (w *walk) take(leaf int, rep, def byte) ([]byte, bool) {
	e, rest, ok := cutEntry(w.entries[leaf], w.leaves[leaf])
	w.entries[leaf] = rest
	return e.value, ok && e.rep == rep && e.def == def
}

func (w *walk) write(text string) {
	if w.render {
		w.json = append(w.json, text...)
	}
}
