package store

import (
	"context"
	"time"

	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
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
