package extract

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"varve.example/varve/internal/table/sheet"
)

// Output takes what a Run finds.
type Output struct {
	// Row is given a cell for each of the columns so far. An empty one is null. They are valid during the call.
	Row func(cells []string) error
	// Misfit is given each line that is in no row, and is neither blank nor skipped. They come nearly in order.
	Misfit func(line int64, text, reason string)
}

// Run is one pass over a file. Every line ends up in a row, in Skipped, or as a misfit, unless it is blank.
type Run struct {
	*Extractor
	Skipped int64

	out      Output
	number   int64
	headings []heading // by line of the layout
	// The open record: its lines, which of the layout's those are, and its cells.
	held   []place
	seen   []bool
	cells  []string
	filled []bool
	size   int

	afterBlank        bool
	recordsAfterBlank bool
	values, spare     []string
	err               error
}

type place struct {
	number int64
	text   string
}

type heading struct {
	place  // zero unless it is in force
	values []cell
	used   bool
	// How often it has followed a blank line, and how often not.
	apart, close int
}

type cell struct {
	column int
	value  string
}

// Start begins a pass.
func (e *Extractor) Start(out Output) *Run {
	n := len(e.layout.Lines)
	return &Run{Extractor: e, out: out, headings: make([]heading, n), seen: make([]bool, n), afterBlank: true}
}

// Line takes the next, without its end.
func (r *Run) Line(text string) error {
	if r.number++; r.layout.Split == "" {
		r.take(text)
		return r.err
	}
	for _, piece := range pieces(text, r.layout.Split) {
		r.take(piece)
	}
	return r.err
}

// pieces cuts a line, but not between double quotes. All but the first are indented, and a blank one follows them.
func pieces(line, at string) (all []string) {
	quoted := false
	for i, piece := range strings.FieldsFunc(line, func(c rune) bool {
		quoted = quoted != (c == '"')
		return !quoted && strings.ContainsRune(at, c)
	}) {
		if piece = strings.Trim(piece, blanks); piece != "" {
			all = append(all, strings.Repeat(" ", min(i, 1))+piece)
		}
	}
	return append(all, "")
}

// End completes the pass.
func (r *Run) End() error {
	r.endRecord()
	r.endHeadings(0)
	return r.err
}

func (r *Run) take(whole string) {
	if strings.TrimSpace(whole) == "" {
		if r.afterBlank = true; !r.layout.BlanksWithin {
			r.endRecord()
		}
		return
	}
	here := place{r.number, whole}
	switch best, found := r.choose(trim(whole)); {
	case !found:
		r.reject(here)
	case r.layout.Lines[best.line].Is == Skip:
		r.Skipped++
		return
	case r.layout.Lines[best.line].Is == Heading:
		r.takeHeading(here, best)
	default:
		r.takePart(here, best)
	}
	r.afterBlank = false
}

func flag(is bool) int {
	if is {
		return 1
	}
	return 0
}

// choose returns the rule that fits a line best, and leaves its values in r.values.
func (r *Run) choose(text string, indent int) (best rule, found bool) {
	var most [7]int
	due := r.lacking()
	for _, c := range r.rules {
		line, h := &r.layout.Lines[c.line], &r.headings[c.line]
		aligned := indent == c.indent || c.indent > 0 && c.elements[0].class == numberClass
		if line.Is == Heading && c.isBare() && (!aligned || !r.afterBlank && h.apart > 1 && h.close == 0) {
			continue
		}
		var fits bool
		if r.spare, fits = c.match(text, r.spare[:0]); !fits {
			continue
		}
		awaited := flag(line.Is == First) // between patterns that are alike
		switch line.Is {
		case Part, Spread:
			awaited = 2
		case Heading:
			awaited = 3 * flag(h.number == 0 && !line.Optional || r.afterBlank && !r.recordsAfterBlank && h.used)
		}
		inTurn := !r.hasFirst || line.Is != Part && line.Is != Spread || len(r.held) > 0 && !r.seen[c.line]
		rank := [...]int{c.label, flag(c.line == due), flag(inTurn), flag(aligned), flag(!slices.Contains(r.spare, "")), c.detail, 2*awaited + flag(!r.seen[c.line])}
		if !found || slices.Compare(rank[:], most[:]) > 0 {
			best, most, found, r.values, r.spare = c, rank, true, r.spare, r.values
		}
	}
	return best, found
}

// lacking returns the first line that the open record still needs, or -1.
func (r *Run) lacking() int {
	for i := 0; i < len(r.seen) && len(r.held) > 0; i++ {
		if line := &r.layout.Lines[i]; line.Is == Part && !line.Optional && !r.seen[i] {
			return i
		}
	}
	return -1
}

// reject reports a line. If that may be a faulty heading or first line, what follows must not go to the one before.
func (r *Run) reject(here place) {
	reason, folded := "it fits no line of the recipe", strings.ToLower(strings.TrimSpace(here.text))
	for _, c := range r.rules {
		role, h := r.layout.Lines[c.line].Is, &r.headings[c.line]
		resembles := slices.ContainsFunc(c.elements, func(e *element) bool {
			lower := strings.ToLower(e.text)
			return e.kind == literal && (e == c.elements[0] && strings.HasPrefix(folded, lower[:min(len(lower), 3)]) || len(lower) > 3 && strings.Contains(folded, lower))
		})
		if role == Heading && (resembles || r.afterBlank && !r.recordsAfterBlank && h.used && h.close == 0) {
			r.endRecord()
			r.endHeadings(c.line)
			reason = "it may be a heading, but does not fit " + c.String()
		} else if role == First && resembles {
			r.endRecord()
		}
	}
	r.out.Misfit(here.number, here.text, reason)
}

func (r *Run) takeHeading(here place, c rule) {
	r.endRecord()
	r.endHeadings(c.line)
	h := &r.headings[c.line]
	h.place, h.used, h.values = here, false, r.cellsOf(c, h.values[:0])
	h.apart, h.close = h.apart+flag(r.afterBlank), h.close+flag(!r.afterBlank)
}

// endHeadings ends one, and those under it.
func (r *Run) endHeadings(from int) {
	for i := from; i < len(r.headings); i++ {
		h := &r.headings[i]
		if h.number > 0 && !h.used {
			r.out.Misfit(h.number, h.text, "it is a heading without rows")
		}
		h.place, h.values = place{}, h.values[:0]
	}
}

// cellsOf appends the line's. It adds the columns that are new.
func (r *Run) cellsOf(c rule, all []cell) []cell {
	key := slices.IndexFunc(c.fields, func(f *element) bool { return f.text == keyName })
	for i, f := range c.fields {
		name := f.text
		if name == "" || name == keyName {
			continue
		} else if key >= 0 {
			name = strings.ReplaceAll(name, keyMark, r.values[key])
		}
		column, known := r.index[name]
		if !known {
			column, r.index[name], r.Columns = len(r.Columns), len(r.Columns), append(r.Columns, name)
		}
		if column >= sheet.MaxColumns {
			r.err = cmp.Or(r.err, sheet.Over("it spreads into more than %d columns by line %d", sheet.MaxColumns, r.number))
		}
		all = append(all, cell{column, r.values[i]})
	}
	return all
}

func (r *Run) takePart(here place, c rule) {
	role, cells := r.layout.Lines[c.line].Is, r.cellsOf(c, make([]cell, 0, 16))
	for len(r.cells) < len(r.Columns) {
		r.cells, r.filled = append(r.cells, ""), append(r.filled, false)
	}
	repeats := r.seen[c.line] || slices.ContainsFunc(cells, func(c cell) bool { return r.filled[c.column] })
	if role == First || repeats {
		r.endRecord()
	}
	if r.hasFirst && role != First && len(r.held) == 0 {
		r.out.Misfit(here.number, here.text, map[bool]string{true: "the record above it has such a line already", false: "no first line of a record is above it"}[repeats])
		return
	}
	r.recordsAfterBlank = r.recordsAfterBlank || r.afterBlank
	r.held, r.seen[c.line] = append(r.held, here), role != Spread
	if r.size += len(here.text); r.size > sheet.MaxRow {
		r.err = cmp.Or(r.err, sheet.Over("the record at line %d has more than %d MiB", r.held[0].number, sheet.MaxRow>>20))
	}
	for _, c := range cells {
		r.cells[c.column], r.filled[c.column] = c.value, true
	}
}

// flaw returns why the open record is no row, or nothing.
func (r *Run) flaw() string {
	for i, line := range r.layout.Lines {
		if line.Is == Heading && !line.Optional && r.headings[i].number == 0 {
			return "no heading that fits is above it"
		}
	}
	if i := r.lacking(); i >= 0 {
		return fmt.Sprintf("its record has no line that fits %s", strings.Join(r.layout.Lines[i].Match, " or "))
	}
	return ""
}

func (r *Run) endRecord() {
	if len(r.held) == 0 {
		return
	}
	if reason := r.flaw(); reason != "" {
		for _, line := range r.held {
			r.out.Misfit(line.number, line.text, reason)
		}
	} else if r.err == nil {
		for i := range r.headings {
			h := &r.headings[i]
			h.used = true
			for _, c := range h.values {
				r.cells[c.column] = cmp.Or(r.cells[c.column], c.value)
			}
		}
		r.err = r.out.Row(r.cells)
	}
	r.held, r.size = r.held[:0], 0
	clear(r.seen)
	clear(r.cells)
	clear(r.filled)
}
