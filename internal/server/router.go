package server

import (
	"context"
	"net/http"
	"strings"
	"time"

	"varve.example/varve/internal/call"
	"varve.example/varve/internal/dvc"
	"varve.example/varve/internal/hub"
	"varve.example/varve/internal/lfs"
	"varve.example/varve/internal/s3"
	"varve.example/varve/internal/s3/sign"
	"varve.example/varve/internal/wire"
)

const readyTimeout = 5 * time.Second

// router tells the protocols apart. It does not use http.ServeMux, which
// would redirect S3 keys that hold "//" or "..".
func (s *Server) router(m *metrics) http.Handler {
	gateway := s3.New(s.service, s.c.S3Domains, s.c.Log)
	largeFiles, remote := lfs.New(s.service, s.c.Log), dvc.New(s.service, s.c.Log)
	pages := hub.New(s.service, hub.Config{Version: s.c.Version, MySQL: s.MySQL, Log: s.c.Log})
	probes := map[string]http.HandlerFunc{
		"/_health": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("alive\n")) },
		"/_ready":  s.ready,
		"/metrics": m.ServeHTTP,
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, signed := call.From(r.Context()), sign.Present(r)
		if !signed && (r.URL.Path == "/openapi.json" || r.URL.Path == "/logout") { // where lakeFS has them
			r = r.Clone(r.Context())
			r.URL.Path, r.URL.RawPath = wire.Base+r.URL.Path, ""
		}
		switch probe := probes[r.URL.Path]; {
		case !signed && strings.HasPrefix(r.URL.Path, wire.Base+"/"):
			info.Protocol = "rest"
			s.rest.ServeHTTP(w, r)
		case !signed && strings.HasPrefix(r.URL.Path, lfs.Base):
			info.Protocol = "lfs"
			largeFiles.ServeHTTP(w, r)
		case !signed && strings.HasPrefix(r.URL.Path, dvc.Base):
			info.Protocol = "dvc"
			remote.ServeHTTP(w, r)
		case !signed && (strings.HasPrefix(r.URL.Path, hub.Base) || hub.IsEntrance(r)):
			info.Protocol = "hub"
			pages.ServeHTTP(w, r)
		case !signed && probe != nil && (r.Method == http.MethodGet || r.Method == http.MethodHead):
			info.Protocol, info.Route = "probe", r.URL.Path
			probe(w, r)
		default: // if it is not signed, the gateway refuses it
			info.Protocol = "s3"
			gateway.ServeHTTP(w, r)
		}
	})
}

// ready tells a load balancer whether to send requests here. Anyone may ask, so
// the cause is in the log only.
func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	if s.stopping.Load() {
		http.Error(w, "stopping", http.StatusServiceUnavailable)
	} else if err := s.lake.Ready(ctx); err != nil {
		s.c.Log.WarnContext(ctx, "the server is not ready", "error", err)
		http.Error(w, "not ready; the server's log says why", http.StatusServiceUnavailable)
	} else {
		_, _ = w.Write([]byte("ready\n"))
	}
}
