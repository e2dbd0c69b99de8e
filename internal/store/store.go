// Package store keeps what is immutable and named by its hash: tree nodes and
// the contents of files. Both are rows in the database that either hold the
// bytes, until the shipper moves them, or point into packs in the bucket.
//
// Writers gather what they add in a Draft and publish it in the same batch as
// the row that refers to it. Readers check every byte against its hash.
package store

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/lru"
	"varve.example/varve/internal/pack"
)

const (
	footerCacheSize   = 32 << 20
	repinnedCacheSize = 8 << 20
	rememberedPacks   = 16 << 10
)

// Stores is all the stores in one database.
type Stores struct {
	db       kv.Store
	homes    Homes
	footers  *lru.Cache[footerKey, *pack.Index]
	packRows *lru.Cache[digest.Token, packRow] // as they last were
	kept     *lru.Cache[keptKey, kept]
	repinned *lru.Cache[string, verdict]
	// These say when a site or namespace last failed the shipper, and a reader of nodes.
	shunned, stalled *lru.Cache[string, time.Time]
	transfers        *budget
	lastPurge        *atomic.Value // the stamp under which kept was last emptied
	log              *slog.Logger
}

// New returns the stores in db.
func New(db kv.Store, homes Homes, log *slog.Logger) *Stores {
	return &Stores{
		db: db, homes: homes, log: log, lastPurge: &atomic.Value{}, transfers: &budget{size: cmp.Or(homes.TransferMemory, DefaultTransferMemory)},
		footers: lru.New[footerKey, *pack.Index](footerCacheSize), repinned: lru.New[string, verdict](repinnedCacheSize),
		kept: lru.New[keptKey, kept](keptCacheSize), packRows: lru.New[digest.Token, packRow](rememberedPacks),
		shunned: lru.New[string, time.Time](1024), stalled: lru.New[string, time.Time](1024),
	}
}

// Homes returns where the stores may lie.
func (s *Stores) Homes() Homes { return s.homes }

// Store is the unit of sharing and of collection: a repository and its forks
// use one, and nothing is shared between two.
type Store struct {
	*Stores
	id        digest.Token
	namespace string
	home      home
	trusts    bool // see trusting
}

// Open returns the store that Create made.
func (s *Stores) Open(id digest.Token, namespace string) Store {
	return Store{Stores: s, id: id, namespace: namespace, home: s.homes.of(namespace)}
}

// Find is Open for a caller who has only the id.
func (s *Stores) Find(ctx context.Context, id digest.Token) (Store, error) {
	row, err := Store{Stores: s, id: id}.row(ctx, s.db)
	return s.Open(id, row.namespace), err
}

// Create adds an empty store in tx and returns its id. namespace is from Locate.
func Create(tx *kv.Txn, namespace string) digest.Token {
	id := digest.NewToken()
	tx.Put(keyspace.Stores.Key(id[:]), storeRow{begun: time.Now(), namespace: namespace}.encode())
	return id
}

// Probe checks that the server can write to a namespace that Locate gave.
func (s *Stores) Probe(ctx context.Context, namespace string) error {
	b, key := s.homes.of(namespace), "probes/"+digest.NewToken().String()
	if err := bucket.Put(ctx, b, key, nil, bucket.Replace); err != nil {
		return err
	}
	return b.Delete(ctx, key)
}

// ID returns the store's token.
func (s Store) ID() digest.Token { return s.id }

func (s Store) key(table keyspace.Table, name []byte) []byte { return table.Key(s.id[:], name) }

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
	loc, err := decodeLocation(id, value)
	if loc.gone != nil {
		return location{}, loc.gone
	}
	return loc, err
}
