package pebblekv_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/kvtest"
	"varve.example/varve/internal/kv/pebblekv"
)

var quiet = slog.New(slog.DiscardHandler)

func open(t *testing.T, fs vfs.FS, dir string) kv.Store {
	db := check.Value(pebblekv.Open(fs, dir, quiet))(t)
	t.Cleanup(func() { check.OK(t, db.Close()) })
	return db
}

func put(key string) *kv.Batch {
	return &kv.Batch{Writes: []kv.Pair{{Key: []byte(key), Value: []byte("value")}}}
}

func TestConformance(t *testing.T) {
	kvtest.Run(t, func(t *testing.T) kv.Store { return open(t, vfs.Default, t.TempDir()) })
}

func TestConformanceWhenSealed(t *testing.T) {
	kvtest.Run(t, func(t *testing.T) kv.Store { return kv.Sealed(open(t, vfs.NewMem(), "kv")) })
}

func TestSealedRowsAreCheckedWithTheirKey(t *testing.T) {
	raw := open(t, vfs.NewMem(), "kv")
	db := kv.Sealed(raw)
	check.OK(t, db.Apply(t.Context(), put("a")))
	stored := check.Value(raw.Get(t.Context(), []byte("a")))(t)
	var b kv.Batch
	b.Put([]byte("moved"), stored)
	b.Put([]byte("flipped"), append([]byte{stored[0] ^ 1}, stored[1:]...))
	b.Put([]byte("short"), stored[:2])
	check.OK(t, raw.Apply(t.Context(), &b))
	for _, row := range b.Writes {
		_, err := db.Get(t.Context(), row.Key)
		check.Kind(t, err, fault.Damaged)
		_, err = check.Collect(db.Scan(t.Context(), kv.Prefix(row.Key)))
		check.Kind(t, err, fault.Damaged)
	}
}

func TestAnEmptyBatchMakesEarlierOnesDurable(t *testing.T) {
	fs := vfs.NewCrashableMem()
	db := open(t, fs, "data/kv")
	lazy := put("lazy")
	lazy.Lazy = true
	check.OK(t, db.Apply(t.Context(), lazy))
	survives := func() bool {
		after := open(t, fs.CrashClone(vfs.CrashCloneCfg{}), "data/kv")
		return check.Value(after.Get(t.Context(), []byte("lazy")))(t) != nil
	}
	check.Equal(t, survives(), false)
	check.OK(t, db.Apply(t.Context(), &kv.Batch{}))
	check.Equal(t, survives(), true)
}

func TestDamageToAClosedDatabaseNeverDropsARow(t *testing.T) {
	fs := vfs.NewCrashableMem()
	db := open(t, fs, "kv")
	check.OK(t, db.Apply(t.Context(), put("key")))
	check.OK(t, db.Close())
	for _, name := range check.Value(fs.List("kv"))(t) {
		size := len(check.Value(fs.UnsafeGetFileDataBuffer("kv/" + name))(t))
		for at := 0; at < size && (strings.HasSuffix(name, ".log") || strings.HasSuffix(name, ".sst")); at += 7 {
			damaged := fs.CrashClone(vfs.CrashCloneCfg{})
			check.Value(damaged.UnsafeGetFileDataBuffer("kv/" + name))(t)[at] ^= 1
			db, err := pebblekv.Open(damaged, "kv", quiet)
			if err != nil {
				continue
			}
			if value, err := db.Get(t.Context(), []byte("key")); err == nil && string(value) != "value" {
				t.Errorf("a flipped bit at %d of %s gave %q", at, name, value)
			}
			check.OK(t, db.Close())
		}
	}
}

func TestASecondOpenIsRefused(t *testing.T) {
	dir := t.TempDir()
	open(t, vfs.Default, dir)
	if _, err := pebblekv.Open(vfs.Default, dir, quiet); !errors.Is(err, pebblekv.ErrLocked) {
		t.Fatalf("got %v, want %v", err, pebblekv.ErrLocked)
	}
}

func TestAFullDiskRefusesWritesButNotRemovals(t *testing.T) {
	fs := vfs.NewMem()
	fs.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: pebblekv.Reserve, TotalBytes: 1 << 40})
	db := open(t, fs, "kv")
	check.Kind(t, db.Apply(t.Context(), put("a")), fault.NoSpace)
	noted := put("note")
	noted.Delete([]byte("a"))
	check.OK(t, db.Apply(t.Context(), noted))
	check.OK(t, db.Close())
	fs.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: 1 << 20, TotalBytes: 1 << 40})
	_, err := pebblekv.Open(fs, "kv", quiet)
	check.Kind(t, err, fault.NoSpace, "disk is full")
	fs.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: 1 << 30, TotalBytes: 1 << 40})
	check.OK(t, open(t, fs, "kv").Apply(t.Context(), put("a")))
}
