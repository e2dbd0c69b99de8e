package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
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

// shortID is as much of a commit id as listings show.
func shortID(id string) string { return id[:min(len(id), 12)] }

// subject returns the first line of a commit's message, escaped.
func subject(message string) string {
	line, _, _ := strings.Cut(message, "\n")
	return escape(strings.TrimSuffix(line, "\r"))
}

// timestamp writes Unix seconds in a form that a ref's @{} takes.
func timestamp(seconds int64) string { return time.Unix(seconds, 0).UTC().Format(time.RFC3339) }

func byteSize(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, units := float64(n)/1024, "KMGTPE"
	for size >= 1023.95 { // which would be rounded to 1024.0
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
