package client

import (
	"context"
	"iter"
	"net/url"
	"strconv"
	"time"

	"varve.example/varve/internal/wire"
)

// SearchQuery is what to search for. All but Text may be left out.
type SearchQuery struct {
	Text, Author string
	Repos, Kinds []string
	Since, Until time.Time
	// Wait is how long the server may wait for its index to take in the latest commits.
	Wait time.Duration
	// Limit is the most hits.
	Limit int
}

// Search lists hits, the best first. It leaves in *last what the last page said besides.
func (c *Client) Search(ctx context.Context, q SearchQuery, last *wire.Hits) iter.Seq2[wire.Hit, error] {
	query := url.Values{"q": {q.Text}, "author": {q.Author}, "repository": q.Repos, "kind": q.Kinds, "wait_ms": {strconv.FormatInt(q.Wait.Milliseconds(), 10)}}
	setPeriod(query, q.Since, q.Until)
	return paged(query, q.Limit, func(query url.Values) (_ wire.List[wire.Hit], err error) {
		*last, err = call[wire.Hits](ctx, c, get(wire.SearchPath, query))
		query.Del("wait_ms") // only the first page waits
		return last.List, err
	})
}

func setPeriod(query url.Values, since, until time.Time) {
	for name, t := range map[string]time.Time{"since": since, "until": until} {
		if !t.IsZero() {
			query.Set(name, t.Format(time.RFC3339Nano))
		}
	}
}

// RebuildSearch has the server discard its search index, and start on a new one.
func (c *Client) RebuildSearch(ctx context.Context) error {
	return c.exchange(ctx, post(wire.RebuildPath, nil), nil)
}
