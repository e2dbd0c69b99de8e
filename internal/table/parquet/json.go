package parquet

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// json returns the text of a nested cell, if it is one of the column's.
func (c *column) json(cell []byte) ([]byte, bool) {
	w := walk{render: true}
	ok := w.run(c, cell)
	return w.json, ok
}

func appendJSON(dst []byte, s *scalar, value []byte) []byte {
	if s.textual {
		return appendQuoted(dst, value)
	}
	start := len(dst)
	dst = s.text(dst, value)
	if s.bare && !bytes.ContainsAny(dst[start:], "NI") { // JSON has no NaN or Infinity
		return dst
	}
	return append(slices.Insert(dst, start, '"'), '"') // no such text needs an escape
}

// appendQuoted appends a JSON string. A byte that is not UTF-8 becomes a lone surrogate, as
// in Python, which keeps it apart from other bytes and from every character.
func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch short := strings.IndexByte("\"\\\n\r\t", text[0]); {
		case short >= 0:
			dst = append(dst, '\\', `"\nrt`[short])
		case r < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, r)
		case r == utf8.RuneError && size == 1:
			dst = fmt.Appendf(dst, `\udc%02x`, text[0])
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return append(dst, '"')
}
