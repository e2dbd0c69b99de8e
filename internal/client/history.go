package client

import (
	"context"
	"iter"
	"net/url"
	"strconv"
	"time"

	"varve.example/varve/internal/wire"
)

// LogQuery narrows a log. Its zero value does not.
type LogQuery struct {
	Limit       int
	FirstParent bool
	Since       time.Time
}

// Log lists the commits that lead to u.Ref, newest first. With a path it lists
// those that changed something that u covers.
func (c *Client) Log(ctx context.Context, u URI, q LogQuery) iter.Seq2[wire.Commit, error] {
	query := url.Values{"first_parent": {strconv.FormatBool(q.FirstParent)}}
	if !q.Since.IsZero() {
		query.Set("since", q.Since.Format(time.RFC3339Nano))
	}
	if u.Path != "" {
		query.Set("objects", u.Path)
		query.Set("prefixes", u.Folder().Path)
	}
	return pages[wire.Commit](ctx, c, route(u.Repo, "refs", u.Ref, "commits"), query, q.Limit)
}

// Status lists the uncommitted changes that u covers.
func (c *Client) Status(ctx context.Context, u URI) iter.Seq2[wire.Diff, error] {
	return covered(u, c.changes(ctx, u, 0))
}

func (c *Client) changes(ctx context.Context, u URI, limit int) iter.Seq2[wire.Diff, error] {
	return pages[wire.Diff](ctx, c, route(u.Repo, "branches", u.Ref, "diff"), url.Values{"prefix": {u.Path}}, limit)
}

// The values of a wire.Diff's Type.
const (
	Added       = "added"
	Removed     = "removed"
	Changed     = "changed"
	Conflicting = "conflict"
)

// DiffKind is TwoDot or ThreeDot.
type DiffKind string

// The kinds of diff.
const (
	TwoDot   DiffKind = "two_dot"   // what differs between the two refs
	ThreeDot DiffKind = "three_dot" // what merging the right into the left would do
)

// Diff lists the differences from left to the ref right that left covers.
func (c *Client) Diff(ctx context.Context, kind DiffKind, left URI, right string) iter.Seq2[wire.Diff, error] {
	query := url.Values{"prefix": {left.Path}, "type": {string(kind)}}
	return covered(left, pages[wire.Diff](ctx, c, route(left.Repo, "refs", left.Ref, "diff", right), query, 0))
}

func covered(u URI, diffs iter.Seq2[wire.Diff, error]) iter.Seq2[wire.Diff, error] {
	return Filter(diffs, func(d wire.Diff) bool { return u.Covers(d.Path) })
}
