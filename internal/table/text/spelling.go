package text

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Spelling is a way to write numbers or dates. The plain ones are 1234.5 and 2026-03-01.
type Spelling struct {
	layout       string // of a date
	point, group string // of a number
	pattern      *regexp.Regexp
}

var spellings = func() (all []*Spelling) {
	for _, point := range []string{".", ","} {
		for _, group := range []string{"", ",", ".", " ", "\u00a0", "\u202f", "'"} {
			whole := `\d+`
			if group != "" {
				whole = `(0|[1-9]\d{0,2}(` + regexp.QuoteMeta(group) + `\d{3})*)`
			}
			if group != point {
				all = append(all, &Spelling{point: point, group: group, pattern: regexp.MustCompile(`^[-+]?` + whole + `(\` + point + `\d+)?([eE][-+]?\d+)?$`)})
			}
		}
	}
	for layout := range strings.SplitSeq("2006-01-02|2006/01/02|2006/1/2|02.01.2006|2.1.2006|02/01/2006|2/1/2006|01/02/2006|1/2/2006|02-01-2006|01-02-2006|"+
		"2 Jan 2006|02 Jan 2006|02-Jan-2006|2-Jan-2006|Jan 2, 2006|2 January 2006|January 2, 2006|02.01.06|02/01/06|2/1/06|01/02/06|1/2/06|02-Jan-06|2-Jan-06", "|") {
		for _, clock := range []string{"", " 15:04:05", " 15:04"} {
			all = append(all, &Spelling{layout: layout + clock})
		}
	}
	return all
}()

// Plain returns a cell in the plain spelling, or as it is if it does not have this one.
func (s *Spelling) Plain(cell []byte) (_ []byte, ok bool) {
	if s.layout != "" {
		return respellDate(cell, s.layout, s.plainLayout())
	}
	if !s.pattern.Match(cell) {
		return cell, false
	}
	return s.plainNumber(cell), true
}

// plainNumber takes a cell that has this spelling.
func (s *Spelling) plainNumber(cell []byte) []byte {
	if s.group != "" {
		cell = bytes.ReplaceAll(cell, []byte(s.group), nil)
	}
	return bytes.Replace(cell, []byte(s.point), []byte("."), 1)
}

func (s *Spelling) plainLayout() string {
	if strings.Contains(s.layout, ":") {
		return time.DateTime
	}
	return time.DateOnly
}

// respellDate leaves a date that would lose its century or its seconds.
func respellDate(cell []byte, from, to string) ([]byte, bool) {
	t, err := time.Parse(from, string(cell))
	if err != nil || t.Format(from) != string(cell) {
		return cell, false
	}
	if back, err := time.Parse(to, t.Format(to)); err != nil || !back.Equal(t) {
		return cell, false
	}
	return t.AppendFormat(nil, to), true
}

// Spell undoes Plain.
func (s *Spelling) Spell(cell []byte) []byte {
	if s.layout != "" {
		cell, _ = respellDate(cell, s.plainLayout(), s.layout)
		return cell
	}
	if !spellings[0].pattern.Match(cell) {
		return cell
	}
	out := bytes.Replace(cell, []byte("."), []byte(s.point), 1)
	first := len(out) - len(bytes.TrimLeft(out, "+-"))
	for at := len(out) - len(bytes.TrimLeft(out[first:], "0123456789")) - 3; at > first; at -= 3 {
		out = slices.Insert(out, at, []byte(s.group)...)
	}
	return out
}

// The values of Habits.Dates.
const (
	DayFirst   = "day-first"
	MonthFirst = "month-first"
)

// Habits settles which spelling is meant. Each may be left out.
type Habits struct{ Decimal, Dates string }

func (s *Spelling) fits(h Habits) bool {
	if s.layout == "" {
		return h.Decimal == "" || h.Decimal == s.point
	}
	return h.Dates == "" || (h.Dates == MonthFirst) == (s.layout[0] == '1' || s.layout[1] == '1')
}

// Spellings returns those that all of some cells have. Cells without a digit do not count,
// and if all are so, known is false.
func Spellings(cells [][]byte) (found []*Spelling, known bool) {
	found = slices.Clone(spellings)
	for i := 0; i < len(cells) && len(found) > 0; i++ {
		if bytes.ContainsAny(cells[i], "0123456789") {
			found, known = slices.DeleteFunc(found, func(s *Spelling) bool { _, ok := s.Plain(cells[i]); return !ok }), true
		}
	}
	return found, known
}

// Choose returns the spelling that cells have, or else one of them and two of its meanings.
func Choose(among []*Spelling, cells [][]byte, h Habits) (_ *Spelling, doubt []string) {
	if fitting := slices.DeleteFunc(slices.Clone(among), func(s *Spelling) bool { return !s.fits(h) }); len(fitting) > 0 {
		among = fitting
	}
	for _, cell := range cells {
		one, _ := among[0].Plain(cell)
		for _, s := range among[1:] {
			if other, _ := s.Plain(cell); !bytes.Equal(one, other) {
				return nil, []string{string(cell), string(one), string(other)}
			}
		}
	}
	return among[0], nil
}
