package extract

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The breadth of the search: the alignments kept after each cell, and the places tried for a cell.
const beamWidth, maxPlaces, maxCutPlaces = 48, 200, 8

// span is a place where the example's text has a value.
type span struct {
	line, from, to int
	// cut is the cost of taking it out of a longer word or number.
	cut float64
	// What stands around it: the marks or kinds of character, how many such marks are further left, and the last word.
	left, right rune
	nth         int
	word        string
}

// alignment gives some cells their spans. It is a list, from the last cell back.
type alignment struct {
	before      *alignment
	row, column int
	span        *span
	cost        float64

	// The rest is set for those that stay in the search.
	floor int          // the last line of the earlier rows
	last  []*alignment // by column
}

type aligner struct {
	lines []string
	known map[string][]*span
}

// align returns the likeliest ways in which the rows lie in the lines, the best first. A row's cells lie below those
// of the row before it, or are that one's very own, as a heading's are. Among those ways it prefers whole words, and
// columns whose cells all have the same surroundings.
func align(lines, columns []string, rows [][]string) ([]*alignment, error) {
	a := &aligner{lines, map[string][]*span{}}
	beam := []*alignment{{floor: -1, last: make([]*alignment, len(columns))}}
	for r, row := range rows {
		for c, value := range row {
			if value == "" {
				continue
			}
			spans := a.spans(value)
			if spans == nil {
				return nil, invalid("the %s of the example's row %d, %.80q, is in no line of its text; write each cell as the text has it", columns[c], r+1, value)
			}
			if beam = extend(beam, r, c, spans); beam == nil {
				return nil, invalid("the %s of the example's row %d, %.80q, is not in its text after the cells before it; give the rows in the order of the text", columns[c], r+1, value)
			}
		}
		beam = slices.DeleteFunc(beam, func(b *alignment) bool {
			floor := b.floor
			for own := b; own.span != nil && own.row == r; own = own.before {
				b.floor = max(b.floor, own.span.line)
			}
			return b.floor == floor
		})
		if len(beam) == 0 {
			return nil, invalid("the example's row %d has no line of its own in the text", r+1)
		}
	}
	return beam, nil
}

func (a *aligner) spans(value string) []*span {
	all, known := a.known[value]
	for n := 0; n < len(a.lines) && !known; n++ {
		for from := 0; ; from++ {
			next := strings.Index(a.lines[n][from:], value)
			if from += next; next < 0 {
				break
			}
			all = append(all, newSpan(a.lines[n], n, from, from+len(value)))
		}
	}
	a.known[value] = all
	return all
}

func newSpan(line string, n, from, to int) *span {
	before, after := strings.TrimRight(line[:from], " "), strings.TrimLeft(line[to:], " ")
	s := &span{line: n, from: from, to: to, cut: cutCost(line, from) + cutCost(line, to)}
	s.left, _ = utf8.DecodeLastRuneInString(before)
	s.right, _ = utf8.DecodeRuneInString(after)
	if s.nth = strings.Count(before, string(s.left)); isWordChar(s.left) {
		s.left, s.nth = 'a', len(strings.Fields(before))
	}
	if isWordChar(s.right) {
		s.right = 'a'
	}
	before = strings.TrimRightFunc(before, func(c rune) bool { return !isWordChar(c) })
	s.word = before[len(strings.TrimRightFunc(before, isWordChar)):]
	return s
}

func cutCost(line string, at int) float64 {
	left, _ := utf8.DecodeLastRuneInString(line[:at])
	right, _ := utf8.DecodeRuneInString(line[at:])
	joins := func(at int) bool {
		return at > 0 && at+1 < len(line) && strings.IndexByte(".:/-", line[at]) >= 0 && isDigit(line[at-1]) && isDigit(line[at+1])
	}
	switch {
	case isWordChar(left) && isWordChar(right) && unicode.IsDigit(left) == unicode.IsDigit(right):
		return 6
	case isWordChar(left) && isWordChar(right), joins(at), joins(at - 1):
		return 2
	}
	return 0
}

// extend gives one more cell a span in each alignment, in each way, and keeps the best.
func extend(beam []*alignment, row, column int, spans []*span) (next []*alignment) {
	for _, b := range beam {
		try := func(s *span) {
			cost, fits := b.costOf(row, column, s)
			at, _ := slices.BinarySearchFunc(next, b.cost+cost, func(a *alignment, cost float64) int { return cmp.Or(cmp.Compare(a.cost, cost), -1) })
			if fits && at < beamWidth {
				next = slices.Insert(next[:min(len(next), beamWidth-1)], at, &alignment{before: b, row: row, column: column, span: s, cost: b.cost + cost, floor: b.floor})
			}
		}
		if above := b.last[column]; above != nil && above.row == row-1 && slices.Contains(spans, above.span) {
			try(above.span)
		}
		first, _ := slices.BinarySearchFunc(spans, b.floor+1, func(s *span, line int) int { return s.line - line })
		for i, whole, cut := first, 0, 0; i < len(spans) && whole < maxPlaces; i++ {
			if isCut := spans[i].cut >= 6; !isCut || cut < maxCutPlaces || b.span != nil && b.span.line == spans[i].line {
				whole, cut = whole+1, cut+flag(isCut)
				try(spans[i])
			}
		}
	}
	for _, a := range next {
		a.last = slices.Clone(a.before.last)
		a.last[column] = a
	}
	for _, b := range beam {
		b.last = nil
	}
	return next
}

// order says whether one span is left or right of another in a line, or in another line.
func order(a, b *span) int {
	if a.line != b.line {
		return 2 * cmp.Compare(a.line, b.line)
	}
	return cmp.Compare(a.from, b.from)
}

func (a *alignment) costOf(row, column int, s *span) (cost float64, fits bool) {
	above := a.last[column]
	sibling := above // goes back along the row of that
	for own := a; own.span != nil && own.row == row; own = own.before {
		if o := own.span; o.line == s.line && o.from < s.to && s.from < o.to {
			return 0, false
		}
		for sibling != nil && sibling.span != nil && sibling.row == above.row && sibling.column > own.column {
			sibling = sibling.before
		}
		if sibling != nil && sibling.span != nil && sibling.row == above.row && sibling.column == own.column {
			if was, is := order(sibling.span, above.span), order(own.span, s); was != is {
				cost = max(cost, 1+7*float64(flag(was%2 != 0 || is%2 != 0)))
			}
		}
	}
	if above != nil && above.span == s {
		return cost + 0.3, true
	}
	cost += s.cut + 0.05*float64(s.line-a.floor) + 1e-5*float64(s.from)
	switch {
	case above != nil:
		like := above.span
		cost += float64(2*flag(like.left != s.left)+2*flag(like.right != s.right)) + 0.5*float64(flag(like.nth != s.nth)+flag(like.word != s.word))
	case a.span != nil && a.row == row:
		cost += 0.5*float64(flag(order(a.span, s) > 0)) + 0.1*float64(flag(a.span.line != s.line))
	}
	return cost, true
}
