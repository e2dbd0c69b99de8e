package httpio

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"varve.example/varve/internal/call"
	"varve.example/varve/internal/fault"
)

// statuses avoids 500 and 503 for what would fail again, as clients retry those.
var statuses = map[fault.Kind]int{
	fault.Internal:        http.StatusInternalServerError,
	fault.Invalid:         http.StatusBadRequest,
	fault.TooLarge:        http.StatusRequestEntityTooLarge,
	fault.Unauthenticated: http.StatusUnauthorized,
	fault.Denied:          http.StatusForbidden,
	fault.Gone:            http.StatusGone,
	fault.Forbidden:       http.StatusForbidden,
	fault.NotFound:        http.StatusNotFound,
	fault.Conflict:        http.StatusConflict,
	fault.Precondition:    http.StatusPreconditionFailed,
	fault.Unsupported:     http.StatusNotImplemented,
	fault.Damaged:         http.StatusBadGateway,
	fault.Misconfigured:   http.StatusBadGateway,
	fault.NoSpace:         http.StatusInsufficientStorage,
	fault.Unavailable:     http.StatusServiceUnavailable,
}

// StatusOf returns the status of an error, for a protocol that has none of its own for it.
func StatusOf(err error) int {
	if errors.Is(err, ErrBadRange) {
		return http.StatusRequestedRangeNotSatisfiable
	}
	return statuses[fault.KindOf(err)]
}

// IsWorthLogging reports whether an error that ends a request is the server's fault. Neither
// shedding load nor a client that has hung up is.
func IsWorthLogging(ctx context.Context, err error) bool {
	status := StatusOf(err)
	return status >= 500 && status != http.StatusNotImplemented && !errors.Is(err, fault.ErrOverloaded) && ctx.Err() == nil
}

// LogFault logs an error that ends a request, if it is worth that.
func LogFault(ctx context.Context, log *slog.Logger, err error) {
	if IsWorthLogging(ctx, err) {
		log.ErrorContext(ctx, "a request failed", "route", call.From(ctx).Route, "error", err)
	}
}
