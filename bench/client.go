package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// maxSigned is the largest body whose hash is signed. A larger one would measure the client's hashing.
const maxSigned, unsigned = 1 << 20, "UNSIGNED-PAYLOAD"

// client is Go's own, with the signer of Amazon's SDK. It never tries again, so no failure is hidden.
type client struct {
	ctx    context.Context
	url    string
	keys   aws.Credentials
	signer *v4.Signer
	http   *http.Client
}

func newClient(ctx context.Context, url, key, secret string) *client {
	return &client{
		ctx, url, aws.Credentials{AccessKeyID: key, SecretAccessKey: secret},
		v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true }),
		&http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1 << 14, DisableCompression: true}},
	}
}

// refusal is a reply that is no success.
type refusal struct {
	request string
	status  int
	body    string
}

func (r *refusal) Error() string {
	return fmt.Sprintf("%s: status %d: %s", r.request, r.status, r.body)
}

func (c *client) do(r *http.Request, read func(io.Reader) error) error {
	reply, err := c.http.Do(r)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode >= http.StatusMultipleChoices {
		body, _ := io.ReadAll(io.LimitReader(reply.Body, 2000)) // as far as it has come
		return &refusal{r.Method + " " + r.URL.RequestURI(), reply.StatusCode, string(body)}
	}
	if read != nil {
		if err := read(reply.Body); err != nil {
			return fmt.Errorf("%s %s: %w", r.Method, r.URL.RequestURI(), err)
		}
	}
	_, err = io.Copy(io.Discard, reply.Body)
	return err
}

func (c *client) s3(method, target string, body []byte, read func(io.Reader) error) error {
	hash := unsigned
	if len(body) <= maxSigned {
		sum := sha256.Sum256(body)
		hash = hex.EncodeToString(sum[:])
	}
	return c.send(method, target, bytes.NewReader(body), len(body), hash, read)
}

func (c *client) send(method, target string, body io.Reader, size int, hash string, read func(io.Reader) error) error {
	r, err := http.NewRequestWithContext(c.ctx, method, c.url+"/"+target, body)
	if err != nil {
		return err
	}
	r.ContentLength, r.URL.RawPath = int64(size), strings.ReplaceAll(r.URL.Path, "=", "%3D") // the only character here that S3 escapes
	r.Header.Set("X-Amz-Content-Sha256", hash)
	if err := c.signer.SignHTTP(c.ctx, c.keys, r, hash, "s3", "us-east-1", time.Now()); err != nil {
		return err
	}
	return c.do(r, read)
}

// put takes a bucket and a key, with a slash between them.
func (c *client) put(target string, body []byte) error {
	return c.s3(http.MethodPut, target, body, nil)
}

// putVariant writes bytes like some others, of which no stretch of 4 KiB is in another variant. It makes no copy of them.
func (c *client) putVariant(target string, like []byte, variant int) error {
	return c.send(http.MethodPut, target, &stamped{like, binary.AppendUvarint(nil, uint64(variant)), 0}, len(like), unsigned, nil)
}

// stamped reads data with a stamp at the start of each 4 KiB.
type stamped struct {
	data, stamp []byte
	at          int
}

func (s *stamped) Read(p []byte) (int, error) {
	const every = 4 << 10
	n := copy(p, s.data[s.at:])
	for start := -(s.at % every); start < n; start += every {
		copy(p[max(start, 0):n], s.stamp[min(max(-start, 0), len(s.stamp)):])
	}
	if s.at += n; s.at == len(s.data) {
		return n, io.EOF
	}
	return n, nil
}

var buffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// get reads an object, which must have just those bytes.
func (c *client) get(target string, want []byte) error {
	return c.s3(http.MethodGet, target, nil, func(body io.Reader) error {
		buf := buffers.Get().(*[256 << 10]byte)
		defer buffers.Put(buf)
		for at := 0; ; {
			n, err := body.Read(buf[:])
			switch {
			case !bytes.HasPrefix(want[at:], buf[:n]) || err == io.EOF && at+n < len(want):
				return fmt.Errorf("its bytes are wrong or missing after the first %d", at)
			case err == io.EOF:
				return nil
			case err != nil:
				return err
			}
			at += n
		}
	})
}

// element returns the text of the first XML element that starts and ends so, and what follows it.
// Package xml would take longer over a listing than any of the servers.
func element(doc []byte, start, end string) (text, rest []byte) {
	_, rest, _ = bytes.Cut(doc, []byte(start))
	text, rest, _ = bytes.Cut(rest, []byte(end))
	return text, rest
}

// list visits a bucket's keys, which must need no escaping in XML.
func (c *client) list(bucket string, query url.Values, visit func(key []byte) error) error {
	var page bytes.Buffer
	for query.Set("list-type", "2"); ; page.Reset() {
		if err := c.s3(http.MethodGet, bucket+"?"+query.Encode(), nil, func(body io.Reader) error { _, err := page.ReadFrom(body); return err }); err != nil {
			return err
		}
		for key, rest := element(page.Bytes(), "<Key>", "</Key>"); len(key) > 0; key, rest = element(rest, "<Key>", "</Key>") {
			if err := visit(key); err != nil {
				return err
			}
		}
		if more, _ := element(page.Bytes(), "<IsTruncated>", "</IsTruncated>"); string(more) != "true" {
			return nil
		}
		token, _ := element(page.Bytes(), "<NextContinuationToken>", "</NextContinuationToken>")
		query.Set("continuation-token", string(token))
	}
}

// object is JSON to send.
type object map[string]any

// rest sends a request below /api/v1/repositories. in and out may be nil.
func (c *client) rest(method, target string, in object, out any) (err error) {
	var body []byte
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	r, err := http.NewRequestWithContext(c.ctx, method, c.url+"/api/v1/repositories"+target, bytes.NewReader(body))
	if err != nil {
		return err
	}
	r.SetBasicAuth(c.keys.AccessKeyID, c.keys.SecretAccessKey)
	r.Header.Set("Content-Type", "application/json")
	if out == nil {
		return c.do(r, nil)
	}
	return c.do(r, func(body io.Reader) error { return json.NewDecoder(body).Decode(out) })
}
