package store

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/pack"
)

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
