// Package display words values for people, in the same way in a terminal and on a page.
package display

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// ShortID is as much of a commit id as listings show.
func ShortID(id string) string { return id[:min(len(id), 12)] }

// ShortRef shortens a ref that is a whole commit id.
func ShortRef(ref string) string {
	if len(ref) == 64 && strings.Trim(ref, "0123456789abcdef") == "" {
		return ShortID(ref)
	}
	return ref
}

// Subject returns the first line of a commit's message.
func Subject(message string) string {
	line, _, _ := strings.Cut(message, "\n")
	return strings.TrimSuffix(line, "\r")
}

// Bytes writes a size, as in "1.5 MiB".
func Bytes(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, units := float64(n)/1024, "KMGTPE"
	for size >= 1023.95 { // which would be rounded to 1024.0
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}

// Inert puts a ' before text that a spreadsheet would run as a formula.
func Inert(text string) string {
	if text == "" || !strings.ContainsRune("=+-@\t\r", rune(text[0])) {
		return text
	}
	if _, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return text
	}
	return "'" + text
}

// CSVField quotes text where CSV needs that. Empty text is quoted too, which tells it from null.
func CSVField(text string) string {
	if text == "" || strings.ContainsAny(text, ",\"\r\n") {
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}
