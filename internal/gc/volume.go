package gc

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/tree"
)

// volume is what a tree holds.
type volume struct {
	files, bytes int64
	absent       int64 // of those bytes: imported, expired or purged
}

// add counts each entry that is not nil so many times.
func (m *measurement) add(ctx context.Context, v *volume, times int64, entries ...*repo.Entry) error {
	entries = slices.DeleteFunc(entries, func(e *repo.Entry) bool { return e == nil })
	ids := make([]digest.ID, len(entries))
	for i, e := range entries {
		ids[i] = e.Grave()
	}
	gone, err := m.census.store.Epitaphs(ctx, ids)
	for i, e := range entries {
		if v.files, v.bytes = v.files+times, v.bytes+times*e.Size; e.IsImported() || ids[i].IsZero() || gone[i] != nil {
			v.absent += times * e.Size
		}
	}
	return err
}

func (m *measurement) volumeOf(ctx context.Context, id digest.ID) (sum volume, _ error) {
	known, err := m.m.Get(key(volumeTable, id[:]))
	if v := codec.NewReader(known); known != nil || err != nil {
		return volume{v.Uint(), v.Uint(), v.Uint()}, err
	}
	entries, children, err := tree.Inspect(ctx, m.census.store, id)
	all := make([]*repo.Entry, len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		all[i], err = repo.DecodeEntry(entries[i])
	}
	if err == nil {
		err = m.add(ctx, &sum, 1, all...)
	}
	for i := 0; i < len(children) && err == nil; i++ {
		var v volume
		v, err = m.volumeOf(ctx, children[i].ID)
		sum = volume{sum.files + v.files, sum.bytes + v.bytes, sum.absent + v.absent}
	}
	var w codec.Writer
	w.Uint(sum.files)
	w.Uint(sum.bytes)
	w.Uint(sum.absent)
	m.m.Set(key(volumeTable, id[:]), w)
	return sum, err
}

func (m *measurement) addBranch(ctx context.Context, b ref) error {
	now, err := m.volumeOf(ctx, b.committed)
	copied := now
	for p, more := (repo.Page{Limit: MaxListed}), true; more && err == nil; {
		var changes []repo.Change
		changes, more, err = m.repo.Status(ctx, b.Name, p)
		for _, c := range changes {
			p.After, err = c.Path, cmp.Or(err, m.add(ctx, &now, -1, c.Left), m.add(ctx, &now, 1, c.Right), m.add(ctx, &copied, 1, c.Right))
		}
	}
	if errors.Is(err, repo.ErrBranchNotFound) { // it has just been deleted
		return nil
	}
	m.branches[b.number] = &BranchStats{Name: b.Name, Files: now.files, Bytes: now.bytes}
	m.out.Logical += copied.bytes - copied.absent
	return err
}
