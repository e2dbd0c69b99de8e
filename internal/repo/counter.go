package repo

import (
	"context"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// Count moves a counter that all branches share, and returns where it then stands. One starts
// at 0, as it does after a recovery. Its row is that number, as an int.
func (r *Repo) Count(ctx context.Context, name string, move func(int64) int64) (n int64, _ error) {
	err := r.Update(ctx, func(tx *kv.Txn) (err error) {
		tx.Batch.Lazy = true // whatever stores the number makes it durable
		n, err = CountIn(ctx, tx, r.key(keyspace.Counters, []byte(name)), move)
		return err
	})
	return n, err
}

// CountIn is Count in a transaction of Update, for a counter that another package keeps under a key of its own.
func CountIn(ctx context.Context, tx *kv.Txn, key []byte, move func(int64) int64) (n int64, _ error) {
	row, err := tx.Get(ctx, key)
	if row != nil {
		in := codec.NewReader(row)
		n = in.Int()
		err = in.Done("a counter")
	}
	var w codec.Writer
	n = move(n)
	w.Int(n)
	tx.Put(key, w)
	return n, err
}
