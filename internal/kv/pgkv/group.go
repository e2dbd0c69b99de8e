package pgkv

import (
	"context"
	"errors"
	"time"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
)

const (
	// writeLanes is how many groups of batches are under way at once.
	writeLanes = 2
	// A batch may join a group if it has up to so many rows and bytes.
	maxGroupedRows, maxGroupedSize = 64, 128 << 10
	// groupPatience is how long a group waits for a lock. It is short, as most of its batches have nothing to do with that lock.
	groupPatience = 100 * time.Millisecond
)

// errAlone tells a batch that nothing of it was written, and that it must go by itself.
var errAlone = errors.New("pgkv: the batch cannot go in a group")

func isSmall(b *kv.Batch) bool {
	if len(b.Counts)+len(b.Clears) > 0 || len(b.Checks)+len(b.Writes) > maxGroupedRows {
		return false
	}
	size := 0
	for _, row := range b.Writes {
		size += len(row.Value)
	}
	return size <= maxGroupedSize
}

// group is batches that make one. It has the effect of applying them in the order in which they joined.
type group struct {
	kv.Batch
	checked map[string][]byte
	written map[string]bool
}

// join adds b, unless that depends on what the group writes, or expects of a row something else than the group does.
func (g *group) join(b *kv.Batch) bool {
	for _, c := range b.Checks {
		if value, found := g.checked[string(c.Key)]; g.written[string(c.Key)] || found && !kv.Same(value, c.Value) {
			return false
		}
	}
	for _, c := range b.Checks {
		// A batch that expects two values of one row keeps both checks, and so fails.
		if value, found := g.checked[string(c.Key)]; !found || !kv.Same(value, c.Value) {
			g.checked[string(c.Key)] = c.Value
			g.Checks = append(g.Checks, c)
		}
	}
	for _, row := range b.Writes {
		g.written[string(row.Key)] = true
	}
	g.Writes = append(g.Writes, b.Writes...)
	return true
}

// applyGroup applies as many of the batches as it can in one call and one commit, and returns each one's outcome.
// Its own error is for the batches that wait behind these.
func (s *Store) applyGroup(batches []*kv.Batch) ([]error, error) {
	g := group{checked: map[string][]byte{}, written: map[string]bool{}}
	outcomes, members := make([]error, len(batches)), 0
	for i, b := range batches {
		if g.join(b) {
			members++
		} else {
			outcomes[i] = errAlone
		}
	}
	err := s.apply(context.Background(), &g.Batch, groupPatience)
	if errors.Is(err, errLocked) || errors.Is(err, kv.ErrConflict) && members > 1 {
		err = errAlone
	}
	for i := range outcomes {
		if outcomes[i] == nil {
			outcomes[i] = err
		}
	}
	if errors.Is(err, kv.ErrUncertain) || fault.KindOf(err) == fault.Unavailable {
		return outcomes, errSilent
	}
	return outcomes, nil
}
