package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"

	"varve.example/varve/internal/wire"
)

// Repos lists the repositories whose names start with prefix.
func (c *Client) Repos(ctx context.Context, prefix string) iter.Seq2[wire.Repository, error] {
	return pages[wire.Repository](ctx, c, "/repositories", url.Values{"prefix": {prefix}}, 0)
}

// Repo describes a repository.
func (c *Client) Repo(ctx context.Context, name string) (wire.Repository, error) {
	return call[wire.Repository](ctx, c, get(route(name), nil))
}

// CreateRepo makes a repository.
func (c *Client) CreateRepo(ctx context.Context, r wire.RepositoryCreation) (wire.Repository, error) {
	return call[wire.Repository](ctx, c, post("/repositories", r))
}

// DeleteRepo removes a repository and all its history.
func (c *Client) DeleteRepo(ctx context.Context, name string) error {
	return c.exchange(ctx, request{method: http.MethodDelete, path: route(name)}, nil)
}
