package store

import (
	"context"
	"errors"
	"time"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

var errPackLost = fault.New(fault.Unavailable, "stored data that this write relied on was collected or found damaged meanwhile; send it again")

// Publish adds a finished draft to tx, which commits only if every pack that
// the draft relies on is still there. It may be called again for a retry.
func (d *Draft) Publish(ctx context.Context, tx *kv.Txn) error {
	if d.open != nil {
		return errors.New("store: a draft was published before it was finished")
	}
	d.offered = true
	current, err := d.s.row(ctx, tx)
	if err != nil {
		return err
	}
	if d.lease.since != 0 && d.lease.since < current.horizon {
		return errPackLost // its lease had run out
	}
	if current.collecting {
		d.reprieve(tx)
	}
	return d.publishRows(ctx, tx)
}

// Reads returns the keys of some rows that Publish will read, for Txn.Prefetch.
func (d *Draft) Reads() [][]byte {
	keys := [][]byte{d.s.key(keyspace.Stores, nil)}
	if len(d.rows) == 1 && d.rows[0].table == keyspace.Manifests {
		keys = append(keys, d.s.key(keyspace.Manifests, d.rows[0].id[:]))
	}
	return keys
}

// reprieve lifts any sentence on what the draft is about to publish.
func (d *Draft) reprieve(tx *kv.Txn) {
	for _, row := range d.rows {
		kind := ContentKind
		if row.table == keyspace.Nodes {
			kind = NodeKind
		}
		tx.Delete(d.s.sentenceKey(Item{kind, row.id}))
	}
	for _, name := range d.objects {
		tx.Delete(d.s.sentenceKey(Item{ContentKind, PlainID(name)}))
	}
}

// publishRows writes the pending rows, and makes tx depend on their packs.
// A content that the store has already keeps its manifest.
func (d *Draft) publishRows(ctx context.Context, tx *kv.Txn) error {
	var manifests [][]byte
	for _, row := range d.rows {
		if row.table == keyspace.Manifests && row.children == nil && len(d.rows) > 1 {
			manifests = append(manifests, d.s.key(row.table, row.id[:]))
		}
	}
	if err := tx.Prefetch(ctx, manifests...); err != nil { // for reusable
		return err
	}
	needed, sound := map[digest.Token]bool{}, map[digest.Token]bool{}
	for _, row := range d.rows {
		if row.table == keyspace.Manifests && row.children == nil {
			if ok, err := d.reusable(ctx, tx, row, sound); err != nil {
				return err
			} else if ok {
				continue
			}
		}
		tx.Put(d.s.key(row.table, row.id[:]), row.encode())
		for _, e := range row.extents {
			needed[e.pack] = true
		}
	}
	return d.holdAll(ctx, tx, needed)
}

// reusable reports whether the store has a sound manifest for a pending content. If
// so, tx depends on that row, and needs no hold on its packs: a collection keeps the
// chunks of every row that there is. sound remembers the packs that it has looked at.
func (d *Draft) reusable(ctx context.Context, tx *kv.Txn, row pendingRow, sound map[digest.Token]bool) (bool, error) {
	var old location
	key := d.s.key(row.table, row.id[:])
	if row.inline != nil && tx.WasAbsent(key) {
		return false, nil // unchecked: bytes in the row may take the place of whatever has come since
	}
	stored, err := tx.Get(ctx, key)
	if stored != nil {
		old, err = decodeLocation(row.id, stored)
	}
	if stored == nil || err != nil || old.gone != nil || old.size() != row.size() {
		return false, ignoreDamage(err) // writing it anew heals it
	}
	for _, e := range old.extents {
		if _, seen := sound[e.pack]; !seen {
			p, _, err := d.s.packRow(ctx, d.s.db, e.pack)
			if ignoreDamage(err) != nil {
				return false, err
			}
			sound[e.pack] = p.matchable()
		}
		if !sound[e.pack] {
			return false, nil
		}
	}
	if err := d.s.confirmSmall(ctx, old); err != nil {
		return false, ignoreDamage(err)
	}
	// A draft that has packed its own copy of bytes that are in the database uses that.
	return old.inline == nil || row.inline != nil, nil
}

// holdAll makes tx depend on the packs, and brings the draft's own to life.
func (d *Draft) holdAll(ctx context.Context, tx *kv.Txn, packs map[digest.Token]bool) error {
	current, err := d.s.row(ctx, tx)
	if err != nil {
		return err
	}
	for id := range packs {
		if held, err := d.hold(ctx, tx, id, current.epoch); err != nil {
			return err
		} else if !held {
			return errPackLost
		}
	}
	return nil
}

// hold makes tx check that a pack is as the draft knows it, and stamps it with
// the epoch. It reports false, and leaves tx alone, if the pack is not so.
func (d *Draft) hold(ctx context.Context, tx *kv.Txn, id digest.Token, epoch int64) (bool, error) {
	// Not from tx's snapshot: the draft may have started the pack since.
	row, stored, err := d.s.packRow(ctx, d.s.db, id)
	if err != nil {
		return false, err
	}
	known, key := d.packs[id], d.s.key(keyspace.Packs, id[:])
	fresh := row.state == packWriting && d.lease.packs[id]
	switch {
	case fresh:
		row = known.row
		row.state, row.since = packLive, time.Now()
		for _, sample := range known.samples {
			tx.Put(sample, id[:])
		}
	case !row.matchable() || row.version != known.row.version:
		return false, nil
	}
	tx.Batch.Check(key, stored)
	if fresh || row.stamp < epoch {
		row.stamp = epoch
		tx.Put(key, row.encode())
	}
	return true, nil
}

// Join adds to tx the content that is parts end to end, without reading them.
// The caller has found the parts in tx's snapshot.
func (s Store) Join(ctx context.Context, tx *kv.Txn, parts []Content) (Content, error) {
	c := join(parts)
	if c.Size > MaxContent {
		return Content{}, errTooLarge
	}
	tx.Put(s.key(keyspace.Manifests, c.ID[:]), location{children: parts}.encode())
	return c, s.Keep(ctx, tx, Item{ContentKind, c.ID})
}
