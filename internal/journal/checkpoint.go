package journal

import (
	"context"
	"errors"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
)

const (
	// segmentCost is what replaying a segment costs beside its bytes, in bytes.
	segmentCost = 64 << 10
	// maxSegments bounds the listing that each start makes. It is about a day of constant writing.
	maxSegments = 100_000
)

// checkpointDue reports whether replay would by now cost more than a new
// checkpoint, which keeps the bytes written for checkpoints in proportion to
// those written for segments.
func (j *Journal) checkpointDue(h head) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	segments := h.last - h.checkpoint
	return !j.checkpointing && segments >= j.config.CheckpointEvery && (h.since+segments*segmentCost >= h.before || segments >= maxSegments)
}

// startCheckpoint is checkpoint in the background.
func (j *Journal) startCheckpoint(ctx context.Context, s shipment) {
	set := func(running bool) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.checkpointing = running
	}
	set(true)
	j.checkpoints.Go(func() {
		defer set(false)
		if err := s.checkpoint(ctx); err != nil && ctx.Err() == nil {
			j.log.Warn("could not write a checkpoint; the segments still hold everything", "error", err)
		}
	})
}

// checkpoint writes all journaled rows as they were at a shipment's segment, then
// drops the files that this makes needless. It closes the snapshot.
func (s *shipment) checkpoint(ctx context.Context) error {
	j := s.j
	j.oneCheckpoint.Lock()
	defer j.oneCheckpoint.Unlock()
	_, err := file{checkpointDir, s.number, digest.Token{}}.write(bucket.Urgent(ctx), j.bucket, nil, s.withMoved(s.snap.Scan(ctx, keyspace.AllJournaled())))
	// Only the one whose segment it is writes a checkpoint, so one that exists is this very one.
	if s.snap.Close(); err != nil && !errors.Is(err, bucket.ErrExists) {
		return err
	}
	// The checkpoint's own segment stays: it is what fences off a shipper
	// that is one step behind.
	return errors.Join(j.dropBefore(ctx, checkpointDir, s.number), j.dropBefore(ctx, segmentDir, s.number))
}

// Checkpoint returns once no recovery can find the rows as they were before the call.
// It also proves that no other database had taken over the bucket by then.
func (j *Journal) Checkpoint(ctx context.Context, spiller Spiller) error {
	if err := j.Verify(ctx); err != nil {
		return err
	}
	s, err := j.ship(ctx, spiller, true)
	if err != nil {
		return err
	}
	return s.checkpoint(ctx)
}

func (j *Journal) dropBefore(ctx context.Context, dir string, number int64) error {
	all, err := numbers(ctx, j.bucket, dir)
	for i := 0; err == nil && i < len(all) && all[i] < number; i++ {
		err = j.bucket.Delete(ctx, fileKey(dir, all[i]))
	}
	return err
}
