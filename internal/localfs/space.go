package localfs

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/fault"
)

// maxAge is how long a reading of the free space is trusted, and so how long
// the writes of other programs can go unnoticed.
const maxAge = 50 * time.Millisecond

// Guard keeps a reserve free on the disk that holds a folder. Pebble cannot go
// on after a failed write to its log, so it must never meet a full disk.
type Guard struct {
	fs      vfs.FS
	dir     string
	reserve int64

	mu   sync.Mutex
	room int64 // above the reserve at the last reading, less what was taken since
	read time.Time
}

// NewGuard returns a Guard that keeps reserve bytes free under dir.
func NewGuard(fs vfs.FS, dir string, reserve int64) *Guard {
	return &Guard{fs: fs, dir: dir, reserve: reserve}
}

// Take accounts for n bytes about to be written, or returns a NoSpace error.
// It allows everything on a file system that cannot report its free space.
func (g *Guard) Take(n int) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.room < int64(n) || time.Since(g.read) > maxAge {
		usage, err := g.fs.GetDiskUsage(g.dir)
		if err != nil {
			return nil // the write itself will report a real fault
		}
		free := int64(min(usage.AvailBytes, 1<<62))
		g.room, g.read = free-g.reserve, time.Now()
		if g.room < int64(n) {
			return fault.New(fault.NoSpace, "the server's disk is full: %d MiB are free and Varve needs more than %d MiB; free some space and try again",
				free>>20, g.reserve>>20)
		}
	}
	g.room -= int64(n)
	return nil
}

type freeingKey struct{}

// Freeing marks the work of ctx as the kind that frees space. It may use part of the
// reserves, or a full disk could never be emptied.
func Freeing(ctx context.Context) context.Context { return context.WithValue(ctx, freeingKey{}, true) }

// IsFreeing reports whether ctx is from Freeing.
func IsFreeing(ctx context.Context) bool { return ctx.Value(freeingKey{}) != nil }

// Explain gives the operating system's "no space" and "over quota" errors the
// kind NoSpace, and returns any other error as it is.
func Explain(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fault.New(fault.NoSpace, "the server's disk is full: %w", err)
	}
	return err
}
