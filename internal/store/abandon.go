package store

import (
	"context"
	"errors"

	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// Empty removes all nodes and contents of a store that no repository has, a share at a
// time, since a shared database takes time for each row. The store's own sentence stays.
func (c Collection) Empty(ctx context.Context) error {
	s := c.s
	for _, table := range []keyspace.Table{keyspace.Nodes, keyspace.Manifests, keyspace.Samples, keyspace.Sentences} {
		rest := table.Prefix(s.id[:])
		if table == keyspace.Sentences {
			rest.Hi = s.key(table, []byte{byte(StoreKind)})
		}
		for more := true; more; {
			err := c.update(ctx, func(tx *kv.Txn, _ storeRow) error {
				more = false
				for row, err := range tx.Scan(ctx, rest) {
					if more = err == nil; more {
						share := kv.Prefix(row.Key[:min(len(row.Key), len(s.key(table, nil))+1)])
						tx.Batch.Clears, tx.Batch.Lazy = []kv.Range{share}, true
					}
					return err
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Forget removes the row of a store that is empty, and reports whether it was. The
// caller has deleted its objects.
func (s Store) Forget(ctx context.Context) (bool, error) {
	if folders, ok := s.home.Bucket.(interface{ Prune(prefix string) error }); ok {
		if err := folders.Prune(s.prefix()); err != nil {
			return false, err
		}
	}
	var b kv.Batch
	for _, table := range []keyspace.Table{keyspace.Nodes, keyspace.Manifests, keyspace.Packs, keyspace.Leases} {
		b.Counts = append(b.Counts, kv.Count{Range: table.Prefix(s.id[:])})
	}
	for _, table := range []keyspace.Table{keyspace.Samples, keyspace.Sentences, keyspace.Roots, keyspace.Targets} {
		b.Clears = append(b.Clears, table.Prefix(s.id[:]))
	}
	b.Delete(s.key(keyspace.Erasures, nil))
	b.Delete(s.key(keyspace.Stores, nil))
	err := s.db.Apply(ctx, &b)
	if errors.Is(err, kv.ErrConflict) {
		return false, nil
	}
	return err == nil, err
}
