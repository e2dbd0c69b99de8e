//go:build unix

package source

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/fault"
)

// pinOf returns a file's time of modification and its inode. With its size, they
// change whenever it is written or replaced, unless someone sets the time back.
// The time of its last change of status would catch that too, but one chmod or
// chown would then make all of history unreadable.
func pinOf(s *unix.Stat_t) string {
	return strconv.FormatInt(s.Mtim.Nano(), 36) + "." + strconv.FormatUint(s.Ino, 36)
}

// pin returns a regular file as an object. s is its status at a time, and look takes that again.
func pin(ctx context.Context, name string, s *unix.Stat_t, at time.Time, look func() error) (Object, error) {
	// A write in the same tick of the file system's clock would leave the time as
	// it is. So a file that is that fresh is pinned once the tick is over.
	modified, tick := time.Unix(s.Mtim.Unix()), 20*time.Millisecond
	if modified.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	if age := at.Sub(modified); age > -tick && age < tick {
		select {
		case <-time.After(tick - age):
		case <-ctx.Done():
			return Object{}, ctx.Err()
		}
		if err := look(); err != nil {
			return Object{}, err
		}
	}
	o := Object{Address: localScheme + name, Pin: pinOf(s), Size: s.Size, Modified: time.Unix(s.Mtim.Unix()).UTC()}
	o.ETag = bucket.Object{Pin: o.Pin}.Tag(o.Address)
	return o, nil
}

func (d *disk) stat(ctx context.Context, name string) (Object, error) {
	at := time.Now()
	f, err := d.find(name)
	if err != nil {
		return Object{}, err
	}
	defer f.close()
	if !isRegular(&f.stat) {
		return Object{}, fault.New(fault.Invalid, "%s%s is not a regular file", localScheme, name)
	}
	return pin(ctx, f.name, &f.stat, at, f.refresh)
}

var buffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

func (d *disk) read(ctx context.Context, w io.Writer, name string, o Object, offset, length int64) error {
	f, err := d.open(filepath.Clean(name), d.ownFiles())
	switch kind := fault.KindOf(err); {
	case kind == fault.NotFound:
		return changed(o, "been removed")
	case kind == fault.Invalid: // a link, where there was none
		return changed(o, "changed")
	case err != nil:
		return err
	}
	defer f.close()
	buf := buffers.Get().(*[256 << 10]byte)
	defer buffers.Put(buf)
	for first := true; first || length > 0; first = false {
		// A write sets the time before it changes the bytes, so this order is safe.
		n, readErr := f.ReadAt(buf[:min(length, int64(len(buf)))], offset)
		if err := errors.Join(f.refresh(), ctx.Err()); err != nil {
			return err
		}
		if !isRegular(&f.stat) || f.stat.Size != o.Size || pinOf(&f.stat) != o.Pin {
			return changed(o, "changed")
		}
		if readErr != nil {
			return fault.New(fault.Damaged, "%w", explain(name, readErr))
		}
		if n > 0 {
			if _, err := w.Write(buf[:n]); err != nil {
				return err
			}
		}
		offset, length = offset+int64(n), length-int64(n)
	}
	return nil
}
