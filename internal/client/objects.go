package client

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/wire"
)

func atPath(u URI) url.Values { return url.Values{"path": {u.Path}} }

// ListQuery shapes a listing. Its zero value lists every object.
type ListQuery struct {
	Shallow bool // a folder in place of all that is in it
	Limit   int
}

// List lists the objects whose paths start with u.Path, in bytewise order.
func (c *Client) List(ctx context.Context, u URI, q ListQuery) iter.Seq2[wire.ObjectStats, error] {
	query := url.Values{"prefix": {u.Path}}
	if q.Shallow {
		query.Set("delimiter", "/")
	}
	return pages[wire.ObjectStats](ctx, c, route(u.Repo, "refs", u.Ref, "objects", "ls"), query, q.Limit)
}

// HasPrefix reports whether some object's path starts with that of u.
func (c *Client) HasPrefix(ctx context.Context, u URI) (bool, error) {
	_, found, err := First(c.List(ctx, u, ListQuery{Limit: 1}))
	return found, err
}

// HasFolder reports whether any object lies in the folder that u names.
func (c *Client) HasFolder(ctx context.Context, u URI) (bool, error) {
	return c.HasPrefix(ctx, u.Folder())
}

// Stat describes an object.
func (c *Client) Stat(ctx context.Context, u URI) (wire.ObjectStats, error) {
	return call[wire.ObjectStats](ctx, c, get(route(u.Repo, "refs", u.Ref, "objects", "stat"), atPath(u)))
}

// ExplainMissing replaces the error that no object is at u, if a folder is, with
// one that says so and ends in advice. It returns any other error as it is.
func (c *Client) ExplainMissing(ctx context.Context, u URI, err error, advice string) error {
	if fault.KindOf(err) == fault.NotFound {
		if folder, _ := c.HasFolder(ctx, u); folder { // failing that, err is still true
			return fault.New(fault.NotFound, "%s is a folder; %s", u, advice)
		}
	}
	return err
}

// Copy copies an object within its repository, and moves no bytes.
func (c *Client) Copy(ctx context.Context, from, to URI) (wire.ObjectStats, error) {
	r := safePost(onBranch(to, "objects", "copy"), wire.ObjectCopy{SrcRef: from.Ref, SrcPath: from.Path})
	r.query = url.Values{"dest_path": {to.Path}}
	return call[wire.ObjectStats](ctx, c, r)
}

// AnyETag makes Delete ask only that the object exists.
const AnyETag = "*"

// Delete removes an object if it has that ETag.
func (c *Client) Delete(ctx context.Context, u URI, etag string) error {
	header := http.Header{"If-Match": {httpio.Quote(etag)}}
	return c.exchange(ctx, request{method: http.MethodDelete, path: onBranch(u, "objects"), query: atPath(u), header: header}, nil)
}

// DeleteAll removes up to wire.MaxPage objects from a branch, all at once.
func (c *Client) DeleteAll(ctx context.Context, branch URI, paths []string) error {
	outcome, err := call[wire.ObjectErrorList](ctx, c, safePost(onBranch(branch, "objects", "delete"), wire.PathList{Paths: paths}))
	if err == nil && len(outcome.Errors) > 0 {
		e := outcome.Errors[0]
		return fmt.Errorf("delete %s: %w", branch.WithPath(e.Path), &Refusal{e.StatusCode, wire.Error{Message: e.Message}})
	}
	return err
}
