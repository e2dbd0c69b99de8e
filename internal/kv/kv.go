// Package kv defines the ordered map that holds everything mutable: snapshot
// reads and conditional atomic batches, with optimistic transactions on top.
// Package kvtest has the conformance suite that every backend passes.
package kv

import (
	"bytes"
	"context"
	"errors"
	"iter"

	"varve.example/varve/internal/fault"
)

var (
	// ErrConflict means that a batch's condition failed and nothing was written.
	ErrConflict = errors.New("kv: a condition of the batch failed")
	// ErrUncertain means that a batch may or may not have been applied.
	ErrUncertain = fault.ErrUncertain
	// ErrClosed is returned by a closed store.
	ErrClosed = fault.New(fault.Unavailable, "the database is closed")
)

// Pair is a row. A nil Value stands for an absent row; a stored value is never
// nil, though it may be empty.
type Pair struct {
	Key, Value []byte
}

// Same reports whether two values are equal. An empty one is not an absent one.
func Same(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

func isDamage(err error) bool { return fault.KindOf(err) == fault.Damaged }

// Range is the keys from Lo up to, but without, Hi.
type Range struct {
	Lo, Hi []byte
}

// Prefix returns the range of the keys that start with p. Its Hi is nil, which
// means no upper bound, if p consists of 0xff bytes only.
func Prefix(p []byte) Range {
	for i := len(p) - 1; i >= 0; i-- {
		if p[i] != 0xff {
			return Range{p, append(p[:i:i], p[i]+1)}
		}
	}
	return Range{Lo: p}
}

// Reader reads rows. The caller owns the slices that it is given. A key has 1 to
// 2,600 bytes.
type Reader interface {
	// Get returns the value under key, or nil if there is none.
	Get(ctx context.Context, key []byte) ([]byte, error)
	// GetMany is Get for each key, all as of one moment, and in one request to a
	// database that is remote.
	GetMany(ctx context.Context, keys [][]byte) ([][]byte, error)
	// Scan yields the rows of a range in key order, all as of one moment.
	// An error is the last thing yielded.
	Scan(ctx context.Context, r Range) iter.Seq2[Pair, error]
}

// GetEach is GetMany for a snapshot to which that saves nothing.
func GetEach(ctx context.Context, r Reader, keys [][]byte) (values [][]byte, err error) {
	values = make([][]byte, len(keys))
	for i := 0; i < len(keys) && err == nil; i++ {
		values[i], err = r.Get(ctx, keys[i])
	}
	return values, err
}

// Snapshot reads the store as it was at one moment. A backend may have only so
// many at once, so whoever holds one must not wait for another: see Swap.
type Snapshot interface {
	Reader
	Close()
}

// Store is an ordered map of bytes. It is safe for concurrent use.
type Store interface {
	Reader
	Snapshot(ctx context.Context) (Snapshot, error)
	// Apply writes all of b, or nothing and returns ErrConflict if one of its
	// conditions fails. Readers may see a batch before it is durable. Once
	// Apply returns nil, b and every batch visible before it survive a loss of
	// power; so an empty batch is a barrier.
	Apply(ctx context.Context, b *Batch) error
	// Scrub removes from the backend's files the values that rows of a range, which has
	// both bounds, had before the call. caveat says where copies may remain, if anywhere.
	Scrub(ctx context.Context, r Range) (caveat string, err error)
	Close() error
}

// Batch is a set of conditions and the writes that they guard.
//
// Only single keys are locked. Counts and Clears are therefore atomic against
// another batch only if that one checks or writes a key that this one writes.
type Batch struct {
	Checks []Pair  // each row must have this value, or be absent
	Counts []Count // each range must hold this many rows
	Clears []Range // removed before Writes are applied
	Writes []Pair  // a nil value removes the row; of two writes to a key the later wins

	// Lazy lets Apply return before the batch is durable. A crash may then lose
	// it, but only together with every later batch.
	Lazy bool
}

// Count is the condition that a range holds exactly N rows.
type Count struct {
	Range
	N int
}

// Put adds a write.
func (b *Batch) Put(key, value []byte) {
	if value == nil {
		value = []byte{}
	}
	b.Writes = append(b.Writes, Pair{key, value})
}

// Delete adds a removal.
func (b *Batch) Delete(key []byte) { b.Writes = append(b.Writes, Pair{Key: key}) }

// Check adds the condition that key has this value, or is absent if it is nil.
func (b *Batch) Check(key, value []byte) { b.Checks = append(b.Checks, Pair{key, value}) }
