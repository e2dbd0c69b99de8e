package store

import (
	"context"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// This file is what writers and a collection agree on. Every batch that makes
// something depend on stored data checks the store's row, so it falls wholly
// before or after the raising of the epoch. What came before, the collection
// finds by marking. What comes after has stamped its packs, lifted the sentences
// on the rows that it wrote, and left a root for any older ones that it refers to.

// storeRow is the row of a store:
//
//	uint epoch | collecting (1 byte) | uint horizon | uint purge | time begun | bytes namespace
type storeRow struct {
	epoch      int64
	collecting bool
	// horizon is the epoch before which sentences may have been carried out.
	horizon int64
	// purge is the epoch of a purge whose bytes may still be there, or 0.
	purge     int64
	begun     time.Time // when the last collection was, or the store was made
	namespace string    // where its packs lie; empty for the server's own bucket
}

func (row storeRow) encode() []byte {
	var w codec.Writer
	w.Uint(row.epoch)
	w.Bool(row.collecting)
	w.Uint(row.horizon)
	w.Uint(row.purge)
	w.Time(row.begun)
	w.Text(row.namespace)
	return w
}

// nextSentences returns the first epoch in which sentences may yet be passed.
func (row storeRow) nextSentences() int64 {
	if row.collecting {
		return row.epoch
	}
	return row.epoch + 1
}

// ErrNoStore means that a store has been collected, after its last repository was deleted.
var ErrNoStore = fault.New(fault.NotFound, "repository not found: it has been deleted, and its data collected")

func (s Store) row(ctx context.Context, from kv.Reader) (storeRow, error) {
	stored, err := from.Get(ctx, s.key(keyspace.Stores, nil))
	if err != nil {
		return storeRow{}, err
	}
	if stored == nil {
		return storeRow{}, ErrNoStore
	}
	return decodeStoreRow(s.id, stored)
}

func decodeStoreRow(id digest.Token, stored []byte) (storeRow, error) {
	r := codec.NewReader(stored)
	row := storeRow{r.Uint(), r.Bool(), r.Uint(), r.Uint(), r.Time(), r.Text()}
	if r.Failed() {
		return storeRow{}, r.Done("the row of store " + id.String())
	}
	return row, nil
}

// Kind says what an Item's id names.
type Kind byte

// The kinds of Item.
const (
	ContentKind Kind = iota + 1 // a content, or a plain object by its PlainID
	NodeKind
	CommitKind
	StoreKind // the store itself, once it has no repository; as a root, all that it holds
)

// Item is something that a collection keeps or removes.
type Item struct {
	Kind Kind
	ID   digest.ID
}

// Key is its kind and its id.
func (it Item) Key() []byte { return append([]byte{byte(it.Kind)}, it.ID[:]...) }

// ReadItem undoes Key.
func ReadItem(r *codec.Reader) Item { return Item{Kind(r.Byte()), r.ID()} }

// Keep declares that tx makes a new reference to old data, which it has read
// in tx's snapshot: a copy, a revert, a tag, a branch from an old commit. A running
// collection then keeps those roots, with all beneath them.
func (s Store) Keep(ctx context.Context, tx *kv.Txn, roots ...Item) error {
	row, err := s.row(ctx, tx)
	for i := 0; row.collecting && i < len(roots); i++ {
		tx.Put(s.key(keyspace.Roots, roots[i].Key()), nil)
	}
	return err
}

// Interrupt makes tx end any running collection, whose decisions it outdates.
func (s Store) Interrupt(ctx context.Context, tx *kv.Txn) error {
	row, err := s.row(ctx, tx)
	if row.collecting {
		row.collecting = false
		s.setRow(tx, row)
	}
	return err
}

func (s Store) setRow(tx *kv.Txn, row storeRow) {
	tx.Put(s.key(keyspace.Stores, nil), row.encode())
	tx.Batch.Clears = append(tx.Batch.Clears, keyspace.Roots.Prefix(s.id[:]))
}

// Collection is one run of the collector over a store.
type Collection struct {
	s              Store
	epoch, horizon int64
}

// ErrSuperseded means that a collection may do no more.
var ErrSuperseded = fault.New(fault.Conflict, "another collection or a purge has taken over, or the retention rules have changed; run it again")

// BeginCollection raises the epoch. The caller marks only after it returns, and must
// call End. now is what Status is to say.
func (s Store) BeginCollection(ctx context.Context, now time.Time) (Collection, error) {
	c := Collection{s: s}
	err := kv.Swap(ctx, s.db, func(tx *kv.Txn) error {
		row, err := s.row(ctx, tx)
		row.epoch++
		c.epoch, row.collecting, row.begun = row.epoch, true, now
		s.setRow(tx, row)
		return err
	})
	if err != nil {
		return c, err
	}
	// A lease that is taken from here on starts at this epoch.
	return c, c.update(ctx, func(tx *kv.Txn, row storeRow) error {
		_, since, err := s.leases(ctx, tx)
		if c.horizon = c.epoch; since != 0 {
			c.horizon = min(since, c.epoch)
		}
		row.horizon = max(row.horizon, c.horizon)
		tx.Put(s.key(keyspace.Stores, nil), row.encode())
		return err
	})
}

// update runs fn in a transaction that commits only while c is the store's
// current collection.
func (c Collection) update(ctx context.Context, fn func(*kv.Txn, storeRow) error) error {
	return kv.Update(ctx, c.s.db, func(tx *kv.Txn) error {
		row, err := c.s.row(ctx, tx)
		if err != nil {
			return err
		}
		if row.epoch != c.epoch || !row.collecting {
			return ErrSuperseded
		}
		return fn(tx, row)
	})
}

// End tells writers that they need leave no more roots. Its success also proves that
// no other collection has begun since this one did.
func (c Collection) End(ctx context.Context) error {
	return c.update(ctx, func(tx *kv.Txn, row storeRow) error {
		row.collecting = false
		c.s.setRow(tx, row)
		return nil
	})
}
