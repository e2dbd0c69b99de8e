// Package server puts the protocols on one port, and MySQL's on another, over one lake.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"varve.example/varve/internal/api"
	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/auth"
	"varve.example/varve/internal/hook"
	"varve.example/varve/internal/hook/script"
	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/lake"
	"varve.example/varve/internal/mysql"
	"varve.example/varve/internal/oidc"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/query/duck"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/search"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/table"
)

const (
	// patience is how long a client may keep the server waiting in a request.
	patience = time.Minute
	// idleTimeout outlasts the SDKs' own, so that they close a connection first.
	idleTimeout = 5 * time.Minute
	maxHeader   = 128 << 10
	// drainTimeout is how long requests under way may take once the server stops.
	drainTimeout = 20 * time.Second
	choresEvery  = 5 * time.Second
)

// Server is a server that is listening.
type Server struct {
	// URL is where a client on this machine reaches it.
	URL string
	// MySQL is the host:port of that protocol, if it is served.
	MySQL string
	// NewKey is the administrator's, if this start created one.
	NewKey *auth.Key
	// AwaitsSetup means that it has no users until someone sends the setup token.
	AwaitsSetup bool

	c        Config
	lake     *lake.Lake
	tables   *table.Tables
	search   *search.Index
	audit    *audit.Log
	hooks    *hook.Hooks
	parts    service.Config
	service  *service.Service
	rest     api.Handler
	listener net.Listener
	http     *http.Server
	stopping atomic.Bool

	tls           *tls.Config
	profiles      net.Listener
	mysqlListener net.Listener
	mysql         *mysql.Server
}

// WorkerMain makes this process a worker if a server has started it as one, and else returns. It comes first in main.
func WorkerMain() { table.WorkerMain(slices.Concat(duck.Tasks(), script.Tasks())...) }

// Start opens the lake and the port. The caller must then call Serve.
func Start(ctx context.Context, c Config) (*Server, error) {
	if err := c.normalize(); err != nil {
		return nil, err
	}
	s, parts := &Server{c: c}, service.Config{SetupToken: c.SetupToken, Layout: repo.Layout(c.DefaultLayout)}
	proxies, err := policy.ParseNetworks(c.TrustedProxies)
	if err != nil {
		return nil, fmt.Errorf("invalid --trusted-proxy: %w", err)
	}
	if c.OIDC.Issuer != "" || c.OIDC.ClientID != "" {
		if parts.Provider, err = oidc.New(c.OIDC); err != nil {
			return nil, err
		}
	}
	data, err := c.lakeConfig(ctx)
	if err != nil {
		return nil, err
	}
	s.tables = table.New(c.part(tablesPart), c.Tables)
	admission := newAdmission(c.MaxRequests)
	c.Search.IsBusy = admission.isBusy
	s.search = search.New(c.part(searchPart), c.Search, s.tables, c.Log)
	data.Homes.TransferMemory = c.TransferMemory
	data.Homes.Derived = func(stamp []byte) error { return errors.Join(s.search.HeedPurges(stamp), s.tables.HeedPurges(stamp)) }
	parts.Tables, parts.SQL, parts.Search = s.tables, query.New(s.tables, c.SQL), s.search
	if s.lake, err = data.Open(ctx); err != nil {
		return nil, err
	}
	s.hooks, err = hook.New(hook.Config{Settings: c.Hooks, Dir: c.part(hooksPart), DB: s.lake.DB, Catalog: s.lake.Catalog, API: s.serveScript, Log: c.Log})
	if err = cmp.Or(err, s.tables.Start()); err != nil {
		return nil, errors.Join(err, s.lake.Close())
	}
	// The port comes before the administrator, whose random keys are shown only
	// by the start that creates them.
	if err = s.listen(ctx); err == nil {
		parts.Users, err = s.users(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.closePorts(), s.lake.Close())
	}
	s.audit = audit.NewLog(s.lake.DB, c.Log)
	parts.Catalog, parts.Collector, parts.Audit, parts.Backup = s.lake.Catalog, s.lake.Collector, s.audit, s.lake.Backup
	parts.Hooks = s.hooks
	s.parts, s.service = parts, service.New(parts)
	s.rest = api.New(s.service, api.Config{Version: c.Version, NoPresign: c.NoPresign, Log: c.Log})
	m := newMetrics(s.lake, c.Version)
	s.startMySQL(m)
	s.http = &http.Server{
		Handler:           httpio.Paced(&observer{s.router(m), c.Log, m, proxies, c.PublicURL, admission}, patience),
		ReadHeaderTimeout: patience,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeader,
		ErrorLog:          slog.NewLogLogger(c.Log.Handler(), slog.LevelWarn),
	}
	return s, nil
}

func (s *Server) serveScript(ctx context.Context, caller []byte, repository string, r script.Request) (int, []byte, error) {
	return s.rest.ServeScript(ctx, caller, repository, r)
}

// Serve answers requests until ctx ends. It then lets those under way finish,
// brings the bucket up to date, and closes the lake.
func (s *Server) Serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	s.search.Start(s.lake.Catalog)
	var background sync.WaitGroup
	background.Go(func() { s.chores(ctx) })
	background.Go(func() { s.hooks.Serve(ctx, s.lake.Leads) })
	if s.mysql != nil {
		background.Go(s.mysql.Serve)
	}
	if s.profiles != nil {
		background.Go(func() { s.serveProfiles(ctx) })
	}
	failed := make(chan error, 1)
	go func() { failed <- s.http.Serve(s.listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
		s.stopping.Store(true)
		s.http.SetKeepAlivesEnabled(false)
		time.Sleep(s.c.ShutdownDelay)
	}
	stop()
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	background.Go(func() { s.stopMySQL(drain) })
	if s.http.Shutdown(drain) != nil {
		s.c.Log.Warn("some requests were still under way, and are broken off", "after", drainTimeout)
		_ = s.http.Close() // ends the requests that are left, which then write nothing
	}
	background.Wait()
	s.hooks.Close()
	s.search.Close()
	s.tables.Close()
	return errors.Join(err, s.lake.Close())
}

// chores does the work that falls to the server that leads.
func (s *Server) chores(ctx context.Context) {
	for tick := time.Tick(choresEvery); ctx.Err() == nil; {
		if s.lake.Leads() {
			if err := s.audit.Trim(ctx, s.c.AuditSize); err != nil && ctx.Err() == nil {
				s.c.Log.Warn("could not drop old events from the audit log", "error", err)
			}
			if err := s.service.TakeOverImports(ctx); err != nil && ctx.Err() == nil {
				s.c.Log.Warn("could not take over an import", "error", err)
			}
		}
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}
