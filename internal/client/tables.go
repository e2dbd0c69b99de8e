package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"varve.example/varve/internal/wire"
)

// Comparison is two versions of what Left covers.
type Comparison struct {
	Left  URI
	Right string
	Kind  DiffKind
}

func (c Comparison) request(what, path string) request {
	return get(route(c.Left.Repo, "refs", c.Left.Ref, "diff", c.Right, what), url.Values{"type": {string(c.Kind)}, "path": {path}})
}

// ChangedTables lists the tables and the other files that differ.
func (c *Client) ChangedTables(ctx context.Context, of Comparison) iter.Seq2[wire.ChangedTable, error] {
	r := of.request("tables", of.Left.Path)
	return pages[wire.ChangedTable](ctx, c, r.path, r.query, 0)
}

// DiffRows returns a page of the rows that differ. key may be nil.
func (c *Client) DiffRows(ctx context.Context, of Comparison, path string, key []string, after string, amount int) (wire.RowDiff, error) {
	r := of.request("rows", path)
	r.query["key"], r.query["after"], r.query["amount"] = key, []string{after}, []string{strconv.Itoa(amount)}
	return call[wire.RowDiff](ctx, c, r)
}

// DiffLines compares a file as text.
func (c *Client) DiffLines(ctx context.Context, of Comparison, path string) (wire.LineDiff, error) {
	return call[wire.LineDiff](ctx, c, of.request("lines", path))
}

// Joins suggests what the table at u can be joined with.
func (c *Client) Joins(ctx context.Context, u URI) (wire.JoinReport, error) {
	return call[wire.JoinReport](ctx, c, get(route(u.Repo, "refs", u.Ref, "tables", "joins"), url.Values{"path": {u.Path}}))
}

// DeclareKey stages the declaration of the table at u.
func (c *Client) DeclareKey(ctx context.Context, u URI, key []string) (wire.Declaration, error) {
	return call[wire.Declaration](ctx, c, request{method: http.MethodPut, path: route(u.Repo, "branches", u.Ref, "tables", "key"), json: wire.TableKey{Path: u.Path, Key: key}})
}
