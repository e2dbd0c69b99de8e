package pebblekv

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"

	"varve.example/varve/internal/kv"
)

// A stripe keeps so many hot rows, each of up to so many bytes with its key. That is 16 MiB at worst, and about 3 in use.
const hotPerStripe, maxHotRow = 64, 1 << 10

// hotRows remembers the small rows that nearly every request reads, and that some of those are absent.
//
// A row that is here is the current one. It is only put here under its key's lock, and a
// writer takes it out before its batch becomes visible. So it is also right for every snapshot
// that was taken after it was put here, which the clock tells.
type hotRows struct {
	tables  [256]bool // by the first byte of a key
	clock   atomic.Int64
	stripes [stripes]struct {
		sync.Mutex
		rows map[string]hotRow
	}
}

type hotRow struct {
	value []byte
	since int64
}

// KeepInMemory has the store remember the rows whose keys start with one of these bytes. It must be called before any other method.
func (s *Store) KeepInMemory(tables ...byte) {
	for _, first := range tables {
		s.hot.tables[first] = true
	}
}

func (h *hotRows) has(key []byte) bool { return len(key) > 0 && h.tables[key[0]] }

// overlaps reports whether any key of a range may be a hot one.
func (h *hotRows) overlaps(r kv.Range) bool {
	lo, hi := 0, len(h.tables)-1
	if len(r.Lo) > 0 {
		lo = int(r.Lo[0])
	}
	if len(r.Hi) > 0 {
		hi = int(r.Hi[0])
	}
	return lo <= hi && slices.Contains(h.tables[lo:hi+1], true)
}

func (h *hotRows) find(stripe int, key []byte) (hotRow, bool) {
	s := &h.stripes[stripe]
	s.Lock()
	defer s.Unlock()
	row, found := s.rows[string(key)]
	return row, found
}

// put and forget need the key's lock, and clear all of those.
func (h *hotRows) put(stripe int, key, value []byte) {
	if len(key)+len(value) > maxHotRow {
		return
	}
	s := &h.stripes[stripe]
	s.Lock()
	defer s.Unlock()
	if s.rows == nil {
		s.rows = map[string]hotRow{}
	}
	if len(s.rows) == hotPerStripe {
		for other := range s.rows { // which starts at random
			delete(s.rows, other)
			break
		}
	}
	s.rows[string(key)] = hotRow{bytes.Clone(value), h.clock.Add(1)}
}

func (h *hotRows) forget(stripe int, key []byte) {
	s := &h.stripes[stripe]
	s.Lock()
	defer s.Unlock()
	delete(s.rows, string(key))
}

func (h *hotRows) clear() {
	for i := range h.stripes {
		h.stripes[i].Lock()
		clear(h.stripes[i].rows)
		h.stripes[i].Unlock()
	}
}

// latest returns a row as it is now. isLocked says that the caller holds its key's lock.
func (s *Store) latest(key []byte, isLocked bool) ([]byte, error) {
	if !s.hot.has(key) {
		return get(s.db, key)
	}
	stripe := s.keys.stripeOf(key)
	if row, found := s.hot.find(stripe, key); found {
		return bytes.Clone(row.value), nil
	}
	if !isLocked {
		if !s.keys.stripes[stripe].TryRLock() { // a reader never waits for a writer
			return get(s.db, key)
		}
		defer s.keys.stripes[stripe].RUnlock()
	}
	value, err := get(s.db, key)
	if err == nil {
		s.hot.put(stripe, key, value)
	}
	return value, err
}

// hotAt returns a row as it was at a reading of the clock, if that is known.
func (s *Store) hotAt(key []byte, clock int64) (_ []byte, known bool) {
	if !s.hot.has(key) {
		return nil, false
	}
	row, found := s.hot.find(s.keys.stripeOf(key), key)
	if !found {
		_, _ = s.latest(key, false) // for later snapshots; this one's own read meets any error
	}
	return bytes.Clone(row.value), found && row.since <= clock
}

// amidHot is GetMany without a snapshot, if all the rows but one are in memory. That one is read first. The
// others are current after that, and have been since before it, so all are of the moment when it was read.
func (s *Store) amidHot(keys [][]byte) (values [][]byte, ok bool) {
	values, clock, cold := make([][]byte, len(keys)), s.hot.clock.Load(), -1
	for i, key := range keys {
		if !s.hot.has(key) {
			if cold >= 0 {
				return nil, false
			}
			cold = i
		}
	}
	var err error
	if cold >= 0 {
		values[cold], err = get(s.db, keys[cold])
	}
	for i := 0; i < len(keys) && err == nil; i++ {
		if i != cold {
			if values[i], ok = s.hotAt(keys[i], clock); !ok {
				return nil, false
			}
		}
	}
	return values, err == nil
}
