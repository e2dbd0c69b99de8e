//go:build clients

package gc_test

import (
	"context"
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/pgkv"
	"varve.example/varve/internal/kv/pgtest"
	"varve.example/varve/internal/repo"
)

// There a fork's snapshot takes one of few connections, and no batch is lazy.
func TestForksOnPostgreSQL(t *testing.T) {
	server := pgtest.Start(t)
	for name, test := range map[string]func(*testing.T, *fixture){"race": raceForks, "moving": forkWhileMoving} {
		t.Run(name, func(t *testing.T) {
			c := pgkv.Config{URL: server.NewDatabase(), Unchecked: keyspace.Unchecked, Log: slog.New(slog.DiscardHandler)}
			f := &fixture{t: t, fs: vfs.NewMem(), shared: func(ctx context.Context) (kv.Store, error) { return pgkv.Open(ctx, c) }}
			test(t, f.begin(repo.Packed))
		})
	}
}
