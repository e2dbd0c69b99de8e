//go:build clients

package lake

import (
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/pgkv"
	"varve.example/varve/internal/kv/pgtest"
)

// Here the power fails for the servers and their bucket, and the database lives on.
func TestSimulationOnPostgreSQL(t *testing.T) {
	server := pgtest.Start(t)
	simulate(t, func(t *testing.T) func(vfs.FS) kv.Store {
		c := pgkv.Config{URL: server.NewDatabase(), Unchecked: keyspace.Unchecked, Log: slog.New(slog.DiscardHandler)}
		return func(vfs.FS) kv.Store { return check.Value(pgkv.Open(ctx, c))(t) }
	})
}
