package disk

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/localfs"
)

// Create implements bucket.Bucket.
func (b *Bucket) Create(ctx context.Context, key string, mode bucket.Mode) (bucket.Writer, error) {
	path, err := b.path(key)
	if err != nil {
		return nil, err
	}
	partial := b.fs.PathJoin(b.root, partialDir, digest.NewToken().String())
	file, err := b.fs.Create(partial, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, localfs.Explain(err)
	}
	// Start writing back early, so that the final fsync has little left to do.
	file = vfs.NewSyncingFile(file, vfs.SyncingFileOptions{BytesPerSync: 4 << 20, NoSyncOnClose: true})
	w := &writer{b: b, space: b.space, file: file, partial: partial, path: path, mode: mode}
	if localfs.IsFreeing(ctx) {
		w.space = b.lastSpace
	}
	return w, nil
}

type writer struct {
	b             *Bucket
	space         *localfs.Guard
	file          vfs.File // nil once closed
	partial, path string
	mode          bucket.Mode
	// filling is being filled while behind, if that is not nil, writes the block before it.
	filling []byte
	behind  chan error
	failed  error
	isBulk  bool
}

// Go aligns blocks of these sizes to pages, as a direct write needs.
const smallBlock, bulkBlock = 256 << 10, 4 << 20

var blocks = map[int]*sync.Pool{
	smallBlock: {New: func() any { return new(make([]byte, smallBlock)) }},
	bulkBlock:  {New: func() any { return new(make([]byte, bulkBlock)) }},
}

// ExpectBulk implements bucket.BulkWriter. Further blocks pass by the system's cache, which costs
// more to fill than they do to hash, and from which they would push what is in use.
func (w *writer) ExpectBulk() { w.isBulk = w.file != nil && w.file.Fd() != vfs.InvalidFd }

// Write copies p, as a vfs.File may change the bytes that it is given. The system's part of writing
// takes as long as a large upload's hashing, so it runs beside the caller. An error may come a block late.
func (w *writer) Write(p []byte) (int, error) {
	if err := w.space.Take(len(p)); err != nil {
		return 0, err
	}
	for rest := p; len(rest) > 0 && w.failed == nil; {
		if w.filling == nil {
			size := smallBlock
			if w.isBulk {
				size = bulkBlock
			}
			w.filling = (*blocks[size].Get().(*[]byte))[:0]
		}
		n := min(len(rest), cap(w.filling)-len(w.filling))
		if w.filling, rest = append(w.filling, rest[:n]...), rest[n:]; len(w.filling) == cap(w.filling) {
			w.send()
		}
	}
	if w.failed != nil {
		return 0, localfs.Explain(w.failed)
	}
	return len(p), nil
}

// send starts to write what has been filled.
func (w *writer) send() {
	if w.wait(); w.filling == nil || w.failed != nil {
		return
	}
	block, done := w.filling, make(chan error, 1)
	w.filling, w.behind = nil, done
	go func() {
		err := writeBlock(w.file, block)
		blocks[cap(block)].Put(&block)
		done <- err
	}()
}

func writeBlock(f vfs.File, block []byte) error {
	if len(block) == bulkBlock && setDirect(f.Fd(), true) {
		n, err := f.Write(block)
		if !setDirect(f.Fd(), false) || !errors.Is(err, syscall.EINVAL) { // or the file system wants another alignment
			return err
		}
		block = block[n:]
	}
	_, err := f.Write(block)
	return err
}

func (w *writer) wait() {
	if w.behind != nil {
		w.failed, w.behind = <-w.behind, nil
	}
}

func (w *writer) Commit() error {
	w.send()
	if w.wait(); w.failed != nil {
		w.Abort()
		return localfs.Explain(w.failed)
	}
	if w.file.Fd() != vfs.InvalidFd {
		// The time is the pin, and the system's own ticks too slowly to tell versions apart.
		_ = os.Chtimes(w.partial, time.Time{}, time.Now())
	}
	err := errors.Join(w.file.Sync(), w.file.Close())
	w.file = nil
	if err == nil {
		if err = w.place(); errors.Is(err, fs.ErrNotExist) { // its folder was pruned just then
			err = w.place()
		}
	}
	if err != nil || w.mode.IfAbsent {
		_ = w.b.fs.Remove(w.partial) // or RemoveUnfinished does
	}
	return localfs.Explain(err)
}

// place gives the finished file its name.
func (w *writer) place() error {
	fsys, dir := w.b.fs, w.b.fs.PathDir(w.path)
	err := w.b.makeDir(dir)
	if err != nil {
		return err
	}
	if w.mode.IfAbsent {
		err = fsys.Link(w.partial, w.path)
	} else {
		err = fsys.Rename(w.partial, w.path)
	}
	taken := errors.Is(err, fs.ErrExist)
	if err != nil && !taken {
		return err
	}
	// Also for the loser of a race, who may go on to rely on the winner's object.
	if err := localfs.SyncDir(fsys, dir); err != nil || !taken {
		return err
	}
	return bucket.ErrExists
}

func (w *writer) Abort() {
	if w.wait(); w.file != nil {
		_ = w.file.Close()
		_ = w.b.fs.Remove(w.partial) // or RemoveUnfinished does
		w.file = nil
	}
}
