package store

import (
	"bytes"
	"context"
	"iter"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// Spill moves the bytes that rows hold into packs. rows, in key order, are the
// shipper's snapshot of what changed; those of other tables are passed over.
// Spill writes through db, and returns the rows that the journal must record in
// place of the snapshot's: the new locations and their packs. The packs are
// durable when it returns, but what it wrote to db may not be yet.
func (s *Stores) Spill(ctx context.Context, db kv.Store, rows iter.Seq2[kv.Pair, error]) (moved []kv.Pair, err error) {
	through := *s
	through.db = db
	var d *Draft
	var seen []kv.Pair // d's rows, as they were given
	var group []byte   // the table and store of d's rows: nodes and contents get separate packs
	finish := func() error {
		if d == nil {
			return nil
		}
		defer func() { d.Close(ctx); d, seen = nil, nil }()
		done, err := d.spillOrShun(ctx, seen)
		moved = append(moved, done...)
		return err
	}
	for row, err := range rows {
		if err != nil {
			return nil, err
		}
		table := keyspace.Table(row.Key[0])
		if table != keyspace.Nodes && table != keyspace.Manifests || !isInline(row.Value) {
			continue
		}
		key := codec.NewReader(row.Key[1:])
		store, id := key.Token(), key.ID()
		if d == nil || !bytes.HasPrefix(row.Key, group) || d.size > maxPending {
			if err := finish(); err != nil {
				return nil, err
			}
			found, err := through.Find(ctx, store)
			if err != nil {
				return nil, err
			}
			d, group = found.NewDraft(), table.Key(store[:])
		}
		pending := pendingRow{table, id, location{inline: row.Value[1:]}}
		d.rows, d.size, seen = append(d.rows, pending), d.size+pending.footprint(), append(seen, row)
	}
	err = finish()
	return moved, err
}

const (
	// spillPatience is how long a namespace may hold up the journal of all repositories.
	spillPatience = 8 * time.Second
	// shunFor is how long the shipper does without one that has failed.
	shunFor = 2 * time.Minute
)

// spillOrShun is spill, but a namespace that fails does not stop the journal: its rows
// keep their bytes, in the database and in the journal.
func (d *Draft) spillOrShun(ctx context.Context, seen []kv.Pair) ([]kv.Pair, error) {
	s := d.s
	if s.namespace == "" {
		return d.spill(ctx, seen)
	}
	for _, place := range []string{s.namespace, s.home.site} {
		if since, _ := s.shunned.Get(place); time.Since(since) < shunFor {
			return nil, nil
		}
	}
	hasty, cancel := context.WithTimeout(ctx, spillPatience)
	defer cancel()
	moved, err := d.spill(hasty, seen)
	if err == nil || ctx.Err() != nil {
		return moved, err
	}
	place := s.home.site // if it does not answer, nor will its other namespaces
	if fault.KindOf(err) == fault.Misconfigured {
		place = s.namespace
	}
	s.log.Warn("cannot write to a storage namespace; its small files stay in the database and the journal", "namespace", place, "error", err)
	s.shunned.Add(place, time.Now(), 1)
	// Clearing up would wait for it again, so that is left to Sweep.
	if d.lease = (lease{}); d.open != nil {
		go d.open.object.Abort()
		d.open = nil
	}
	return nil, nil
}

// spill packs the pending rows, which are in the database already, and points
// those at the packs that nobody has replaced or removed meanwhile.
func (d *Draft) spill(ctx context.Context, seen []kv.Pair) (moved []kv.Pair, err error) {
	if err := d.packInline(ctx); err != nil {
		return nil, err
	}
	if err := d.closePack(); err != nil {
		return nil, err
	}
	packs := map[digest.Token]bool{}
	for id := range d.packs {
		packs[id] = true
	}
	err = d.s.lazily(ctx, func(tx *kv.Txn) error {
		for _, row := range seen { // only the first time
			tx.Assume(row.Key, row.Value)
		}
		moved, seen = nil, nil
		keys := make([][]byte, len(d.rows))
		for i, row := range d.rows {
			keys[i] = d.s.key(row.table, row.id[:])
		}
		now, err := tx.GetMany(ctx, keys)
		if err != nil {
			return err
		}
		for i, row := range d.rows {
			packed := kv.Pair{Key: keys[i], Value: row.encode()}
			if moved = append(moved, packed); isInline(now[i]) {
				tx.Put(packed.Key, packed.Value)
			}
		}
		if err := d.holdAll(ctx, tx, packs); err != nil {
			return err
		}
		for id := range packs {
			_, stored, err := d.s.packRow(ctx, tx, id)
			if err != nil {
				return err
			}
			moved = append(moved, kv.Pair{Key: d.s.key(keyspace.Packs, id[:]), Value: stored})
		}
		return nil
	})
	return moved, err
}
