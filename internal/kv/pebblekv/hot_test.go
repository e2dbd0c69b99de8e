package pebblekv_test

import (
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/kvtest"
	"varve.example/varve/internal/kv/pebblekv"
)

func openHot(t *testing.T, tables ...byte) kv.Store {
	db := open(t, vfs.NewMem(), "kv")
	db.(*pebblekv.Store).KeepInMemory(tables...)
	return db
}

func TestConformanceWithAllRowsHot(t *testing.T) {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	kvtest.Run(t, func(t *testing.T) kv.Store { return openHot(t, all...) })
}

// A writer counts in a hot row and a cold one, or clears both. No reader may see them differ, or an old count.
func TestHotRowsAgreeWithTheOthers(t *testing.T) {
	db, ctx := openHot(t, 'h'), t.Context()
	var (
		acknowledged atomic.Int64
		all          errgroup.Group
	)
	const writes = 3000
	all.Go(func() (err error) {
		defer acknowledged.Store(writes)
		for n := int64(1); n <= writes && err == nil; n++ {
			b := &kv.Batch{Lazy: true}
			if n%10 == 5 {
				b.Clears = []kv.Range{{Lo: []byte("a"), Hi: []byte("z")}}
			} else {
				b.Put([]byte("hot"), []byte("replaced in the same batch"))
				b.Put([]byte("hot"), strconv.AppendInt(nil, n, 10))
				b.Put([]byte("cold"), strconv.AppendInt(nil, n, 10))
			}
			err = db.Apply(ctx, b)
			acknowledged.Store(n)
		}
		return err
	})
	for range 3 {
		all.Go(func() error {
			for least := int64(0); least < writes; least = acknowledged.Load() {
				snap, err := db.Snapshot(ctx)
				if err != nil {
					return err
				}
				latest, _ := db.Get(ctx, []byte("hot"))
				both, err := snap.GetMany(ctx, [][]byte{[]byte("hot"), []byte("cold")})
				if snap.Close(); err != nil || string(both[0]) != string(both[1]) {
					return fmt.Errorf("a snapshot has %q, %w", both, err)
				}
				now, err := db.GetMany(ctx, [][]byte{[]byte("hot"), []byte("cold")})
				if err != nil || string(now[0]) != string(now[1]) {
					return fmt.Errorf("one read has %q, %w", now, err)
				}
				for _, value := range [][]byte{latest, both[0], now[0]} {
					if n, _ := strconv.ParseInt(string(value), 10, 64); value != nil && n < least {
						return fmt.Errorf("read %q after write %d", value, least)
					}
				}
			}
			return nil
		})
	}
	check.OK(t, all.Wait())
}
