// Package lock keeps the locks that Git LFS takes on the paths of a Git repository. They
// bind only its clients, and have nothing to do with the paths of Varve's own branches.
package lock

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
)

const (
	// MaxLocks is how many a repository may have at once.
	MaxLocks = 100_000
	// slotSize is how much of an id is the start of its path's SHA-256.
	slotSize = 10
)

// Lock is a user's claim to a path. Its key ends with its slot, and its row is
//
//	token id | bytes path | bytes owner | time
//
// The row whose key has no slot is how many there are, as an int.
type Lock struct {
	// ID starts with the slot, so that an id and a path both lead to the row. The rest is
	// random, so that a client's old id does not release a later lock.
	ID          digest.Token
	Path, Owner string
	Time        time.Time
}

// HeldError says which lock is in the way of another.
type HeldError struct{ Lock }

func (e *HeldError) Error() string { return fmt.Sprintf("%s is locked by %s", e.Path, e.Owner) }

// FaultKind makes it an error of the kind fault.Conflict.
func (*HeldError) FaultKind() fault.Kind { return fault.Conflict }

func slotOf(path string) []byte {
	sum := digest.Of([]byte(path))
	return sum[:slotSize]
}

func keyOf(r *repo.Repo, id digest.Token) []byte { return r.Key(keyspace.Locks, id[:slotSize]) }

func (l Lock) encode() []byte {
	var w codec.Writer
	w.Token(l.ID)
	w.Text(l.Path)
	w.Text(l.Owner)
	w.Time(l.Time)
	return w
}

func decode(row []byte) (Lock, error) {
	r := codec.NewReader(row)
	l := Lock{r.Token(), r.Text(), r.Text(), r.Time()}
	return l, r.Done("the row of a lock")
}

// count changes the number of locks.
func count(ctx context.Context, tx *kv.Txn, r *repo.Repo, by int64) error {
	n, err := repo.CountIn(ctx, tx, r.Key(keyspace.Locks), func(n int64) int64 { return max(n+by, 0) })
	if err == nil && n > MaxLocks {
		return fault.New(fault.TooLarge, "a repository may have %d locks; release some first", MaxLocks)
	}
	return err
}

// Take locks a path, or returns a HeldError, also to the user who holds it.
func Take(ctx context.Context, r *repo.Repo, path, owner string) (Lock, error) {
	if path == "" || len(path) > repo.MaxPath || !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
		return Lock{}, fault.New(fault.Invalid, "invalid path %.80q: that of a lock has 1 to %d bytes of UTF-8, and no control character", path, repo.MaxPath)
	}
	l := Lock{digest.NewToken(), path, owner, time.Now().UTC().Truncate(time.Second)}
	copy(l.ID[:], slotOf(path))
	return l, r.Update(ctx, func(tx *kv.Txn) error {
		row, err := tx.Get(ctx, keyOf(r, l.ID))
		if row != nil {
			held, err := decode(row)
			return cmp.Or[error](err, &HeldError{held})
		}
		tx.Put(keyOf(r, l.ID), l.encode())
		return cmp.Or(err, count(ctx, tx, r, 1))
	})
}

func read(ctx context.Context, get func(context.Context, []byte) ([]byte, error), r *repo.Repo, id string) (l Lock, err error) {
	token, ok := digest.ParseToken(id)
	row, err := get(ctx, keyOf(r, token))
	if row != nil {
		l, err = decode(row)
	}
	if err == nil && (!ok || row == nil || l.ID != token) {
		err = fault.New(fault.NotFound, "lock not found: %.80s", id)
	}
	return l, err
}

// Get returns the lock with an id.
func Get(ctx context.Context, r *repo.Repo, id string) (Lock, error) {
	return read(ctx, r.Rows().Get, r, id)
}

// Release removes the lock with an id, whoever holds it.
func Release(ctx context.Context, r *repo.Repo, id string) error {
	return r.Update(ctx, func(tx *kv.Txn) error {
		l, err := read(ctx, tx.Get, r, id)
		if err != nil {
			return err
		}
		tx.Delete(keyOf(r, l.ID))
		return count(ctx, tx, r, -1)
	})
}

// Query selects a page of locks. Each of its texts counts if it is set.
type Query struct {
	Path, ID string
	From     string // what List returned with the page before
	Limit    int
}

// List returns locks, in no useful order, and where the next page starts if there is one.
func List(ctx context.Context, r *repo.Repo, q Query) (found []Lock, next string, _ error) {
	from, ok := digest.ParseToken(q.From)
	if !ok && q.From != "" {
		return nil, "", fault.New(fault.Invalid, "invalid cursor %.80q: it must be the next_cursor of the page before", q.From)
	}
	keys := kv.Range{Lo: keyOf(r, from), Hi: kv.Prefix(r.Key(keyspace.Locks)).Hi}
	if id, _ := digest.ParseToken(q.ID); q.ID != "" {
		keys = kv.Prefix(keyOf(r, id))
	} else if q.Path != "" {
		keys = kv.Prefix(r.Key(keyspace.Locks, slotOf(q.Path)))
	}
	err := loop.Over(r.Rows().Scan(ctx, keys), func(row kv.Pair) error {
		l, err := decode(row.Value)
		switch {
		case err != nil, q.ID != "" && q.ID != l.ID.String(), q.Path != "" && q.Path != l.Path:
			return err
		case len(found) == q.Limit:
			next = l.ID.String()
			return loop.ErrEnough
		}
		found = append(found, l)
		return nil
	})
	return found, next, err
}
