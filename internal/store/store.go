// Package store keeps what is immutable and named by its hash: tree nodes and
// the contents of files. Both are rows in the database that either hold the
// bytes, until the shipper moves them, or point into packs in the bucket.
//
// Writers gather what they add in a Draft and publish it in the same batch as
// the row that refers to it. Readers check every byte against its hash.
package store

import (
	"context"
	"log/slog"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/lru"
	"varve.example/varve/internal/pack"
)

const footerCacheSize = 32 << 20

// Stores is all the stores in one database and bucket.
type Stores struct {
	db      kv.Store
	bucket  bucket.Bucket
	footers *lru.Cache[footerKey, *pack.Index]
	log     *slog.Logger
}

// New returns the stores in db and b.
func New(db kv.Store, b bucket.Bucket, log *slog.Logger) *Stores {
	return &Stores{db, b, lru.New[footerKey, *pack.Index](footerCacheSize), log}
}

// Store is the unit of sharing and of collection: a repository and its forks
// use one, and nothing is shared between two.
type Store struct {
	*Stores
	id digest.Token
}

// Open returns the store with this id.
func (s *Stores) Open(id digest.Token) Store { return Store{s, id} }

// Create adds an empty store in tx and returns its id.
func Create(tx *kv.Txn) digest.Token {
	id := digest.NewToken()
	tx.Put(keyspace.Stores.Key(id[:]), storeRow{}.encode())
	return id
}

func (s Store) key(table keyspace.Table, name []byte) []byte { return table.Key(s.id[:], name) }

// Node returns the bytes of a tree node, checked against its id.
func (s Store) Node(ctx context.Context, id digest.ID) ([]byte, error) {
	loc, err := s.location(ctx, keyspace.Nodes, "tree node", id)
	if err != nil {
		return nil, err
	}
	data, sum := loc.inline, digest.ID{}
	switch {
	case data != nil:
		sum = digest.Of(data)
	case len(loc.extents) == 1:
		if data, sum, err = s.readChunk(ctx, loc.extents[0]); err != nil {
			return nil, fault.New(fault.KindOf(err), "tree node %s: %w", id, err)
		}
	}
	if sum != id {
		return nil, fault.New(fault.Damaged, "tree node %s is damaged: its bytes do not match their hash", id)
	}
	return data, nil
}

// location reads the row of a node or content that something refers to, so
// that its absence is damage.
func (s Store) location(ctx context.Context, table keyspace.Table, what string, id digest.ID) (location, error) {
	value, err := s.db.Get(ctx, s.key(table, id[:]))
	if err != nil {
		return location{}, err
	}
	if value == nil {
		return location{}, fault.New(fault.Damaged, "%s %s is missing from the database", what, id)
	}
	return decodeLocation(id, value)
}
