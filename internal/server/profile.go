package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
)

// serveProfiles answers `go tool pprof` until ctx ends. It asks for no credentials, so it keeps to loopback.
func (s *Server) serveProfiles(ctx context.Context) error {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", s.c.ProfileListen)
	if err != nil {
		return err
	}
	if !l.Addr().(*net.TCPAddr).IP.IsLoopback() {
		_ = l.Close() // nothing has used it
		return fmt.Errorf("%s is not on loopback; use such as 127.0.0.1:6060", s.c.ProfileListen)
	}
	mux := http.NewServeMux()
	for path, handler := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
		mux.Handle("GET /debug/pprof/"+path, handler)
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: patience}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(l); ctx.Err() == nil {
		return err
	}
	return nil
}
