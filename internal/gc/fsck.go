package gc

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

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
