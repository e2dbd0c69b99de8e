package client

import (
	"context"
	"net/url"
	"strconv"
	"sync"

	"varve.example/varve/internal/wire"
)

// Lineage returns what a path comes from and what comes from it, each to a depth.
func (c *Client) Lineage(ctx context.Context, u URI, up, down int) (wire.Lineage, error) {
	return call[wire.Lineage](ctx, c, get(route(u.Repo, "refs", u.Ref, "lineage"), url.Values{"path": {u.Path}, "upstream": {strconv.Itoa(up)}, "downstream": {strconv.Itoa(down)}}))
}

// Dependents returns what was made from any version of a path, or for none from the repository.
func (c *Client) Dependents(ctx context.Context, u URI) (wire.Lineage, error) {
	return call[wire.Lineage](ctx, c, get(route(u.Repo, "dependents"), atPath(u)))
}

// Steps returns those that make something at a path and all that they need, each after those.
func (c *Client) Steps(ctx context.Context, u URI) ([]wire.StepState, error) {
	all, err := call[wire.Steps](ctx, c, get(route(u.Repo, "refs", u.Ref, "steps"), atPath(u)))
	return all.Steps, err
}

// Metrics returns those of the steps that make something at a path: of a ref, or of all its history.
func (c *Client) Metrics(ctx context.Context, u URI, history bool, amount int) (wire.Metrics, error) {
	return call[wire.Metrics](ctx, c, get(route(u.Repo, "refs", u.Ref, "metrics"), url.Values{"path": {u.Path}, "history": {strconv.FormatBool(history)}, "amount": {strconv.Itoa(amount)}}))
}

// StepBase returns what steps on a branch start from.
func (c *Client) StepBase(ctx context.Context, branch URI) (wire.StepBase, error) {
	return call[wire.StepBase](ctx, c, safePost(onBranch(branch, "steps", "base"), nil))
}

// Step has the server run a query, or check or record a command. It changes no branch. started is called if a query does run.
func (c *Client) Step(ctx context.Context, branch URI, asked wire.StepRequest, started func()) (wire.StepResult, error) {
	r := safePost(onBranch(branch, "steps"), asked)
	once := sync.OnceFunc(started)
	return runJob[wire.StepResult](ctx, c, r, func(wire.Progress) { once() })
}

// Replay finds the inputs that the step of a path has read, and runs its query on them. With keep, the result is stored.
func (c *Client) Replay(ctx context.Context, u URI, keep bool) (wire.Replay, error) {
	r := safePost(route(u.Repo, "refs", u.Ref, "steps", "replay"), wire.ReplayRequest{Path: u.Path, Keep: keep})
	return runJob[wire.Replay](ctx, c, r, func(wire.Progress) {})
}

// NoteCopies has the next commit of a branch name the sources of some copies.
func (c *Client) NoteCopies(ctx context.Context, branch URI, copies []wire.Copied) error {
	return c.exchange(ctx, safePost(onBranch(branch, "sources"), wire.Copies{Copies: copies}), nil)
}
