package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
)

// listenForProfiles keeps to loopback, as they take no credentials.
func (s *Server) listenForProfiles(ctx context.Context) (err error) {
	if s.c.ProfileListen == "" {
		return nil
	}
	if s.profiles, err = new(net.ListenConfig).Listen(ctx, "tcp", s.c.ProfileListen); err != nil {
		return fmt.Errorf("%w; choose another address with --profile-listen", err)
	}
	if !s.profiles.Addr().(*net.TCPAddr).IP.IsLoopback() {
		return errors.New("invalid --profile-listen: it must be on loopback, such as 127.0.0.1:6060")
	}
	return nil
}

// serveProfiles answers `go tool pprof` until ctx ends.
func (s *Server) serveProfiles(ctx context.Context) {
	mux := http.NewServeMux()
	for path, handler := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
		mux.Handle("GET /debug/pprof/"+path, handler)
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: patience}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.profiles); ctx.Err() == nil {
		s.c.Log.Error("cannot serve profiles any more", "error", err)
	}
}
