package cli

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"varve.example/varve/internal/wire"
)

var (
	changeMarks   = map[string]string{wire.Added: "+", wire.Removed: "-", wire.Modified: "~"}
	changeColours = map[string]colour{wire.Added: green, wire.Removed: red, wire.Modified: yellow}
)

// showCell tells null, empty and spaces apart.
func showCell(cell *string) string {
	switch {
	case cell == nil:
		return "null"
	case *cell == "" || *cell == "null" || strings.ContainsAny(*cell, " \u00a0"):
		return strconv.QuoteToGraphic(*cell)
	}
	return quote(*cell)
}

func showCells(cells wire.Cells, columns []string) string {
	var shown []string
	for _, name := range columns {
		if cell, has := cells[name]; has {
			shown = append(shown, quote(name)+"="+showCell(cell))
		}
	}
	return strings.Join(shown, "  ")
}

type textRows struct {
	*app
	wire.RowSummary
	started bool
}

func (p *textRows) heading(path, rest string) {
	if p.started {
		p.line("")
	}
	p.started = true
	p.line("%s%s", p.paint(blue, quote(path)), rest)
}

func (p *textRows) begin(s wire.RowSummary) {
	p.RowSummary = s
	key := "no key"
	if len(s.Key) > 0 {
		key = "key: " + quoteAll(s.Key)
	}
	p.heading(s.Path, fmt.Sprintf(" (%s): %d added, %d removed, %d modified", key, s.Added, s.Removed, s.Modified))
	for _, c := range s.SchemaChanges {
		types := strings.Trim(c.OldType+" → "+c.NewType, " →")
		p.change(c.Change, strings.TrimSpace("column "+quote(c.Column)+"  "+escape(types)))
	}
}

func (p *textRows) change(kind, text string) {
	p.line("%s", p.paint(changeColours[kind], changeMarks[kind]+" "+text))
}

func (p *textRows) row(c wire.RowChange) {
	switch c.Change {
	case wire.Added:
		p.change(c.Change, showCells(c.New, p.Columns))
	case wire.Removed:
		p.change(c.Change, showCells(c.Old, p.Columns))
	default:
		text := showCells(c.New, p.Key)
		for _, name := range c.Changed {
			text += fmt.Sprintf("  %s: %s → %s", quote(name), showCell(c.Old[name]), showCell(c.New[name]))
		}
		p.change(c.Change, text)
	}
}

func (p *textRows) lines(d wire.LineDiff) {
	switch {
	case d.Skipped != "":
		p.heading(d.Path, " differs; "+escape(d.Skipped))
	case d.Patch == "":
		p.heading(d.Path, " has no lines that differ")
	default:
		p.heading(d.Path, "")
	}
	for line := range strings.Lines(d.Patch) {
		var parts []string
		for part := range strings.SplitSeq(strings.TrimSuffix(line, "\n"), "\t") {
			parts = append(parts, escape(part))
		}
		line = strings.Join(parts, "\t")
		if k, ok := map[string]colour{"+": green, "-": red, "@": blue}[line[:min(len(line), 1)]]; ok {
			line = p.paint(k, line)
		}
		p.line("%s", line)
	}
}

func (*textRows) end()   {}
func (*textRows) close() {}

// jsonRows prints an array of summaries, each with its "rows", and of wire.LineDiff.
type jsonRows struct {
	*app
	items, rows int
}

// put prints what comes from the server's JSON, after a separator unless it is the first.
func (p *jsonRows) put(n *int, first string, v any, cut string) {
	if *n++; *n > 1 {
		first = ",\n"
	}
	data, _ := marshal(v)
	_, _ = p.out.Write(append([]byte(first), bytes.TrimSuffix(data, []byte(cut))...)) // Run reports it
}

func (p *jsonRows) begin(s wire.RowSummary) {
	p.put(&p.items, "[\n", s, "}")
	_, _ = p.out.WriteString(`,"rows":[`)
	p.rows = 0
}

func (p *jsonRows) row(c wire.RowChange)  { p.put(&p.rows, "\n", c, "") }
func (p *jsonRows) end()                  { _, _ = p.out.WriteString("]}") }
func (p *jsonRows) lines(d wire.LineDiff) { p.put(&p.items, "[\n", d, "") }
func (p *jsonRows) close()                { (&array{p.console, p.items > 0}).close() }

// csvRows prints change, and from_ and to_ of each column. Null is no text, and empty is "".
type csvRows struct {
	*app
	columns []string
}

func (p *csvRows) begin(s wire.RowSummary) {
	header := []*string{new("change")}
	for _, name := range s.Columns {
		header = append(header, new("from_"+name), new("to_"+name))
	}
	p.columns = slices.Clone(s.Columns)
	p.record(header...)
}

func (p *csvRows) row(c wire.RowChange) {
	cells := []*string{&c.Change}
	for _, name := range p.columns {
		cells = append(cells, c.Old[name], c.New[name])
	}
	p.record(cells...)
}

func (*csvRows) lines(wire.LineDiff) {}
func (*csvRows) end()                {}
func (*csvRows) close()              {}
