package store

import (
	"cmp"
	"context"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// LeaseLifetime is how long a writer that shows no sign of life keeps its packs.
// A lease that ends too early fails an upload; it cannot lose data, because
// publishing checks the packs again.
const LeaseLifetime = time.Hour

// lease is a writer's claim on the packs that it is writing or has matched.
// It has one row for each pack, with a byte that says whether the pack is the
// writer's own, and one for itself:
//
//	time at which it ends | uint since
type lease struct {
	id      digest.Token
	renewed time.Time
	packs   map[digest.Token]bool // true for the writer's own
	// since, if set, is the first epoch in which a collection can have come upon rows or
	// plain objects that the writer has stored, and that nothing refers to yet.
	since int64
}

func (s Store) leaseKey(l *lease, pack []byte) []byte {
	return keyspace.Leases.Key(s.id[:], l.id[:], pack)
}

// renew extends l in tx.
func (s Store) renew(tx *kv.Txn, l *lease) {
	if l.packs == nil {
		l.id, l.packs = digest.NewToken(), map[digest.Token]bool{}
	}
	l.renewed = time.Now()
	var w codec.Writer
	w.Time(l.renewed.Add(LeaseLifetime))
	w.Uint(l.since)
	tx.Put(s.leaseKey(l, nil), w)
}

func (d *Draft) keepLease(ctx context.Context) error {
	if d.lease.packs == nil || time.Since(d.lease.renewed) < LeaseLifetime/4 {
		return ctx.Err()
	}
	return d.s.lazily(ctx, func(tx *kv.Txn) error {
		d.s.renew(tx, &d.lease)
		return nil
	})
}

// shielded runs a transaction after which no collection removes what the draft
// stores ahead of Publish, for as long as its lease lasts.
func (d *Draft) shielded(ctx context.Context, fn func(*kv.Txn) error) error {
	before := d.lease.since
	err := d.s.lazily(ctx, func(tx *kv.Txn) error {
		current, err := d.s.row(ctx, tx)
		if err != nil {
			return err
		}
		if before == 0 {
			d.lease.since = current.nextSentences()
		}
		d.s.renew(tx, &d.lease)
		return fn(tx)
	})
	if err != nil {
		d.lease.since = before
	}
	return err
}

// claim adds a pack to l in tx.
func (s Store) claim(tx *kv.Txn, l *lease, pack digest.Token, own bool) {
	s.renew(tx, l)
	l.packs[pack] = own || l.packs[pack]
	var w codec.Writer
	w.Bool(l.packs[pack])
	tx.Put(s.leaseKey(l, pack[:]), w)
}

// lazily runs a transaction that need not be durable yet.
func (s Store) lazily(ctx context.Context, fn func(*kv.Txn) error) error {
	return kv.Swap(ctx, s.db, func(tx *kv.Txn) error {
		tx.Batch.Lazy = true
		return fn(tx)
	})
}

// release ends a lease, and removes those of its own packs that were never
// published. Their rows go first, after which nobody can publish them.
func (s Store) release(ctx context.Context, l *lease) error {
	var done kv.Batch
	for id, own := range l.packs {
		done.Delete(s.leaseKey(l, id[:]))
		if !own {
			continue
		}
		var unused bool
		err := s.lazily(ctx, func(tx *kv.Txn) error {
			row, stored, err := s.packRow(ctx, tx, id)
			if unused = stored == nil || row.state == packWriting; unused {
				tx.Delete(s.key(keyspace.Packs, id[:]))
			}
			return err
		})
		if err == nil && unused {
			err = s.home.Packs.Delete(ctx, s.objectKey(id))
		}
		if err != nil {
			return err
		}
	}
	done.Delete(s.leaseKey(l, nil))
	done.Lazy = true
	return s.db.Apply(ctx, &done)
}

// leases returns the packs that any lease names, and the least since of them all, or 0.
func (s Store) leases(ctx context.Context, from kv.Reader) (packs map[digest.Token]bool, since int64, _ error) {
	packs = map[digest.Token]bool{}
	rows := keyspace.Leases.Prefix(s.id[:])
	for row, err := range from.Scan(ctx, rows) {
		if err != nil {
			return nil, 0, err
		}
		key, value := codec.NewReader(row.Key[len(rows.Lo):]), codec.NewReader(row.Value)
		if key.Token(); key.More() {
			packs[key.Token()] = true
			continue
		}
		if _, own := value.Time(), value.Uint(); own != 0 && (since == 0 || own < since) {
			since = own
		}
		if err := value.Done("a writer's lease"); err != nil {
			return nil, 0, err
		}
	}
	return packs, since, nil
}

// Sweep clears up after writers that died: it releases every lease that ends
// before the given time.
func (s *Stores) Sweep(ctx context.Context, before time.Time) (err error) {
	type owner struct{ store, lease digest.Token }
	ended := map[owner]*lease{}
	for row, err := range s.db.Scan(ctx, keyspace.Leases.Prefix()) {
		if err != nil {
			return err
		}
		key, value := codec.NewReader(row.Key[1:]), codec.NewReader(row.Value)
		o := owner{key.Token(), key.Token()}
		if !key.More() { // the lease's own row, which sorts before its packs
			if value.Time().Before(before) {
				ended[o] = &lease{id: o.lease, packs: map[digest.Token]bool{}}
			}
		} else if l := ended[o]; l != nil {
			l.packs[key.Token()] = value.Bool()
		}
	}
	for o, l := range ended {
		store, storeErr := s.Find(ctx, o.store)
		if storeErr == nil {
			storeErr = store.release(ctx, l)
		}
		err = cmp.Or(err, storeErr) // one namespace that fails must not stop the others
	}
	return err
}
