package client

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"

	"varve.example/varve/internal/config"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/retry"
	"varve.example/varve/internal/wire"
)

const (
	// maxErrorBody has room for the 1,000 paths and rows of a conflict.
	maxErrorBody  = 64 << 20
	checkEndpoint = "check " + config.EndpointVariable + " or the endpoint in the config file"
)

var kinds = map[int]fault.Kind{
	http.StatusBadRequest:            fault.Invalid,
	http.StatusUnauthorized:          fault.Unauthenticated,
	http.StatusForbidden:             fault.Forbidden,
	http.StatusNotFound:              fault.NotFound,
	http.StatusGone:                  fault.Gone,
	http.StatusConflict:              fault.Conflict,
	http.StatusPreconditionFailed:    fault.Precondition,
	http.StatusRequestEntityTooLarge: fault.TooLarge,
	http.StatusNotImplemented:        fault.Unsupported,
	http.StatusBadGateway:            fault.Damaged,
	http.StatusServiceUnavailable:    fault.Unavailable,
	http.StatusInsufficientStorage:   fault.NoSpace,
}

// Refusal is an error that the server sent.
type Refusal struct {
	Status int
	Body   wire.Error
}

// Error leaves out words that are there only for lakeFS's clients to match on.
func (r *Refusal) Error() string {
	if r.Status == http.StatusConflict {
		return strings.Replace(r.Body.Message, ": not unique", "", 1)
	}
	return r.Body.Message
}

// FaultKind returns the kind that the status stands for.
func (r *Refusal) FaultKind() fault.Kind {
	// A policy's denial has the status of bad keys, and only its words tell.
	if r.Status == http.StatusUnauthorized && strings.HasPrefix(r.Body.Message, "insufficient permissions") {
		return fault.Denied
	}
	return kinds[r.Status]
}

func (c *Client) refusal(reply *http.Response, repeatable bool) (err error) {
	r := &Refusal{Status: reply.StatusCode}
	known := json.NewDecoder(io.LimitReader(reply.Body, maxErrorBody)).Decode(&r.Body) == nil && r.Body.Message != ""
	if err = r; !known { // from a proxy or another program, so its 404 says nothing of our data
		err = fault.New(fault.Unavailable, "%s answered %s, and not as a Varve server does; %s", c.settings.Endpoint, reply.Status, checkEndpoint)
	}
	switch {
	case r.Body.Uncertain && !repeatable:
		return fmt.Errorf("%w; check whether it was before you try again", err)
	case r.Status == http.StatusServiceUnavailable:
		return retry.Transient(err)
	case r.FaultKind() == fault.Denied:
		return fmt.Errorf("%w; an administrator can grant it, and 'varve whoami' shows who you are", err)
	case r.Status == http.StatusUnauthorized && known && c.settings.AccessKeyID == "":
		return fmt.Errorf("%s refused the login: %w", c.settings.Endpoint, err)
	case r.Status == http.StatusUnauthorized && known:
		return fmt.Errorf("%s refused the keys in %s: %w", c.settings.Endpoint, c.settings.Source, err)
	}
	return err
}

// broken words a failure to get a whole reply, and says if r may be tried again.
func (c *Client) broken(ctx context.Context, r request, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](cause); ok {
		return fault.New(fault.Unavailable, "cannot trust the server at %s: %w; name its authority's certificate with SSL_CERT_FILE", c.settings.Endpoint, cause)
	}
	if _, notTLS := errors.AsType[tls.RecordHeaderError](cause); notTLS || errors.Is(cause, http.ErrSchemeMismatch) {
		return fault.New(fault.Unavailable, "the server at %s does not speak TLS; use http://, or %s", c.settings.Endpoint, checkEndpoint)
	}
	if op, ok := errors.AsType[*net.OpError](cause); ok && op.Op == "dial" {
		err := fault.New(fault.Unavailable, "cannot reach the server at %s: %w; start it with 'varve serve', or %s", c.settings.Endpoint, cause, checkEndpoint)
		if errors.Is(cause, syscall.ECONNREFUSED) {
			return retry.Transient(err) // nothing was sent, and the server may be restarting
		}
		return err
	}
	err := fault.New(fault.Unavailable, "lost the connection to %s: %w", c.settings.Endpoint, cause)
	if r.repeatable {
		return retry.Transient(err)
	}
	return fmt.Errorf("%w; the server may have made the change, so look before you try again", err)
}
