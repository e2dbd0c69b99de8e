package remote

import (
	"context"
	"errors"
	"io/fs"
	"sync"

	"golang.org/x/sync/semaphore"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/fault"
)

// Upload is an object on its way, in parts. Each call must be safe to repeat.
type Upload interface {
	Send(ctx context.Context, p Part) error
	// Complete makes the object of that many parts.
	Complete(ctx context.Context, parts int) error
	Abort(ctx context.Context) error
}

// Part is a stretch of an upload.
type Part struct {
	Index  int // from 0
	Offset int64
	Data   []byte
	Last   bool
}

const (
	// PartSize is the largest object that takes one request, and the size of the first parts.
	PartSize = 8 << 20
	// MaxParts is the most parts that every service takes.
	MaxParts = 10_000
	// inFlight bounds the bytes being sent, unless one part is larger. A writer holds
	// those and the part that it is filling.
	inFlight = 4 * PartSize
	maxSize  = 5 << 40
)

// partSize grows so that MaxParts hold maxSize, as a writer is not told the size.
func partSize(index int) int {
	return [...]int{PartSize, 32 << 20, 128 << 20, 768 << 20}[min(index/1000, 3)]
}

func (b *remote) Create(ctx context.Context, key string, mode bucket.Mode) (bucket.Writer, error) {
	if err := checkKey(key); err != nil {
		return nil, err
	}
	w := &writer{b: b, key: key, mode: mode, sequential: b.service.Traits().Sequential, room: semaphore.NewWeighted(inFlight)}
	w.ctx, w.fail = context.WithCancelCause(ctx)
	w.outer, w.filling = ctx, &buffer{memory: b.memory}
	if bucket.IsUrgent(ctx) {
		w.filling.memory = newMemory(b.memory.dir)
	}
	return w, nil
}

type writer struct {
	b          *remote
	key        string
	mode       bucket.Mode
	sequential bool
	// ctx ends with the first failure, which is its cause, or with outer.
	outer, ctx context.Context
	fail       context.CancelCauseFunc

	next    Part    // but for its bytes
	filling *buffer // which has those
	upload  Upload  // nil before the first part is sent, and once it is done with
	room    *semaphore.Weighted
	sending sync.WaitGroup
}

func (w *writer) err() error {
	if err := w.outer.Err(); err != nil {
		return err
	}
	return context.Cause(w.ctx)
}

func (w *writer) size() int {
	if w.sequential {
		return PartSize
	}
	return partSize(w.next.Index)
}

func (w *writer) Write(p []byte) (written int, _ error) {
	if w.next.Offset+int64(w.filling.size)+int64(len(p)) > maxSize {
		w.fail(fault.New(fault.TooLarge, "an object in a bucket can have up to 5 TiB"))
	}
	for written < len(p) && w.err() == nil {
		// A full part waits for one more byte, so that the last is known as such.
		if w.filling.size == w.size() {
			w.send()
			continue
		}
		n := min(len(p)-written, w.size()-w.filling.size)
		room := max(w.filling.size+n, 4*w.filling.size)
		if room > w.size() || w.next.Index > 0 {
			room = w.size()
		}
		if err := w.filling.add(p[written:written+n], room); err != nil {
			w.fail(err)
		}
		written += n
	}
	return written, w.err()
}

// send starts the next part on its way. Its buffer is never used again, as net/http
// may go on reading the body of a request that has failed.
func (w *writer) send() {
	if w.upload == nil {
		err := w.b.try.Do(w.ctx, "write", w.key, func(ctx context.Context) (err error) {
			w.upload, err = w.b.service.Begin(ctx, w.key, w.mode)
			return err
		})
		if err != nil {
			w.fail(err)
			return
		}
	}
	part, full, weight := w.next, w.filling, int64(min(w.filling.size, inFlight))
	if w.sequential {
		weight = inFlight
	}
	if w.room.Acquire(w.ctx, weight) != nil {
		return
	}
	w.next, w.filling = Part{Index: part.Index + 1, Offset: part.Offset + int64(full.size)}, &buffer{memory: full.memory}
	w.sending.Go(func() {
		defer w.room.Release(weight)
		defer full.close()
		var err error
		if part.Data, err = full.bytes(w.ctx); err == nil {
			err = w.b.try.Do(w.ctx, "write", w.key, func(ctx context.Context) error { return w.upload.Send(ctx, part) })
		}
		if err != nil {
			w.fail(err)
		}
	})
}

func (w *writer) Commit() error {
	err := w.commit()
	if err == nil {
		w.upload = nil
	} else {
		w.fail(err)
	}
	w.Abort()
	if errors.Is(err, ErrUploadLost) && w.mode.IfAbsent { // as a rival's commit may cause
		if _, statErr := w.b.Stat(w.outer, w.key); statErr == nil {
			return bucket.ErrExists
		}
	}
	return err
}

func (w *writer) commit() error {
	if err := w.err(); err != nil {
		return err
	}
	if w.upload == nil {
		data, err := w.filling.bytes(w.ctx)
		if err != nil {
			return err
		}
		return w.b.try.Do(w.ctx, "write", w.key, func(ctx context.Context) error { return w.b.service.Put(ctx, w.key, data, w.mode) })
	}
	w.next.Last = true
	w.send()
	w.sending.Wait()
	if err := w.err(); err != nil {
		return err
	}
	return w.b.try.Slow().Do(w.ctx, "write", w.key, func(ctx context.Context) error { return w.upload.Complete(ctx, w.next.Index) })
}

func (w *writer) Abort() {
	w.fail(fs.ErrClosed)
	w.sending.Wait()
	if w.upload != nil {
		w.b.try.abort(w.ctx, w.key, w.upload, context.Cause(w.ctx))
	}
	w.upload = nil
	w.filling.close()
}

func (t Retrier) abort(ctx context.Context, key string, u Upload, cause error) {
	CleanUp(ctx, cause, func(ctx context.Context) {
		_ = t.Do(ctx, "abort", key, u.Abort) // or else the bucket's lifecycle rule does
	})
}
