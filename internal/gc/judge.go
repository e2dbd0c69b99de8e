package gc

import (
	"cmp"
	"context"
	"math"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/scratch"
	"varve.example/varve/internal/store"
)

// migrationGrace is the least grace of a migrated commit, unless a run is given its own. A
// migration makes its refs only once it has all commits, which may take days.
const migrationGrace = 30 * 24 * time.Hour

// dossier is all notes on one item. Each is nil if there is none.
type dossier struct {
	store.Item
	live, spared, expired, nested, row, object, sentence []byte
}

func eachDossier(ctx context.Context, m *scratch.Map, visit func(*dossier) error) error {
	var d dossier
	err := forRows(ctx, m, itemTable, func(key, value *codec.Reader) error {
		if it := store.ReadItem(key); it != d.Item {
			if d.Kind != 0 {
				if err := visit(&d); err != nil {
					return err
				}
			}
			d = dossier{Item: it}
		}
		*d.note(key.Byte()) = value.Rest()
		return nil
	})
	if err != nil || d.Kind == 0 {
		return err
	}
	return visit(&d)
}

func (d *dossier) note(facet byte) *[]byte {
	switch facet {
	case live:
		return &d.live
	case spared:
		return &d.spared
	case expired:
		return &d.expired
	case nested:
		return &d.nested
	case hasRow:
		return &d.row
	case hasObject:
		return &d.object
	}
	return &d.sentence
}

// form returns what the row of a node or content is, and a reader of the rest of its note.
func (d *dossier) form() (byte, *codec.Reader) {
	v := codec.NewReader(d.row)
	if d.Kind == store.CommitKind {
		return stored, v
	}
	return v.Byte(), v
}

// needed reports whether an item that exists is to be free of any sentence.
func (d *dossier) needed() bool {
	named := d.spared != nil || d.expired != nil
	switch form, _ := d.form(); {
	case d.live != nil, form == purged:
		return true
	case form == epitaph:
		return named
	case d.object != nil && !named && d.sentence == nil: // so there is no sign that it was ever linked
		v := codec.NewReader(d.object)
		_, _ = v.Text(), v.Uint()
		return v.Bool()
	}
	return false
}

// check returns why the bytes of an item that stays cannot be found, and notes its packs.
func (r *run) check(d *dossier) error {
	form, v := d.form()
	switch {
	case d.Kind == store.CommitKind || d.live == nil:
	case form == flawed:
		return fault.New(fault.Damaged, "%s", v.Text())
	case d.Kind == store.ContentKind && d.row == nil && codec.NewReader(d.live).Bool():
		return fault.New(fault.Damaged, "content %s is missing from the database", d.ID)
	case form == stored:
		for _, _ = v.Uint(), v.Bool(); v.More(); {
			pack := v.Token()
			r.m.Set(key(neededTable, pack[:]), nil)
		}
	}
	return nil
}

// judge passes and lifts sentences, and lines up the items whose own are due.
func (r *run) judge(ctx context.Context) error {
	r.meter.begin("judging")
	pass := batcher[store.Sentence]{size: rowsInBatch, send: func(all []store.Sentence) error { return r.collection.Judge(ctx, all, nil) }}
	lift := batcher[store.Item]{size: rowsInBatch, send: func(all []store.Item) error { return r.collection.Judge(ctx, nil, all) }}
	err := eachDossier(ctx, r.m, func(d *dossier) error {
		r.meter.add(1)
		if err := r.check(d); err != nil {
			return err
		}
		form, _ := d.form()
		buried := d.object != nil && (form == epitaph || form == purged)
		if buried {
			v := codec.NewReader(d.object)
			r.m.Set(key(buriedTable, d.ID[:]), v.Rest())
		}
		switch {
		case d.row == nil && d.object == nil, buried, d.needed():
			// A purge finds more in use than there is, and must not start the grace of that again.
			if d.sentence == nil || r.DryRun || r.purging {
				return nil
			}
			return lift.add(d.Item)
		case d.sentence != nil && d.spared == nil && r.due(d.Item, d.sentence):
			r.lineUp(d)
			return nil
		}
		r.m.Set(key(doomedTable, d.Key()), nil)
		r.tell(&r.out.Condemned, d)
		if d.sentence != nil {
			r.held++
		}
		if d.sentence != nil || r.DryRun {
			return nil
		}
		var least time.Duration
		if v := codec.NewReader(d.row); d.Kind == store.CommitKind && v.Uint() > 0 && v.Bool() {
			least = migrationGrace
		}
		return pass.add(r.sentence(d.Item, least))
	})
	return cmp.Or(err, pass.flush(), lift.flush(), r.hindrance)
}

func (r *run) sentence(it store.Item, least time.Duration) store.Sentence {
	grace := max(r.Settings.Grace, least)
	if r.Grace != nil {
		grace = *r.Grace
	}
	return store.Sentence{Item: it, Passed: r.census.now, Due: r.census.now.Add(grace)}
}

// size returns the bytes of the file that an item is, and those that it takes outside packs.
func (d *dossier) size() (size, outside int64) {
	if d.object != nil {
		v := codec.NewReader(d.object)
		_, size = v.Text(), v.Uint()
		return size, size
	}
	if form, v := d.form(); form == stored && d.Kind != store.CommitKind {
		if size = v.Uint(); v.Bool() {
			outside = size
		}
	}
	return size, outside
}

// tell counts an item in the report.
func (r *run) tell(t *Tally, d *dossier) {
	size, outside := d.size()
	if t == &r.out.Condemned {
		r.out.WaitingBytes += outside
	} else if d.object == nil { // which is counted with the trash
		r.out.FreedBytes += outside
	}
	switch form, _ := d.form(); {
	case d.Kind == store.CommitKind:
		t.Commits++
	case d.Kind == store.ContentKind && form == stored && d.nested == nil:
		f := File{Size: size}
		if d.expired != nil {
			v := codec.NewReader(d.expired)
			f.Path, f.Rule = v.Text(), v.Text()
		} else {
			f.Path = codec.NewReader(d.spared).Text()
		}
		t.Bytes += size
		t.Files.add(f)
	}
}

// lineUp orders removals so that whatever remains after any of them is whole: commits
// before their parents and their trees, and lists before their children.
func (r *run) lineUp(d *dossier) {
	order := int64(math.MaxInt64/2) + int64(codec.NewReader(d.nested).Byte())
	if d.Kind == store.CommitKind {
		order = math.MaxInt64/2 - 1 - min(codec.NewReader(d.row).Uint(), math.MaxInt64/2-1)
	}
	var w codec.Writer
	for _, note := range [][]byte{d.expired, d.nested, d.row, d.object} {
		w.Bytes(note)
	}
	r.m.Set(key(dueTable, keyspace.Ordered(order), d.Key()), w)
}

func readLinedUp(key, value *codec.Reader) *dossier {
	readOrdered(key)
	d := &dossier{Item: store.ReadItem(key)}
	for _, note := range []*[]byte{&d.expired, &d.nested, &d.row, &d.object} {
		if v := value.Bytes(); len(v) > 0 {
			*note = v
		}
	}
	return d
}

// removal says what is to become of an item that is due.
func (r *run) removal(d *dossier) store.Removal {
	out, v := store.Removal{Item: d.Item}, codec.NewReader(d.expired)
	switch _, rule := v.Text(), v.Text(); {
	case d.Kind == store.CommitKind:
		v = codec.NewReader(d.row)
		_, _, out.Row = v.Uint(), v.Bool(), v.Rest()
	case d.expired != nil:
		if r.census.isShared() || rule == "" { // the readers of one must not learn another's rules
			rule = "the retention rules of this repository or its relatives"
		}
		out.Epitaph = &store.Epitaph{Time: r.census.now, Reason: rule}
	case d.object != nil: // which keeps it from being linked while it is deleted
		out.Epitaph = &store.Epitaph{Time: r.census.now, Reason: "a collection, as nothing referred to them"}
	}
	return out
}

// remove carries out the sentences that are due.
func (r *run) remove(ctx context.Context) error {
	r.meter.begin("removing")
	r.removing = true
	due := batcher[*dossier]{size: rowsInBatch, send: func(all []*dossier) (err error) {
		r.meter.add(len(all))
		removals := make([]store.Removal, len(all))
		for i, d := range all {
			removals[i] = r.removal(d)
		}
		if !r.DryRun {
			removals, err = r.collection.Remove(ctx, removals, r)
		}
		for _, d := range all {
			if err != nil || len(removals) == 0 || removals[0].Item != d.Item {
				continue
			}
			removals = removals[1:]
			if r.tell(&r.out.Removed, d); r.DryRun {
				r.m.Set(key(doomedTable, d.Key()), []byte{1})
			}
			if v := codec.NewReader(d.object); d.object != nil {
				r.discard(v.Text(), v.Uint())
			}
		}
		return err
	}}
	err := forRows(ctx, r.m, dueTable, func(key, value *codec.Reader) error { return due.add(readLinedUp(key, value)) })
	if err == nil {
		err = due.flush()
	}
	if err != nil {
		return err
	}
	return forRows(ctx, r.m, buriedTable, func(_, v *codec.Reader) error {
		r.discard(v.Text(), v.Uint())
		return nil
	})
}
