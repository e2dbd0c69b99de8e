// Package call carries what is known about one request, in its context, from
// the port that accepted it to the policies, the audit log, the server's log and
// the metrics.
package call

import (
	"context"
	"log/slog"
	"net/netip"
)

// Info describes a request. Its handler fills it in as it learns more, before
// it shares the context with other goroutines.
type Info struct {
	ID      string
	Address netip.Addr // the caller's
	// Origin is the scheme and host at which the caller reaches this server.
	Origin string
	// Protocol and Route are from small fixed sets, and may label metrics.
	Protocol, Route string
	User, KeyID     string // set once the caller is known
	// Admit, if set, waits until the server has room for the request. It may be called more than once.
	Admit func(context.Context) error
}

type key struct{}

// With returns a context that carries info.
func With(ctx context.Context, info *Info) context.Context {
	return context.WithValue(ctx, key{}, info)
}

// From returns the Info of ctx, or a blank one outside a request.
func From(ctx context.Context) *Info {
	if info, ok := ctx.Value(key{}).(*Info); ok {
		return info
	}
	return &Info{}
}

// Logged returns a handler that adds the request's id to each record that is
// logged with its context.
func Logged(h slog.Handler) slog.Handler { return logged{h} }

type logged struct{ slog.Handler }

func (l logged) Handle(ctx context.Context, r slog.Record) error {
	if id := From(ctx).ID; id != "" {
		r = r.Clone()
		r.AddAttrs(slog.String("request_id", id))
	}
	return l.Handler.Handle(ctx, r)
}

func (l logged) WithAttrs(attrs []slog.Attr) slog.Handler { return logged{l.Handler.WithAttrs(attrs)} }
func (l logged) WithGroup(name string) slog.Handler       { return logged{l.Handler.WithGroup(name)} }
