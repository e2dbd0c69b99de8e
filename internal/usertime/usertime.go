// Package usertime reads a time as users write it, the same in a ref's @{} and
// in a flag.
package usertime

import (
	"strings"
	"time"
)

var layouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

// Parse reads a date, with or without a time of day. Without a zone it is in UTC.
func Parse(text string) (time.Time, bool) {
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
