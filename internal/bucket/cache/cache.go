// Package cache keeps blocks of a remote bucket's immutable objects on local disk.
//
// It is only ever a copy. Nothing is synced, a file that is missing is a miss, and
// a failure to write one is ignored. It does not check what it gives: its readers
// do, and have it Forget an object before they believe that one is damaged.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/singleflight"

	"varve.example/varve/internal/localfs"
	"varve.example/varve/internal/lru"
)

const (
	// blockSize is what is fetched and kept at once. Tree nodes and small files that
	// were written together are mostly read together, so a miss brings its neighbours.
	blockSize = 1 << 20
	// maxBlocks covers the largest pack.
	maxBlocks = 80
	// reserve is the free space that it leaves, well above the database's own.
	reserve = 1 << 30
	// minFile is what a file is taken to use at least, on disk and in memory.
	minFile    = 32 << 10
	tempPrefix = ".new-"
	stampFile  = "stamp"
)

// Cache is a folder of blocks, bounded in size.
type Cache struct {
	dir      string
	blocks   *lru.Cache[string, struct{}] // by file name
	fetching singleflight.Group
	space    *localfs.Guard
	// wipes lets a fetch that began before a wipe know that it must keep nothing.
	wipes atomic.Int64

	// Hits and Misses count the blocks that readers wanted.
	Hits, Misses atomic.Int64
}

// Open returns the cache in dir, with as many of its blocks as fit in size.
func Open(dir string, size int64) (*Cache, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	c := &Cache{dir: dir, blocks: lru.New[string, struct{}](int(size)), space: localfs.NewGuard(vfs.Default, dir, reserve)}
	c.blocks.Dropped = func(name string) { _ = os.Remove(c.path(name)) }
	var found []fs.FileInfo
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		switch info, _ := entry.Info(); {
		case info == nil: // another server that shares the folder has dropped it
		case strings.HasPrefix(entry.Name(), tempPrefix) && time.Since(info.ModTime()) > time.Minute:
			_ = os.Remove(path)
		case len(entry.Name()) > 2*sha256.Size && c.path(entry.Name()) == path:
			found = append(found, info)
		}
		return nil
	})
	slices.SortFunc(found, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, info := range found {
		c.blocks.Add(info.Name(), struct{}{}, max(int(info.Size()), minFile))
	}
	return c, err
}

func (c *Cache) path(name string) string { return filepath.Join(c.dir, name[:2], name) }

// object is the start of the names of an object's blocks.
type object string

func objectAt(address string) object {
	sum := sha256.Sum256([]byte(address))
	return object(hex.EncodeToString(sum[:]) + "-")
}

func (o object) block(index int64) string { return string(o) + strconv.FormatInt(index, 10) }

// read fills p from a block, and reports whether it had all of that.
func (c *Cache) read(name string, p []byte, offset int64) bool {
	if _, ok := c.blocks.Get(name); !ok {
		return false
	}
	f, err := os.Open(c.path(name))
	if err != nil {
		return false
	}
	defer f.Close() //nolint:errcheck // it was only read
	_, err = f.ReadAt(p, offset)
	return err == nil
}

func (c *Cache) keep(name string, data []byte) {
	path := c.path(name)
	if len(data) == 0 || c.space.Take(len(data)) != nil || os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return
	}
	f, err := os.CreateTemp(filepath.Dir(path), tempPrefix)
	if err != nil {
		return
	}
	_, err = f.Write(data)
	if f.Close() != nil || err != nil || os.Rename(f.Name(), path) != nil {
		_ = os.Remove(f.Name())
		return
	}
	c.blocks.Add(name, struct{}{}, max(len(data), minFile))
}

func (c *Cache) forget(o object) {
	for index := range int64(maxBlocks) {
		c.blocks.Remove(o.block(index))
	}
}

// WipeUnless empties the cache, unless it was last emptied under the same stamp. A new
// cache has the empty stamp.
func (c *Cache) WipeUnless(stamp []byte) error {
	path := filepath.Join(c.dir, stampFile)
	if old, _ := os.ReadFile(path); bytes.Equal(old, stamp) {
		return nil
	}
	c.wipes.Add(1)
	c.blocks.Clear()
	// Another server that shares the folder has blocks that this one does not know.
	err := filepath.WalkDir(c.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			err = os.Remove(path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	if err == nil {
		err = os.MkdirAll(c.dir, 0o700)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(path, stamp, 0o600)
}
