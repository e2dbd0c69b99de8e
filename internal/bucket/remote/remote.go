// Package remote makes a bucket.Bucket of a cloud's Service. A Service makes each
// request once; all that the clouds share is here: retries, noticing silence,
// resuming reads, cutting uploads into parts, and the kinds of errors.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/fault"
)

// Service is one bucket of a cloud. Its methods do not try again, and send their
// requests through a Transport. Its errors are those of its SDK, or of this package.
type Service interface {
	// Get reads a range, in which length is positive, or negative for all the rest.
	// If pin is set, the object must have it.
	Get(ctx context.Context, key, pin string, offset, length int64) (Body, error)
	Stat(ctx context.Context, key string) (bucket.Object, error)
	// Page lists up to limit objects. The first token and the last next are empty.
	Page(ctx context.Context, prefix, token string, limit int) (_ []bucket.Object, next string, _ error)
	Put(ctx context.Context, key string, data []byte, mode bucket.Mode) error
	// Begin starts an object that is too large for Put.
	Begin(ctx context.Context, key string, mode bucket.Mode) (Upload, error)
	// Join makes an object of others, with each request made through try. It gives
	// errors.ErrUnsupported if the bytes must be copied instead.
	Join(ctx context.Context, try Retrier, key string, parts []bucket.Object) error
	Delete(ctx context.Context, key string) error
	Presign(ctx context.Context, key, method string, lifetime time.Duration) (string, error)
	// Reply returns the service's answer that an error of the SDK holds, or nil.
	Reply(err error) *Reply
	Traits() Traits
}

// Traits are where services differ.
type Traits struct {
	// Sequential means that an upload takes any number of parts, but one at a time.
	Sequential bool
	// UTF16Order means that listings may be in the order of UTF-16 code units.
	UTF16Order bool
}

// Body is the answer to Get.
type Body struct {
	io.ReadCloser
	Pin string
	// Offset and Length are the range that the service says it is sending.
	Offset, Length int64
}

// MarkName is the user metadata that holds a bucket.Mode's Mark.
const MarkName = "varvemark"

// Metadata returns the user metadata for a mode.
func Metadata(mode bucket.Mode) map[string]string {
	if mode.Mark == "" {
		return nil
	}
	return map[string]string{MarkName: mode.Mark}
}

// MaxLifetime is the longest that every service lets a presigned URL live.
const MaxLifetime = 7 * 24 * time.Hour

type remote struct {
	service Service
	try     Retrier
	memory  memory
}

// New returns the bucket that p names and s reaches. It goes on trying for
// patience, which is bucket.Patience except in tests.
// Parts that find no memory wait in the folder spool.
func New(s Service, p bucket.Place, patience time.Duration, spool string) bucket.Bucket {
	p.Key = ""
	return &remote{s, Retrier{service: s, root: p.String(), patience: patience}, newMemory(spool)}
}

// checkKey refuses the keys that would address the bucket itself, or another object.
func checkKey(key string) error {
	if key == "" || !bucket.SafeKey(key) {
		return fault.New(fault.Invalid, "%.200q is not a valid bucket key", key)
	}
	return nil
}

// onObject makes a request about an object that may not be there.
func (b *remote) onObject(ctx context.Context, verb, key string, request func(context.Context) error) error {
	if err := checkKey(key); err != nil {
		return err
	}
	return b.try.Do(ctx, verb, key, func(ctx context.Context) error { return b.confirmAbsence(ctx, key, request(ctx)) })
}

// confirmAbsence settles a 404 that does not say what is missing: it is the object
// only if the bucket can be listed.
func (b *remote) confirmAbsence(ctx context.Context, key string, err error) error {
	if r := b.try.reply(err); r == nil || r.Status != http.StatusNotFound || r.Fact != nil {
		return err
	}
	if _, _, err := b.service.Page(ctx, key, "", 1); err != nil {
		return err
	}
	return bucket.ErrNotFound
}

func (b *remote) Stat(ctx context.Context, key string) (o bucket.Object, _ error) {
	err := b.onObject(ctx, "look at", key, func(ctx context.Context) (err error) {
		o, err = b.service.Stat(ctx, key)
		return err
	})
	return o, err
}

func (b *remote) Delete(ctx context.Context, key string) error {
	err := b.onObject(ctx, "delete", key, func(ctx context.Context) error { return b.service.Delete(ctx, key) })
	if errors.Is(err, bucket.ErrNotFound) {
		return nil
	}
	return err
}

func (b *remote) Presign(ctx context.Context, key, method string, lifetime time.Duration) (url string, _ error) {
	if err := checkKey(key); err != nil {
		return "", err
	}
	if method != http.MethodGet && method != http.MethodPut {
		return "", fmt.Errorf("a URL cannot be presigned for %s", method)
	}
	if lifetime < time.Second || lifetime > MaxLifetime {
		return "", fault.New(fault.Invalid, "a presigned URL can live from 1 second to 7 days, and not %s", lifetime)
	}
	err := b.try.Do(ctx, "presign", key, func(ctx context.Context) (err error) {
		url, err = b.service.Presign(ctx, key, method, lifetime)
		return err
	})
	return url, err
}
