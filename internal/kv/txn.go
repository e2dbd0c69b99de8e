package kv

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"slices"
	"time"
)

// Txn is an optimistic transaction. It reads from one snapshot, and commits
// only if every row that it read with Get is still the same.
type Txn struct {
	// Batch takes the conditions and range removals that Txn has no method for.
	Batch Batch

	db    Store
	snap  Snapshot
	seen  map[string][]byte // rows read or written, as this transaction sees them
	ahead map[string][]byte // rows that Prefetch has read
}

// Begin starts a transaction, which the caller must Close.
func Begin(ctx context.Context, db Store) (*Txn, error) {
	snap, err := db.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return &Txn{db: db, snap: snap, seen: map[string][]byte{}}, nil
}

// Get returns the value under key, the transaction's own writes included.
func (t *Txn) Get(ctx context.Context, key []byte) ([]byte, error) {
	if value, ok := t.seen[string(key)]; ok {
		return value, nil
	}
	value, ok := t.ahead[string(key)]
	if !ok {
		var err error
		if value, err = t.snap.Get(ctx, key); err != nil {
			return nil, err
		}
	}
	t.seen[string(key)] = value
	t.Batch.Check(key, value)
	return value, nil
}

// GetMany is Get for each key.
func (t *Txn) GetMany(ctx context.Context, keys [][]byte) ([][]byte, error) {
	if err := t.Prefetch(ctx, keys...); err != nil {
		return nil, err
	}
	return GetEach(ctx, t, keys)
}

// Prefetch reads rows in few requests, for later calls of Get. Only those make the transaction
// depend on a row, and meet any damage in it.
func (t *Txn) Prefetch(ctx context.Context, keys ...[]byte) error {
	unread := slices.DeleteFunc(slices.Clone(keys), func(key []byte) bool {
		_, seen := t.seen[string(key)]
		_, ahead := t.ahead[string(key)]
		return seen || ahead
	})
	for some := range slices.Chunk(unread, ManyKeys) {
		values, err := t.snap.GetMany(ctx, some)
		if isDamage(err) {
			continue
		} else if err != nil {
			return err
		}
		for i, key := range some {
			t.Assume(key, values[i])
		}
	}
	return nil
}

// Assume is Prefetch for a row that the caller has read earlier. If Get takes it and it has changed, Commit conflicts.
func (t *Txn) Assume(key, value []byte) {
	if t.ahead == nil {
		t.ahead = map[string][]byte{}
	}
	t.ahead[string(key)] = value
}

// WasAbsent reports whether Prefetch has found no row under key. The transaction does not depend on that.
func (t *Txn) WasAbsent(key []byte) bool {
	value, read := t.ahead[string(key)]
	return read && value == nil
}

// ManyKeys is how many keys to give GetMany at most, as their values may be large.
const ManyKeys = 256

// Scan reads the snapshot. It does not see the transaction's own writes, and
// what it reads is not checked at Commit.
func (t *Txn) Scan(ctx context.Context, r Range) iter.Seq2[Pair, error] {
	return t.snap.Scan(ctx, r)
}

// Unchecked returns the transaction's snapshot, for reads that need not hold
// until Commit.
func (t *Txn) Unchecked() Reader { return t.snap }

// Put sets a row.
func (t *Txn) Put(key, value []byte) {
	if value == nil {
		value = []byte{}
	}
	t.seen[string(key)] = value
	t.Batch.Put(key, value)
}

// Delete removes a row.
func (t *Txn) Delete(key []byte) {
	t.seen[string(key)] = nil
	t.Batch.Delete(key)
}

// Commit applies the transaction, or returns ErrConflict. Even one that wrote
// nothing waits until what it read is durable: its caller may be about to
// acknowledge a request because its effect was there already.
func (t *Txn) Commit(ctx context.Context) error {
	t.Close()
	return t.db.Apply(ctx, &t.Batch)
}

// Close releases the snapshot. It may be called more than once.
func (t *Txn) Close() {
	if t.snap != nil {
		t.snap.Close()
		t.snap = nil
	}
}

// Update runs fn in a transaction and commits it, again and again until it
// does not conflict or ctx ends. An error from fn ends it with nothing written.
func Update(ctx context.Context, db Store, fn func(*Txn) error) error {
	for attempt := 0; ; attempt++ {
		if err := updateOnce(ctx, db, fn); !errors.Is(err, ErrConflict) {
			return err
		}
		if err := Backoff(ctx, attempt); err != nil {
			return err
		}
	}
}

// Swap is Update without a snapshot: each read is of the latest state. It is for
// a transaction that reads only with Get, whose checks then make up for that, and
// it may run while its caller holds a snapshot.
func Swap(ctx context.Context, db Store, fn func(*Txn) error) error {
	return Update(ctx, latest{db}, fn)
}

type latest struct{ Store }

func (l latest) Snapshot(context.Context) (Snapshot, error) { return unclosed{l.Store}, nil }

type unclosed struct{ Reader }

func (unclosed) Close() {}

func updateOnce(ctx context.Context, db Store, fn func(*Txn) error) error {
	tx, err := Begin(ctx, db)
	if err != nil {
		return err
	}
	defer tx.Close()
	if err := fn(tx); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// Backoff waits before a transaction is tried again: not at all at first, then
// for a random time that grows to 50 ms.
func Backoff(ctx context.Context, attempt int) error {
	if attempt < 3 {
		return ctx.Err()
	}
	select {
	case <-time.After(rand.N(time.Duration(min(attempt, 50)) * time.Millisecond)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
