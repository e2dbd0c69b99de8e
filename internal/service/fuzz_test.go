package service

import (
	"net/netip"
	"testing"

	"varve.example/varve/internal/auth"
	"varve.example/varve/internal/call"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv/kvtest"
)

// FuzzCaller reads the caller that the order of an import has.
func FuzzCaller(f *testing.F) {
	ctx, key := f.Context(), auth.Key{ID: "key", Secret: "secret"}
	users := check.Value(auth.NewDirectory(kvtest.Rows{}, check.Noise(1, auth.SecretSize)))(f)
	check.OK(f, users.SetUp(ctx, "ana", key))
	s := New(Config{Users: users})
	type caller struct {
		auth.Principal
		call.Info
	}
	check.Fuzz(f, check.Format[caller]{
		Decode: func(data []byte) (caller, error) {
			ctx, session, err := s.actAs(ctx, data)
			if err != nil {
				return caller{}, err
			}
			return caller{session.identity.Principal, *call.From(ctx)}, nil
		},
		Encode: func(c caller) []byte {
			return (&Session{identity: &auth.Identity{Principal: c.Principal}}).caller(call.With(ctx, &c.Info))
		},
		Seeds: []caller{{
			check.Value(users.ByKey(ctx, key.ID))(f).Principal,
			call.Info{ID: "request", Address: netip.MustParseAddr("192.0.2.1"), Protocol: "api", User: "ana", KeyID: key.ID},
		}},
		Kinds: []fault.Kind{fault.Damaged, fault.Denied},
	})
}
