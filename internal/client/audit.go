package client

import (
	"context"
	"iter"
	"maps"
	"net/url"
	"time"

	"varve.example/varve/internal/wire"
)

// AuditQuery narrows the audit log. Its zero value does not.
type AuditQuery struct {
	User, Repo, Operation, Outcome string
	Since, Until                   time.Time
	Limit                          int
}

// Audit lists events, newest first.
func (c *Client) Audit(ctx context.Context, q AuditQuery) iter.Seq2[wire.AuditEvent, error] {
	query := url.Values{"user": {q.User}, "repository": {q.Repo}, "operation": {q.Operation}, "outcome": {q.Outcome}}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	setPeriod(query, q.Since, q.Until)
	return pages[wire.AuditEvent](ctx, c, wire.AuditPath, query, q.Limit)
}
