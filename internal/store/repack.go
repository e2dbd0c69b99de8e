package store

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/pack"
)

// A collection changes a pack by compare-and-set. It must have read the pack's row, and
// then all rows of nodes and contents, since it began: a writer who has come to rely on
// other chunks than those has stamped or leased the pack.

// Fate is what is to become of a pack.
type Fate byte

// The fates.
const (
	Revive  Fate = iota + 1 // writers may match it again
	Condemn                 // they may not
	// Close is Condemn whoever relies on it. Writers who have matched it and not
	// published yet will fail.
	Close
	Drop // its row goes, which leaves its object to nobody
)

// Verdict is a pack and its fate.
type Verdict struct {
	Pack
	Fate Fate
}

// Undisturbed reports whether no writer had stamped a pack since the collection began.
func (c Collection) Undisturbed(p Pack) bool { return p.row.stamp < c.epoch }

// change runs edit on the present row of each pack, and reports which ones it changed.
// free says that no writer can have come to rely on the pack since it was listed.
func (c Collection) change(ctx context.Context, packs []Pack, edit func(i int, row *packRow, free bool) bool) (changed []bool, _ error) {
	keys := make([][]byte, len(packs))
	for i, p := range packs {
		keys[i] = c.s.key(keyspace.Packs, p.ID[:])
	}
	err := c.update(ctx, func(tx *kv.Txn, _ storeRow) error {
		changed = make([]bool, len(packs))
		rows, err := tx.GetMany(ctx, keys)
		if err != nil {
			return err
		}
		// A lease that is taken after this snapshot stamps its pack, and so fails the batch.
		leased, _, err := c.s.leases(ctx, tx)
		for i := 0; i < len(packs) && err == nil; i++ {
			if rows[i] == nil {
				continue
			}
			var row packRow
			was := packs[i]
			if row, err = decodePackRow(was.ID, rows[i]); err != nil || row.version != was.row.version || was.Written() != (row.state != packWriting) {
				continue
			}
			// The holder of a lease on a condemned pack cannot publish.
			free := row.stamp < c.epoch && (!leased[was.ID] || row.state == packCondemned)
			switch changed[i] = edit(i, &row, free); {
			case changed[i] && row.state == packDeleted:
				tx.Delete(keys[i])
			case changed[i]:
				tx.Put(keys[i], row.encode())
			}
		}
		return err
	})
	return changed, err
}

// Decide gives packs their fates, and reports which ones it did.
func (c Collection) Decide(ctx context.Context, verdicts []Verdict) ([]bool, error) {
	packs := make([]Pack, len(verdicts))
	for i, v := range verdicts {
		packs[i] = v.Pack
	}
	states := map[Fate]packState{Revive: packLive, Condemn: packCondemned, Close: packCondemned, Drop: packDeleted}
	return c.change(ctx, packs, func(i int, row *packRow, free bool) bool {
		fate := verdicts[i].Fate
		if row.state == packWriting && fate != Drop {
			return false
		}
		row.state, row.since = states[fate], time.Now()
		return free || fate == Revive || fate == Close
	})
}

// Survivor is a pack that is to be written anew, with the chunks that Keep has.
type Survivor struct {
	Pack
	Keep []bool // by ordinal
	// Damage is set by Repack if the pack could not be read, and so was left as it was.
	Damage error

	index   *pack.Index
	stored  []byte // the chunks to keep, end to end
	damaged bool   // some of which are
}

// repackers is how many packs are read at once.
const repackers = 16

// Repack writes packs end to end into one new object, and points their rows at that. It
// holds them in memory. It reports which ones it moved, and the size of the object.
func (c Collection) Repack(ctx context.Context, survivors []Survivor) (moved []bool, size int64, err error) {
	s := c.s
	loads, loading := errgroup.WithContext(ctx)
	loads.SetLimit(repackers)
	for i := range survivors {
		loads.Go(func() error { return survivors[i].load(loading, s) })
	}
	if err := loads.Wait(); err != nil {
		return nil, 0, err
	}
	object := digest.NewToken()
	out, err := s.home.Packs.Create(ctx, s.objectKey(object), bucket.Replace)
	if err != nil {
		return nil, 0, err
	}
	defer out.Abort()
	packs, rows := make([]Pack, len(survivors)), make([]packRow, len(survivors))
	for i := range survivors {
		v, row := &survivors[i], &rows[i]
		if packs[i] = v.Pack; v.Damage != nil {
			continue
		}
		if err := v.write(pack.NewWriter(s.id, v.ID, out), row); err != nil {
			return nil, 0, err
		}
		row.footerOffset += size
		size, v.stored = row.footerOffset+row.footerLength, nil
	}
	if size == 0 {
		return make([]bool, len(survivors)), 0, nil
	}
	if err := out.Commit(); err != nil {
		return nil, 0, err
	}
	moved, err = c.change(ctx, packs, func(i int, row *packRow, free bool) bool {
		written, v := rows[i], &survivors[i]
		written.state, written.since, written.stamp = row.state, row.since, row.stamp
		written.version, written.object, written.damaged = row.version+1, object, v.damaged
		*row = written
		return free && v.Damage == nil
	})
	if errors.Is(err, ErrSuperseded) { // perhaps by a purge of these very bytes
		s.RemoveObjects(ctx, []string{packObjectName(object)})
	}
	return moved, size, err
}

// load keeps a damaged chunk as it is: its hash still says what it should be.
func (v *Survivor) load(ctx context.Context, s Store) error {
	o, err := s.OpenPack(ctx, v.Pack)
	if v.index = o.Index; err == nil {
		size := 0
		for i := range min(len(v.Keep), len(v.index.Chunks)) {
			if v.Keep[i] {
				size += int(v.index.Chunks[i].Stored)
			}
		}
		v.stored = make([]byte, 0, size)
		err = o.Scan(ctx, v.Keep, func(_ int, stored []byte, damage error) {
			v.stored, v.damaged = append(v.stored, stored...), v.damaged || damage != nil
		})
	}
	if fault.KindOf(err) == fault.Damaged {
		v.Damage, err = err, nil
	}
	return err
}

// write sets the fields of row that say what the pack has, and where.
func (v *Survivor) write(w *pack.Writer, row *packRow) (err error) {
	rest := v.stored
	for i, c := range v.index.Chunks {
		if i >= len(v.Keep) || !v.Keep[i] || c.Dropped() {
			w.Drop()
			continue
		}
		if err := w.Copy(c, rest[:c.Stored]); err != nil {
			return err
		}
		rest = rest[c.Stored:]
	}
	row.chunks, row.size = w.Index().Present()
	row.footerOffset, row.footerLength, err = w.Finish()
	return err
}

// DropHints removes the rows of the sampled index that point at no pack. known says
// of a pack that it is there, and spares a look at the database.
func (s Store) DropHints(ctx context.Context, known func(digest.Token) (bool, error)) error {
	stale := kv.Batch{Lazy: true}
	for row, err := range kv.Paged(ctx, s.db, keyspace.Samples.Prefix(s.id[:])) {
		id, there := codec.NewReader(row.Value).Token(), false
		if err == nil {
			there, err = known(id)
		}
		if err == nil && !there {
			if there, err = s.HasPack(ctx, id); !there {
				stale.Delete(row.Key)
			}
		}
		if err == nil && len(stale.Writes) == kv.ManyKeys {
			err, stale = s.db.Apply(ctx, &stale), kv.Batch{Lazy: true}
		}
		if err != nil {
			return err
		}
	}
	return s.db.Apply(ctx, &stale)
}
