package rows

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"

	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/table/sheet"
)

// span is some inserts, by their numbers.
type span struct{ from, to uint64 }

// blocks is the runs of new rows for one file. Each goes after the row that it follows where
// it comes from. It goes to the end if it was there, or if the file does not have that row.
type blocks struct {
	after map[string]span // by key; the empty one stands for the start
	last  []span
}

// maxAnchored is how many blocks of a merge may go elsewhere than to the end.
const maxAnchored = 500_000

func insertKey(n uint64) []byte { return binary.BigEndian.AppendUint64([]byte{'n'}, n) }

func (m *merger) gatherBlocks() error {
	var c *canvas
	var first, last *row
	var open span
	anchored := 0
	end := func() {
		if first == nil {
			return
		}
		b := &c.blocks
		if _, taken := b.after[string(first.before)]; taken || last.line == last.file.lastLine || last.file.Path != c.Path || anchored == maxAnchored {
			if n := len(b.last) - 1; n >= 0 && b.last[n].to == open.from {
				b.last[n].to = open.to
			} else {
				b.last = append(b.last, open)
			}
			return
		}
		if b.after == nil {
			b.after = map[string]span{}
		}
		b.after[string(first.before)], anchored = open, anchored+1
	}
	for pair, err := range m.edits.Scan('i') {
		if err != nil {
			return err
		}
		to, r := m.canvases[m.files[binary.BigEndian.Uint32(pair.Key)].Path], m.decode(pair.Value)
		if to != c || r.file != last.file || string(r.before) != string(last.body[:last.key]) {
			end()
			c, first, open.from = to, r, open.to
		}
		m.edits.Set(insertKey(open.to), pair.Value)
		last, open.to = r, open.to+1
	}
	end()
	return nil
}

func (m *merger) writeAll(ctx context.Context) error {
	if err := m.gatherBlocks(); err != nil {
		return err
	}
	next, stop := iter.Pull2(m.edits.Scan('e'))
	defer stop()
	edits := &editStream{next: next}
	for _, c := range slices.SortedFunc(maps.Values(m.canvases), func(a, b *canvas) int { return a.number - b.number }) {
		if c.doomed && c.left() == 0 {
			continue
		}
		out := Output{Path: c.Path, Side: c.side}
		picks, err := m.picks(c)
		if m.out.Edited = m.out.Edited || c.doomed || !c.asItIs(picks); err == nil && !m.check && (!c.asItIs(picks) || c.contested() && c.isCSV()) {
			out.Local, err = m.write(ctx, c, picks, edits)
		}
		if err != nil {
			return m.about(c.file, err)
		}
		m.out.Files = append(m.out.Files, out)
	}
	return nil
}

// editStream is the updates and deletes, in the order of files and lines.
type editStream struct {
	next  func() (kv.Pair, error, bool)
	head  kv.Pair
	ended bool
	key   []byte
}

// at returns the edit of a row: nil for none, and empty for a delete.
func (s *editStream) at(f *file, line int64) (_ []byte, err error) {
	s.key = appendPlace(s.key[:0], f, line)
	for !s.ended && err == nil && string(s.head.Key) < string(s.key) {
		var more bool
		s.head, err, more = s.next()
		s.ended = !more
	}
	if string(s.head.Key) != string(s.key) {
		return nil, err
	}
	return notNull(s.head.Value), err
}

func (m *merger) write(ctx context.Context, c *canvas, picks []pick, edits *editStream) (string, error) {
	w, chosen, others := &writer{merger: m, canvas: c, picks: picks, cells: make([][]byte, len(picks))}, []sheet.Pick{}, sheet.Versions{}
	for _, p := range picks {
		own := c.slots[p.at].own
		var values, nulls int64
		if c.values != nil {
			values, nulls = c.values[p.at], c.nulls[p.at]
		}
		chosen = append(chosen, sheet.Pick{From: p.from.File, Index: p.from.slots[p.at].own, Own: own, Nulls: nulls > 0 || own < 0 && values < c.left()})
		w.retyped = append(w.retyped, own >= 0 && c.Columns()[own].Shape != p.from.Columns()[p.from.slots[p.at].own].Shape)
	}
	if base, other := c.versions[Base], c.other(); base != nil && other != nil {
		others = sheet.Versions{Base: base.File, Other: other.File}
	}
	return rewriteFile(c.File, m.temp, chosen, others, func(to sheet.Rewriter) error {
		w.Rewriter = to
		return w.run(ctx, edits)
	})
}

// writer makes one new file.
type writer struct {
	sheet.Rewriter
	merger  *merger
	canvas  *canvas
	picks   []pick
	retyped []bool // by pick
	cells   [][]byte
}

func (w *writer) run(ctx context.Context, edits *editStream) error {
	c := w.canvas
	var key []byte
	for n := 0; ; n++ {
		if block, ok := c.blocks.after[string(key)]; ok {
			if err := w.insert(block); err != nil {
				return err
			}
			delete(c.blocks.after, string(key))
		}
		in, err := w.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		var edit []byte
		if err == nil {
			edit, err = edits.at(c.file, in.Line)
		}
		if err == nil && len(c.blocks.after) > 0 {
			key = c.appendCells(key[:0], in, 0, len(w.merger.Key))
		}
		if err == nil && (edit == nil || len(edit) > 0) {
			err = w.put(in, edit)
		}
		if err != nil || n%batchRows == 0 && ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
	rest := slices.AppendSeq(c.blocks.last, maps.Values(c.blocks.after))
	slices.SortFunc(rest, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	for _, block := range rest {
		if err := w.insert(block); err != nil {
			return err
		}
	}
	return w.Finish()
}

func (w *writer) put(in *sheet.Row, edit []byte) (err error) {
	c, changed := w.canvas, &row{}
	if edit != nil {
		changed = w.merger.decode(edit)
	}
	for i := 0; i < len(w.picks) && err == nil; i++ {
		p := &w.picks[i]
		switch s := &c.slots[p.at]; {
		case edit != nil && !sheet.Equal(changed.cells[p.at], c.cell(s, in)):
			w.cells[i], err = w.convert(p, changed.cells[p.at])
		case s.own < 0:
			w.cells[i] = nil
		case w.retyped[i]:
			w.cells[i], err = w.convert(p, c.cell(s, in))
		default:
			w.cells[i] = in.Cells[s.own]
		}
	}
	if err != nil {
		return err
	}
	return w.Put(w.cells, changed.raw)
}

func (w *writer) insert(block span) error {
	for n := block.from; n < block.to; n++ {
		encoded, err := w.merger.edits.Get(insertKey(n))
		if err != nil {
			return err
		}
		r := w.merger.decode(encoded)
		for i := 0; i < len(w.picks) && err == nil; i++ {
			w.cells[i], err = w.convert(&w.picks[i], r.cells[w.picks[i].at])
		}
		if err == nil {
			err = w.Insert(w.cells, r.raw)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// convert turns a cell of the table into one of the new file.
func (w *writer) convert(p *pick, cell []byte) ([]byte, error) {
	s := p.from.slots[p.at]
	switch {
	case cell == nil || p.like != nil:
		return cell, nil
	case s.spelling != nil:
		return s.spelling.Spell(cell), nil
	}
	own, err := p.from.Parse(s.own, cell)
	if err != nil {
		return nil, sheet.Bad("the types clash: the column %.80q is to be %s, which cannot hold %.80q", p.name, p.typeIn(p.from), cell)
	}
	return notNull(own), nil
}
