package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
)

func (s *Server) listen(ctx context.Context) (err error) {
	if s.c.TLSCert != "" {
		cert, err := tls.LoadX509KeyPair(s.c.TLSCert, s.c.TLSKey)
		if err != nil {
			return fmt.Errorf("load the TLS certificate: %w", err)
		}
		s.tls = &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12}
	}
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", s.c.Listen); err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	if s.URL = "http://" + localAddress(s.listener); s.tls != nil {
		s.URL, s.listener = "https://"+localAddress(s.listener), tls.NewListener(s.listener, s.tls)
	}
	if s.c.MySQLListen != "" {
		if s.mysqlListener, err = new(net.ListenConfig).Listen(ctx, "tcp", s.c.MySQLListen); err != nil {
			return fmt.Errorf("%w; choose another address with --mysql-listen", err)
		}
		s.MySQL = localAddress(s.mysqlListener)
	}
	return s.listenForProfiles(ctx)
}

// localAddress is where a client on this machine reaches a listener.
func localAddress(l net.Listener) string {
	addr := *l.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	return addr.String()
}

func (s *Server) closePorts() (err error) {
	for _, l := range []net.Listener{s.listener, s.mysqlListener, s.profiles} {
		if l != nil {
			err = errors.Join(err, l.Close())
		}
	}
	return err
}
