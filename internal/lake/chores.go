package lake

import (
	"cmp"
	"context"
	"errors"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/disk"
	"varve.example/varve/internal/journal"
	"varve.example/varve/internal/store"
)

const (
	sweepEvery = 10 * time.Minute
	// A server looks whether a collection is due so often, and waits longer after one has failed.
	collectEvery, collectPause = time.Minute, 10 * time.Minute
	// heedEvery is how long a server's cache may keep what another server has purged.
	heedEvery = 5 * time.Second
)

// startChores starts the background work beside shipping.
func (l *Lake) startChores(ctx context.Context) {
	l.repeat(ctx, sweepEvery, func() {
		if l.Leads() {
			l.sweep(ctx, time.Now())
		}
	})
	l.repeat(ctx, heedEvery, func() { l.heedPurges(ctx) })
	var failed time.Time
	l.repeat(ctx, min(collectEvery, max(cmp.Or(l.Collector.Every, collectEvery)/2, time.Millisecond)), func() {
		if !l.Leads() || time.Since(failed) < collectPause {
			return
		}
		if err := l.Collector.RunDue(ctx); err != nil && ctx.Err() == nil {
			failed = time.Now()
			l.log.Error("a scheduled collection failed", "error", err)
		}
	})
}

func (l *Lake) repeat(ctx context.Context, every time.Duration, chore func()) {
	l.running.Go(func() {
		for tick := time.Tick(every); ctx.Err() == nil; {
			select {
			case <-tick:
				chore()
			case <-ctx.Done():
			}
		}
	})
}

// sweep clears up after the writers that count as dead at a time.
func (l *Lake) sweep(ctx context.Context, now time.Time) {
	err := errors.Join(l.stores.Sweep(ctx, now), l.Catalog.Sweep(ctx))
	if local, ok := l.stores.Homes().Own.(*disk.Bucket); ok {
		err = errors.Join(err, local.RemoveUnfinished(now.Add(-store.LeaseLifetime)))
	}
	if err != nil && ctx.Err() == nil {
		l.log.Warn("could not clear up after interrupted uploads", "error", err)
	}
}

func (l *Lake) heedPurges(ctx context.Context) {
	if err := l.stores.HeedPurges(ctx); err != nil && ctx.Err() == nil {
		l.log.Warn("could not make sure that the cache has no purged bytes", "error", err)
	}
}

// collected is a lake as its collector sees it.
type collected struct{ *Lake }

func (c collected) Checkpoint(ctx context.Context) error { return c.journal.Checkpoint(ctx, c.stores) }

func (c collected) CheckJournal(ctx context.Context, data bool) error {
	return c.journal.Check(ctx, data)
}

func (collected) Owns(key string) bool { return bucket.IsLabel(key) || journal.Owns(key) }
