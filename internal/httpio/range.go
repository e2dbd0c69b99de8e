package httpio

import (
	"strconv"
	"strings"
)

// Range is a stretch of an object.
type Range struct {
	Offset, Length int64
}

// RangeResult says what a Range header came to.
type RangeResult int

// The results of ParseRange.
const (
	Whole         RangeResult = iota // there is no header
	Partial                          // it names bytes that exist
	Unsatisfiable                    // it names none
	Malformed                        // it is not one range of bytes
)

// ParseRange applies a Range header to an object of the given size. Unless the
// result is Partial, the range is the whole object.
func ParseRange(header string, size int64) (Range, RangeResult) {
	all := Range{0, size}
	if header == "" {
		return all, Whole
	}
	spec, isBytes := strings.CutPrefix(header, "bytes=")
	from, to, hasDash := strings.Cut(strings.TrimSpace(spec), "-")
	first, hasFirst := position(from)
	last, hasLast := position(to)
	switch {
	case !isBytes || !hasDash || !hasFirst && from != "" || !hasLast && to != "" || !hasFirst && !hasLast || hasFirst && hasLast && last < first:
		return all, Malformed
	case !hasFirst:
		first, last = max(size-last, 0), size-1
	case !hasLast:
		last = size - 1
	}
	if first >= size {
		return all, Unsatisfiable
	}
	return Range{first, min(last, size-1) - first + 1}, Partial
}

// position reads a run of digits. One too large for int64 lies past any object.
func position(digits string) (int64, bool) {
	if digits == "" || strings.Trim(digits, "0123456789") != "" {
		return 0, false
	}
	n, _ := strconv.ParseInt(digits, 10, 64) // saturates
	return n, true
}

// ContentRange returns the Content-Range header of a partial reply.
func (r Range) ContentRange(size int64) string {
	return "bytes " + strconv.FormatInt(r.Offset, 10) + "-" + strconv.FormatInt(r.Offset+r.Length-1, 10) + "/" + strconv.FormatInt(size, 10)
}

// NoRange returns the Content-Range header of a 416.
func NoRange(size int64) string { return "bytes */" + strconv.FormatInt(size, 10) }
