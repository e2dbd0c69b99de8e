package journal

import (
	"bytes"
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
		if err == nil && h.last < last {
			err, h.last = replay(ctx, b, h.last+1, last, apply), last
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

// Most segments are tiny, and a request to a cloud takes far longer than applying one.
const (
	replayAhead  = 32
	smallSegment = 512 << 10
)

// replay applies a run of segments in order, and fetches the small ones ahead.
func replay(ctx context.Context, b bucket.Bucket, first, last int64, apply func(*kv.Batch) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var ahead []chan []byte // each gives all of a segment, or nil
	for next, wanted := first, first; next <= last; next, ahead = next+1, ahead[1:] {
		for ; wanted <= last && len(ahead) < replayAhead; wanted++ {
			fetched, key := make(chan []byte, 1), fileKey(segmentDir, wanted)
			ahead = append(ahead, fetched)
			go func() {
				data, err := bucket.Get(ctx, b, key, smallSegment)
				if err != nil || len(data) == smallSegment {
					data = nil
				}
				fetched <- data
			}()
		}
		var err error
		if segment, data := (&file{dir: segmentDir, number: next}), <-ahead[0]; data != nil {
			err = segment.decode(bytes.NewReader(data), fileKey(segmentDir, next), apply)
		} else {
			err = segment.read(ctx, b, apply)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
