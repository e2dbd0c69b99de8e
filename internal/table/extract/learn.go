package extract

import (
	"cmp"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
)

// The limits of an example, and how many lines of a file help to choose among layouts.
const (
	MaxExampleCells = 5000
	MaxExampleText  = 256 << 10
	SampleLines     = 2000
)

// Example is some lines, and the rows that they are to become. An empty cell is null.
type Example struct {
	Lines []string
	// Chosen means that the user has picked the lines, so that those which are in no row are meant to be passed over.
	Chosen  bool
	Columns []string
	Rows    [][]string
}

// candidate is a layout that gives the example's rows.
type candidate struct {
	*Layout
	// unasked counts the rows that it finds between those, and misfits the lines of the file's sample that it cannot place.
	unasked, misfits int
}

type learner struct {
	Example
	sample []string
	split  string
	lines  []string // the example's, once they are split
	// reached is the most rows that any layout has given.
	reached int
}

// splitAt has the characters that may separate repeated values in a line.
const splitAt = ";|,:\t "

// Learn returns the simplest layout that gives an example's rows, unless another fits clearly more of the sample, which is the start of the file.
func Learn(ex Example, sample []string) (*Layout, error) {
	text := strings.Join(ex.Lines, "\n")
	switch {
	case len(ex.Rows) == 0:
		return nil, invalid("the example needs a header and at least one row")
	case len(ex.Rows)*len(ex.Columns) > MaxExampleCells || len(text) > MaxExampleText:
		return nil, fault.New(fault.TooLarge, "an example may have %d cells and %d KiB of text; a few records are enough", MaxExampleCells, MaxExampleText>>10)
	}
	if _, err := (&Layout{Columns: ex.Columns, Lines: []Line{{Is: First}}}).Compile(); err != nil {
		return nil, fault.About(err, "the example's header")
	}
	l := &learner{Example: ex, sample: sample, lines: ex.Lines}
	best, err := l.search()
	chars := slices.DeleteFunc(strings.Split(splitAt, ""), func(c string) bool { return !strings.Contains(text, c) })
	splits := slices.Clone(chars)
	for i, c := range chars {
		for _, other := range chars[i+1:] {
			splits = append(splits, c+other)
		}
	}
	for _, l.split = range splits {
		if best != nil && !l.gains(0, best.misfits) {
			break
		}
		l.lines = nil
		for _, line := range ex.Lines {
			l.lines = append(l.lines, pieces(line, l.split)...)
		}
		if c, _ := l.search(); l.prefers(c, best) { // the first error says the most
			best = c
		}
	}
	if best == nil {
		return nil, err
	}
	return l.loosen(best), nil
}

// gains reports whether having fewer misfits is worth a less simple layout, which might only be taking faulty lines for data.
func (l *learner) gains(misfits, than int) bool {
	return 2*misfits < than && than-misfits > max(1, len(l.sample)/10)
}

func (l *learner) prefers(c, best *candidate) bool {
	return c != nil && (best == nil || c.unasked < best.unasked || c.unasked == best.unasked && l.gains(c.misfits, best.misfits))
}

// search tries the likeliest alignments, each with every number of headings.
func (l *learner) search() (best *candidate, _ error) {
	alignments, err := align(l.lines, l.Columns, l.Rows)
	if err != nil {
		return nil, err
	}
	const tried, slack, maxHeadings = 16, 1.0, 8
	var least float64
	for _, a := range alignments[:min(len(alignments), tried)] {
		if best != nil && (a.cost > least+slack || best.unasked+best.misfits == 0) {
			break
		}
		plain, carried := kindsOf(a, l.lines, l.Columns), 0
		for _, kinds := range slices.CompactFunc([][]*kind{withFillers(plain, l.lines), plain}, slices.Equal) {
			for i, k := range kinds {
				if k.isCarried() {
					carried = i + 1
				}
			}
			for headings := carried; headings < min(len(kinds), carried+maxHeadings); headings++ {
				if c := l.judge(l.build(kinds[:headings], kinds[headings:])); l.prefers(c, best) {
					if best == nil {
						least = a.cost
					}
					best = c
				}
			}
		}
	}
	if best == nil {
		return nil, invalid("no recipe was found that gives the example's row %d; check that row, and that all rows take each column from the same kind of line", min(l.reached+1, len(l.Rows)))
	}
	return best, nil
}

// build returns a layout, or nil.
func (l *learner) build(headings, record []*kind) *Layout {
	layout := &Layout{Columns: l.Columns, Split: l.split}
	starts := true
	for row := range l.Rows {
		var own []int
		for _, k := range record {
			if n, has := k.lineOf[row]; has {
				own = append(own, n)
			}
		}
		if own == nil {
			return nil
		}
		first, has := record[0].lineOf[row]
		starts = starts && has && first == slices.Min(own)
		layout.BlanksWithin = layout.BlanksWithin || slices.ContainsFunc(l.lines[slices.Min(own):slices.Max(own)], func(line string) bool { return strings.TrimSpace(line) == "" })
	}
	kinds := slices.Concat(headings, withSpreads(record))
	patterns := distinctPatterns(kinds)
	for i, k := range kinds {
		if patterns[i] == nil {
			return nil
		}
		line := Line{Is: Part, Optional: len(k.lineOf) < len(l.Rows) || patterns[i][0].label > 0}
		switch {
		case i < len(headings):
			line = Line{Is: Heading, Optional: len(k.lineOf) < len(l.Rows)}
		case k.spread:
			line = Line{Is: Spread}
		case i == len(headings) && starts:
			line = Line{Is: First}
		}
		for _, p := range patterns[i] {
			line.Match = append(line.Match, p.String())
		}
		layout.Lines = append(layout.Lines, line)
	}
	e, err := layout.Compile()
	if err != nil {
		return nil
	}
	if skips := l.skips(e, kinds); skips != nil {
		layout.Lines = append(layout.Lines, Line{Is: Skip, Match: skips})
	}
	return layout
}

// distinctPatterns returns those of each kind. A constant number stands for any, unless it is what tells two kinds apart.
func distinctPatterns(kinds []*kind) [][]*pattern {
	loose := make([][]*pattern, len(kinds))
	for i, k := range kinds {
		loose[i], _ = patternsOf(k.instances, false)
	}
	all := slices.Clone(loose)
	for i, k := range kinds {
		if loose[i] == nil || slices.ContainsFunc(kinds, func(other *kind) bool {
			return other != k && slices.ContainsFunc(loose[i], func(p *pattern) bool { return p.fits(other.instances[0].line) })
		}) {
			if exact, ok := patternsOf(k.instances, true); ok && (len(k.instances) > 1 || loose[i] == nil || exact[0].label > 0) {
				all[i] = exact
			}
		}
	}
	return all
}

// judge runs a layout on the example and on the sample. It returns nil unless that gives the example's rows in their order.
func (l *learner) judge(layout *Layout) *candidate {
	if layout == nil {
		return nil
	}
	c, found, misfits := &candidate{Layout: layout}, 0, map[int64]bool{}
	err := apply(layout, l.Lines, Output{Misfit: func(int64, string, string) {}, Row: func(cells []string) error {
		if found < len(l.Rows) && slices.Equal(cells[:len(l.Columns)], l.Rows[found]) {
			found++
		} else if found < len(l.Rows) {
			c.unasked++
		}
		return nil
	}})
	if l.reached = max(l.reached, found); err != nil || found < len(l.Rows) {
		return nil
	}
	_ = apply(layout, l.sample, Output{Misfit: func(line int64, _, _ string) { misfits[line] = true }, Row: func([]string) error { return nil }}) // the real run meets the same error
	c.misfits = len(misfits)
	return c
}

func apply(layout *Layout, lines []string, out Output) error {
	e, err := layout.Compile()
	if err != nil {
		return err
	}
	r := e.Start(out)
	for i := 0; i < len(lines) && err == nil; i++ {
		err = r.Line(lines[i])
	}
	return cmp.Or(err, r.End())
}
