// Package service is the one way in for every protocol. It decides who is
// calling and whether they may, and names them as the author of what they do.
// A protocol gets at a repository only through a Session, and at a Session
// only with credentials.
package service

import (
	"context"
	"crypto/subtle"
	"fmt"

	"varve.example/varve/internal/auth"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
)

var errWrongSecret = fault.New(fault.Unauthenticated, "the secret access key is wrong")

// Service serves the repositories of a catalog to the users of a directory.
type Service struct {
	catalog *repo.Catalog
	users   *auth.Directory
}

// New returns a Service.
func New(catalog *repo.Catalog, users *auth.Directory) *Service { return &Service{catalog, users} }

// Session is one caller, for the length of a request.
type Session struct {
	User    string
	catalog *repo.Catalog
}

// Authenticate starts a session for the owner of an access key, if verify finds
// that the caller knows its secret.
func (s *Service) Authenticate(ctx context.Context, keyID string, verify func(secret string) error) (*Session, error) {
	user, secret, err := s.users.Lookup(ctx, keyID)
	if err == nil {
		err = verify(secret)
	}
	if err != nil {
		return nil, err
	}
	return &Session{user, s.catalog}, nil
}

// Login is Authenticate for a caller who sends the secret itself.
func (s *Service) Login(ctx context.Context, keyID, given string) (*Session, error) {
	return s.Authenticate(ctx, keyID, func(secret string) error {
		if subtle.ConstantTimeCompare([]byte(secret), []byte(given)) != 1 {
			return errWrongSecret
		}
		return nil
	})
}

// Repos returns a page of the repositories, and whether more follow.
func (s *Session) Repos(ctx context.Context, p repo.Page) ([]repo.Info, bool, error) {
	return s.catalog.List(ctx, p)
}

// CreateRepo makes a repository. A bare one has no branch and no commit.
func (s *Session) CreateRepo(ctx context.Context, info repo.Info, bare bool) (repo.Info, error) {
	r, err := s.catalog.Create(ctx, info, s.User, bare)
	if err != nil {
		return repo.Info{}, err
	}
	return r.Info, nil
}

// Repo opens a repository to read it.
func (s *Session) Repo(ctx context.Context, name string) (*Reader, error) {
	r, err := s.catalog.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	return &Reader{r.Info, r, s}, nil
}

// ErrReadOnly refuses a change to a read-only repository.
var ErrReadOnly = fault.New(fault.Forbidden, "read-only repository")

// Writer opens a repository to change it. force allows that for a read-only one.
func (s *Session) Writer(ctx context.Context, name string, force bool) (*Writer, error) {
	r, err := s.Repo(ctx, name)
	if err != nil {
		return nil, err
	}
	if r.ReadOnly && !force {
		return nil, fmt.Errorf("%w: %s", ErrReadOnly, name)
	}
	return &Writer{r}, nil
}
