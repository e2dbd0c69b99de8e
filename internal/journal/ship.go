package journal

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/kv"
)

// Spiller moves bulky values out of rows and into objects of their own.
type Spiller interface {
	// Spill is given the changed rows, in key order. It may write journaled rows
	// through db, and returns the value that the journal must record for each
	// key that it wrote or that must differ from the snapshot's.
	Spill(ctx context.Context, db kv.Store, rows iter.Seq2[kv.Pair, error]) ([]kv.Pair, error)
}

// Run ships until ctx ends, whenever leads says that this server is the one to.
// That only spares work: the head row and create-if-absent keep any number safe.
func (j *Journal) Run(ctx context.Context, spiller Spiller, leads func() bool) {
	tick := time.NewTicker(j.config.Interval)
	defer tick.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-j.hurry:
		}
		if !leads() {
			continue
		}
		err := j.Ship(ctx, spiller)
		switch {
		case errors.Is(err, ErrFenced):
			j.log.Error("this server takes no more writes", "error", err)
			return
		case err != nil && !failing && ctx.Err() == nil:
			j.log.Error("cannot ship to the bucket; changes are safe in the database and will be tried again", "error", err)
		case err == nil && failing:
			j.log.Info("shipping to the bucket works again")
		}
		failing = err != nil
	}
}

// Ship writes all that the outbox holds now to the bucket.
func (j *Journal) Ship(ctx context.Context, spiller Spiller) error {
	_, err := j.ship(ctx, spiller, false)
	return err
}

// ship returns the shipment that succeeded. With forCheckpoint that has written a
// segment, however empty, and its snapshot is the caller's to close.
func (j *Journal) ship(ctx context.Context, spiller Spiller, forCheckpoint bool) (*shipment, error) {
	j.shipping.Lock()
	defer j.shipping.Unlock()
	for attempt := 0; ; attempt++ {
		j.mu.Lock()
		before := j.backlog
		j.mu.Unlock()
		s := &shipment{j: j, forCheckpoint: forCheckpoint}
		err := s.run(bucket.Urgent(ctx), spiller)
		if errors.Is(err, kv.ErrConflict) { // another server has shipped meanwhile
			if err = kv.Backoff(ctx, attempt); err == nil {
				continue
			}
		}
		j.mu.Lock()
		if s.measured {
			j.backlog += s.weight - before
		}
		j.advance(err)
		j.mu.Unlock()
		if err != nil || !s.again {
			return s, err
		}
	}
}

// shipment is one attempt at one segment.
type shipment struct {
	j             *Journal
	forCheckpoint bool
	number        int64 // of its segment
	outbox
	measured bool // outbox.weight is what is still unshipped
	again    bool // the segment was there from an earlier attempt
	snap     kv.Snapshot
	moved    []kv.Pair // sorted; they replace the snapshot's rows
}

func (s *shipment) run(ctx context.Context, spiller Spiller) (err error) {
	j, start := s.j, time.Now()
	if s.snap, err = j.Snapshot(ctx); err != nil {
		return err
	}
	defer func() {
		if s.snap != nil && (err != nil || s.again || !s.forCheckpoint) {
			s.snap.Close()
		}
	}()
	h, stored, err := readHead(ctx, s.snap)
	if err != nil {
		return err
	}
	if s.outbox, err = readOutbox(ctx, s.snap); err != nil {
		return err
	}
	s.measured = true // first, so that writers slow down even if the bucket cannot be reached
	if err := j.verifyAfterPause(ctx); err != nil {
		return err
	}
	if len(s.rows) == 0 && !s.forCheckpoint {
		s.snap.Close()
		s.snap = nil
		return j.probe(ctx, h)
	}
	if s.moved, err = spiller.Spill(ctx, spillStore{j.Store, s}, s.read(ctx, s.keys)); err != nil {
		return err
	}
	slices.SortFunc(s.moved, func(a, b kv.Pair) int { return bytes.Compare(a.Key, b.Key) })

	// This write is also the barrier: the snapshot may show batches that were
	// not durable yet, and only durable state may be shipped.
	if h.attempt.IsZero() {
		h.attempt = digest.NewToken()
	}
	if stored, err = j.setHead(ctx, stored, h, nil); err != nil {
		return err
	}
	segment := file{segmentDir, h.last + 1, h.attempt}
	size, err := segment.write(ctx, j.bucket, s.clears, s.withMoved(s.read(ctx, slices.DeleteFunc(s.keys, s.isMoved))))
	if s.again = errors.Is(err, bucket.ErrExists); s.again {
		// Ours, but of an older snapshot: count it, and ship the outbox again.
		err, s.rows = j.confirm(ctx, segment), nil
	}
	if err != nil {
		return err
	}
	h.last, h.attempt, h.since = segment.number, digest.Token{}, h.since+size
	due := !s.again && (s.forCheckpoint || j.checkpointDue(h))
	if due {
		h.checkpoint, h.since, h.before = h.last, 0, h.before+h.since
	}
	if _, err := j.setHead(ctx, stored, h, s.rows); err != nil {
		return err
	}
	if !s.again {
		s.weight, j.probed = 0, start
	}
	if s.number = h.last; due && !s.forCheckpoint {
		j.startCheckpoint(ctx, *s)
		s.snap = nil
	}
	return nil
}

func (s *shipment) isMoved(key []byte) bool {
	_, found := slices.BinarySearchFunc(s.moved, key, func(row kv.Pair, key []byte) int { return bytes.Compare(row.Key, key) })
	return found
}

// read yields the snapshot's rows for some keys.
func (s *shipment) read(ctx context.Context, all [][]byte) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		for keys := range slices.Chunk(all, kv.ManyKeys) {
			values, err := s.snap.GetMany(ctx, keys)
			if err != nil {
				yield(kv.Pair{}, err)
				return
			}
			for i, key := range keys {
				if !yield(kv.Pair{Key: key, Value: values[i]}, nil) {
					return
				}
			}
		}
	}
}

// withMoved lays s.moved over rows.
func (s *shipment) withMoved(rows iter.Seq2[kv.Pair, error]) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		moved := s.moved
		for row, err := range rows {
			replaced := false
			for err == nil && len(moved) > 0 && bytes.Compare(moved[0].Key, row.Key) <= 0 {
				if !yield(moved[0], nil) {
					return
				}
				replaced, moved = bytes.Equal(moved[0].Key, row.Key), moved[1:]
			}
			if !replaced && !yield(row, err) || err != nil {
				return
			}
		}
		for i := 0; i < len(moved) && yield(moved[i], nil); {
			i++
		}
	}
}

// spillStore is the database as the Spiller sees it. Its changes are noted like
// any other, in case the shipment fails, but never wait for the backlog; and as
// the segment records them, their notes count as shipped with it.
type spillStore struct {
	kv.Store
	s *shipment
}

func (db spillStore) Apply(ctx context.Context, b *kv.Batch) error {
	noted, _ := withNote(b)
	err := db.Store.Apply(ctx, noted)
	if err == nil && noted != b {
		db.s.rows = append(db.s.rows, noted.Writes[len(noted.Writes)-1].Key)
	}
	return err
}
