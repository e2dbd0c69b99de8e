// Package disk is the bucket backend that keeps each object as a file.
package disk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/localfs"
	"varve.example/varve/internal/lru"
)

const (
	// Reserve is the free space below which writes are refused. It is above the
	// database's reserve, so that a large upload cannot starve the database.
	Reserve = 192 << 20
	// lastReserve is the same for a collection.
	lastReserve = 96 << 20
	// maxRecent is how many files are kept open between reads.
	maxRecent = 256
	// partialDir holds objects being written.
	partialDir = ".partial"
)

// Bucket is a bucket.Bucket in a folder.
type Bucket struct {
	fs               vfs.FS
	root             string
	space, lastSpace *localfs.Guard
	// durable has folders that are known to be. One that merely exists may be left by a
	// failed sync, or be another process's that is not done.
	durable *lru.Cache[string, struct{}]
	// recent has the files that small reads share, and opened counts those.
	recent *lru.Cache[string, *os.File]
	opened atomic.Int64
}

// Open opens the bucket in root, creating it if need be.
func Open(fsys vfs.FS, root string) (*Bucket, error) {
	if err := localfs.MakeDir(fsys, fsys.PathJoin(root, partialDir)); err != nil {
		return nil, localfs.Explain(err)
	}
	return &Bucket{
		fs: fsys, root: root, space: localfs.NewGuard(fsys, root, Reserve), lastSpace: localfs.NewGuard(fsys, root, lastReserve),
		durable: lru.New[string, struct{}](1 << 14), recent: lru.New[string, *os.File](maxRecent),
	}, nil
}

// Root returns the folder that Open was given.
func (b *Bucket) Root() string { return b.root }

// makeDir makes a folder under the root, so that no crash can undo it.
func (b *Bucket) makeDir(dir string) error {
	parent := b.fs.PathDir(dir)
	if dir == b.fs.PathJoin(b.root, ".") || dir == parent {
		return nil
	}
	if _, known := b.durable.Get(dir); known {
		if _, err := b.fs.Stat(dir); !missing(err) {
			return err
		}
	}
	err := b.makeDir(parent)
	if err == nil {
		err = b.fs.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = localfs.SyncDir(b.fs, parent)
	}
	if err == nil {
		b.durable.Add(dir, struct{}{}, 1)
	}
	return err
}

// Prune removes the empty folders at and under a prefix, and makes it durable that what has
// been deleted there is gone, even if the deletion itself failed to.
func (b *Bucket) Prune(prefix string) error {
	dir, err := b.path(strings.TrimSuffix(prefix, "/"))
	if err == nil {
		err = b.prune(dir)
	}
	if err == nil {
		err = localfs.SyncDir(b.fs, b.fs.PathDir(dir))
	}
	if missing(err) {
		return nil
	}
	return err
}

func (b *Bucket) prune(dir string) error {
	info, err := b.fs.Stat(dir)
	var names []string
	if err == nil && info.IsDir() {
		names, err = b.fs.List(dir)
		for i := 0; i < len(names) && err == nil; i++ {
			err = b.prune(b.fs.PathJoin(dir, names[i]))
		}
		if err == nil && b.fs.Remove(dir) != nil { // it has a stranger's file
			err = localfs.SyncDir(b.fs, dir)
		}
	}
	if missing(err) {
		return nil
	}
	return err
}

// RemoveUnfinished removes the half-written objects that have had no byte since a time.
func (b *Bucket) RemoveUnfinished(before time.Time) error {
	dir := b.fs.PathJoin(b.root, partialDir)
	names, err := b.fs.List(dir)
	for i := 0; err == nil && i < len(names); i++ {
		path := b.fs.PathJoin(dir, names[i])
		var info fs.FileInfo
		if info, err = b.fs.Stat(path); err == nil && info.ModTime().Before(before) {
			err = b.fs.Remove(path)
		}
		if missing(err) {
			err = nil
		}
	}
	return err
}

func (b *Bucket) path(key string) (string, error) {
	for name := range strings.SplitSeq(key, "/") {
		if name == "" || name[0] == '.' || strings.ContainsAny(name, "\\\x00") {
			return "", fmt.Errorf("%q is not a valid bucket key", key)
		}
	}
	return b.fs.PathJoin(b.root, key), nil
}

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Open implements bucket.Bucket.
func (b *Bucket) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	return b.OpenPinned(ctx, key, "", offset, length)
}

func describe(key string, info fs.FileInfo) bucket.Object {
	return bucket.Object{Key: key, Size: info.Size(), Modified: info.ModTime(), Pin: fmt.Sprintf("%x.%x", info.ModTime().UnixNano(), info.Size())}
}

// Stat implements bucket.Bucket.
func (b *Bucket) Stat(_ context.Context, key string) (bucket.Object, error) {
	path, err := b.path(key)
	if err != nil {
		return bucket.Object{}, err
	}
	info, err := b.fs.Stat(path)
	if missing(err) || err == nil && info.IsDir() {
		return bucket.Object{}, fmt.Errorf("%s: %w", key, bucket.ErrNotFound)
	}
	if err != nil {
		return bucket.Object{}, err
	}
	return describe(key, info), nil
}

// Join implements bucket.Bucket.
func (b *Bucket) Join(ctx context.Context, key string, parts []bucket.Object) (bucket.Object, error) {
	return bucket.JoinByCopy(ctx, b, key, parts)
}

// OpenPinned implements bucket.Bucket.
func (b *Bucket) OpenPinned(_ context.Context, key, pin string, offset, length int64) (io.ReadCloser, error) {
	path, err := b.path(key)
	if err != nil {
		return nil, err
	}
	file, err := b.fs.Open(path)
	if missing(err) {
		return nil, fmt.Errorf("%s: %w", key, bucket.ErrNotFound)
	}
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = fmt.Errorf("%s: %w", key, bucket.ErrNotFound)
	case pin != "" && describe(key, info).Pin != pin:
		err = fmt.Errorf("%s: %w", key, bucket.ErrChanged)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if rest := max(info.Size()-offset, 0); length < 0 || length > rest {
		length = rest
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, length), file}, nil
}

// Delete implements bucket.Bucket.
func (b *Bucket) Delete(_ context.Context, key string) error {
	path, err := b.path(key)
	if err != nil {
		return err
	}
	if err = b.fs.Remove(path); err == nil {
		err = localfs.SyncDir(b.fs, b.fs.PathDir(path))
	}
	if missing(err) {
		return nil
	}
	return err
}

// Presign implements bucket.Bucket. No URL leads to a server's disk.
func (*Bucket) Presign(context.Context, string, string, time.Duration) (string, error) {
	return "", bucket.ErrNoPresign
}
