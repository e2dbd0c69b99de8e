package audit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// stretches is about how many steps a full class is dropped in.
const stretches = 32

// stretch is a run of events, from its newest to the next stretch. Keeping
// their sizes lets Trim read each event once, however long the log is. A class
// has one row of them, newest first:
//
//	(bytes key of the newest event | uint size)...
type stretch struct {
	newest []byte
	size   int64
}

// Trim drops the oldest events until the keys and rows of the rest have about
// size bytes at most. Any number of servers may call it.
func (l *Log) Trim(ctx context.Context, size int64) (err error) {
	for class, share := range eighths {
		err = cmp.Or(err, l.trim(ctx, class, size/8*share))
	}
	return err
}

func (l *Log) trim(ctx context.Context, class byte, budget int64) error {
	tx, err := kv.Begin(ctx, l.db)
	if err != nil {
		return err
	}
	defer tx.Close()
	key, events := keyspace.AuditSizes.Key([]byte{class}), keyspace.Audit.Prefix([]byte{class})
	row, err := tx.Get(ctx, key)
	if err != nil {
		return err
	}
	var known []stretch
	r := codec.NewReader(row)
	for r.More() {
		s := stretch{r.Bytes(), r.Uint()}
		if !bytes.HasPrefix(s.newest, events.Lo) { // dropping it would clear other rows
			r.Fail("a stretch starts outside its class")
		}
		known = append(known, s)
	}
	if err := r.Done("the sizes of the audit log"); err != nil {
		return err
	}
	all, err := measure(ctx, tx, events, known, max(budget/stretches, 1))
	if err != nil {
		return err
	}
	var kept codec.Writer
	for _, s := range all {
		if budget -= s.size; budget < 0 {
			tx.Batch.Clears = append(tx.Batch.Clears, kv.Range{Lo: s.newest, Hi: events.Hi})
			break
		}
		kept.Bytes(s.newest)
		kept.Uint(s.size)
	}
	if tx.Batch.Clears == nil && slices.Equal(kept, row) {
		return nil
	}
	tx.Put(key, kept)
	tx.Batch.Lazy = true
	if err := tx.Commit(ctx); !errors.Is(err, kv.ErrConflict) { // else another server has just done it
		return err
	}
	return nil
}

// measure returns the known stretches with the events that are newer. It misses
// the few that were on their way during the last call.
func measure(ctx context.Context, tx *kv.Txn, events kv.Range, known []stretch, step int64) (fresh []stretch, _ error) {
	if len(known) > 0 {
		events.Hi = known[0].newest
	}
	for row, err := range tx.Scan(ctx, events) {
		if err != nil {
			return nil, err
		}
		if len(fresh) == 0 || fresh[len(fresh)-1].size >= step {
			fresh = append(fresh, stretch{newest: row.Key})
		}
		fresh[len(fresh)-1].size += int64(len(row.Key) + len(row.Value))
	}
	if len(fresh) > 0 && len(known) > 0 && known[0].size < step { // so that stretches stay few
		fresh[len(fresh)-1].size += known[0].size
		known = known[1:]
	}
	return append(fresh, known...), nil
}
