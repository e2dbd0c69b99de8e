package pgkv

import (
	"bytes"
	"context"
	"iter"
	"slices"

	"github.com/jackc/pgx/v5"

	"varve.example/varve/internal/kv"
)

// A scan reads pages that grow, as most scans want only their first few rows.
const (
	firstPage    = 32
	largestPage  = 2048
	maxPageBytes = 4 << 20
)

// pastAll stands for no upper bound. It is above every key that fits in an index.
var pastAll = bytes.Repeat([]byte{0xff}, 3000)

func bounds(r kv.Range) (lo, hi []byte) {
	if r.Hi == nil {
		r.Hi = pastAll
	}
	return append([]byte{}, r.Lo...), r.Hi // never null
}

// reader reads through a function that runs one query for keys and values.
type reader struct {
	query func(ctx context.Context, sql string, args ...any) ([]kv.Pair, error)
}

func collect(ctx context.Context, conn *pgx.Conn, sql string, args []any) ([]kv.Pair, error) {
	rows, _ := conn.Query(ctx, sql, args...) // whose error the rows have too
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (p kv.Pair, _ error) {
		err := row.Scan(&p.Key, &p.Value)
		return p, err
	})
}

// fewKeys is the most that a read may ask for and still share a statement with others.
const fewKeys = 8

// Get implements kv.Reader.
func (s *Store) Get(ctx context.Context, key []byte) ([]byte, error) {
	return only(s.GetMany(ctx, [][]byte{key}))
}

func only(values [][]byte, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

// GetMany implements kv.Reader.
func (s *Store) GetMany(ctx context.Context, keys [][]byte) ([][]byte, error) {
	return s.getGathered(ctx, &s.gets, keys)
}

func (r reader) getGathered(ctx context.Context, g *gatherer[[][]byte, [][]byte], keys [][]byte) ([][]byte, error) {
	if len(keys) == 0 || len(keys) > fewKeys {
		return r.get(ctx, keys)
	}
	return g.ask(ctx, cloneAll(keys)) // which may outlast this call
}

func cloneAll(all [][]byte) [][]byte {
	clones := make([][]byte, len(all))
	for i, one := range all {
		clones[i] = bytes.Clone(one)
	}
	return clones
}

// getEachOnce reads for several callers, many of whose keys are the same.
func (r reader) getEachOnce(asked [][][]byte) ([][][]byte, error) {
	var distinct [][]byte
	places := map[string]int{}
	for _, key := range slices.Concat(asked...) {
		if _, found := places[string(key)]; !found {
			places[string(key)], distinct = len(distinct), append(distinct, key)
		}
	}
	found, err := r.get(context.Background(), distinct)
	if err != nil {
		return nil, err
	}
	answers := make([][][]byte, len(asked))
	for i, keys := range asked {
		answers[i] = make([][]byte, len(keys))
		for j, key := range keys {
			answers[i][j] = bytes.Clone(found[places[string(key)]])
		}
	}
	return answers, nil
}

// get is one statement, and so of one moment.
func (r reader) get(ctx context.Context, keys [][]byte) ([][]byte, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	rows, err := r.query(ctx, `SELECT NULL::bytea, (SELECT value FROM varve_rows r WHERE r.key = wanted.key)
		FROM unnest($1::bytea[]) WITH ORDINALITY AS wanted (key, n) ORDER BY n`, array(keys))
	values := make([][]byte, len(rows))
	for i, row := range rows {
		values[i] = row.Value
	}
	return values, err
}

// page returns the first rows of a range, and whether more may follow.
func (r reader) page(ctx context.Context, keys kv.Range, limit int) (rows []kv.Pair, more bool, err error) {
	lo, hi := bounds(keys)
	rows, err = r.query(ctx, `SELECT key, value FROM (
			SELECT key, value, sum(length(value)) OVER (ORDER BY key ROWS UNBOUNDED PRECEDING) - length(value) AS before
			FROM varve_rows WHERE key >= $1 AND key < $2 ORDER BY key LIMIT $3
		) AS page WHERE before < $4 ORDER BY key`, lo, hi, limit, maxPageBytes)
	size := 0
	for _, row := range rows {
		size += len(row.Value)
	}
	return rows, len(rows) == limit || size >= maxPageBytes, err
}

func (s *Store) query(ctx context.Context, sql string, args ...any) (rows []kv.Pair, _ error) {
	conn, err := s.connected(ctx, s.statements, func(ctx context.Context, conn *pgx.Conn) (err error) {
		rows, err = collect(ctx, conn, sql, args)
		return err
	})
	if err != nil {
		return nil, err
	}
	conn.Release()
	return rows, nil
}

// Scan implements kv.Reader. Only a range of more than one page needs a snapshot.
func (s *Store) Scan(ctx context.Context, r kv.Range) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		rows, more, err := s.page(ctx, r, firstPage)
		var snap kv.Snapshot
		if more {
			snap, err = s.Snapshot(ctx)
		}
		switch {
		case err != nil:
			yield(kv.Pair{}, err)
		case more:
			defer snap.Close()
			snap.Scan(ctx, r)(yield)
		default:
			yieldAll(rows, yield)
		}
	}
}

func yieldAll(rows []kv.Pair, yield func(kv.Pair, error) bool) bool {
	for _, row := range rows {
		if !yield(row, nil) {
			return false
		}
	}
	return true
}
