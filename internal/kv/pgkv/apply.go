package pgkv

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"varve.example/varve/internal/kv"
)

const (
	// clearPatience multiplies the patience for a batch that empties ranges, which
	// unlike Pebble's takes time for each row.
	clearPatience = 12
	deadlock      = "40P01"
	lockTimeout   = "55P03"
)

var errLocked = errors.New("pgkv: a lock was not to be had in time")

// lockOf returns the advisory lock that stands for a key: one of 256 for each
// first byte, so that a batch needs few however large it is, and rows of one
// table never hold up another's. Every server must agree on it.
//
// Row locks would not do: they cannot lock a key that is absent, and a stream of
// shared ones can starve a writer.
func lockOf(key []byte) int32 {
	return int32(key[0])<<8 | int32(crc32.ChecksumIEEE(key)&0xff)
}

// arguments returns those of varve_apply.
func (s *Store) arguments(b *kv.Batch) []any {
	exclusive := map[int32]bool{}
	var checks, countRanges, clears, puts columns
	var counts []int
	var deletes array
	for _, c := range b.Checks {
		exclusive[lockOf(c.Key)] = false
		checks.add(c.Key, c.Value)
	}
	for _, c := range b.Counts {
		counts = append(counts, c.N)
		countRanges.add(bounds(c.Range))
	}
	for _, r := range b.Clears {
		clears.add(bounds(r))
	}
	writes := slices.Clone(b.Writes)
	slices.SortStableFunc(writes, func(a, b kv.Pair) int { return bytes.Compare(a.Key, b.Key) })
	for i, w := range writes {
		if s.c.Unchecked == nil || !s.c.Unchecked(w.Key) {
			exclusive[lockOf(w.Key)] = true
		}
		switch {
		case i+1 < len(writes) && bytes.Equal(w.Key, writes[i+1].Key): // the later wins
		case w.Value == nil:
			deletes = append(deletes, w.Key)
		default:
			puts.add(w.Key, w.Value)
		}
	}
	locks := slices.Sorted(maps.Keys(exclusive)) // which rules out deadlock
	modes := make([]bool, len(locks))
	for i, lock := range locks {
		modes[i] = exclusive[lock]
	}
	return []any{locks, modes, checks[0], checks[1], countRanges[0], countRanges[1], counts, clears[0], clears[1], deletes, puts[0], puts[1]}
}

type columns [2]array

// array is one that pgx encodes without reflection.
type array = pgtype.FlatArray[[]byte]

func (c *columns) add(a, b []byte) { c[0], c[1] = append(c[0], a), append(c[1], b) }

// Apply implements kv.Store. It is one round trip, so a server that dies or
// stalls never holds a lock. Small batches that come together share that, and one commit.
//
// No batch is lazy. The database can restart while this server goes on, so a lost
// batch could be followed by one that relies on it. An empty batch is still needed as
// a barrier: a transaction whose wait for a standby was cut short is visible, though
// only the primary has it.
func (s *Store) Apply(ctx context.Context, b *kv.Batch) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if isSmall(b) {
		outcome, err := s.applies.ask(context.WithoutCancel(ctx), b) // its caller must learn whether it was applied
		if !errors.Is(outcome, errAlone) {
			return cmp.Or(outcome, err)
		}
	}
	return s.apply(ctx, b, 0)
}

// apply returns errLocked once it has waited for a lock for haste, unless that is zero.
func (s *Store) apply(ctx context.Context, b *kv.Batch, haste time.Duration) error {
	arguments := append(s.arguments(b), fmt.Sprint(haste.Milliseconds()))
	for attempt := 0; ; attempt++ {
		applied, err := s.call(ctx, arguments, b.Clears != nil)
		var refusal *pgconn.PgError
		switch refused := errors.As(err, &refusal) && refusal.SeverityUnlocalized == "ERROR"; {
		case err == nil && applied:
			return nil
		case err == nil:
			return kv.ErrConflict
		case errors.As(err, new(notSent)):
			return errors.Unwrap(err)
		case haste > 0 && refused && refusal.Code == lockTimeout:
			return errLocked
		case attempt < 3 && (refused && refusal.Code == deadlock || pgconn.SafeToRetry(err)): // a cleared range takes no locks
		case refused, pgconn.SafeToRetry(err), len(b.Writes)+len(b.Clears) == 0:
			return s.explain(err)
		default:
			return fmt.Errorf("%w: %s", kv.ErrUncertain, s.explain(err).Error())
		}
	}
}

type notSent struct{ error }

func (e notSent) Unwrap() error { return e.error }

func (s *Store) call(ctx context.Context, arguments []any, clears bool) (applied bool, _ error) {
	conn, err := s.acquire(ctx, s.statements)
	if err != nil {
		return false, notSent{err}
	}
	defer conn.Release()
	var exchange pgx.Batch // one transaction
	limit := s.c.Patience
	if clears {
		limit *= clearPatience
		exchange.Queue("SELECT set_config('statement_timeout', $1, true)", fmt.Sprint(limit.Milliseconds()))
	}
	exchange.Queue("SELECT varve_apply($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) FROM set_config('lock_timeout', $13, true)", arguments...).
		QueryRow(func(row pgx.Row) error { return row.Scan(&applied) })
	// Close returns once the transaction has been committed.
	err = s.run(ctx, conn, limit, func(ctx context.Context) error { return conn.SendBatch(ctx, &exchange).Close() })
	return applied, err
}
