package remote

import (
	"context"
	"fmt"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/semaphore"

	"varve.example/varve/internal/localfs"
)

const (
	// freeBuffer is what any writer may hold of a part. Beyond that, all share fillingMemory.
	freeBuffer, fillingMemory = 256 << 10, 160 << 20
	// loadedMemory is for the parts that have waited on disk, while they are sent. A larger one takes it all.
	loadedMemory = 64 << 20
	// reserve is the free space that those leave, well above the database's own.
	reserve = 512 << 20
)

// memory is what the writers to one bucket share. A part fills as slowly as its client sends, so none waits for
// filling: it goes to a temporary file instead. Waiting for loaded takes only as long as the bucket does.
type memory struct {
	filling, loaded *semaphore.Weighted
	dir             string // for those files
	space           *localfs.Guard
}

func newMemory(dir string) memory {
	return memory{semaphore.NewWeighted(fillingMemory), semaphore.NewWeighted(loadedMemory), dir, localfs.NewGuard(vfs.Default, dir, reserve)}
}

// buffer is the bytes of one part. It must be closed.
type buffer struct {
	memory
	size  int
	data  []byte
	spool *os.File // in place of data
	// These are what it has taken of each share.
	filled, load int64
}

// add appends p. If the buffer must grow, it makes room for so many bytes.
func (b *buffer) add(p []byte, room int) error {
	if b.size += len(p); b.spool == nil && b.size > cap(b.data) {
		if more := int64(room) - b.filled; room <= freeBuffer {
			b.data = append(make([]byte, 0, room), b.data...)
		} else if b.filling.TryAcquire(more) {
			b.data, b.filled = append(make([]byte, 0, room), b.data...), int64(room)
		} else if err := b.startSpool(); err != nil {
			return err
		}
	}
	if b.spool == nil {
		b.data = append(b.data, p...)
		return nil
	}
	return b.spill(p)
}

func (b *buffer) spill(p []byte) error {
	err := b.space.Take(len(p))
	if err == nil {
		_, err = b.spool.Write(p)
	}
	return aboutSpool(err)
}

func (b *buffer) startSpool() (err error) {
	if err = os.MkdirAll(b.dir, 0o700); err == nil {
		b.spool, err = os.CreateTemp(b.dir, "varve-part-")
	}
	if err == nil {
		err = os.Remove(b.spool.Name()) // so that a crash leaves nothing
	}
	if err != nil {
		return aboutSpool(err)
	}
	err = b.spill(b.data)
	b.filling.Release(b.filled)
	b.data, b.filled = nil, 0
	return err
}

func aboutSpool(err error) error {
	if err != nil {
		return fmt.Errorf("hold a part of an upload in a temporary file: %w", localfs.Explain(err))
	}
	return nil
}

// bytes returns the part, once there is memory for it. Nothing may be added afterwards.
func (b *buffer) bytes(ctx context.Context) ([]byte, error) {
	if b.spool == nil {
		return b.data, nil
	}
	weight := int64(min(b.size, loadedMemory))
	if err := b.loaded.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	b.load = weight
	data := make([]byte, b.size)
	_, err := b.spool.ReadAt(data, 0)
	return data, aboutSpool(err)
}

// close may be called more than once.
func (b *buffer) close() {
	if b.spool != nil {
		_ = b.spool.Close() // nothing of it is wanted any more
	}
	b.filling.Release(b.filled)
	b.loaded.Release(b.load)
	*b = buffer{memory: b.memory}
}
