package gc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/scratch"
	"varve.example/varve/internal/store"
)

// Check says what to check.
type Check struct {
	Repo *repo.Repo
	// Data reads every byte.
	Data bool
	// Lake looks for strangers' files in the rest of the bucket too.
	Lake  bool
	Watch func(Progress)
}

// Checked is what a check found.
type Checked struct {
	Commits, Versions, Packs int64
	BytesRead                int64
	// Problems is the damage that is no one file's.
	Problems Listed[string]
	Hurt     Listed[*Hurt]
	// HurtCommits is the commits that have any of Hurt.
	HurtCommits Listed[digest.ID]
	// Warnings is the damage that hurts nothing.
	Strangers, Warnings Listed[string]
}

// Sound reports whether there is no damage.
func (c *Checked) Sound() bool { return c.Problems.Count+c.Hurt.Count == 0 }

// The tables of an inspection, beside itemTable, listTable and usageTable.
const (
	badTable     = 'B' // item: what is wrong with it
	spreadTable  = 'E' // id of a content of several extents
	visitedTable = 'V' // id of a node
	loadedTable  = 'A' // item
)

// checkers is how many packs or plain objects are read at once, and usesAtOnce how
// many extents of each.
const checkers, usesAtOnce = 8, 1 << 14

// inspection is one pass of a check. Its notes are live, with the size that the item must
// have and the object if it is plain, and hasRow and hasObject, with the size that it has.
type inspection struct {
	Check
	census *census
	store  store.Store
	m      *scratch.Map
	meter  *meter
	out    *Checked
	anyBad bool
}

// Check looks for damage in a repository. A pack in which it finds some is marked, so that
// uploading the files again heals them. Imported files are not its business.
func (c *Collector) Check(ctx context.Context, o Check) (out *Checked, err error) {
	m := &meter{watch: o.Watch}
	err = c.inspect(ctx, o.Repo, m, func(census *census, rows *scratch.Map) (bool, error) {
		out = &Checked{}
		err := (&inspection{Check: o, census: census, store: census.store, m: rows, meter: m, out: out}).run(ctx, c.Catalog)
		return out.Sound(), err
	})
	if err != nil {
		return nil, err
	}
	m.begin("checking the journal")
	if err = c.Lake.CheckJournal(ctx, o.Data); fault.KindOf(err) == fault.Damaged {
		out.Problems.add(fmt.Sprintf("the bucket alone cannot restore the database until 'varve gc' writes a new checkpoint: %v", err))
		err = nil
	}
	if err == nil && o.Lake {
		err = c.findStrangers(ctx, m, false, false, &out.Strangers)
	}
	return out, err
}

// inspect runs a job that reads all of a store and changes none of it. If the job finds
// something amiss while another server was collecting, it runs again.
func (c *Collector) inspect(ctx context.Context, r *repo.Repo, m *meter, job func(*census, *scratch.Map) (sound bool, _ error)) error {
	s := r.Store()
	m.Repository = r.Name
	done, err := c.admit(ctx, m)
	if err != nil {
		return err
	}
	defer done()
	unlock, err := c.lock(ctx, s, m)
	if err != nil {
		return err
	}
	defer unlock()
	for attempt := 1; ; attempt++ {
		before, err := s.Status(ctx)
		if err != nil {
			return err
		}
		census, rows := c.newCensus(s), c.Scratch.New()
		sound, err := job(census, rows)
		census.close()
		rows.Close()
		if sound && err == nil || err != nil && fault.KindOf(err) != fault.Damaged || attempt == 3 || !c.overlapped(ctx, before) {
			return err
		}
	}
}

func (in *inspection) run(ctx context.Context, catalog *repo.Catalog) error {
	problem := func(err error) error {
		if !slices.Contains(in.out.Problems.First, err.Error()) {
			in.out.Problems.add(err.Error())
		}
		return nil
	}
	in.census.flaw, in.census.of = problem, func(name string) bool { return name == in.Repo.Name }
	in.meter.begin("reading refs and commits")
	if err := in.census.take(ctx, catalog); err != nil {
		return err
	}
	// What is listed later has all that was referred to earlier.
	for _, step := range []func(context.Context) error{in.walk, in.loadRows, in.loadListing, in.checkPacks, in.checkSpread, in.match, in.nameHurt} {
		if err := step(ctx); fault.KindOf(err) == fault.Damaged { // of a row that no listing gets past
			_ = problem(err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// bad notes damage to an item, and returns any other error.
func (in *inspection) bad(it store.Item, err error) error {
	if fault.KindOf(err) != fault.Damaged {
		return err
	}
	in.m.Set(key(badTable, it.Key()), []byte(err.Error()))
	in.anyBad = true
	return nil
}

// eachLoose leaves out plain parts, which come and go, and which completion checks.
func (in *inspection) eachLoose(ctx context.Context, visit func(loose) error) error {
	return in.census.eachLoose(ctx, func(l loose) error {
		if l.upload != "" && l.Plain != nil {
			return nil
		}
		return visit(l)
	})
}

func (in *inspection) walk(ctx context.Context) error {
	in.meter.begin("reading trees")
	w := walker{
		store: in.store, meter: in.meter, visit: in.need,
		enter:  func(id digest.ID) (bool, error) { return in.m.Add(key(visitedTable, id[:])) },
		broken: func(id digest.ID, err error) error { return in.bad(node(id), err) },
	}
	return cmp.Or(
		in.eachLoose(ctx, func(l loose) error { return in.need(l.Object) }),
		in.census.eachRef(ctx, func(r ref) error { return w.walk(ctx, r.working) }),
		in.census.eachCommit(ctx, func(k *commit) error {
			k.spared = true // so that its parents are looked for
			in.out.Commits++
			return w.walk(ctx, k.tree)
		}))
}

func (in *inspection) need(o repo.Object) error {
	data, sums := o.Contents()
	if !data.IsZero() {
		var w codec.Writer
		if w.Int(o.Size); o.Plain != nil {
			w.Text(o.Plain.Address)
			w.Text(o.Plain.Pin)
			w.Text(o.Plain.Sum)
		}
		in.m.Set(note(content(data), live), w)
	}
	if !sums.IsZero() {
		in.m.Set(note(content(sums), nested), sized(anySize))
	}
	return nil
}

// anySize is that of an epitaph, and of what need have no particular one.
const anySize = -1

func sized(size int64) (w codec.Writer) {
	w.Int(size)
	return w
}

func (in *inspection) loadRows(ctx context.Context) error {
	in.meter.begin("reading manifests")
	visit := func(row store.Row) error {
		if in.meter.add(1); row.Flaw != nil || row.Gone != nil {
			row.Size, row.Extents, row.Children = anySize, nil, nil
		}
		if row.Kind == store.ContentKind {
			in.m.Set(note(row.Item, hasRow), sized(row.Size))
		}
		tag := codec.Writer(row.Key())
		tag.Bool(len(row.Extents) == 1)
		if (usage{in.m}).add(row.Extents, tag); len(row.Extents) > 1 {
			in.m.Set(key(spreadTable, row.ID[:]), nil)
		}
		if row.Children != nil {
			in.m.Set(key(listTable, row.ID[:]), childIDs(row))
		}
		for _, child := range row.Children {
			if child.Size > 0 {
				in.m.Set(note(content(child.ID), nested), sized(child.Size))
			}
		}
		return in.bad(row.Item, row.Flaw)
	}
	each := visit
	if in.census.isShared() {
		each = func(row store.Row) error { return in.ifOwn(ctx, row, visit) }
	}
	return cmp.Or(loop.Over(in.store.Rows(ctx, store.ContentKind), each), loop.Over(in.store.Rows(ctx, store.NodeKind), each))
}

// ifOwn visits a row that the repository refers to, and all its parts. The rest of a shared store is its relatives' business.
func (in *inspection) ifOwn(ctx context.Context, row store.Row, visit func(store.Row) error) error {
	for _, sign := range [][]byte{key(visitedTable, row.ID[:]), note(row.Item, live), note(row.Item, nested)} {
		if own, err := in.m.Has(sign); err != nil {
			return err
		} else if own {
			return in.withParts(ctx, &row, visit)
		}
	}
	return nil
}

func (in *inspection) withParts(ctx context.Context, row *store.Row, visit func(store.Row) error) error {
	if row == nil {
		return nil
	}
	fresh, err := in.m.Add(key(loadedTable, row.Key()))
	if fresh && err == nil {
		err = visit(*row)
	}
	for i := 0; fresh && i < len(row.Children) && row.Flaw == nil && err == nil; i++ {
		var part *store.Row
		if part, err = in.store.Row(ctx, content(row.Children[i].ID)); err == nil {
			err = in.withParts(ctx, part, visit)
		}
	}
	return err
}

func (in *inspection) loadListing(ctx context.Context) error {
	in.meter.begin("listing the bucket")
	err := list(ctx, in.store, in.meter, &in.out.Strangers, func(token digest.Token, o bucket.Object) error {
		in.m.Set(key(listingTable, token[:]), append(sized(o.Size), o.Key...))
		return nil
	}, func(o bucket.Object, _ digest.Token, _ time.Time) error {
		in.m.Set(note(content(store.PlainID(o.Key)), hasObject), append(sized(o.Size), o.Pin...))
		return nil
	})
	if err == nil {
		err = usage{in.m}.addPacks(ctx, in.store)
	}
	return err
}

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
