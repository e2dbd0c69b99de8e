// Package pebblekv is the embedded kv backend, on Pebble.
package pebblekv

import (
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/localfs"
)

const (
	cacheSize    = 64 << 20 // memtables are charged to it too
	memTableSize = 16 << 20
	// Reserve is the free space below which writes are refused. It leaves room
	// for the logs and the flushes of the memtables that are already full.
	Reserve = 128 << 20
	// openMargin is what opening needs beside room to flush the logs.
	openMargin = 8 << 20
)

// ErrLocked means that another process has the database open.
var ErrLocked = errors.New("another process has it open")

// Store is a kv.Store in a folder.
type Store struct {
	db   *pebble.DB
	fs   *logFS
	dir  string
	lock *pebble.Lock
	log  logger
	keys keyLocks
	hot  hotRows
	// A batch that removes something may go on to use half of the reserve.
	space, lastSpace *localfs.Guard

	snapshots atomic.Int64 // how many have been taken
	open      sync.Map     // the numbers of those that are open

	mu     sync.Mutex
	closed bool
	users  sync.WaitGroup // operations and snapshots under way
}

// Open opens the database in dir on fs, and creates it if there is none.
func Open(fs vfs.FS, dir string, log *slog.Logger) (*Store, error) {
	if err := localfs.MakeDir(fs, dir); err != nil {
		return nil, localfs.Explain(err)
	}
	lock, err := pebble.LockDirectory(dir, fs)
	var pathErr *os.PathError
	switch {
	case errors.As(err, &pathErr) && !errors.Is(err, syscall.EAGAIN):
		return nil, localfs.Explain(err) // the lock file could not even be opened
	case err != nil:
		return nil, ErrLocked
	}
	if err := roomToOpen(fs, dir); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	var lastComplaint atomic.Int64
	logs := &logFS{FS: fs}
	opts := &pebble.Options{
		FS:   logs,
		Lock: lock,
		// From this version on, Pebble tells a damaged log from one cut short by
		// a crash. It is named so that an upgrade of Pebble does not raise it.
		FormatMajorVersion:          pebble.FormatTableFormatV6,
		CacheSize:                   cacheSize,
		MemTableSize:                memTableSize,
		MemTableStopWritesThreshold: 4,
		L0StopWritesThreshold:       64,
		Logger:                      logger{log},
		EventListener: &pebble.EventListener{
			// Pebble tries a failed flush again at once, and would fill the log.
			BackgroundError: func(err error) {
				if now := time.Now().Unix() / 10; lastComplaint.Swap(now) != now {
					log.Error("the database's background work fails", "error", explain(err))
				}
			},
			// The default ends the process; the read that met the damage fails instead.
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				log.Error("a database file is damaged", "file", info.Path, "error", info.Details)
			},
		},
	}
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // deeper levels inherit it
	db, err := pebble.Open(dir, opts)
	if err != nil {
		return nil, errors.Join(explain(err), lock.Close())
	}
	return &Store{
		db: db, fs: logs, dir: dir, lock: lock, log: logger{log}, keys: keyLocks{seed: maphash.MakeSeed()},
		space: localfs.NewGuard(fs, dir, Reserve), lastSpace: localfs.NewGuard(fs, dir, Reserve/2),
	}, nil
}

// roomToOpen checks that Pebble can flush what it replays from its logs, which
// it would otherwise go on trying for ever.
func roomToOpen(fs vfs.FS, dir string) error {
	names, err := fs.List(dir)
	need := int64(openMargin)
	for _, name := range names {
		if info, err := fs.Stat(fs.PathJoin(dir, name)); err == nil && strings.HasSuffix(name, ".log") {
			need += info.Size()
		}
	}
	return errors.Join(err, localfs.NewGuard(fs, dir, need).Take(1))
}

// enter admits an operation, which must call users.Done when it ends. Pebble
// panics when it is used after Close, and a request may outlive the server.
func (s *Store) enter() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return kv.ErrClosed
	}
	s.users.Add(1)
	return nil
}

// Close waits for operations and snapshots under way, then closes the database.
func (s *Store) Close() error {
	s.mu.Lock()
	again := s.closed
	s.closed = true
	s.mu.Unlock()
	if again {
		return nil
	}
	s.users.Wait()
	// At rest the log should be empty: damage at its end looks like a crash, and
	// is dropped in silence. Without room, the flush would never end.
	var err error
	if s.lastSpace.Take(1) == nil {
		err = s.db.Flush()
	}
	return errors.Join(err, s.db.Close(), s.lock.Close())
}

func explain(err error) error {
	if pebble.IsCorruptionError(err) {
		return fault.New(fault.Damaged, "the database is damaged: %w", err)
	}
	return localfs.Explain(err)
}

// logger passes Pebble's messages on.
type logger struct{ log *slog.Logger }

func (l logger) Infof(format string, args ...any)  { l.log.Debug(fmt.Sprintf(format, args...)) }
func (l logger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }

// Fatalf must not return. What was acknowledged is in the log on disk.
func (l logger) Fatalf(format string, args ...any) {
	l.log.Error("the database cannot go on; nothing acknowledged is lost; mend the cause and start again",
		"cause", fmt.Sprintf(format, args...))
	os.Exit(1)
}
