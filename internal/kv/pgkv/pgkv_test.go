//go:build clients

package pgkv

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/flaky"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/kvtest"
	"varve.example/varve/internal/kv/pgtest"
)

var quiet = slog.New(slog.DiscardHandler)

func open(t *testing.T, url string, patience time.Duration) *Store {
	s := check.Value(Open(t.Context(), Config{URL: url, Patience: patience, Log: quiet}))(t)
	t.Cleanup(func() { check.OK(t, s.Close()) })
	return s
}

func put(t *testing.T, s kv.Store, key, value string) error {
	return s.Apply(t.Context(), &kv.Batch{Writes: []kv.Pair{{Key: []byte(key), Value: []byte(value)}}, Lazy: true})
}

func get(t *testing.T, r kv.Reader, key string) string {
	return string(check.Value(r.Get(t.Context(), []byte(key)))(t))
}

func TestConformance(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	kvtest.Run(t, func(t *testing.T) kv.Store {
		url := server.NewDatabase()
		// Settings that would break the contract if they were left as they are.
		name := url[strings.LastIndex(url, "/")+1 : strings.Index(url, "?")]
		pgtest.Exec(t, url, "ALTER DATABASE "+name+" SET default_transaction_isolation = 'repeatable read'")
		return open(t, url, 0)
	})
}

func TestServersMakeTheSchemaTogetherAndMigrateIt(t *testing.T) {
	t.Parallel()
	url := pgtest.Start(t).NewDatabase()
	var wg sync.WaitGroup
	for i := range 4 {
		wg.Go(func() { check.OK(t, put(t, open(t, url, 0), fmt.Sprint(i), "kept")) })
	}
	wg.Wait()

	conn := check.Value(pgx.Connect(t.Context(), url))(t)
	defer func() { check.OK(t, conn.Close(t.Context())) }()
	next := slices.Concat(migrations, []string{"CREATE TABLE added ()"})
	if migrate(t.Context(), conn, append(next, "nonsense")) == nil {
		t.Fatal("a migration that fails must say so")
	}
	check.Equal(t, get(t, open(t, url, 0), "3"), "kept") // and it changed nothing
	check.OK(t, errors.Join(migrate(t.Context(), conn, next), migrate(t.Context(), conn, next)))
	_, err := Open(t.Context(), Config{URL: url, Log: quiet})
	check.Kind(t, err, fault.Unsupported, "upgrade Varve")
}

func TestErrorsNameTheCauseAndNoPassword(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	for url, want := range map[string]string{
		"postgres://varve:hunter2@" + server.Address + "/absent?sslmode=disable": `"absent" does not exist`,
		"postgres://varve:hunter2@" + server.Address + ":x/lake":                 "URL is not valid",
		"postgres://nobody:hunter2@" + server.Address + "/postgres":              `role "nobody"`,
	} {
		_, err := Open(t.Context(), Config{URL: url, Log: quiet})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}

func TestEvenLazyWritesSurviveACrashOfTheDatabase(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	pgtest.Exec(t, server.URL("postgres"), "ALTER ROLE varve SET synchronous_commit = off")
	s := open(t, server.NewDatabase(), 0)
	for i := range 50 {
		check.OK(t, put(t, s, "key", fmt.Sprint(i)))
	}
	snap := check.Value(s.Snapshot(t.Context()))(t)
	defer snap.Close()
	server.Crash()
	_, getErr := s.Get(t.Context(), []byte("key"))
	_, snapErr := s.Snapshot(t.Context())
	for _, err := range []error{getErr, snapErr, put(t, s, "key", "refused")} {
		check.Kind(t, err, fault.Unavailable)
		check.Equal(t, strings.Contains(err.Error(), "127.0.0.1"), false)
	}
	server.Resume()
	check.Equal(t, get(t, s, "key"), "49")
	_, err := snap.Get(t.Context(), []byte("key")) // and never rows of another moment
	check.Kind(t, err, fault.Unavailable)
}

func TestASilentOrBrokenConnectionIsAnErrorAndThenHeals(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	proxy := flaky.Start(t, server.Address)
	s := open(t, strings.Replace(server.NewDatabase(), server.Address, proxy.Address, 1), time.Second)
	check.OK(t, put(t, s, "key", "1"))

	proxy.CutAfter(0)
	check.Is(t, put(t, s, "key", "2"), kv.ErrUncertain)
	check.Equal(t, get(t, s, "key"), "2")
	proxy.Cut()
	check.Equal(t, get(t, s, "key"), "2")

	proxy.Hang()
	for range 2 { // on an old connection, and on a new one
		_, err := s.Get(t.Context(), []byte("key"))
		check.Kind(t, err, fault.Unavailable)
	}
	proxy.Heal()
	check.OK(t, put(t, s, "key", "3"))
}

func TestAWriteThatNoStandbyHasIsNeverConfirmed(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	s := open(t, server.NewDatabase(), time.Second)
	pgtest.Exec(t, server.URL("postgres"), "ALTER SYSTEM SET synchronous_standby_names = 'absent'")
	pgtest.Exec(t, server.URL("postgres"), "SELECT pg_reload_conf()")
	var err error
	for i := 0; err == nil; i++ { // until the setting has taken effect
		err = put(t, s, "key", fmt.Sprint(i))
	}
	check.Is(t, err, kv.ErrUncertain)
	for _, barrier := range []kv.Batch{{}, {Checks: []kv.Pair{{Key: []byte("absent")}}}} {
		check.Kind(t, s.Apply(t.Context(), &barrier), fault.Unavailable)
	}
}

func TestHoldersOfAllSnapshotsCanStillReadAndWrite(t *testing.T) {
	t.Parallel()
	s := open(t, pgtest.Start(t).NewDatabase()+"&pool_max_conns=4", time.Second)
	for range 2 {
		defer check.Value(s.Snapshot(t.Context()))(t).Close()
	}
	check.OK(t, kv.Swap(t.Context(), s, func(tx *kv.Txn) error {
		tx.Put([]byte("key"), []byte(get(t, tx, "key")+"+"))
		return nil
	}))
	check.Equal(t, len(check.Value(check.Collect(s.Scan(t.Context(), kv.Range{})))(t)), 1)
	_, err := s.Snapshot(t.Context())
	check.Kind(t, err, fault.Unavailable, "no connection")
}

func TestALockHoldsUpOnlyTheBatchesThatNeedIt(t *testing.T) {
	t.Parallel()
	url := pgtest.Start(t).NewDatabase()
	s, other := open(t, url, time.Minute), check.Value(pgx.Connect(t.Context(), url))(t)
	check.Value(other.Exec(t.Context(), "SELECT pg_advisory_lock('varve_rows'::regclass::oid::int, $1)", lockOf([]byte("locked"))))(t)
	var waiting sync.WaitGroup
	for i := range 2 * writeLanes {
		waiting.Go(func() { check.OK(t, put(t, s, "locked", "at last")) })
		for n := 0; n <= i; time.Sleep(time.Millisecond) {
			check.OK(t, other.QueryRow(t.Context(), "SELECT count(*) FROM pg_locks WHERE NOT granted").Scan(&n))
		}
	}
	check.OK(t, put(t, s, "free", "at once"))
	check.Equal(t, get(t, s, "locked"), "")
	check.OK(t, other.Close(t.Context()))
	waiting.Wait()
	check.Equal(t, get(t, s, "locked"), "at last")
}
