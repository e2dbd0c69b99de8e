package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"

	"varve.example/varve/internal/wire"
)

// Retention returns a repository's rules.
func (c *Client) Retention(ctx context.Context, repo string) (wire.Retention, error) {
	return call[wire.Retention](ctx, c, get(route(repo, "settings", "retention"), nil))
}

// SetRetention replaces them.
func (c *Client) SetRetention(ctx context.Context, repo string, rules wire.Retention) (wire.Retention, error) {
	return call[wire.Retention](ctx, c, request{method: http.MethodPut, path: route(repo, "settings", "retention"), json: rules})
}

// Collect runs a collection of a repository, or with no name of all.
func (c *Client) Collect(ctx context.Context, repo string, r wire.CollectionRequest, watch func(wire.Progress)) (wire.Collection, error) {
	path := "/gc"
	if repo != "" {
		path = route(repo, "gc")
	}
	return runJob[wire.Collection](ctx, c, post(path, r), watch)
}

// Purge erases paths from all history.
func (c *Client) Purge(ctx context.Context, repo string, r wire.PurgeRequest, watch func(wire.Progress)) (wire.Purged, error) {
	return runJob[wire.Purged](ctx, c, post(route(repo, "purge"), r), watch)
}

// Check looks for damage, with data in every byte.
func (c *Client) Check(ctx context.Context, repo string, data bool, watch func(wire.Progress)) (wire.Checked, error) {
	r := request{method: http.MethodPost, path: route(repo, "fsck"), query: url.Values{"data": {strconv.FormatBool(data)}}, repeatable: true}
	return runJob[wire.Checked](ctx, c, r, watch)
}

// Stats measures a repository.
func (c *Client) Stats(ctx context.Context, repo string, watch func(wire.Progress)) (wire.RepositoryStats, error) {
	return runJob[wire.RepositoryStats](ctx, c, get(route(repo, "stats"), nil), watch)
}

// runJob is call for a request that tells of its progress.
func runJob[T any](ctx context.Context, c *Client, r request, watch func(wire.Progress)) (out T, err error) {
	if r.query == nil {
		r.query = url.Values{}
	}
	r.query.Set("progress", "true")
	err = c.exchange(ctx, r, func(reply *http.Response) error {
		for lines := json.NewDecoder(reply.Body); ; {
			var line wire.JobLine[T]
			switch err := lines.Decode(&line); {
			case err != nil:
				return c.broken(ctx, r, err)
			case line.Error != nil:
				return &Refusal{line.Status, *line.Error}
			case line.Result != nil:
				out = *line.Result
				return nil
			case line.Progress != nil:
				watch(*line.Progress)
			}
		}
	})
	return out, err
}
