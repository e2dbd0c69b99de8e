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

// Fork makes a repository that starts as another is.
func (c *Client) Fork(ctx context.Context, origin, name string) (wire.Repository, error) {
	return call[wire.Repository](ctx, c, post(route(origin, "forks"), wire.ForkCreation{Name: name}))
}

// RefFrom names u's ref in a merge, a diff or a check of a repository, of which u's may be a relative.
func (u URI) RefFrom(repo string) string {
	if u.Repo == repo {
		return u.Ref
	}
	return u.Repo + ":" + u.Ref
}

// DeleteRepo removes a repository and all its history.
func (c *Client) DeleteRepo(ctx context.Context, name string) error {
	return c.exchange(ctx, request{method: http.MethodDelete, path: route(name)}, nil)
}
