package client

import (
	"context"
	"net/http"
	"net/url"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
)

// onBranch returns the path of something on the branch u.Ref.
func onBranch(u URI, parts ...string) string {
	return route(u.Repo, append([]string{"branches", u.Ref}, parts...)...)
}

// Commit records a branch's uncommitted changes.
func (c *Client) Commit(ctx context.Context, branch URI, body wire.CommitCreation) (wire.Commit, error) {
	return call[wire.Commit](ctx, c, post(onBranch(branch, "commits"), body))
}

// Merge merges the ref source into a branch.
func (c *Client) Merge(ctx context.Context, branch URI, source string, body wire.Merge) (wire.MergeResult, error) {
	r := post(route(branch.Repo, "refs", source, "merge", branch.Ref), body)
	r.repeatable = body.DryRun
	return call[wire.MergeResult](ctx, c, r)
}

// Made returns a commit that a request has just made. Its error says so, lest
// the caller make it again.
func (c *Client) Made(ctx context.Context, branch URI, id string) (wire.Commit, error) {
	commit, err := c.Resolve(ctx, branch.At(id))
	return commit, fault.About(err, "made the commit %s on %s, but could not read it back", id, branch.Ref)
}

// Revert makes a commit that undoes the change of another.
func (c *Client) Revert(ctx context.Context, branch URI, body wire.Pick) (wire.Commit, error) {
	var id string
	err := c.exchange(ctx, post(onBranch(branch, "revert"), body), func(reply *http.Response) error {
		id = reply.Header.Get(wire.CommitIDHeader)
		return nil
	})
	if err != nil {
		return wire.Commit{}, err
	}
	return c.Made(ctx, branch, id)
}

// CherryPick makes a commit that repeats the change of another.
func (c *Client) CherryPick(ctx context.Context, branch URI, body wire.Pick) (wire.Commit, error) {
	return call[wire.Commit](ctx, c, post(onBranch(branch, "cherry-pick"), body))
}

// Reset drops the uncommitted changes that u covers.
func (c *Client) Reset(ctx context.Context, u URI) error {
	reset := func(kind, path string) error {
		return c.exchange(ctx, request{method: http.MethodPut, path: onBranch(u), json: wire.Reset{Type: kind, Path: path}}, nil)
	}
	if err := reset(wire.CommonPrefix, u.Folder().Path); err != nil || u.IsFolder() {
		return err
	}
	return reset(wire.Object, u.Path)
}

// HardReset moves the head of a branch without uncommitted changes to ref.
func (c *Client) HardReset(ctx context.Context, branch URI, ref string) error {
	return c.exchange(ctx, request{method: http.MethodPut, path: onBranch(branch, "hard_reset"), query: url.Values{"ref": {ref}}}, nil)
}
