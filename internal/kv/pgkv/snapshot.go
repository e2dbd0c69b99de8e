package pgkv

import (
	"bytes"
	"context"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"varve.example/varve/internal/kv"
)

// A transaction remembers its first so many rows of up to so many bytes, as all who share it start with the same few.
const maxRemembered, maxRememberedSize = 64, 1 << 10

// transaction is a read-only one, which the callers who asked for a snapshot at the same time share.
type transaction struct {
	reader
	s       *Store
	holders atomic.Int64
	gets    gatherer[[][]byte, [][]byte]

	mu   sync.Mutex
	conn *pgxpool.Conn // nil once it has ended

	rowsMu sync.Mutex
	rows   map[string][]byte
}

// snapshot is one caller's hold on a transaction.
type snapshot struct {
	t      *transaction
	closed atomic.Bool
}

// Snapshot implements kv.Store.
func (s *Store) Snapshot(ctx context.Context) (kv.Snapshot, error) {
	return s.begins.ask(ctx, struct{}{})
}

func (s *Store) begin(callers []struct{}) (snapshots []kv.Snapshot, _ error) {
	conn, err := s.connected(context.Background(), s.snapshots, func(ctx context.Context, conn *pgx.Conn) error {
		// It is the first query, and not BEGIN, that fixes what a transaction sees.
		_, err := conn.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT")
		return err
	})
	if err != nil {
		return nil, err
	}
	t := &transaction{s: s, conn: conn, rows: map[string][]byte{}}
	t.reader, t.gets.exchange, t.gets.lanes = reader{t.query}, t.getAll, 1
	t.holders.Store(int64(len(callers)))
	for range callers {
		snapshots = append(snapshots, &snapshot{t: t})
	}
	return snapshots, nil
}

func (t *transaction) query(ctx context.Context, sql string, args ...any) (rows []kv.Pair, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.conn == nil {
		return nil, kv.ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	err := t.s.run(ctx, t.conn, t.s.c.Patience, func(ctx context.Context) (err error) {
		rows, err = collect(ctx, t.conn.Conn(), sql, args)
		return err
	})
	if err != nil {
		return nil, t.s.explain(err)
	}
	return rows, nil
}

func (t *transaction) getAll(asked [][][]byte) ([][][]byte, error) {
	answers, err := t.getEachOnce(asked)
	t.rowsMu.Lock()
	defer t.rowsMu.Unlock()
	for i, values := range answers {
		for j, value := range values {
			if len(t.rows) < maxRemembered && len(value) <= maxRememberedSize {
				t.rows[string(asked[i][j])] = bytes.Clone(value)
			}
		}
	}
	return answers, err
}

// remembered returns the rows, if it has all of them.
func (t *transaction) remembered(keys [][]byte) (values [][]byte, ok bool) {
	t.rowsMu.Lock()
	defer t.rowsMu.Unlock()
	for _, key := range keys {
		value, ok := t.rows[string(key)]
		if !ok {
			return nil, false
		}
		values = append(values, bytes.Clone(value))
	}
	return values, true
}

func (s *snapshot) Get(ctx context.Context, key []byte) ([]byte, error) {
	return only(s.GetMany(ctx, [][]byte{key}))
}

func (s *snapshot) GetMany(ctx context.Context, keys [][]byte) ([][]byte, error) {
	if s.closed.Load() {
		return nil, kv.ErrClosed
	}
	if values, ok := s.t.remembered(keys); ok {
		return values, nil
	}
	return s.t.getGathered(ctx, &s.t.gets, keys)
}

func (s *snapshot) Scan(ctx context.Context, r kv.Range) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		for rest, limit := r, firstPage; ; limit = min(8*limit, largestPage) {
			rows, more, err := s.t.page(ctx, rest, limit)
			if err == nil && s.closed.Load() {
				err = kv.ErrClosed
			}
			if err != nil {
				yield(kv.Pair{}, err)
				return
			}
			if more { // now, as the rows are about to be the caller's
				rest.Lo = append(bytes.Clone(rows[len(rows)-1].Key), 0)
			}
			if !yieldAll(rows, yield) || !more {
				return
			}
		}
	}
}

// Close does not wait for the database, which has nothing to tell.
func (s *snapshot) Close() {
	if !s.closed.Swap(true) && s.t.holders.Add(-1) == 0 {
		go s.t.end()
	}
}

func (t *transaction) end() {
	t.mu.Lock()
	conn := t.conn
	t.conn = nil
	t.mu.Unlock()
	defer conn.Release() // which drops it if it is still in the transaction
	ctx, cancel := context.WithTimeout(context.Background(), t.s.c.Patience)
	defer cancel()
	_, _ = conn.Exec(ctx, "ROLLBACK")
}
