package journal

import (
	"context"
	"errors"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// Restore fills db's journaled tables from the bucket, in place of what they
// hold. It ends by taking the next segment for itself, so that the old database,
// should it still be running, can ship no more. After an error db is unfit for
// use until a Restore succeeds.
func Restore(ctx context.Context, b bucket.Bucket, db kv.Store) error {
	apply := func(batch *kv.Batch) error {
		batch.Lazy = true
		return db.Apply(ctx, batch)
	}
	if err := apply(&kv.Batch{Clears: []kv.Range{keyspace.AllJournaled()}}); err != nil {
		return err
	}
	checkpoint, err := lastNumber(ctx, b, checkpointDir)
	if err == nil && checkpoint > 0 {
		err = (&file{dir: checkpointDir, number: checkpoint}).read(ctx, b, apply)
	}
	if err != nil {
		return err
	}
	h := head{last: checkpoint, checkpoint: checkpoint}
	for fenced := false; !fenced; {
		last, err := lastNumber(ctx, b, segmentDir)
		for ; err == nil && h.last < last; h.last++ {
			err = (&file{dir: segmentDir, number: h.last + 1}).read(ctx, b, apply)
		}
		if errors.Is(err, bucket.ErrNotFound) {
			return fault.New(fault.Damaged, "the journal has a gap: %w", err)
		}
		if err != nil {
			return err
		}
		_, err = file{segmentDir, h.last + 1, digest.NewToken()}.write(ctx, b, nil, func(func(kv.Pair, error) bool) {})
		if fenced = err == nil; !fenced && !errors.Is(err, bucket.ErrExists) {
			return err
		}
	}
	h.last++
	var done kv.Batch
	done.Put(keyspace.Journal.Key(), h.encode())
	return db.Apply(ctx, &done)
}
