package extract

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// sketch is a random table and a random way to print it. It shares no code with layouts.
type sketch struct {
	*rand.Rand
	words    []string // constant ones that are yet unused
	columns  []string
	values   []func() string
	headings []func(row []string) string
	record   []func(row []string) string
	owned    [][]int // the columns of each heading
}

func (s *sketch) pick(among ...string) string { return among[s.IntN(len(among))] }

func (s *sketch) constant() string {
	word := s.words[0]
	s.words = s.words[1:]
	return word
}

func (s *sketch) word() string {
	return s.pick("Ka", "Lo", "Mi", "Ør", "Su", "Té") + s.pick("ban", "dor", "fix", "gul", "nes", "ž") + s.pick("", "a", "et", "um")
}

func (s *sketch) column(name string, kind int) int {
	s.columns, s.values = append(s.columns, name), append(s.values, []func() string{
		func() string { return fmt.Sprint(s.IntN(20)) },
		func() string { return fmt.Sprintf("%.2f", s.NormFloat64()*1000) },
		func() string { return fmt.Sprintf("20%02d-%02d-%02d", s.IntN(30), 1+s.IntN(12), 1+s.IntN(28)) },
		s.word,
		func() string { return s.word() + s.pick("", " "+s.word()) },
	}[kind])
	return len(s.columns) - 1
}

// line returns the printer of a line with some new columns, and perhaps a number that is in none.
func (s *sketch) line(labelled bool) (printer func([]string) string, columns []int) {
	var parts []func([]string) string
	text := func(text string) { parts = append(parts, func([]string) string { return text }) }
	if text(s.pick("", "", "  ", "\t")); labelled {
		text(s.pick("", "== ", "* ") + s.constant() + s.pick(": ", " ", "=", " -> "))
	}
	for i := range 1 + s.IntN(3) {
		if i > 0 {
			text(s.pick(", ", ";", " | ", "\t", "   ", " "+s.constant()+" ", " / ", ",+"))
		}
		c, around := s.column(fmt.Sprint("c", string(rune('a'+len(s.columns)))), s.IntN(5)), s.pick("", "", "", "''", `""`, "()", "[]", "<>")
		columns = append(columns, c)
		parts = append(parts, func(row []string) string { return around[:len(around)/2] + row[c] + around[len(around)/2:] })
	}
	if s.IntN(4) == 0 {
		parts = append(parts, func([]string) string { return fmt.Sprint(" #", 1000+s.IntN(9000)) })
	}
	text(s.pick("", "", ",", ";", " "+s.constant()))
	return func(row []string) (line string) {
		for _, part := range parts {
			line += part(row)
		}
		return line
	}, columns
}

func newSketch(seed uint64) *sketch {
	s := &sketch{Rand: rand.New(rand.NewPCG(seed, 1)), words: strings.Fields("about above after along among around before behind below beside between beyond during except from inside into near onto outside over past since through toward under until upon versus within")}
	s.Shuffle(len(s.words), func(i, j int) { s.words[i], s.words[j] = s.words[j], s.words[i] })
	for range s.IntN(3) {
		printer, columns := s.line(true)
		s.headings, s.owned = append(s.headings, printer), append(s.owned, columns)
	}
	for range 1 + s.IntN(3) {
		printer, _ := s.line(s.IntN(3) > 0)
		s.record = append(s.record, printer)
	}
	prefix, between, kind := s.pick("", "y"), s.pick(",+", " => ", ": "), s.IntN(5)
	for year := range s.IntN(2) * (2 + s.IntN(3)) {
		c := s.column(fmt.Sprint(prefix, 1990+year), kind)
		s.record = append(s.record, func(row []string) string { return fmt.Sprint(1990+year, between, row[c]) })
	}
	return s
}

// print returns the rows, the lines, and how many lines the first rows take.
func (s *sketch) print(count, first int) (rows [][]string, lines []string, shown int) {
	between := [][]string{nil, {""}, {"-----"}}[s.IntN(3)]
	for n := range count {
		row, level := make([]string, len(s.columns)), min(s.IntN(2*len(s.headings)+1), n*99)
		for c := range row {
			row[c] = s.values[c]()
		}
		for i, heading := range s.headings {
			if i >= level {
				lines = append(lines, heading(row))
				continue
			}
			for _, c := range s.owned[i] {
				row[c] = rows[n-1][c]
			}
		}
		for _, line := range s.record {
			lines = append(lines, line(row))
		}
		if rows, lines = append(rows, row), append(lines, between...); n < first {
			shown = len(lines)
		}
	}
	return rows, lines, shown
}

// A random table, printed in a random layout, comes back whole from its first four rows. A stray line is reported.
func TestRandomLayoutsAreRecovered(t *testing.T) {
	const total, shown = 30, 4
	for seed := range uint64(400) {
		s := newSketch(seed)
		rows, lines, n := s.print(total, shown)
		order := s.Perm(len(s.columns))
		rows = slices.Insert(rows, 0, s.columns)
		for i, row := range rows {
			rows[i] = nil
			for _, c := range order {
				rows[i] = append(rows[i], row[c])
			}
		}
		lines = append(lines, "", "?")
		layout, err := Learn(Example{Lines: lines[:n], Chosen: true, Columns: rows[0], Rows: rows[1 : 1+shown]}, lines)
		if err != nil {
			t.Errorf("seed %d: %v\n%s\n%q", seed, err, strings.Join(lines[:n], "\n"), rows[:1+shown])
			continue
		}
		got, misfits, err := extracted(layout, lines)
		if len(got) == len(rows)+1 && slices.Contains(got[len(rows)], "?") { // it is a record, if any text is
			got, misfits = got[:len(rows)], append(misfits, fmt.Sprint(len(lines), ":"))
		}
		if err != nil || !slices.EqualFunc(got, rows, slices.Equal) || len(misfits) != 1 || !strings.HasPrefix(misfits[0], fmt.Sprint(len(lines), ":")) {
			t.Errorf("seed %d: %#v gives %d rows, %q and %v\n%s\n%q", seed, layout, len(got)-1, misfits[:min(len(misfits), 3)], err, strings.Join(lines[:n], "\n"), rows[:1+shown])
		}
	}
}
