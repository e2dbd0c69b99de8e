package store

import (
	"context"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// A purge may erase more than one batch holds. So it first lists its targets, each in an empty
// row under its epoch and the id, and then orders their erasure with one empty row under the
// epoch alone. From then on any later run finishes it; without an order the list is dropped.

func (c Collection) targetKey(id []byte) []byte {
	var epoch codec.Writer
	epoch.Uint(c.epoch)
	return keyspace.Targets.Key(c.s.id[:], epoch, id)
}

// Target adds contents or plain objects to those that Order is to erase.
func (c Collection) Target(ctx context.Context, ids []digest.ID) error {
	return c.update(ctx, func(tx *kv.Txn, _ storeRow) error {
		for _, id := range ids {
			tx.Put(c.targetKey(id[:]), nil)
		}
		return nil
	})
}

// Order makes the purge take effect. with adds to the transaction.
func (c Collection) Order(ctx context.Context, with func(*kv.Txn)) error {
	return c.update(ctx, func(tx *kv.Txn, row storeRow) error {
		row.purge = c.epoch
		tx.Put(c.s.key(keyspace.Stores, nil), row.encode())
		tx.Put(c.targetKey(nil), nil)
		with(tx)
		return nil
	})
}

// Erase puts an epitaph in the place of all that has been ordered, whoever uses it. The
// bytes stay until collections have run and EndPurge is called.
func (c Collection) Erase(ctx context.Context, now time.Time) error {
	var done, orders [][]byte
	var ids []digest.ID
	flush := func() error {
		defer func() { done, ids = nil, nil }()
		return c.update(ctx, func(tx *kv.Txn, _ storeRow) error {
			for _, id := range ids {
				c.s.remove(tx, Removal{Item: Item{ContentKind, id}, Epitaph: &Epitaph{Purged: true, Time: now, Reason: "a purge"}})
				c.s.noteErasure(tx)
			}
			for _, key := range done {
				tx.Delete(key)
			}
			return nil
		})
	}
	var ordered int64
	rows := keyspace.Targets.Prefix(c.s.id[:])
	for row, err := range kv.Paged(ctx, c.s.db, rows) {
		if err != nil {
			return err
		}
		key := codec.NewReader(row.Key[len(rows.Lo):])
		if epoch := key.Uint(); !key.More() {
			ordered, orders = epoch, append(orders, row.Key)
		} else if done = append(done, row.Key); epoch == ordered {
			ids = append(ids, key.ID())
		} else {
			key.ID()
		}
		if err = key.Done("a target of a purge"); err == nil && len(done) == kv.ManyKeys/2 {
			err = flush()
		}
		if err != nil {
			return err
		}
	}
	done = append(done, orders...)
	return flush()
}
