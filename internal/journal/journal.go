// Package journal copies the journaled tables of the database to the bucket,
// so that the bucket alone can restore them.
//
// Each batch notes the keys that it changed in an outbox row. The shipper takes
// a snapshot, and writes the current value of every noted key as the next
// numbered segment. A segment is thus the step from one consistent state to
// another, whatever order the batches committed in.
package journal

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
)

// Config tunes a Journal. A zero field takes its default.
type Config struct {
	// Interval is the time between shipments: one second.
	Interval time.Duration
	// MaxBacklog is the weight of unshipped changes, in bytes, at which writers
	// wait: 128 MiB. It bounds the shipper's memory too.
	MaxBacklog int64
	// MaxWait is how long a writer waits before it is refused: 10 seconds.
	MaxWait time.Duration
	// VerifyAfter is the longest pause in shipping that needs no Verify: 30 seconds.
	VerifyAfter time.Duration
	// CheckpointEvery is the fewest segments between checkpoints: 1,000.
	CheckpointEvery int64
}

// hurryShare is the part of MaxBacklog, as one in so many, that does not wait for the interval. Bytes
// that move to a pack while they are still in the database's memory never reach its files.
const hurryShare = 32

// Journal is a kv.Store that notes changes to journaled tables in the outbox.
type Journal struct {
	kv.Store
	bucket bucket.Bucket
	config Config
	log    *slog.Logger
	hurry  chan struct{} // asks for a shipment now

	shipping      sync.Mutex // held through a shipment
	probed        time.Time  // under that: when the bucket was last known to have no next segment
	checkpoints   sync.WaitGroup
	oneCheckpoint sync.Mutex // held while one is written

	mu            sync.Mutex
	backlog       int64         // the outbox as last seen, plus what this server added since
	progress      chan struct{} // closed when a shipment ends
	trouble       error         // why the last shipment failed
	checkpointing bool
}

// New returns db with a journal in b. Nothing is shipped until Run or Ship.
func New(db kv.Store, b bucket.Bucket, config Config, log *slog.Logger) *Journal {
	config.Interval = cmp.Or(config.Interval, time.Second)
	config.MaxBacklog = cmp.Or(config.MaxBacklog, 128<<20)
	config.MaxWait = cmp.Or(config.MaxWait, 10*time.Second)
	config.VerifyAfter = cmp.Or(config.VerifyAfter, 30*time.Second)
	config.CheckpointEvery = cmp.Or(config.CheckpointEvery, 1000)
	return &Journal{Store: db, bucket: b, config: config, log: log, hurry: make(chan struct{}, 1), progress: make(chan struct{})}
}

// Close waits for a checkpoint under way, which ends with the context of the
// shipment that began it, and closes the database.
func (j *Journal) Close() error {
	j.checkpoints.Wait()
	return j.Store.Close()
}

// Apply implements kv.Store. It waits while shipping lags far behind.
func (j *Journal) Apply(ctx context.Context, b *kv.Batch) error {
	noted, weight := withNote(b)
	if err := j.admit(ctx, weight); err != nil {
		return err
	}
	if err := j.Store.Apply(ctx, noted); err != nil || weight == 0 {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.backlog += weight; j.backlog > j.config.MaxBacklog/hurryShare && j.trouble == nil {
		select {
		case j.hurry <- struct{}{}:
		default:
		}
	}
	return nil
}

// admit returns once the backlog has room for a batch, if that adds any weight.
// A fenced database takes no batch at all, as nothing in it could be committed.
func (j *Journal) admit(ctx context.Context, weight int64) error {
	var timeout <-chan time.Time
	for {
		j.mu.Lock()
		full, progress, trouble := weight > 0 && j.backlog > j.config.MaxBacklog, j.progress, j.trouble
		j.mu.Unlock()
		switch {
		case errors.Is(trouble, ErrFenced), full && fault.KindOf(trouble) == fault.NoSpace:
			return trouble
		case !full:
			return nil
		case timeout == nil:
			timeout = time.After(j.config.MaxWait)
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return ctx.Err()
		case <-timeout:
			return fault.New(fault.Unavailable, "writes are paused until the bucket catches up (%s); try again",
				cmp.Or(trouble, errors.New("it is slow")).Error())
		}
	}
}

// advance records how a shipment ended, and wakes the writers who wait. Being
// fenced off is for good. The caller holds j.mu.
func (j *Journal) advance(trouble error) {
	if !errors.Is(j.trouble, ErrFenced) {
		j.trouble = trouble
	}
	close(j.progress)
	j.progress = make(chan struct{})
}

// Status is the state of shipping.
type Status struct {
	Backlog int64 // about how many bytes wait
	Trouble error // why the last shipment failed
	Blocked bool  // writes are refused because of that
}

// Status returns the state of shipping.
func (j *Journal) Status() Status {
	j.mu.Lock()
	defer j.mu.Unlock()
	return Status{j.backlog, j.trouble, errors.Is(j.trouble, ErrFenced) || j.trouble != nil && j.backlog > j.config.MaxBacklog}
}

// Follow takes the state of shipping from the server that does it, so that writers
// here slow down and stop as they do there.
func (j *Journal) Follow(backlog int64, trouble error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.backlog = backlog
	j.advance(trouble)
}
