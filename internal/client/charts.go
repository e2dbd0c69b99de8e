package client

import (
	"context"

	"varve.example/varve/internal/wire"
)

// Charts draws the table at u, or the result of the request's query at u's ref.
func (c *Client) Charts(ctx context.Context, u URI, q wire.ChartRequest) (wire.Charts, error) {
	return c.chart(ctx, "charts", u, q)
}

// Summary describes the columns of the table at u, or of a query's result at u's ref.
func (c *Client) Summary(ctx context.Context, u URI, sql string) (wire.Charts, error) {
	return c.chart(ctx, "summary", u, wire.ChartRequest{SQL: sql})
}

func (c *Client) chart(ctx context.Context, what string, u URI, q wire.ChartRequest) (wire.Charts, error) {
	q.Path = u.Path
	return call[wire.Charts](ctx, c, safePost(route(u.Repo, "refs", u.Ref, "tables", what), q))
}
