package pebblekv

import (
	"context"
	"errors"
	"iter"

	"github.com/cockroachdb/pebble/v2"

	"varve.example/varve/internal/kv"
)

// Get implements kv.Reader.
func (s *Store) Get(_ context.Context, key []byte) ([]byte, error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.users.Done()
	return s.latest(key, false)
}

// GetMany implements kv.Reader.
func (s *Store) GetMany(ctx context.Context, keys [][]byte) (values [][]byte, err error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.users.Done()
	if values, ok := s.amidHot(keys); ok {
		return values, nil
	}
	err = kv.View(ctx, s, func(snap kv.Reader) error {
		values, err = snap.GetMany(ctx, keys)
		return err
	})
	return values, err
}

// Scan implements kv.Reader.
func (s *Store) Scan(ctx context.Context, r kv.Range) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		if err := s.enter(); err != nil {
			yield(kv.Pair{}, err)
			return
		}
		defer s.users.Done()
		scan(ctx, s.db, r)(yield)
	}
}

// Snapshot implements kv.Store.
func (s *Store) Snapshot(context.Context) (kv.Snapshot, error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	number := s.snapshots.Add(1)
	s.open.Store(number, nil)
	clock := s.hot.clock.Load() // first
	return snapshot{s, s.db.NewSnapshot(), number, clock}, nil
}

type snapshot struct {
	store         *Store
	snap          *pebble.Snapshot
	number, clock int64
}

func (s snapshot) Get(_ context.Context, key []byte) ([]byte, error) {
	if value, known := s.store.hotAt(key, s.clock); known {
		return value, nil
	}
	return get(s.snap, key)
}

func (s snapshot) GetMany(ctx context.Context, keys [][]byte) ([][]byte, error) {
	return kv.GetEach(ctx, s, keys)
}

func (s snapshot) Scan(ctx context.Context, r kv.Range) iter.Seq2[kv.Pair, error] {
	return scan(ctx, s.snap, r)
}

func (s snapshot) Close() {
	_ = s.snap.Close() // only unlinks it from a list
	s.store.open.Delete(s.number)
	s.store.users.Done()
}

func get(r pebble.Reader, key []byte) ([]byte, error) {
	value, closer, err := r.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, explain(err)
	}
	out := append([]byte{}, value...)
	return out, closer.Close()
}

func scan(ctx context.Context, from pebble.Reader, r kv.Range) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		if r.Hi != nil && string(r.Lo) >= string(r.Hi) {
			return
		}
		it, err := from.NewIter(&pebble.IterOptions{LowerBound: r.Lo, UpperBound: r.Hi})
		if err != nil {
			yield(kv.Pair{}, explain(err))
			return
		}
		defer it.Close() //nolint:errcheck // repeats it.Error, which is reported below
		for it.First(); it.Valid(); it.Next() {
			value, err := it.ValueAndErr()
			if err == nil {
				err = ctx.Err()
			}
			if err != nil {
				yield(kv.Pair{}, explain(err))
				return
			}
			n := len(it.Key())
			both := append(append(make([]byte, 0, n+len(value)), it.Key()...), value...)
			if !yield(kv.Pair{Key: both[:n:n], Value: both[n:]}, nil) {
				return
			}
		}
		if err := it.Error(); err != nil {
			yield(kv.Pair{}, explain(err))
		}
	}
}
