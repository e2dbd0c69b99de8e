// Package servertest starts real servers for tests, on loopback.
package servertest

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/server"
)

// The administrator's keys on every test server.
const (
	KeyID  = "VRVATESTKEY"
	Secret = "test-secret"
)

// Server is a running server.
type Server struct {
	URL, Data string
	MySQL     string // host:port, if the Config asked for one
	// Stop shuts it down. The end of the test does so too.
	Stop func()
}

// Start serves a new data folder.
func Start(t testing.TB) Server { return StartWith(t, server.Config{Data: t.TempDir()}) }

// StartWith serves c.Data, on a free port and with the test keys.
func StartWith(t testing.TB, c server.Config) Server {
	t.Helper()
	c.Listen, c.AccessKeyID, c.SecretAccessKey = "127.0.0.1:0", KeyID, Secret
	c.Version, c.Log = "test", cmp.Or(c.Log, slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})))
	ctx, cancel := context.WithCancel(context.Background())
	s := check.Value(server.Start(ctx, c))(t)
	done := make(chan error, 1)
	go func() { done <- s.Serve(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("stop the server: %v", err)
		}
	})
	t.Cleanup(stop)
	if c.Demo {
		check.Value(s.AddDemo(ctx))(t)
	}
	return Server{s.URL, c.Data, s.MySQL, stop}
}
