package pebblekv

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
)

// scrubPatience is how long Scrub waits for readers to let go of old values.
const scrubPatience = time.Minute

// logFS can keep Pebble from using its old logs again, which it otherwise does
// without clearing them.
type logFS struct {
	vfs.FS
	fresh atomic.Int32
}

func (l *logFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if l.fresh.Load() == 0 {
		return l.FS.ReuseForWrite(from, to, category)
	}
	if err := l.Remove(from); err != nil {
		return nil, err
	}
	return l.Create(to, category)
}

// Scrub implements kv.Store. It has Pebble write anew every log, and every table
// that the range lies in, and waits until the old files are gone.
func (s *Store) Scrub(ctx context.Context, r kv.Range) (string, error) {
	if err := s.enter(); err != nil {
		return "", err
	}
	defer s.users.Done()
	s.fs.fresh.Add(1)
	defer s.fs.fresh.Add(-1)
	// A compaction keeps the values that a snapshot may see.
	newest := s.snapshots.Load()
	err := await(ctx, func() (bool, error) { return !s.hasSnapshotUpTo(newest), nil })
	if err == nil {
		err = s.replaceLogs(ctx, r.Lo)
	}
	if err == nil {
		err = s.replaceTables(ctx, r)
	}
	return "", explain(err)
}

func await(ctx context.Context, done func() (bool, error)) error {
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		if ok, err := done(); ok || err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		if time.Since(start) > scrubPatience {
			return fault.New(fault.Unavailable, "a long read keeps old values in the database's files; try again")
		}
	}
}

func (s *Store) hasSnapshotUpTo(number int64) (found bool) {
	s.open.Range(func(open, _ any) bool {
		found = open.(int64) <= number
		return !found
	})
	return found
}

// remain reports whether any of some files is still there.
func (s *Store) remain(names []string) (bool, error) {
	now, err := s.fs.List(s.dir)
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(now, name) }), err
}

// replaceLogs flushes until the logs that Pebble keeps for later use have run out.
func (s *Store) replaceLogs(ctx context.Context, key []byte) error {
	names, err := s.fs.List(s.dir)
	if err != nil {
		return err
	}
	logs := slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".log") })
	return await(ctx, func() (bool, error) {
		err := errors.Join(s.touch(ctx, key), s.db.Flush())
		remain, listErr := s.remain(logs)
		return !remain, errors.Join(err, listErr)
	})
}

// replaceTables writes a key of each table. Pebble would otherwise pass over those of
// the last level, or move others there as they are.
func (s *Store) replaceTables(ctx context.Context, r kv.Range) error {
	levels, err := s.db.SSTables()
	var old []string
	for _, table := range slices.Concat(levels...) {
		first, reach := table.Smallest.UserKey, bytes.Compare(table.Largest.UserKey, r.Lo)
		if err == nil && bytes.Compare(first, r.Hi) < 0 && (reach > 0 || reach == 0 && !table.Largest.IsExclusiveSentinel()) {
			old, err = append(old, table.BackingSSTNum.String()+".sst"), s.touch(ctx, slices.MaxFunc([][]byte{first, r.Lo}, bytes.Compare))
		}
	}
	if err == nil {
		err = s.db.Compact(ctx, r.Lo, r.Hi, false)
	}
	if err != nil {
		return err
	}
	return await(ctx, func() (bool, error) {
		remain, err := s.remain(old)
		return !remain, err
	})
}

// touch writes a row as it is.
func (s *Store) touch(ctx context.Context, key []byte) error {
	return kv.Swap(ctx, s, func(tx *kv.Txn) error {
		value, err := tx.Get(ctx, key)
		tx.Batch.Writes = []kv.Pair{{Key: key, Value: value}}
		return err
	})
}
