package gc

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/store"
)

// The steps of an inspection that read packs, manifests and plain objects.

// checkers is how many packs or plain objects are read at once, and usesAtOnce how
// many extents of each.
const checkers, usesAtOnce = 8, 1 << 14

// finding is the outcome of reading something, which may be done beside others.
type finding struct {
	damage map[store.Item]error
	bytes  int64
}

// together runs jobs a few at a time, and notes what they find.
func (in *inspection) together(ctx context.Context) *batcher[func(context.Context, *finding) error] {
	type job = func(context.Context, *finding) error
	return &batcher[job]{size: 4 * checkers, send: func(jobs []job) error {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(checkers)
		found := make([]finding, len(jobs))
		for i, job := range jobs {
			found[i].damage = map[store.Item]error{}
			group.Go(func() error { return job(ctx, &found[i]) })
		}
		err := group.Wait()
		for _, f := range found {
			in.out.BytesRead += f.bytes
			for it, damage := range f.damage {
				err = cmp.Or(err, in.bad(it, damage))
			}
		}
		in.meter.add(len(jobs))
		return err
	}}
}

func (in *inspection) checkPacks(ctx context.Context) error {
	in.meter.begin("checking packs")
	jobs := in.together(ctx)
	var last digest.Token
	err := usage{in.m}.each(ctx, usesAtOnce, func(u used) error {
		if u.pack != nil {
			object := u.pack.Object()
			in.m.Set(key(namedTable, object[:]), nil)
		}
		if u.uses == nil {
			return nil
		}
		if u.id != last {
			last, in.out.Packs = u.id, in.out.Packs+1
		}
		return jobs.add(func(ctx context.Context, f *finding) error { return in.checkPack(ctx, u, f) })
	})
	if err = cmp.Or(err, jobs.flush()); err != nil {
		return err
	}
	return forRows(ctx, in.m, listingTable, func(token, v *codec.Reader) error {
		named, err := in.m.Has(key(namedTable, token.Rest()))
		if named || err != nil {
			return err
		}
		o := bucket.Object{Size: v.Int(), Key: string(v.Rest())}
		own, err := in.store.Recognizes(ctx, o)
		if !own && err == nil {
			in.out.Strangers.add(in.store.Key(o.Key))
		}
		if errors.Is(err, bucket.ErrNotFound) {
			return nil
		}
		return err
	})
}

// checkPack reads the footer and the nodes. It reads the rest too if asked to, or if
// the pack is known to have damage.
func (in *inspection) checkPack(ctx context.Context, u used, f *finding) error {
	var o store.Opened
	err := store.MissingPack(u.id)
	if u.pack != nil {
		o, err = in.store.OpenPack(ctx, *u.pack)
	}
	items := make([]store.Item, len(u.uses))
	var wanted chunkSet
	for i, use := range u.uses {
		tag := codec.NewReader(use.tag)
		items[i] = store.ReadItem(tag)
		whole := &items[i]
		if !tag.Bool() {
			whole = nil
		}
		if err != nil {
			f.damage[items[i]] = err
		} else if damage := o.CheckExtent(use.Extent, whole); damage != nil {
			f.damage[items[i]] = damage
		} else if in.Data || o.Damaged() || items[i].Kind == store.NodeKind {
			wanted.add(use)
		}
	}
	if wanted == nil {
		return nil
	}
	read := map[int]error{}
	cutShort := o.Scan(ctx, wanted, func(ordinal int, stored []byte, damage error) {
		read[ordinal], f.bytes = damage, f.bytes+int64(len(stored))
	})
	for i, use := range u.uses {
		for ordinal := range use.ordinals {
			damage, reached := read[ordinal]
			if !reached && wanted.has(ordinal) {
				damage = cutShort
			}
			if damage != nil {
				f.damage[items[i]] = damage
			}
		}
	}
	return nil
}

func (in *inspection) checkSpread(ctx context.Context) error {
	in.meter.begin("checking manifests")
	jobs := in.together(ctx)
	err := forRows(ctx, in.m, spreadTable, func(key, _ *codec.Reader) error {
		id := key.ID()
		return jobs.add(func(ctx context.Context, f *finding) error {
			if err := in.store.CheckManifest(ctx, id); fault.KindOf(err) != fault.Gone {
				f.damage[content(id)] = err
			}
			return nil
		})
	})
	return cmp.Or(err, jobs.flush())
}

// match checks that all that is referred to is there.
func (in *inspection) match(ctx context.Context) error {
	in.meter.begin("checking files")
	jobs := in.together(ctx)
	err := eachDossier(ctx, in.m, func(d *dossier) error {
		wanted, has := codec.NewReader(d.nested), codec.NewReader(d.row).Int()
		if d.live != nil {
			wanted, in.out.Versions = codec.NewReader(d.live), in.out.Versions+1
		}
		it, size := d.Item, wanted.Int()
		switch {
		case d.live == nil && d.nested == nil, d.row != nil && (has == size || has == anySize || size == anySize):
			return nil
		case d.row != nil:
			return in.bad(it, fault.New(fault.Damaged, "content %s is damaged: it has %d bytes, and should have %d", it.ID, has, size))
		case !wanted.More():
			if row, err := in.store.Row(ctx, it); row != nil || err != nil { // the part of a list that is newer than the check
				return err
			}
			return in.bad(it, fault.New(fault.Damaged, "content %s is missing from the database", it.ID))
		}
		p := store.Plain{Size: size, Name: wanted.Text(), Pin: wanted.Text(), Sum: wanted.Text()}
		if !in.Data && bytes.Equal(d.object, append(sized(size), p.Pin...)) {
			return nil
		}
		return jobs.add(func(ctx context.Context, f *finding) error {
			if f.damage[it] = in.store.CheckPlain(ctx, p, in.Data); in.Data {
				f.bytes = size
			}
			return nil
		})
	})
	return cmp.Or(err, jobs.flush())
}
