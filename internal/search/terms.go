package search

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// What a term is worth, by where it is found.
const (
	insideWord   = 1
	folderPrefix = 3
	folderWord   = 4
	namePrefix   = 5
	nameWord     = 6
	// wholeUnit is added if the terms together are all of a unit.
	wholeUnit = 4
	// minInside is the fewest bytes of a term that is found inside a word.
	minInside = 3
)

// terms is the words of a query, all of which must be found. whole is all of them in a row.
type terms struct {
	each  [][]byte
	whole []byte
}

// parseTerms splits a query at spaces and stars, but for those in double quotes.
func parseTerms(query string) (q terms) {
	quoted := false
	for _, word := range strings.FieldsFunc(query, func(c rune) bool {
		quoted = quoted != (c == '"')
		return c == '"' || !quoted && (c == '*' || unicode.IsSpace(c))
	}) {
		var t text
		if t.add(word, 0, 0); len(t.bytes) > 0 {
			q.each = append(q.each, t.bytes)
		}
	}
	var t text
	t.add(query, 0, 0)
	q.whole = t.bytes
	return q
}

// places visits where a term starts and ends in a text, until visit returns false.
func (t text) places(term []byte, visit func(start, end int) bool) {
	for at := 0; ; at++ {
		i := bytes.Index(t.bytes[at:], term)
		if at += i; i < 0 || !visit(at, at+len(term)) {
			return
		}
	}
}

// worth returns that of a term's best place in a text, or 0.
func (t text) worth(term []byte) (best int) {
	t.places(term, func(start, end int) bool {
		if t.marks[start]&startsWord != 0 {
			best = max(best, wordWorth(t.marks[start]&inName != 0, t.marks[end]&startsWord != 0))
		} else if best == 0 && len(term) >= minInside {
			best = insideWord
			for _, mark := range t.marks[start:end] {
				if mark&startsWord != 0 {
					best = 0
				}
			}
		}
		return best < nameWord
	})
	return best
}

func wordWorth(isName, isWhole bool) int {
	switch {
	case isName && isWhole:
		return nameWord
	case isName:
		return namePrefix
	case isWhole:
		return folderWord
	}
	return folderPrefix
}

// score returns how well a text matches, or 0. It depends on no other text, so it tells nothing of those.
func (q terms) score(t text) (sum int) {
	for _, term := range q.each {
		worth := t.worth(term)
		if worth == 0 {
			return 0
		}
		sum += worth
	}
	t.places(q.whole, func(start, end int) bool {
		if t.marks[start]&t.marks[end]&startsUnit == 0 {
			return true
		}
		sum += wholeUnit
		return false
	})
	return sum
}

// The most fields that a hit shows, and the most characters of each.
const maxMatches, maxShown = 10, 200

// matching returns the fields that have some term.
func (q terms) matching(fields []string) (found []string) {
	var t text
	for _, field := range fields {
		t.reset()
		t.addFields(field)
		for _, term := range q.each {
			if len(found) < maxMatches && t.worth(term) > 0 {
				found = append(found, shorten(field))
				break
			}
		}
	}
	return found
}

func shorten(s string) string {
	if s = strings.TrimSpace(s); utf8.RuneCountInString(s) > maxShown {
		return string([]rune(s)[:maxShown]) + "…"
	}
	return s
}
