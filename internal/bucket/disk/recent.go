//go:build unix

package disk

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// keepOpen is how long a file stays open after the read that has opened it. That is all the time for which
// a file that is moved away is still read, and for which a deleted one keeps its room on the disk.
const keepOpen = 500 * time.Millisecond

// ReadQuickly implements bucket.QuickReader. Opening a file costs more than all else in a small read, so it is shared with the next ones.
func (b *Bucket) ReadQuickly(key string, p []byte, offset int64) (done bool) {
	if b.fs != vfs.Default {
		return false
	}
	f, found := b.recent.Get(key)
	if !found {
		path, err := b.path(key)
		if err != nil {
			return false
		}
		if f, err = os.Open(path); err != nil {
			return false
		}
		if b.opened.Add(1) > maxRecent {
			defer b.forget(key, f)
		} else {
			b.recent.Add(key, f, 1)
			time.AfterFunc(keepOpen, func() { b.forget(key, f) })
		}
	}
	if info, err := f.Stat(); err != nil || info.Sys().(*syscall.Stat_t).Nlink == 0 { // it is closed, deleted or replaced
		return false
	}
	n, err := f.ReadAt(p, offset)
	return n == len(p) && (err == nil || errors.Is(err, io.EOF))
}

func (b *Bucket) forget(key string, f *os.File) {
	b.recent.Remove(key)
	_ = f.Close() // which waits for reads under way
	b.opened.Add(-1)
}
