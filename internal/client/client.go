// Package client calls a Varve server's REST API. Its errors have the kinds of
// package fault.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"varve.example/varve/internal/config"
	"varve.example/varve/internal/retry"
	"varve.example/varve/internal/wire"
)

// MaxParallel is how many requests at once a Client keeps connections for.
const MaxParallel = 256

// Client is safe for concurrent use.
type Client struct {
	settings  config.Settings
	agent     string
	transport *http.Transport
	token     string // a login's, which stands in for the keys
}

// New returns a client that names itself with version. It connects on first use.
func New(s config.Settings, version string) *Client {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 2*MaxParallel, 2*MaxParallel // a copy between repositories takes two
	t.DisableCompression = true                                          // an object's bytes must arrive as they are stored
	t.WriteBufferSize = 64 << 10
	return &Client{settings: s, agent: "varve/" + version, transport: t}
}

// Settings returns what the client was made with.
func (c *Client) Settings() config.Settings { return c.settings }

// request is one call of the API.
type request struct {
	method, path string
	query        url.Values
	header       http.Header
	// json or stream, if either is set, is the body. stream is called for each try.
	json   any
	stream func() (io.Reader, error)
	// repeatable means that it does no harm if the server gets it twice.
	repeatable bool
}

func get(path string, query url.Values) request {
	return request{method: http.MethodGet, path: path, query: query, repeatable: true}
}

func post(path string, body any) request {
	return request{method: http.MethodPost, path: path, json: body}
}

// safePost is post for a request that is repeatable.
func safePost(path string, body any) request {
	return request{method: http.MethodPost, path: path, json: body, repeatable: true}
}

// route returns the path of something in a repository.
func route(repo string, parts ...string) string {
	return segments(append([]string{"repositories", repo}, parts...))
}

// segments makes each part one segment of a path, whatever it holds.
func segments(parts []string) string {
	var path strings.Builder
	for _, part := range parts {
		if part = url.PathEscape(part); part == "." || part == ".." {
			part = strings.Repeat("%2E", len(part))
		}
		path.WriteString("/" + part)
	}
	return path.String()
}

// build returns r as a new HTTP request.
func (c *Client) build(ctx context.Context, r request) (_ *http.Request, err error) {
	var body io.Reader
	header := http.Header{"User-Agent": {c.agent}}
	maps.Copy(header, r.header)
	switch {
	case r.stream != nil:
		body, err = r.stream()
	case r.json != nil:
		var data []byte
		data, err = json.Marshal(r.json)
		body = bytes.NewReader(data)
		header.Set("Content-Type", "application/json")
	}
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, r.method, c.settings.Endpoint+wire.Base+r.path, body)
	if err != nil {
		return nil, err
	}
	if r.stream != nil {
		req.ContentLength = -1 // chunked, so that a body which fails to be read never looks whole
	}
	req.URL.RawQuery, req.Header = r.query.Encode(), header
	if c.token != "" {
		header.Set("Authorization", "Bearer "+c.token)
	} else if c.settings.AccessKeyID != "" {
		req.SetBasicAuth(c.settings.AccessKeyID, c.settings.SecretAccessKey)
	}
	return req, nil
}

// retries gives a request up after about two seconds.
var retries = retry.Schedule{Tries: 5, FirstWait: 100 * time.Millisecond}

// exchange sends r and gives a successful reply to read, if that is set.
func (c *Client) exchange(ctx context.Context, r request, read func(*http.Response) error) error {
	return retries.Do(ctx, func() error {
		reply, err := c.send(ctx, r)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if read != nil {
			err = read(reply)
		}
		_, _ = io.CopyN(io.Discard, reply.Body, maxErrorBody) // lets the connection be used again
		return err
	})
}

// send tries r once. It follows no redirect, which could turn a write into a read.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	req, err := c.build(ctx, r)
	if err != nil {
		return nil, err
	}
	reply, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, c.broken(ctx, r, err)
	}
	if reply.StatusCode/100 != 2 {
		defer reply.Body.Close()
		return nil, c.refusal(reply, r.repeatable)
	}
	return reply, nil
}

// call sends r and decodes its reply.
func call[T any](ctx context.Context, c *Client, r request) (out T, err error) {
	err = c.exchange(ctx, r, func(reply *http.Response) error {
		data, err := io.ReadAll(reply.Body)
		if err != nil {
			return c.broken(ctx, r, err)
		}
		if err := json.Unmarshal(data, &out); err != nil {
			return fmt.Errorf("%s does not answer like a Varve server: %w; %s", c.settings.Endpoint, err, checkEndpoint)
		}
		return nil
	})
	return out, err
}

// Backup writes a backup of the server to w.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	reply, err := c.send(ctx, post(wire.BackupPath, nil))
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	_, err = io.Copy(w, reply.Body)
	return err
}
