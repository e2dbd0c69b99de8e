// Package server puts the protocols on one port, over one data folder.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/api"
	"varve.example/varve/internal/auth"
	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/lake"
	"varve.example/varve/internal/s3"
	"varve.example/varve/internal/s3/sign"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

const (
	// patience is how long a client may keep the server waiting in a request.
	patience = time.Minute
	// idleTimeout outlasts the SDKs' own, so that they close a connection first.
	idleTimeout = 5 * time.Minute
	maxHeader   = 128 << 10
	// drainTimeout is how long requests under way may take once the server stops.
	drainTimeout = 20 * time.Second
)

// Config is the settings of a server.
type Config struct {
	Data   string // the data folder
	Listen string // host:port; port 0 picks a free one
	// AccessKeyID and SecretAccessKey are for the administrator that a start with
	// no users creates. If both are empty, the keys are random.
	AccessKeyID, SecretAccessKey string
	TLSCert, TLSKey              string   // PEM files; both or neither
	S3Domains                    []string // under which BUCKET.DOMAIN names a repository
	Version                      string
	Log                          *slog.Logger
}

// Server is a server that is listening.
type Server struct {
	// URL is where a client on this machine reaches it.
	URL string
	// NewKey is the administrator's, if this start created one.
	NewKey *auth.Key

	lake     *lake.Lake
	listener net.Listener
	http     *http.Server
}

// Start opens the data folder and the port. The caller must then call Serve.
func Start(ctx context.Context, c Config) (_ *Server, err error) {
	if (c.AccessKeyID == "") != (c.SecretAccessKey == "") {
		return nil, errors.New("set both VARVE_ACCESS_KEY_ID and VARVE_SECRET_ACCESS_KEY, or neither")
	}
	s := &Server{}
	if s.lake, err = folder(c.Data, c.Log).Open(ctx); err != nil {
		return nil, err
	}
	// The port comes before the administrator, whose random keys are shown only
	// by the start that creates them.
	if err = s.listen(ctx, c); err != nil {
		return nil, errors.Join(err, s.lake.Close())
	}
	users, err := s.users(ctx, c)
	if err != nil {
		return nil, errors.Join(err, s.listener.Close(), s.lake.Close())
	}
	s.http = &http.Server{
		Handler:           httpio.Paced(newRouter(service.New(s.lake.Catalog, users), c), patience),
		ReadHeaderTimeout: patience,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeader,
		ErrorLog:          slog.NewLogLogger(c.Log.Handler(), slog.LevelWarn),
	}
	return s, nil
}

func folder(path string, log *slog.Logger) lake.Folder {
	return lake.Folder{FS: vfs.Default, Path: path, Log: log}
}

// Recover rebuilds the database of a data folder from its store.
func Recover(ctx context.Context, data string, log *slog.Logger) error {
	return folder(data, log).Recover(ctx)
}

func (s *Server) listen(ctx context.Context, c Config) (err error) {
	var secure *tls.Config
	if c.TLSCert != "" || c.TLSKey != "" {
		if c.TLSCert == "" || c.TLSKey == "" {
			return errors.New("give both --tls-cert and --tls-key, or neither")
		}
		cert, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return fmt.Errorf("load the TLS certificate: %w", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12}
	}
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", c.Listen); err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	addr := *s.listener.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	if s.URL = "http://" + addr.String(); secure != nil {
		s.URL, s.listener = "https://"+addr.String(), tls.NewListener(s.listener, secure)
	}
	return nil
}

func (s *Server) users(ctx context.Context, c Config) (*auth.Directory, error) {
	secret, err := loadSecret(c.Data)
	if err != nil {
		return nil, err
	}
	users, err := auth.NewDirectory(s.lake.DB, secret)
	if err != nil {
		return nil, err
	}
	key := auth.Key{ID: c.AccessKeyID, Secret: c.SecretAccessKey}
	if key.ID == "" {
		key = auth.NewKey()
	}
	created, err := users.Bootstrap(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("create the administrator: %w", err)
	}
	if created {
		s.NewKey = &key
	}
	return users, nil
}

// newRouter tells the protocols apart. It does not use http.ServeMux, which
// would redirect S3 keys that hold "//" or "..".
func newRouter(svc *service.Service, c Config) http.Handler {
	rest, gateway := api.New(svc, c.Version, c.Log), s3.New(svc, c.S3Domains, c.Log)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case sign.Present(r):
			gateway.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, wire.Base+"/"):
			rest.ServeHTTP(w, r)
		case r.URL.Path == "/_health":
			_, _ = w.Write([]byte("alive\n"))
		default:
			gateway.ServeHTTP(w, r) // which refuses it as an unsigned S3 request
		}
	})
}

// Serve answers requests until ctx ends. It then lets those under way finish,
// brings the bucket up to date, and closes the data folder.
func (s *Server) Serve(ctx context.Context) error {
	failed := make(chan error, 1)
	go func() { failed <- s.http.Serve(s.listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if s.http.Shutdown(drain) != nil {
		_ = s.http.Close() // ends the requests that are left, which then write nothing
	}
	return errors.Join(err, s.lake.Close())
}
