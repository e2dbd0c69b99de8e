// Package scratch is an ordered map for the length of one job. It lives in memory
// while it is small and on disk after that, so that work on a whole repository
// takes the same memory whatever its size. Nothing in it survives a crash.
package scratch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/localfs"
)

const (
	defaultMemory = 16 << 20
	rowOverhead   = 64
	// reserve is the free space that a map leaves: the database's, and room to compact itself.
	reserve = 256 << 20
)

// Space is where maps go when they grow.
type Space struct {
	FS  vfs.FS
	Dir string
	// Memory is the size at which a map moves to disk: 16 MiB.
	Memory int
}

// Clean removes the maps of processes that died.
func (s Space) Clean() error {
	names, _ := s.FS.List(s.Dir) // which is not there until a map has needed it
	for _, name := range names {
		dir := s.FS.PathJoin(s.Dir, name)
		if _, ours := digest.ParseToken(name); !ours {
			continue
		}
		if lock, err := pebble.LockDirectory(dir, s.FS); err == nil {
			if err := errors.Join(lock.Close(), s.FS.RemoveAll(dir)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Map is not safe for concurrent use. If Set fails, every later read does.
type Map struct {
	space  Space
	recent map[string][]byte
	size   int
	err    error

	dir   string
	db    *pebble.DB // nil until it is needed
	guard *localfs.Guard
}

// New returns an empty map, which the caller must Close.
func (s Space) New() *Map { return &Map{space: s, recent: map[string][]byte{}} }

// Close discards the map. What it cannot remove, Clean will.
func (m *Map) Close() {
	if m.db != nil {
		_ = m.db.Close()
	}
	if m.dir != "" {
		_ = m.space.FS.RemoveAll(m.dir)
	}
	m.db, m.dir, m.recent, m.err = nil, "", nil, errors.New("scratch: the map is closed")
}

// Set stores a value, and keeps it.
func (m *Map) Set(key, value []byte) {
	if m.err != nil {
		return
	}
	if value == nil {
		value = []byte{}
	}
	before := len(m.recent)
	m.recent[string(key)] = value
	if m.size += len(value) + (len(m.recent)-before)*(len(key)+rowOverhead); m.size > cmp.Or(m.space.Memory, defaultMemory) {
		m.spill()
	}
}

// Get returns the value under key, or nil.
func (m *Map) Get(key []byte) ([]byte, error) {
	if value := m.recent[string(key)]; value != nil || m.db == nil || m.err != nil {
		return value, m.err
	}
	value, closer, err := m.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, explain(err)
	}
	return append([]byte{}, value...), closer.Close()
}

// Has reports whether there is a value under key.
func (m *Map) Has(key []byte) (bool, error) {
	value, err := m.Get(key)
	return value != nil, err
}

// Add sets key to nothing, and reports whether it is new.
func (m *Map) Add(key []byte) (bool, error) {
	old, err := m.Has(key)
	if !old {
		m.Set(key, nil)
	}
	return !old, err
}

// Scan yields, in order, the rows that start with prefix when it begins, less that
// prefix. An error is the last thing yielded.
func (m *Map) Scan(prefix ...byte) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		if m.db != nil {
			m.spill()
		}
		switch {
		case m.err != nil:
			yield(kv.Pair{}, m.err)
		case m.db != nil:
			m.scanDisk(prefix, yield)
		default:
			var rows []kv.Pair
			for key, value := range m.recent {
				if rest, ok := strings.CutPrefix(key, string(prefix)); ok {
					rows = append(rows, kv.Pair{Key: []byte(rest), Value: value})
				}
			}
			slices.SortFunc(rows, func(a, b kv.Pair) int { return bytes.Compare(a.Key, b.Key) })
			for i := 0; i < len(rows) && yield(rows[i], nil); {
				i++
			}
		}
	}
}

func (m *Map) scanDisk(prefix []byte, yield func(kv.Pair, error) bool) {
	keys := kv.Prefix(prefix)
	it, err := m.db.NewIter(&pebble.IterOptions{LowerBound: keys.Lo, UpperBound: keys.Hi})
	if err == nil {
		defer it.Close() //nolint:errcheck // repeats it.Error
		for it.First(); it.Valid(); it.Next() {
			n := len(it.Key()) - len(prefix)
			both := slices.Concat(it.Key()[len(prefix):], it.Value(), []byte{0})
			if !yield(kv.Pair{Key: both[:n:n], Value: both[n : len(both)-1]}, nil) {
				return
			}
		}
		err = it.Error()
	}
	if err != nil {
		yield(kv.Pair{}, explain(err))
	}
}

func (m *Map) spill() {
	if m.err != nil || len(m.recent) == 0 {
		return
	}
	if m.db == nil {
		m.err = explain(m.open())
	}
	if m.err == nil {
		m.err = explain(m.guard.Take(m.size))
	}
	if m.err != nil {
		return
	}
	batch := m.db.NewBatch()
	defer batch.Close() //nolint:errcheck // only returns it to a pool
	for _, key := range slices.Sorted(maps.Keys(m.recent)) {
		_ = batch.Set([]byte(key), m.recent[key], nil) // only an indexed batch can fail
	}
	m.err, m.size = explain(batch.Commit(pebble.NoSync)), 0
	clear(m.recent)
}

func (m *Map) open() (err error) {
	fs := m.space.FS
	m.dir = fs.PathJoin(m.space.Dir, digest.NewToken().String())
	m.guard = localfs.NewGuard(fs, m.dir, reserve)
	if err := fs.MkdirAll(m.dir, 0o700); err != nil {
		return err
	}
	opts := &pebble.Options{
		FS: fs, DisableWAL: true, Logger: silent{}, CacheSize: 64 << 20, MemTableSize: 16 << 20,
		// Few and large compactions: most of what is written is read once, in order.
		L0CompactionThreshold: 16, L0StopWritesThreshold: 64, LBaseMaxBytes: 1 << 30,
		EventListener: &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {}}, // the read fails
	}
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	m.db, err = pebble.Open(m.dir, opts)
	return err
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("use temporary files: %w", localfs.Explain(err))
}

type silent struct{}

func (silent) Infof(string, ...any)  {}
func (silent) Errorf(string, ...any) {}

// Fatalf must not return.
func (silent) Fatalf(format string, args ...any) { pebble.DefaultLogger.Fatalf(format, args...) }
