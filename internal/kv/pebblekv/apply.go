package pebblekv

import (
	"context"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/localfs"
)

// Apply implements kv.Store.
//
// Keys are locked only until the batch is visible, not until it is durable, so
// that batches on the same key share an fsync. That is safe because Pebble has
// one log, written in the order in which batches become visible: a batch that
// relied on an earlier one is never durable without it.
func (s *Store) Apply(ctx context.Context, b *kv.Batch) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.users.Done()
	batch := s.db.NewBatch()
	defer batch.Close() //nolint:errcheck // only returns it to a pool
	if err := s.fill(ctx, batch, b); err != nil {
		return err
	}
	if err := s.publish(ctx, batch, b); err != nil || b.Lazy {
		return err
	}
	if err := batch.SyncWait(); err != nil {
		// The batch is visible but may not be durable, so nothing may be read now.
		s.log.Fatalf("write to its log: %v", explain(err))
	}
	return nil
}

// fill copies b's writes into batch, if the disk has room for them. Removals
// are how space is freed, so they alone are never refused.
func (s *Store) fill(ctx context.Context, batch *pebble.Batch, b *kv.Batch) error {
	for _, r := range b.Clears {
		if err := batch.DeleteRange(r.Lo, r.Hi, nil); err != nil {
			return err
		}
	}
	size, space := 0, s.space
	if len(b.Clears) > 0 || localfs.IsFreeing(ctx) {
		space = s.lastSpace
	}
	for _, row := range b.Writes {
		var err error
		if row.Value == nil {
			space, err = s.lastSpace, batch.Delete(row.Key, nil)
		} else {
			err = batch.Set(row.Key, row.Value, nil)
			size += len(row.Key) + len(row.Value)
		}
		if err != nil {
			return err
		}
	}
	if batch.Empty() {
		return batch.LogData(nil, nil) // Pebble would skip the fsync of an empty batch
	}
	if size == 0 {
		return nil
	}
	return space.Take(size)
}

// publish checks b's conditions and makes batch visible, as one step.
func (s *Store) publish(ctx context.Context, batch *pebble.Batch, b *kv.Batch) (err error) {
	clearsHot := slices.ContainsFunc(b.Clears, s.hot.overlaps)
	held := s.keys.lock(b, clearsHot)
	defer s.keys.unlock(&held)
	if err := s.check(ctx, b); err != nil {
		return err
	}
	if clearsHot {
		s.hot.clear()
	}
	hot := s.hotWrites(b)
	for _, row := range hot {
		s.hot.forget(s.keys.stripeOf(row.Key), row.Key)
	}
	if b.Lazy {
		err = s.db.Apply(batch, pebble.NoSync)
	} else {
		err = s.db.ApplyNoSyncWait(batch, pebble.Sync)
	}
	for i := 0; i < len(hot) && err == nil; i++ {
		s.hot.put(s.keys.stripeOf(hot[i].Key), hot[i].Key, hot[i].Value)
	}
	return err
}

// hotWrites returns the last write to each of b's hot rows.
func (s *Store) hotWrites(b *kv.Batch) (rows []kv.Pair) {
	seen := map[string]bool{}
	for _, row := range slices.Backward(b.Writes) {
		if s.hot.has(row.Key) && !seen[string(row.Key)] {
			seen[string(row.Key)], rows = true, append(rows, row)
		}
	}
	return rows
}

func (s *Store) check(ctx context.Context, b *kv.Batch) error {
	for _, want := range b.Checks {
		got, err := s.latest(want.Key, true)
		if err != nil {
			return err
		}
		if !kv.Same(got, want.Value) {
			return kv.ErrConflict
		}
	}
	for _, want := range b.Counts {
		n := 0
		for _, err := range scan(ctx, s.db, want.Range) {
			if err != nil {
				return err
			}
			if n++; n > want.N {
				break
			}
		}
		if n != want.N {
			return kv.ErrConflict
		}
	}
	return nil
}
