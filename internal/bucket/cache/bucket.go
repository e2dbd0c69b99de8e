package cache

import (
	"bytes"
	"context"
	"errors"
	"io"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/bucket"
)

// Bucket is a bucket whose objects are read and written through a cache. No key
// may ever have two different objects.
type Bucket struct {
	bucket.Bucket
	c       *Cache
	address string
}

// Over puts the cache in front of b. address tells b from other buckets.
func (c *Cache) Over(b bucket.Bucket, address string) Bucket { return Bucket{b, c, address} }

// Forget drops what the cache has of an object.
func (b Bucket) Forget(key string) { b.c.forget(objectAt(b.address + key)) }

// Delete implements bucket.Bucket.
func (b Bucket) Delete(ctx context.Context, key string) error {
	b.Forget(key)
	return b.Bucket.Delete(ctx, key)
}

// Open implements bucket.Bucket.
func (b Bucket) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if length <= 0 || offset+length > maxBlocks*blockSize {
		return b.Bucket.Open(ctx, key, offset, length)
	}
	p := make([]byte, length)
	err := b.ReadAt(ctx, key, p, offset)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return b.Bucket.Open(ctx, key, offset, length)
	}
	return io.NopCloser(bytes.NewReader(p)), err
}

// ReadAt is bucket.ReadAt. It fetches the blocks that it lacks side by side.
func (b Bucket) ReadAt(ctx context.Context, key string, p []byte, offset int64) error {
	if offset+int64(len(p)) > maxBlocks*blockSize {
		return bucket.ReadAt(ctx, b.Bucket, key, p, offset)
	}
	o := objectAt(b.address + key)
	var misses errgroup.Group
	for len(p) > 0 {
		index, within := offset/blockSize, offset%blockSize
		part := p[:min(int64(len(p)), blockSize-within)]
		if b.c.read(o.block(index), part, within) {
			b.c.Hits.Add(1)
		} else {
			b.c.Misses.Add(1)
			misses.Go(func() error { return b.fetch(ctx, key, o, index, part, within) })
		}
		p, offset = p[len(part):], offset+int64(len(part))
	}
	return misses.Wait()
}

// fetch fills p from a block of the bucket. Readers who want it meanwhile share the
// request, which therefore goes on if the first of them leaves.
func (b Bucket) fetch(ctx context.Context, key string, o object, index int64, p []byte, within int64) error {
	fetched := b.c.fetching.DoChan(o.block(index), func() (any, error) {
		wipes := b.c.wipes.Load()
		r, err := b.Bucket.Open(context.WithoutCancel(ctx), key, index*blockSize, blockSize)
		if err != nil {
			return nil, err
		}
		defer r.Close()
		block := bytes.NewBuffer(make([]byte, 0, blockSize+bytes.MinRead))
		if _, err := block.ReadFrom(r); err != nil {
			return nil, err
		}
		if b.c.keep(o.block(index), block.Bytes()); b.c.wipes.Load() != wipes {
			b.c.blocks.Remove(o.block(index))
		}
		return block.Bytes(), nil
	})
	select {
	case <-ctx.Done():
		return ctx.Err()
	case result := <-fetched:
		block, _ := result.Val.([]byte)
		if result.Err == nil && copy(p, block[min(within, int64(len(block))):]) < len(p) {
			return io.ErrUnexpectedEOF
		}
		return result.Err
	}
}

// Create implements bucket.Bucket. What a server writes it is likely to read soon:
// the next commit starts from the nodes of the last.
func (b Bucket) Create(ctx context.Context, key string, mode bucket.Mode) (bucket.Writer, error) {
	w, err := b.Bucket.Create(ctx, key, mode)
	if err != nil {
		return nil, err
	}
	return &writer{Writer: w, c: b.c, object: objectAt(b.address + key)}, nil
}

// writer keeps whole blocks as they pass. Nobody reads a key before it is
// committed, and they go if that fails.
type writer struct {
	bucket.Writer
	c         *Cache
	object    object
	index     int64
	block     []byte
	committed bool
	isBulk    bool
}

// ExpectBulk implements bucket.BulkWriter. Further blocks are not kept, as a large load would only push out what is in use.
func (w *writer) ExpectBulk() { w.isBulk, w.block = true, nil }

func (w *writer) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	for rest := p[:n]; len(rest) > 0 && w.index < maxBlocks && !w.isBulk; {
		take := min(len(rest), blockSize-len(w.block))
		if w.block, rest = append(w.block, rest[:take]...), rest[take:]; len(w.block) == blockSize {
			w.c.keep(w.object.block(w.index), w.block)
			w.index, w.block = w.index+1, w.block[:0]
		}
	}
	return n, err
}

func (w *writer) Commit() error {
	err := w.Writer.Commit()
	if w.committed = err == nil; w.committed {
		w.c.keep(w.object.block(w.index), w.block)
	}
	return err
}

func (w *writer) Abort() {
	if w.Writer.Abort(); !w.committed && w.index > 0 {
		w.c.forget(w.object)
	}
}
