package extract

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const blanks = " \t"

// trim takes the indent and the trailing spaces off a line. Tabs at its start may separate empty fields, so those stay.
func trim(line string) (text string, indent int) {
	line = strings.TrimRight(line, blanks)
	return strings.TrimLeft(line, " "), len(line) - len(strings.TrimLeft(line, blanks))
}

// matcher backtracks, within a budget that grows with the line.
type matcher struct {
	*pattern
	line   string
	values []string
	budget int
	// tight lets one space do for a wide one beside a number, which may have outgrown its column.
	tight, couldBeTight bool
}

// match appends the values of the fields, if a trimmed line fits.
func (p *pattern) match(line string, values []string) (_ []string, fits bool) {
	m := matcher{pattern: p, line: line, values: values, budget: 10_000 + 50*len(line)}
	if fits = m.from(0, 0); !fits && m.couldBeTight {
		m.tight = true
		fits = m.from(0, 0)
	}
	if rest := strings.TrimLeft(line, blanks); !fits && rest != line {
		return p.match(rest, values)
	}
	return m.values, fits
}

func (m *matcher) skip(at int, chars string) int {
	for at < len(m.line) && strings.IndexByte(chars, m.line[at]) >= 0 {
		at++
	}
	return at
}

// from matches the elements from i on, at a place in the line.
func (m *matcher) from(i, at int) bool {
	if m.budget--; i == len(m.elements) || m.budget < 0 {
		return at == len(m.line) && m.budget >= 0
	}
	e, end := m.elements[i], m.skip(at, " ")
	switch e.kind {
	case literal:
		if e.text == "\t" && end == len(m.line) { // which was trimmed
			return m.from(i+1, end)
		}
		return strings.HasPrefix(m.line[end:], e.text) && m.from(i+1, end+len(e.text))
	case field:
		if e.class == charsClass {
			end = at
		}
		return m.field(i, end)
	}
	end = m.skip(at, blanks)
	spaced := end > at || end == len(m.line) || at > 0 && m.line[at-1] == ' '
	if e.kind == wide && m.padding(i) {
		spaced = true
	} else if e.kind == wide && spaced && end-at < 2 && m.line[at:end] != "\t" {
		spaced = m.elements[i-1].class == numberClass || m.elements[i+1].class == numberClass
		m.couldBeTight, spaced = m.couldBeTight || spaced, spaced && m.tight
	}
	return spaced && m.from(i+1, end)
}

// field tries each end for a value: the longest first for a number, and else the shortest.
func (m *matcher) field(i, at int) bool {
	e, rest := m.elements[i], m.line[at:]
	try := func(size int) bool {
		if m.values = append(m.values, strings.Trim(rest[:size], blanks)); m.from(i+1, at+size) {
			return true
		}
		m.values = m.values[:len(m.values)-1]
		return false
	}
	most := len(rest)
	if e.class == numberClass {
		most = numberLength(rest)
	} else if tab := strings.IndexByte(rest, '\t'); tab >= 0 && e.class == textClass && len(m.fields) > 1 {
		most = tab
	}
	for _, separator := range e.excluded {
		if n := strings.Index(rest[:most], separator); n >= 0 && e.class != anyClass {
			most = n + len(separator) - 1
		}
	}
	switch e.class {
	case numberClass:
		for size := most; size > 0; size-- {
			if isDigit(rest[size-1]) && (size == len(rest) || !isDigit(rest[size])) && try(size) {
				return true
			}
		}
	case charsClass:
		size := 0
		for range e.count {
			_, width := utf8.DecodeRuneInString(rest[size:])
			if size += width; width == 0 {
				return false
			}
		}
		return try(size)
	default:
		for size, words := 1, 1; size <= most && m.budget >= 0; size++ {
			if isBlank(rest[size-1]) || size < len(rest) && !utf8.RuneStart(rest[size]) {
				continue
			}
			if _, width := utf8.DecodeLastRuneInString(rest[:size]); size > width && isBlank(rest[size-width-1]) {
				words++
			}
			if e.class == wordsClass && words > e.count {
				break
			} else if (e.class != wordsClass || words == e.count) && (i+1 < len(m.elements) || size == len(rest)) && try(size) {
				return true
			}
		}
	}
	return e.mayBeEmpty && try(0)
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }
func isDigit(c byte) bool { return c-'0' <= 9 }

var (
	signs      = []string{"", "-", "+", "−", ".", "-.", "+."}
	innerMarks = []string{".", ",", ":", "/", "-", "'", "e-", "e+", "E-", "E+", "e", "E"}
)

// numberLength returns that of the number that text starts with: a sign, digits with single marks between them, and an exponent.
func numberLength(text string) int {
	for at, marks := 0, signs; ; marks = innerMarks {
		n := slices.IndexFunc(marks, func(mark string) bool {
			return at+len(mark) < len(text) && isDigit(text[at+len(mark)]) && strings.HasPrefix(text[at:], mark)
		})
		if n < 0 {
			return at
		}
		for at += len(marks[n]); at < len(text) && isDigit(text[at]); {
			at++
		}
	}
}
