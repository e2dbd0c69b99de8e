// Package service is the one way in for every protocol. It decides who is
// calling and whether they may, names them as the author of what they do, and has
// it audited. A protocol gets at a repository only through a Session, and at a
// Session only with credentials.
package service

import (
	"context"
	"crypto/subtle"
	"io"
	"time"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/auth"
	"varve.example/varve/internal/call"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/hook"
	"varve.example/varve/internal/oidc"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/search"
	"varve.example/varve/internal/table"
)

// Config is what a Service is made of.
type Config struct {
	Catalog   *repo.Catalog
	Collector *gc.Collector
	Tables    *table.Tables
	SQL       *query.Engine
	Search    *search.Index
	Hooks     *hook.Hooks
	Users     *auth.Directory
	Audit     *audit.Log
	// Backup writes a backup of the whole server.
	Backup func(context.Context, io.Writer) error
	// Layout is that of a repository which is created without one.
	Layout repo.Layout
	// Provider, if set, logs people in through a browser.
	Provider *oidc.Provider
	// SetupToken, if set, lets whoever knows it set up a directory that is new.
	SetupToken string
}

// Service serves the repositories of a catalog to the users of a directory.
type Service struct{ c Config }

// New returns a Service.
func New(c Config) *Service { return &Service{c} }

// CanImport reports whether the server has places to import from.
func (s *Service) CanImport() bool { return s.c.Catalog.Places().Any() }

// Cloud returns the scheme and the address of the server's bucket, if it is in a cloud.
func (s *Service) Cloud() (scheme, address string) {
	if p := s.c.Catalog.Homes().Place; p != nil {
		return p.Scheme, p.String()
	}
	return "", ""
}

// Session is one caller, for the length of a request. It has their policies as
// they were when the request began.
type Session struct {
	User     string
	c        *Config
	identity *auth.Identity
}

// Reject records that a request was refused for its credentials, or for having
// none, and returns why. The methods that start a session do so themselves.
func (s *Service) Reject(ctx context.Context, why error) error {
	s.c.Audit.Refuse(ctx, audit.Event{Operation: "authenticate", Targets: []string{call.From(ctx).Route}}, why)
	return why
}

// start returns the session of an identity, unless finding that gave an error.
func (s *Service) start(ctx context.Context, identity *auth.Identity, err error) (*Session, error) {
	if fault.KindOf(err) == fault.Unauthenticated {
		return nil, s.Reject(ctx, err)
	}
	if err != nil {
		return nil, err
	}
	info := call.From(ctx)
	if info.User = identity.User.Name; identity.Kind == auth.Keys {
		info.KeyID = identity.ID
	}
	if info.Admit != nil {
		if err := info.Admit(ctx); err != nil {
			return nil, err
		}
	}
	return &Session{info.User, &s.c, identity}, nil
}

// Authenticate starts a session for the owner of an access key, if verify finds
// that the caller knows its secret.
func (s *Service) Authenticate(ctx context.Context, keyID string, verify func(secret string) error) (*Session, error) {
	identity, err := s.c.Users.ByKey(ctx, keyID)
	if err == nil {
		call.From(ctx).KeyID = keyID // only once it is known: an unknown id may be a misplaced secret
		if err := verify(identity.Secret); err != nil {
			return nil, s.Reject(ctx, err)
		}
	}
	return s.start(ctx, identity, err)
}

var errWrongSecret = fault.New(fault.Unauthenticated, "the secret access key is wrong")

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// Login is Authenticate for a caller who sends the secret itself.
func (s *Service) Login(ctx context.Context, keyID, given string) (*Session, error) {
	return s.Authenticate(ctx, keyID, func(secret string) error {
		if !equal(secret, given) {
			return errWrongSecret
		}
		return nil
	})
}

// Token lets its holder act as the caller, in one way and for a time. It ends
// with the key or the user that the caller came by, and follows their policies.
type Token struct {
	Text    string
	Expires time.Time
	// URL, if set, is one of the bucket's own, in place of Text. Nothing can revoke that.
	URL string
}

// sign returns a token of the caller, followed by what more writes.
func (s *Session) sign(purpose auth.Purpose, lifetime time.Duration, more func(*codec.Writer)) Token {
	var w codec.Writer
	s.identity.Append(&w)
	more(&w)
	expires := time.Now().Add(lifetime)
	return Token{Text: s.c.Users.Sign(purpose, expires, w), Expires: expires}
}

// redeem undoes sign.
func (s *Service) redeem(ctx context.Context, purpose auth.Purpose, token string) (_ *Session, more *codec.Reader, err error) {
	var identity *auth.Identity
	if more, err = s.c.Users.Verify(purpose, token); err == nil {
		identity, err = s.c.Users.Resume(ctx, auth.ReadPrincipal(more))
	}
	session, err := s.start(ctx, identity, err)
	return session, more, err
}

const (
	loginToken       auth.Purpose = "login token"
	keyLoginLifetime              = 7 * 24 * time.Hour
	// ssoLoginLifetime bounds how long a change at the identity provider goes unseen.
	ssoLoginLifetime = 12 * time.Hour
)

// Token returns a token that stands for the caller's login.
func (s *Session) Token() Token {
	lifetime := ssoLoginLifetime
	if s.identity.Kind == auth.Keys {
		lifetime = keyLoginLifetime
	}
	return s.sign(loginToken, lifetime, func(*codec.Writer) {})
}

// Resume starts a session for the holder of a login's token.
func (s *Service) Resume(ctx context.Context, token string) (*Session, error) {
	session, _, err := s.redeem(ctx, loginToken, token)
	return session, err
}

// IsSetUp reports whether the server has had its first user.
func (s *Service) IsSetUp(ctx context.Context) (bool, error) { return s.c.Users.IsSetUp(ctx) }

// SetUp creates the administrator of a new server, with this key or a random one,
// for a caller who knows the token that the server was started with.
func (s *Service) SetUp(ctx context.Context, token, user string, given *auth.Key) (auth.Key, error) {
	if done, err := s.IsSetUp(ctx); err != nil {
		return auth.Key{}, err
	} else if done {
		return auth.Key{}, s.Reject(ctx, auth.ErrSetUp)
	}
	if s.c.SetupToken == "" || !equal(token, s.c.SetupToken) {
		return auth.Key{}, s.Reject(ctx, fault.New(fault.Unauthenticated, `setup needs the server's VARVE_SETUP_TOKEN, as "Authorization: Bearer TOKEN"`))
	}
	key := auth.NewKey()
	if given != nil {
		key.ID, key.Secret = given.ID, given.Secret
	}
	return key, s.c.Users.SetUp(audit.With(ctx, audit.Event{Operation: "set-up", Targets: []string{user, key.ID}}), user, key)
}
