package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"varve.example/varve/internal/display"
)

// isSafe reports whether a terminal would show text as it is, on one line.
func isSafe(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsGraphic(c) })
}

// quote returns a name as it is if that is safe, and else as a Go string. No two
// names come out the same.
func quote(name string) string {
	if isSafe(name) && !strings.HasPrefix(name, `"`) {
		return name
	}
	return strconv.QuoteToGraphic(name)
}

// escape makes prose safe, with Go's escapes for the characters that are not.
func escape(text string) string {
	var b strings.Builder
	for text != "" {
		_, n := utf8.DecodeRuneInString(text)
		char := text[:n]
		if !isSafe(char) {
			char = strings.Trim(strconv.QuoteToGraphic(char), `"`)
		}
		b.WriteString(char)
		text = text[n:]
	}
	return b.String()
}

// subject returns the first line of a commit's message, escaped.
func subject(message string) string { return escape(display.Subject(message)) }

// timestamp writes Unix seconds in a form that a ref's @{} takes.
func timestamp(seconds int64) string { return time.Unix(seconds, 0).UTC().Format(time.RFC3339) }

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}

// abridge makes a recipe fit on one line.
func abridge(text string) string {
	const most = 120
	if text = strings.Join(strings.Fields(text), " "); len([]rune(text)) > most {
		text = string([]rune(text)[:most-1]) + "…"
	}
	return escape(text)
}
