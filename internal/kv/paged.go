package kv

import (
	"bytes"
	"context"
	"iter"
)

const (
	pageRows  = 4096
	pageBytes = 4 << 20
)

// Paged is Scan for a range that takes long. It holds no snapshot while its caller
// works, so the rows are not of one moment; but it yields each row that is there
// all the while.
func Paged(ctx context.Context, db Reader, r Range) iter.Seq2[Pair, error] {
	return func(yield func(Pair, error) bool) {
		for rest, more := r, true; more; {
			var page []Pair
			size := 0
			more = false
			for row, err := range db.Scan(ctx, rest) {
				if err != nil {
					yield(Pair{}, err)
					return
				}
				page, size = append(page, row), size+len(row.Value)
				if more = len(page) == pageRows || size >= pageBytes; more {
					rest.Lo = append(bytes.Clone(row.Key), 0)
					break
				}
			}
			for _, row := range page {
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}
