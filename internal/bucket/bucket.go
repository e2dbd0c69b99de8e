// Package bucket defines the store of immutable objects that holds all
// committed data. Package buckettest has the conformance suite that every
// backend passes.
package bucket

import (
	"context"
	"crypto/md5"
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
	// ErrChanged means that an object no longer has its pin.
	ErrChanged = errors.New("the object in the bucket has changed")
	// ErrNoPresign means that clients cannot reach this bucket themselves.
	ErrNoPresign = fault.New(fault.Unsupported, "this bucket cannot presign URLs")
)

// Mode says how Create writes.
type Mode struct {
	// IfAbsent makes Commit fail with ErrExists if the key is taken. It may fail so
	// for its own object too, if it had to try again.
	IfAbsent bool
	// ContentType is for those who read the bucket themselves. A backend may drop it.
	ContentType string
	// Mark is a few letters and digits that Stat gives back. Only the clouds keep it.
	Mark string
}

// The usual modes.
var (
	Replace  = Mode{}
	IfAbsent = Mode{IfAbsent: true}
)

// Object describes a stored object.
type Object struct {
	Key      string
	Size     int64
	Modified time.Time
	// Pin changes whenever the object's bytes do. It is short, and has no spaces.
	Pin string
	// ETag is what a client's PUT was answered with, unquoted, if clients can PUT.
	ETag string
	// MD5 is set if the service computed it, over all the bytes. Listings may lack it.
	MD5 []byte
	// Mark is that of the Mode. Listings lack it.
	Mark string
}

// Bucket maps keys to objects. It is safe for concurrent use.
//
// Varve's own keys are slash-separated paths whose elements are not empty and do
// not start with a dot, and none is a folder of another. A backend for a cloud also
// takes any other key that its service does, for imports and exports.
//
// A backend tries again by itself. If its service is down, failing or silent, every
// method, and Read, Write and Commit, gives an error of the kind fault.Unavailable
// within Patience of the last progress. If the service refuses the server, or lacks
// the bucket, the kind is fault.Misconfigured. Neither is ever ErrNotFound, io.EOF or
// io.ErrUnexpectedEOF, which callers take for facts about the object.
type Bucket interface {
	// Create starts an object. Nothing of it is visible before Commit.
	Create(ctx context.Context, key string, mode Mode) (Writer, error)
	// Open reads length bytes from offset, or all that follow if length is
	// negative. A range that passes the object's end is cut short there.
	Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error)
	// OpenPinned is Open for an object that must still have a pin, or else gives ErrChanged.
	OpenPinned(ctx context.Context, key, pin string, offset, length int64) (io.ReadCloser, error)
	// Stat describes an object.
	Stat(ctx context.Context, key string) (Object, error)
	// List yields the objects whose keys start with prefix, in bytewise order of keys.
	List(ctx context.Context, prefix string) iter.Seq2[Object, error]
	// Join makes an object of others, end to end, within the service if it can. There
	// are 1 to 10,000 parts, as Stat or List gave them, all but the last of 5 MiB or
	// more and none above 5 GiB. If one has changed or gone it gives ErrChanged or
	// ErrNotFound, and makes nothing. The parts stay.
	Join(ctx context.Context, key string, parts []Object) (Object, error)
	// Delete removes an object, if there is one.
	Delete(ctx context.Context, key string) error
	// Presign returns a URL at which a client without credentials may GET or PUT the
	// object until the lifetime ends, or ErrNoPresign.
	Presign(ctx context.Context, key, method string, lifetime time.Duration) (string, error)
}

// Patience is how long a backend goes on trying without progress.
const Patience = 20 * time.Second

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
	if quick, is := b.(QuickReader); is && quick.ReadQuickly(key, p, offset) {
		return nil
	}
	r, err := b.Open(ctx, key, offset, int64(len(p)))
	if err != nil {
		return err
	}
	if _, err = io.ReadFull(r, p); errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return errors.Join(err, r.Close())
}

type urgentKey struct{}

// Urgent marks the writes of ctx as those that all others depend on. They wait for no memory that those share.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

// IsUrgent reports whether ctx is from Urgent.
func IsUrgent(ctx context.Context) bool { return ctx.Value(urgentKey{}) != nil }

// BulkWriter is a Writer that can be told that much more is to come, which is not about to be read. It may then hold 8 MiB.
type BulkWriter interface{ ExpectBulk() }

// QuickReader is a Bucket with a shortcut for ReadAt. When that fails, Open says why.
type QuickReader interface {
	ReadQuickly(key string, p []byte, offset int64) (done bool)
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

// JoinByCopy is Join for a backend that must move the bytes itself.
func JoinByCopy(ctx context.Context, b Bucket, key string, parts []Object) (Object, error) {
	w, err := b.Create(ctx, key, Replace)
	if err != nil {
		return Object{}, err
	}
	defer w.Abort()
	sum := md5.New()
	for _, p := range parts {
		if err := Copy(ctx, io.MultiWriter(w, sum), b, p, 0, p.Size); err != nil {
			return Object{}, err
		}
	}
	if err := w.Commit(); err != nil {
		return Object{}, err
	}
	o, err := b.Stat(ctx, key)
	o.MD5 = sum.Sum(nil)
	return o, err
}
