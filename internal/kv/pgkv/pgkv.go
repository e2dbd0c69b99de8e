// Package pgkv is the kv backend on PostgreSQL, which any number of servers can
// share. All rows are in one table, a batch is one call of a function, and a
// snapshot is a read-only transaction.
package pgkv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/time/rate"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
)

const (
	defaultConnections = 20
	// readLanes is how many reads of a few rows are under way at once. Further ones are gathered.
	readLanes = 2
)

var errSilent = fault.New(fault.Unavailable, "the database is not answering; try again")

// Config is how to use a database.
type Config struct {
	// URL is a connection string, as libpq takes it. The usual PG* variables and
	// password file count too. pool_max_conns is the most connections.
	URL string
	// Unchecked, if set, tells the keys that no batch ever checks, and that no two
	// write at once. They need no lock.
	Unchecked func(key []byte) bool
	// Patience is how long a statement, or the wait for a connection, may take: 10 seconds.
	Patience time.Duration
	Log      *slog.Logger
}

// Store is a kv.Store on PostgreSQL.
type Store struct {
	reader
	c Config
	// A snapshot keeps its connection while its owner reads and writes beside it.
	// With one pool, snapshots could take all connections and wait for ever.
	statements, snapshots *pgxpool.Pool
	gets                  gatherer[[][]byte, [][]byte]
	applies               gatherer[*kv.Batch, error]
	begins                gatherer[struct{}, kv.Snapshot]
	started, closed       atomic.Bool
	logged                rate.Sometimes
}

// Open connects, and makes or migrates the schema.
func Open(ctx context.Context, c Config) (_ *Store, err error) {
	c.Patience = cmp.Or(c.Patience, 10*time.Second)
	pool, err := pgxpool.ParseConfig(c.URL)
	if err != nil { // whose text may hold the password
		return nil, errors.New("the database's URL is not valid; write it as postgres://USER@HOST:5432/NAME?sslmode=…")
	}
	conn := pool.ConnConfig
	defer func() {
		if err != nil {
			err = fmt.Errorf("open the database %s at %s:%d: %w", conn.Database, conn.Host, conn.Port, err)
		}
	}()
	if !strings.Contains(c.URL, "pool_max_conns") {
		pool.MaxConns = defaultConnections
	}
	pool.MaxConns, pool.MinConns = max(pool.MaxConns/2, 2), pool.MinConns/2
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, c.Patience/2)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "varve")
	pool.AfterConnect, pool.PingTimeout = c.prepare, c.Patience/5
	s := &Store{c: c, logged: rate.Sometimes{Interval: time.Second}}
	s.reader = reader{s.query}
	s.gets.exchange, s.gets.lanes = s.getEachOnce, readLanes
	s.applies.exchange, s.applies.lanes = s.applyGroup, writeLanes
	s.begins.exchange, s.begins.abandoned, s.begins.lanes = s.begin, kv.Snapshot.Close, 1
	if s.statements, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), pool.Copy()); err != nil {
		return nil, err
	}
	if s.snapshots, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), pool); err != nil {
		s.statements.Close()
		return nil, err
	}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.started.Store(true)
	return s, nil
}

// prepare sets what this package relies on, whatever the database's defaults are.
// Plans are kept, so they must not depend on how small the table once was.
func (c Config) prepare(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, c.Patience)
	defer cancel()
	var standby bool
	if err := conn.QueryRow(ctx, "SELECT pg_is_in_recovery()").Scan(&standby); err != nil {
		return err
	}
	if standby { // which would answer reads with old rows
		return errors.New("it is a standby; connect to the primary")
	}
	_, err := conn.Exec(ctx, fmt.Sprintf(`SET statement_timeout = %d; SET default_transaction_isolation = 'read committed';
		SET idle_in_transaction_session_timeout = '30min'; SET plan_cache_mode = force_generic_plan;
		SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`, c.Patience.Milliseconds()))
	return err
}

func (s *Store) start(ctx context.Context) error {
	conn, err := s.acquire(ctx, s.statements)
	if err != nil {
		return err
	}
	defer conn.Release()
	var fsync string
	if err := conn.QueryRow(ctx, "SHOW fsync").Scan(&fsync); err != nil {
		return err
	}
	if fsync != "on" {
		s.c.Log.Warn("the database runs with fsync off, so a loss of power can lose acknowledged writes")
	}
	return migrate(ctx, conn.Conn(), migrations)
}

// Close implements kv.Store. It waits for open snapshots.
func (s *Store) Close() error {
	s.closed.Store(true)
	s.snapshots.Close()
	s.statements.Close()
	return nil
}

func (s *Store) acquire(ctx context.Context, pool *pgxpool.Pool) (*pgxpool.Conn, error) {
	if s.closed.Load() {
		return nil, kv.ErrClosed
	}
	waiting, cancel := context.WithTimeout(ctx, s.c.Patience)
	defer cancel()
	conn, err := pool.Acquire(waiting)
	switch {
	case err == nil:
		return conn, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case waiting.Err() != nil:
		return nil, fault.New(fault.Unavailable, "no connection to the database came free in %s; try again", s.c.Patience)
	}
	return nil, s.explain(err)
}

// run makes one exchange that the database gives up on after limit. A caller who
// goes away does not end it, as that would cost the connection and leave a write's
// outcome unknown.
func (s *Store) run(ctx context.Context, conn *pgxpool.Conn, limit time.Duration, exchange func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit+s.c.Patience/2)
	defer cancel()
	err := exchange(ctx)
	if err != nil && conn.Conn().IsClosed() { // most likely the others are broken too
		s.statements.Reset()
		s.snapshots.Reset()
	}
	return err
}

// connected runs an exchange that may be repeated, and does so once if its
// connection turns out to have broken. The caller releases the connection.
func (s *Store) connected(ctx context.Context, pool *pgxpool.Pool, exchange func(context.Context, *pgx.Conn) error) (*pgxpool.Conn, error) {
	for again := true; ; again = false {
		conn, err := s.acquire(ctx, pool)
		if err != nil {
			return nil, err
		}
		if err = s.run(ctx, conn, s.c.Patience, func(ctx context.Context) error { return exchange(ctx, conn.Conn()) }); err == nil {
			return conn, nil
		}
		broken := conn.Conn().IsClosed() && !pgconn.Timeout(err)
		if conn.Release(); !again || !broken {
			return nil, s.explain(err)
		}
	}
}

// explain gives an error of the driver its kind. Its text names hosts and roles, and
// even strangers would be shown it, so once the store is open that goes to the log.
func (s *Store) explain(err error) error {
	kind, cause := kindOf(err), strings.Join(strings.Fields(err.Error()), " ")
	if !s.started.Load() {
		return fault.New(kind, "%s", cause)
	}
	s.logged.Do(func() { s.c.Log.Error("a request to the database failed", "error", cause) })
	switch kind {
	case fault.Unavailable:
		return errSilent
	case fault.NoSpace:
		return fault.New(kind, "the database's disk is full")
	}
	return fault.New(kind, "the database refused a request; the server's log says why")
}

// kindOf goes by the SQLSTATE.
func kindOf(err error) fault.Kind {
	var refusal *pgconn.PgError
	if !errors.As(err, &refusal) {
		return fault.Unavailable
	}
	kind := fault.Internal
	switch class := refusal.Code[:min(2, len(refusal.Code))]; {
	case refusal.Code == "53100":
		kind = fault.NoSpace
	case refusal.Code == "XX001", refusal.Code == "XX002":
		kind = fault.Damaged
	case slices.Contains(strings.Fields("08 25 40 53 55 57 58"), class): // connection, read-only, rollback, resources, locks, shutdown, I/O
		kind = fault.Unavailable
	case slices.Contains(strings.Fields("28 3D 3F 42"), class): // login, database, schema, rights or a missing table
		kind = fault.Misconfigured
	}
	return kind
}
