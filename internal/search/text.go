package search

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// maxText is the most bytes of one message, or one set of columns or metadata, that can be found.
const maxText = 64 << 10

// The marks of a byte of text.
const (
	startsWord = 1 << iota
	// startsUnit is at both ends of what a query may equal: a file's name with and without its ending, a column, a key, a value.
	startsUnit
	// inName is all but a file's folder.
	inName
)

// text is something as it is matched: its letters and digits, without case or accents, and a mark for each
// byte. So customer_id, CustomerID and "customer id" are the same bytes. Two numbers keep a dot between them.
// Each field ends in a line feed, which no term has.
type text struct{ bytes, marks []byte }

func (t *text) reset() { t.bytes, t.marks = t.bytes[:0], t.marks[:0] }

type class byte

const (
	other class = iota
	digit
	lower
	upper
	// unspaced is of the scripts that do not show where words end. Any such character may start one.
	unspaced
)

func classOf(c rune) class {
	switch {
	case 'a' <= c && c <= 'z':
		return lower
	case '0' <= c && c <= '9':
		return digit
	case 'A' <= c && c <= 'Z':
		return upper
	case c < utf8.RuneSelf:
		return other
	case c == 'ー' || unicode.In(c, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.So):
		return unspaced
	case unicode.IsNumber(c):
		return digit
	case unicode.IsUpper(c):
		return upper
	case unicode.IsLetter(c) || unicode.IsMark(c):
		return lower
	}
	return other
}

// plain returns s without accents, and with one form of what Unicode has several for.
func plain(s string) string {
	if !strings.ContainsFunc(s, func(c rune) bool { return c >= utf8.RuneSelf }) {
		return s
	}
	return norm.NFC.String(strings.Map(func(c rune) rune {
		if 0x300 <= c && c <= 0x36f || c == 0xfe0f { // the marks of other scripts tell words apart
			return -1
		}
		return c
	}, norm.NFKD.String(s)))
}

// add appends s. Its first byte has the marks first, and all have area.
func (t *text) add(s string, first, area byte) {
	s = plain(s[:min(len(s), max(maxText-len(t.bytes), 0))])
	last := other
	for i, c := range s {
		now := classOf(c)
		if now == other {
			last = other
			continue
		}
		starts := now == unspaced || now != last && (last != upper || now != lower)
		if last == upper && now == upper { // the S of HTTPServer, but not the D of IDs
			rest := s[i+utf8.RuneLen(c):]
			starts = len(rest) > 1 && classOf(rune(rest[0])) == lower && classOf(rune(rest[1])) == lower
		}
		if n := len(t.bytes); now == digit && last == other && n > 0 && classOf(rune(t.bytes[n-1])) == digit {
			t.bytes, t.marks = append(t.bytes, '.'), append(t.marks, area|first|startsWord)
		}
		at := len(t.bytes)
		if c < utf8.RuneSelf {
			t.bytes = append(t.bytes, byte(c)|0x20) // digits have that bit already
		} else {
			t.bytes = append(t.bytes, folder.String(string(c))...)
		}
		for range len(t.bytes) - at {
			t.marks = append(t.marks, area)
		}
		if starts {
			t.marks[at] |= first | startsWord
		}
		first, last = 0, now
	}
}

// folder has no state, unlike most Casers.
var folder = cases.Fold()

func (t *text) endField() {
	t.bytes, t.marks = append(t.bytes, '\n'), append(t.marks, startsWord|startsUnit)
}

// addPath appends that of a file or a folder.
func (t *text) addPath(path string) {
	at := strings.LastIndexByte(strings.TrimSuffix(path, "/"), '/') + 1
	stem, ending, _ := strings.Cut(path[at:], ".")
	t.add(path[:at], startsUnit, 0)
	t.add(stem, startsUnit, inName)
	t.add(ending, startsUnit, inName)
	t.endField()
}

// addFields appends names, lines, or pairs as key=value.
func (t *text) addFields(fields ...string) {
	for _, field := range fields {
		if len(t.bytes) >= maxText {
			return
		}
		key, value, _ := strings.Cut(field, "=")
		t.add(key, startsUnit, inName)
		t.add(value, startsUnit, inName)
		t.endField()
	}
}
