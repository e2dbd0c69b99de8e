package kvtest

import (
	"context"
	"iter"
	"maps"
	"slices"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/kv"
)

// Rows is a database for fuzzing decoders, where the goroutines of a real one
// would make coverage random. It checks no conditions and isolates nothing.
type Rows map[string][]byte

// Get implements kv.Reader.
func (m Rows) Get(_ context.Context, key []byte) ([]byte, error) { return m[string(key)], nil }

// GetMany implements kv.Reader.
func (m Rows) GetMany(ctx context.Context, keys [][]byte) ([][]byte, error) {
	return kv.GetEach(ctx, m, keys)
}

// Scan implements kv.Reader.
func (m Rows) Scan(_ context.Context, r kv.Range) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if within(r, key) && !yield(kv.Pair{Key: []byte(key), Value: m[key]}, nil) {
				return
			}
		}
	}
}

func within(r kv.Range, key string) bool {
	return key >= string(r.Lo) && (r.Hi == nil || key < string(r.Hi))
}

// Apply implements kv.Store.
func (m Rows) Apply(_ context.Context, b *kv.Batch) error {
	for _, r := range b.Clears {
		maps.DeleteFunc(m, func(key string, _ []byte) bool { return within(r, key) })
	}
	for _, row := range b.Writes {
		if m[string(row.Key)] = row.Value; row.Value == nil {
			delete(m, string(row.Key))
		}
	}
	return nil
}

// Snapshot implements kv.Store.
func (m Rows) Snapshot(context.Context) (kv.Snapshot, error) { return unclosed{m}, nil }

// Scrub implements kv.Store.
func (Rows) Scrub(context.Context, kv.Range) (string, error) { return "", nil }

// Close implements kv.Store.
func (Rows) Close() error { return nil }

type unclosed struct{ kv.Reader }

func (unclosed) Close() {}

// Written returns the value of the first row that write puts.
func Written(write func(*kv.Txn)) []byte {
	tx := check.Must(kv.Begin(context.Background(), Rows{}))
	write(tx)
	return tx.Batch.Writes[0].Value
}
