package plot

import (
	"html"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"
)

// escape returns text as XML. What XML forbids, and what would reorder the text around it, becomes U+FFFD.
func escape(text string) string {
	return html.EscapeString(strings.Map(func(r rune) rune {
		switch {
		case r == '\t' || r == '\n' || r == '\r':
			return ' '
		case unicode.IsControl(r) || r == 0xFFFE || r == 0xFFFF || unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text))
}

// cells does not depend on the server's locale, as runewidth's default does.
var cells = &runewidth.Condition{}

// advance estimates a character's width in a label. The reader's font is unknown, so it errs on the wide side.
func advance(r rune) float64 {
	em := 0.62
	switch {
	case strings.ContainsRune(" .,:;'|!iIjl·", r):
		em = 0.32
	case strings.ContainsRune("()[]-/frt", r):
		em = 0.4
	case strings.ContainsRune("mwMW@%…—жмшщюыфЖМШЩЮЫФ\uFFFD", r) || unicode.IsControl(r):
		em = 1
	case unicode.Is(unicode.Mn, r):
		em = 0.1 // not nothing, or any number of them would fit
	case cells.RuneWidth(r) == 2:
		em = 1.1
	case unicode.IsUpper(r):
		em = 0.72
	}
	return em * labelSize
}

func textWidth(text string) (sum float64) {
	for _, r := range text {
		sum += advance(r)
	}
	return sum
}

func widest(texts []string) (most float64) {
	for _, text := range texts {
		most = max(most, textWidth(text))
	}
	return most
}

// shorten cuts the middle out of text that is wider than room, since paths and codes often differ only at their ends.
func shorten(text string, room float64) string {
	if textWidth(text) <= room+0.01 {
		return text
	}
	runes := []rune(text)
	head, tail := 0, len(runes)
	room -= advance('…')
	for used := 0.0; tail > 0 && used+advance(runes[tail-1]) <= room/3; tail-- {
		used += advance(runes[tail-1])
	}
	for room -= textWidth(string(runes[tail:])); head < tail && advance(runes[head]) <= room; head++ {
		room -= advance(runes[head])
	}
	return strings.TrimSpace(string(runes[:head])) + "…" + strings.TrimSpace(string(runes[tail:]))
}
