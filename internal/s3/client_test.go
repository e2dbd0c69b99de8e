package s3_test

import (
	"crypto/sha256"
	"encoding/hex"
	"html"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/server/servertest"
)

// These tests write out requests, which Amazon's own signer signs. Those with
// real clients are in test/clients.

var keys = aws.Credentials{AccessKeyID: servertest.KeyID, SecretAccessKey: servertest.Secret}

// signer returns a new one each time: one caches keys by their id alone.
func signer() *v4.Signer {
	return v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
}

type client struct {
	*testing.T
	servertest.Server
}

// start returns a client of a server with the bucket lake.
func start(t *testing.T) client {
	t.Parallel()
	c := client{t, servertest.Start(t)}
	c.do("PUT /lake", "").is(200)
	return c
}

// request makes "METHOD /path?query", with headers given as name and value.
func (c client) request(line, body string, headers ...string) *http.Request {
	method, target, _ := strings.Cut(line, " ")
	req := check.Value(http.NewRequestWithContext(c.Context(), method, c.URL+target, strings.NewReader(body)))(c)
	sum := sha256.Sum256([]byte(body))
	req.Header.Set("X-Amz-Content-Sha256", hex.EncodeToString(sum[:]))
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return req
}

func (c client) sign(req *http.Request, as aws.Credentials, at time.Time) *http.Request {
	check.OK(c, signer().SignHTTP(c.Context(), as, req, req.Header.Get("X-Amz-Content-Sha256"), "s3", "any-region", at))
	return req
}

func (c client) do(line, body string, headers ...string) response {
	c.Helper()
	return c.send(c.sign(c.request(line, body, headers...), keys, time.Now()))
}

var plain = &http.Client{Transport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 32}}

func (c client) send(req *http.Request) response {
	c.Helper()
	resp, err := plain.Do(req)
	check.OK(c, err)
	defer resp.Body.Close()
	return response{c.T, req.Method + " " + req.URL.RequestURI(), resp.StatusCode, resp.Header, string(check.Value(io.ReadAll(resp.Body))(c))}
}

// rest posts to the REST API of the repository lake.
func (c client) rest(path, body string, headers ...string) response {
	c.Helper()
	req := c.request("POST /api/v1/repositories/lake"+path, body, headers...)
	req.SetBasicAuth(servertest.KeyID, servertest.Secret)
	r := c.send(req)
	if r.status >= 300 {
		c.Fatalf("%s: %d %s", r.line, r.status, r.body)
	}
	return r
}

func (c client) commit() { c.Helper(); c.rest("/branches/main/commits", `{"message": "m"}`) }

func (c client) put(keys ...string) {
	c.Helper()
	for _, key := range keys {
		c.do("PUT /lake/"+key, key).is(200)
	}
}

func (c client) holds(key, want string) {
	c.Helper()
	if got := c.do("GET /lake/"+key, "").is(200).body; got != want {
		c.Fatalf("%s holds %.100q, want %.100q", key, got, want)
	}
}

type response struct {
	*testing.T
	line   string
	status int
	header http.Header
	body   string
}

func (r response) is(status int) response {
	r.Helper()
	if r.status != status {
		r.Fatalf("%.200s: status %d, want %d: %.500s", r.line, r.status, status, r.body)
	}
	return r
}

func (r response) fails(status int, code string) response {
	r.Helper()
	return r.is(status).has("Code", code)
}

// all returns the texts of the innermost elements whose name matches a pattern.
func (r response) all(name string) (texts []string) {
	for _, m := range regexp.MustCompile("<"+name+">([^<]*)</").FindAllStringSubmatch(r.body, -1) {
		texts = append(texts, html.UnescapeString(m[1]))
	}
	return texts
}

func (r response) has(name string, want ...string) response {
	r.Helper()
	if got := r.all(name); strings.Join(got, "\n") != strings.Join(want, "\n") || len(got) != len(want) {
		r.Fatalf("%.200s: %s is %q, want %q", r.line, name, got, want)
	}
	return r
}

const common = "CommonPrefixes><Prefix"

// with expects headers, given as name and value.
func (r response) with(headers ...string) response {
	r.Helper()
	for i := 0; i < len(headers); i += 2 {
		if got := r.header.Get(headers[i]); got != headers[i+1] {
			r.Fatalf("%.200s: %s is %q, want %q", r.line, headers[i], got, headers[i+1])
		}
	}
	return r
}
