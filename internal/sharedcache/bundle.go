package sharedcache

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/osfile"
)

// Making a file costs more than fetching a small one, so those that come together share an entry
// with a random id. The file xx/index lists where the ones whose ids start with xx are, each as
//
//	its id's first 16 bytes | the bundle's, of which the rest is zeros | offset (4 bytes, big-endian)
const (
	maxBundled = 64 << 10
	keySize    = 16
	recordSize = 2*keySize + 4
	// maxIndex is the most bytes of one that are read: enough for 119 million files in all.
	maxIndex = 16 << 20
)

type record [recordSize]byte

func (r *record) bundle() (id digest.ID) {
	copy(id[:], r[keySize:2*keySize])
	return id
}

func compareKeys(a, b record) int { return bytes.Compare(a[:keySize], b[:keySize]) }

// shard is one index.
type shard struct {
	load    sync.Once
	records []record // in order, as they were when it was first needed

	mu    sync.Mutex
	added []byte
}

func indexName(shard int) string { return fmt.Sprintf("%02x/index", shard) }

func readRecords(f *os.File) []record {
	data, _ := io.ReadAll(io.NewSectionReader(f, 0, maxIndex)) // what cannot be read is fetched again
	records := make([]record, len(data)/recordSize)
	for i := range records {
		records[i] = record(data[i*recordSize:])
	}
	return records
}

// bundled returns the records that there are of an id.
func (c *Cache) bundled(id digest.ID) []record {
	s := &c.shards[id[0]]
	s.load.Do(func() {
		if f, err := c.root.OpenFile(indexName(int(id[0])), os.O_RDONLY|osfile.Plainly, 0); err == nil {
			s.records = readRecords(f)
			_ = f.Close() // it was only read
			slices.SortFunc(s.records, compareKeys)
		}
	})
	var key record
	copy(key[:], id[:keySize])
	first, _ := slices.BinarySearchFunc(s.records, key, compareKeys)
	end := first
	for end < len(s.records) && compareKeys(s.records[end], key) == 0 {
		end++
	}
	return s.records[first:end]
}

// Reader gets entries that are likely to lie together. It is not safe for concurrent use, and must be closed.
type Reader struct {
	c    *Cache
	id   digest.ID
	last *os.File // nil if that bundle is gone
}

// NewReader returns one.
func (c *Cache) NewReader() *Reader { return &Reader{c: c} }

// Close ends it.
func (r *Reader) Close() { _ = r.last.Close() } // it was only read, and nil is no harm

// Get returns an entry of a size, if it has bytes that fits accepts.
func (r *Reader) Get(id digest.ID, size int64, fits func([]byte) bool) (data []byte, found bool) {
	if r.c == nil {
		return nil, false
	}
	readAt := func(f *os.File, offset int64) bool {
		if f == nil {
			return false
		}
		data = make([]byte, size)
		_, err := f.ReadAt(data, offset)
		return err == nil && fits(data)
	}
	if size <= maxBundled {
		for _, own := range r.c.bundled(id) {
			if bundle := own.bundle(); bundle != r.id {
				r.Close()
				r.id, r.last = bundle, r.c.Open(bundle, -1)
			}
			if readAt(r.last, int64(binary.BigEndian.Uint32(own[2*keySize:]))) {
				return data, true
			}
		}
	}
	f := r.c.Open(id, size)
	defer f.Close() //nolint:errcheck // it was only read, and nil is no harm
	found = readAt(f, 0)
	return data, found
}

// Get is Reader.Get for one entry.
func (c *Cache) Get(id digest.ID, size int64, fits func([]byte) bool) (data []byte, found bool) {
	r := c.NewReader()
	defer r.Close()
	return r.Get(id, size, fits)
}

// PutAll is Put for each of a batch. Others find those that are bundled once this cache is closed, or has taken much more.
func (c *Cache) PutAll(ids []digest.ID, contents [][]byte) {
	if c == nil {
		return
	}
	var bundle digest.ID
	token := digest.NewToken()
	copy(bundle[:], token[:])
	var all []byte
	for i, data := range contents {
		if len(data) > maxBundled || len(contents) == 1 {
			c.Put(ids[i], data)
		} else if len(data) > 0 {
			s := &c.shards[ids[i][0]]
			s.mu.Lock()
			s.added = binary.BigEndian.AppendUint32(append(append(s.added, ids[i][:keySize]...), token[:]...), uint32(len(all)))
			s.mu.Unlock()
			all = append(all, data...)
			c.added.Add(recordSize)
		}
	}
	c.Put(bundle, all)
}

// editIndex gives edit a shard's file, and where its last whole record ends. The cache must be locked.
func (c *Cache) editIndex(shard int, edit func(*os.File, int64) error) error {
	f, err := c.openOrCreate(indexName(shard))
	if err != nil {
		return err
	}
	info, err := f.Stat()
	if err == nil {
		err = edit(f, info.Size()/recordSize*recordSize) // a write that was cut short may have left part of one
	}
	return errors.Join(err, f.Close())
}

// writeIndexes adds the records of new bundles.
func (c *Cache) writeIndexes() (err error) {
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.Lock()
		added := s.added
		s.added = nil
		s.mu.Unlock()
		if added != nil {
			err = cmp.Or(err, c.editIndex(i, func(f *os.File, end int64) error { _, err := f.WriteAt(added, end); return err }))
		}
	}
	return err
}

// pruneIndex drops the records of the bundles that are gone, and returns the size of the rest.
func (c *Cache) pruneIndex(shard int, stays map[digest.ID]bool) (size int64) {
	_ = c.editIndex(shard, func(f *os.File, _ int64) error { // they only take room
		var kept []byte
		for _, r := range readRecords(f) {
			if stays[r.bundle()] {
				kept = append(kept, r[:]...)
			}
		}
		size = int64(len(kept))
		_, err := f.WriteAt(kept, 0)
		return cmp.Or(err, f.Truncate(size))
	})
	return size
}
