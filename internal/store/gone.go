package store

import (
	"context"
	"fmt"
	"time"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// Epitaph stands in for the manifest of a content whose bytes have been removed, and
// for a plain object. It is the error that reading them gives. Storing the same
// content again replaces it.
type Epitaph struct {
	Purged bool
	Time   time.Time
	Reason string // follows "by"
}

func (e *Epitaph) Error() string {
	return fmt.Sprintf("its bytes were removed on %s by %s", e.Time.UTC().Format(time.DateOnly), e.Reason)
}

// FaultKind makes it an error of the kind fault.Gone.
func (*Epitaph) FaultKind() fault.Kind { return fault.Gone }

// Epitaph returns that of a content or a plain object, or nil.
func (s Store) Epitaph(ctx context.Context, id digest.ID) (*Epitaph, error) {
	row, err := s.db.Get(ctx, s.key(keyspace.Manifests, id[:]))
	if err != nil {
		return nil, err
	}
	return epitaphIn(id, row)
}

// Watch makes tx fail if any content is removed before it commits, which a root that it
// leaves would come too late to prevent. It reports whether any ever has been.
func (s Store) Watch(ctx context.Context, tx *kv.Txn) (erased bool, _ error) {
	last, err := tx.Get(ctx, s.key(keyspace.Erasures, nil))
	return last != nil, err
}

// Epitaphs is Epitaph for many, of which any may be zero.
func (s Store) Epitaphs(ctx context.Context, ids []digest.ID) ([]*Epitaph, error) {
	keys, found := make([][]byte, len(ids)), make([]*Epitaph, len(ids))
	for i, id := range ids {
		keys[i] = s.key(keyspace.Manifests, id[:])
	}
	rows, err := s.db.GetMany(ctx, keys)
	for i := 0; i < len(rows) && err == nil; i++ {
		found[i], err = epitaphIn(ids[i], rows[i])
	}
	return found, err
}

func epitaphIn(id digest.ID, row []byte) (*Epitaph, error) {
	if len(row) == 0 || row[0] != formGone {
		return nil, nil
	}
	loc, err := decodeLocation(id, row)
	return loc.gone, err
}

// Bury gives an epitaph to a content that has no row.
func (s Store) Bury(ctx context.Context, id digest.ID, e Epitaph) error {
	key := s.key(keyspace.Manifests, id[:])
	return kv.Swap(ctx, s.db, func(tx *kv.Txn) error {
		row, err := tx.Get(ctx, key)
		if row == nil {
			tx.Put(key, location{gone: &e}.encode())
			s.noteErasure(tx)
		}
		return err
	})
}

// EndPurge clears the old values of the store's manifests out of the database's files,
// has every server empty its cache, and records that the purge of an epoch is done.
// caveat says where copies may remain.
func (s Store) EndPurge(ctx context.Context, epoch int64) (caveat string, err error) {
	if caveat, err = s.db.Scrub(ctx, keyspace.Manifests.Prefix(s.id[:])); err != nil {
		return "", err
	}
	err = kv.Swap(ctx, s.db, func(tx *kv.Txn) error {
		row, err := s.row(ctx, tx)
		if row.purge == epoch {
			row.purge = 0
			tx.Put(s.key(keyspace.Stores, nil), row.encode())
		}
		stamp := digest.NewToken()
		tx.Put(keyspace.Erasures.Key(), stamp[:])
		return err
	})
	if err != nil {
		return "", err
	}
	return caveat, s.HeedPurges(ctx)
}

// HeedPurges empties the caches of contents if any server has purged since they were last emptied.
func (s *Stores) HeedPurges(ctx context.Context) error {
	stamp, err := s.db.Get(ctx, keyspace.Erasures.Key())
	if err == nil && s.lastPurge.Swap(string(stamp)) != string(stamp) {
		s.kept.Clear()
	}
	if err == nil && s.homes.Derived != nil {
		err = s.homes.Derived(stamp)
	}
	if err == nil && s.homes.Cache != nil {
		err = s.homes.Cache.WipeUnless(stamp)
	}
	return err
}

// noteErasure changes the row that Watch reads. It holds a token.
func (s Store) noteErasure(tx *kv.Txn) {
	token := digest.NewToken()
	tx.Put(s.key(keyspace.Erasures, nil), token[:])
}
