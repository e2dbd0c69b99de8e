package service

import (
	"context"
	"net/netip"

	"varve.example/varve/internal/auth"
	"varve.example/varve/internal/call"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/fault"
)

// identityNow returns the caller of work that outlasts its request, as they are now.
func (c *Config) identityNow(ctx context.Context, p auth.Principal) (*auth.Identity, error) {
	identity, err := c.Users.Resume(ctx, p)
	if fault.KindOf(err) == fault.Unauthenticated {
		return nil, fault.New(fault.Denied, "insufficient permissions: the user or the access key that began this has been deleted")
	}
	return identity, err
}

// caller describes who made a request, for work that another server may finish.
//
//	principal | bytes request id | bytes address | bytes protocol
func (s *Session) caller(ctx context.Context) []byte {
	var w codec.Writer
	info := call.From(ctx)
	s.identity.Append(&w)
	w.Text(info.ID)
	w.Text(info.Address.String())
	w.Text(info.Protocol)
	return w
}

const hookProtocol = "hook"

// ForHook returns the context and the session of a script's request, which acts as whoever set its hook off.
func (s *Service) ForHook(ctx context.Context, caller []byte) (context.Context, *Session, error) {
	ctx, session, err := s.actAs(ctx, caller)
	if err == nil {
		call.From(ctx).Protocol = hookProtocol
	}
	return ctx, session, err
}

// actAs undoes caller. It returns that request's context and session.
func (s *Service) actAs(ctx context.Context, caller []byte) (context.Context, *Session, error) {
	rd := codec.NewReader(caller)
	principal, info := auth.ReadPrincipal(rd), call.Info{ID: rd.Text()}
	info.Address, _ = netip.ParseAddr(rd.Text()) // a request without one gets none
	info.Protocol = rd.Text()
	if err := rd.Done("the record of a caller"); err != nil {
		return nil, nil, err
	}
	ctx = call.With(ctx, &info)
	identity, err := s.c.identityNow(ctx, principal)
	session, err := s.start(ctx, identity, err)
	return ctx, session, err
}
