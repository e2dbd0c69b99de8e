package client

import (
	"context"
	"net/url"

	"varve.example/varve/internal/wire"
)

// Similar returns the files that share content with an object, those that share most first.
func (c *Client) Similar(ctx context.Context, u URI) ([]wire.Similar, error) {
	page, err := call[wire.List[wire.Similar]](ctx, c, get(route(u.Repo, "refs", u.Ref, "objects", "similar"), url.Values{"path": {u.Path}}))
	return page.Results, err
}
