package store

import "sync/atomic"

// DefaultTransferMemory is that of Homes without one.
const DefaultTransferMemory = 256 << 20

// budget is the memory that large reads and writes share, beyond their least needs. One that
// finds it used up goes on in small steps, so a slow client holds up nobody.
type budget struct {
	size int64
	used atomic.Int64
}

// allowance is one transfer's part of a budget.
type allowance struct {
	*budget
	held int64
}

// reach reports whether the transfer has so many bytes, which it takes if they are free. Half
// of the budget is kept for those that have nothing yet.
func (a *allowance) reach(bytes int64) bool {
	more, limit := bytes-a.held, a.size
	if a.held > 0 {
		limit /= 2
	}
	if more > 0 && a.used.Add(more) > limit {
		a.used.Add(-more)
		return false
	}
	a.held = max(a.held, bytes)
	return true
}

func (a *allowance) release() { a.used.Add(-a.held) }
