// Package bucket defines the store of immutable objects that holds all
// committed data. Package buckettest has the conformance suite that every
// backend passes.
package bucket

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"varve.example/varve/internal/fault"
)

var (
	// ErrNotFound means that no object has the key.
	ErrNotFound = errors.New("no such object in the bucket")
	// ErrExists means that a create-if-absent found an object there already.
	ErrExists = errors.New("the object is in the bucket already")
	// ErrNoPresign means that clients cannot reach this bucket themselves.
	ErrNoPresign = fault.New(fault.Unsupported, "this bucket cannot presign URLs")
)

// Mode says what Create does if the key is taken.
type Mode int

// The modes of Create.
const (
	Replace  Mode = iota // the new object takes the place of the old
	IfAbsent             // Commit fails with ErrExists
)

// Object describes a stored object.
type Object struct {
	Key      string
	Size     int64
	Modified time.Time
}

// Bucket maps keys to objects. A key is a slash-separated path whose elements
// are not empty and do not start with a dot; no key may be a folder of another.
// A Bucket is safe for concurrent use.
type Bucket interface {
	// Create starts an object. Nothing of it is visible before Commit.
	Create(ctx context.Context, key string, mode Mode) (Writer, error)
	// Open reads length bytes from offset, or all that follow if length is
	// negative. A range that passes the object's end is cut short there.
	Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error)
	// List yields the objects whose keys start with prefix, in key order.
	List(ctx context.Context, prefix string) iter.Seq2[Object, error]
	// Delete removes an object, if there is one.
	Delete(ctx context.Context, key string) error
	// Presign returns a URL at which a client without credentials may use the
	// HTTP method on the object until the lifetime ends, or ErrNoPresign.
	Presign(ctx context.Context, key, method string, lifetime time.Duration) (string, error)
}

// Writer takes the bytes of a new object.
type Writer interface {
	io.Writer
	// Commit makes the object visible, whole and durable.
	Commit() error
	// Abort discards the object. It does nothing after Commit.
	Abort()
}

// Put stores data as one object.
func Put(ctx context.Context, b Bucket, key string, data []byte, mode Mode) error {
	w, err := b.Create(ctx, key, mode)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Commit()
}

// ReadAt fills p from offset. It returns io.ErrUnexpectedEOF if the object ends first.
func ReadAt(ctx context.Context, b Bucket, key string, p []byte, offset int64) error {
	r, err := b.Open(ctx, key, offset, int64(len(p)))
	if err != nil {
		return err
	}
	if _, err = io.ReadFull(r, p); errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return errors.Join(err, r.Close())
}

// Get returns the first limit bytes of an object.
func Get(ctx context.Context, b Bucket, key string, limit int64) ([]byte, error) {
	r, err := b.Open(ctx, key, 0, limit)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(r)
	return data, errors.Join(err, r.Close())
}
