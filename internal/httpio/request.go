package httpio

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"varve.example/varve/internal/fault"
)

// Bearer returns the token in an Authorization header, if it has one.
func Bearer(header string) (string, bool) {
	scheme, token, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return "", false
	}
	return strings.TrimSpace(token), true
}

// Logins starts sessions, as service.Service does.
type Logins[S any] interface {
	Login(ctx context.Context, keyID, secret string) (*S, error)
	Resume(ctx context.Context, token string) (*S, error)
	Reject(ctx context.Context, why error) error
}

// HasCredentials reports whether Authenticate would find any.
func HasCredentials(r *http.Request) bool {
	_, _, basic := r.BasicAuth()
	_, bearer := Bearer(r.Header.Get("Authorization"))
	return basic || bearer
}

// Authenticate finds the caller by the key or the token in the Authorization header.
func Authenticate[S any](r *http.Request, logins Logins[S]) (*S, error) {
	ctx := r.Context()
	if id, secret, ok := r.BasicAuth(); ok {
		return logins.Login(ctx, id, secret)
	}
	if token, ok := Bearer(r.Header.Get("Authorization")); ok {
		if id, secret, isKey := strings.Cut(token, ":"); isKey { // for clients that have only a token to set, such as OpenLineage's
			return logins.Login(ctx, id, secret)
		}
		return logins.Resume(ctx, token)
	}
	return nil, logins.Reject(ctx, fault.New(fault.Unauthenticated, "send an access key id and its secret by HTTP Basic authentication, or a bearer token"))
}

// ReadJSON decodes a request's body or a part of it, which may have limit bytes.
func ReadJSON(from io.Reader, what string, limit int64, into any) error {
	data, err := io.ReadAll(io.LimitReader(from, limit+1))
	switch {
	case err != nil:
		return err
	case int64(len(data)) > limit:
		return fault.New(fault.TooLarge, "the %s may have %d MiB of JSON at most", what, limit>>20)
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fault.New(fault.Invalid, "invalid %s: %w", what, err)
	}
	return nil
}
