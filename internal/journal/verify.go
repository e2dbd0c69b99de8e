package journal

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// ErrBehind means that the bucket lacks history that the database has shipped.
var ErrBehind = fault.New(fault.Damaged, "the store holds older history than this database: files are missing from it, or it is an old copy")

// Verify checks that the database and the bucket are at the same point in
// history, as a server must before it writes to either.
func (j *Journal) Verify(ctx context.Context) error {
	for {
		// Another server may be shipping, so the head is read on both sides of the listing.
		before, _, err := readHead(ctx, j.Store)
		if err != nil {
			return err
		}
		last, err := lastNumber(ctx, j.bucket, segmentDir)
		if err != nil {
			return err
		}
		h, _, err := readHead(ctx, j.Store)
		switch {
		case err != nil:
			return err
		case last < before.last && h == before:
			return ErrBehind
		case last < before.last:
			continue
		case last <= h.last:
			return nil
		case last == h.last+1:
			if err := j.confirm(ctx, file{segmentDir, last, h.attempt}); !errors.Is(err, kv.ErrConflict) {
				return err
			}
			continue
		}
		return ErrFenced
	}
}

// Position returns a row that says how far the database has shipped, for Holds.
func (j *Journal) Position(ctx context.Context) (kv.Pair, error) {
	h, _, err := readHead(ctx, j.Store)
	return kv.Pair{Key: keyspace.Journal.Key(), Value: binary.BigEndian.AppendUint64(nil, uint64(h.last))}, err
}

// Holds reports whether the journal in b reaches the value of a Position.
func Holds(ctx context.Context, b bucket.Bucket, position []byte) (bool, error) {
	if len(position) != 8 {
		return false, fault.New(fault.Damaged, "the position in the journal is damaged: it has %d bytes", len(position))
	}
	last, err := lastNumber(ctx, b, segmentDir)
	return uint64(last) >= binary.BigEndian.Uint64(position), err
}

// probeEvery is how often an idle shipper looks whether it has been fenced off.
const probeEvery = 3 * time.Second

// ErrFenced means that the bucket's journal has gone on without this database.
var ErrFenced = fault.New(fault.Forbidden, "the store holds newer history than this database: another server has taken it over, or the database is an old copy")

// verifyAfterPause looks at the whole journal if this server has not seen it for a
// while. The segment that fenced it off may have been dropped since, after a
// checkpoint, and it would then ship into a gap that no recovery reads.
func (j *Journal) verifyAfterPause(ctx context.Context) error {
	start := time.Now()
	// The wall clock too, as the other stands still while a machine is suspended.
	if max(start.Sub(j.probed), start.Round(0).Sub(j.probed)) < j.config.VerifyAfter {
		return nil
	}
	err := j.Verify(ctx)
	if err == nil {
		j.probed = start
	}
	return err
}

// probe looks, now and then, for a next segment that is not this database's. An
// idle server would otherwise learn of a recovery only by losing a write to it.
func (j *Journal) probe(ctx context.Context, h head) error {
	if time.Since(j.probed) < probeEvery {
		return nil
	}
	start := time.Now()
	_, err := j.bucket.Stat(ctx, fileKey(segmentDir, h.last+1))
	if err == nil {
		return j.Verify(ctx)
	}
	if !errors.Is(err, bucket.ErrNotFound) {
		return err
	}
	j.probed = start
	return nil
}

// confirm returns ErrFenced unless the segment in the bucket is of our attempt. It returns
// kv.ErrConflict if another server of this database has gone past it, and dropped it.
func (j *Journal) confirm(ctx context.Context, ours file) error {
	found := ours
	if err := found.read(ctx, j.bucket, nil); err != nil {
		if h, _, headErr := readHead(ctx, j.Store); headErr == nil && h.last > ours.number {
			return kv.ErrConflict
		}
		return err
	}
	if found.attempt != ours.attempt {
		return ErrFenced
	}
	return nil
}

// Check returns what would stop a Restore. Without data it looks only for gaps.
func (j *Journal) Check(ctx context.Context, data bool) error {
	for {
		checkpoint, err := lastNumber(ctx, j.bucket, checkpointDir)
		if err != nil {
			return err
		}
		damage := j.checkFrom(ctx, checkpoint, data)
		// A newer checkpoint drops the files before it.
		if now, err := lastNumber(ctx, j.bucket, checkpointDir); damage == nil || err != nil || now == checkpoint {
			return cmp.Or(err, damage)
		}
	}
}

func (j *Journal) checkFrom(ctx context.Context, checkpoint int64, data bool) error {
	h, _, err := readHead(ctx, j.Store)
	if err != nil {
		return err
	}
	segments, err := numbers(ctx, j.bucket, segmentDir)
	for n := checkpoint + 1; n <= h.last && err == nil; n++ {
		if _, found := slices.BinarySearch(segments, n); !found {
			err = fault.New(fault.Damaged, "%s is missing", fileKey(segmentDir, n))
		}
	}
	if err == nil && data && checkpoint > 0 {
		err = (&file{dir: checkpointDir, number: checkpoint}).read(ctx, j.bucket, nil)
	}
	if err == nil && data {
		err = replay(ctx, j.bucket, checkpoint+1, h.last, nil)
	}
	return err
}
