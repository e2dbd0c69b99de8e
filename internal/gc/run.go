package gc

import (
	"cmp"
	"context"
	"errors"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/lineage"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/scratch"
	"varve.example/varve/internal/store"
)

// endPatience is how long a run that has failed takes to say that it has ended.
const endPatience = 5 * time.Second

// run is one pass over one store. It leaves the objects that it has no more use for in
// the job's trash.
type run struct {
	*job
	store store.Store
	out   *Outcome
	// purging keeps all that any commit has, and leaves no other byte in any pack.
	purging bool

	collection store.Collection // unless it is a dry run
	census     *census
	m          *scratch.Map
	records    *lineage.Reader
	// settled means that the standings of commits are no longer added to.
	settled  bool
	removing bool
	// hindrance is damage that lets commits be condemned, but nothing be removed.
	hindrance error
	// held counts what had to stay for the sake of writers under way.
	held int
	// stayed means that a writer has asked that nothing more be removed.
	stayed bool
	// abandoned means that the store has no repository, and that its grace is over.
	abandoned bool
}

// do runs the steps of a run as one collection.
func (r *run) do(ctx context.Context, all ...func(context.Context) error) (err error) {
	r.census, r.m = r.newCensus(r.store), r.Scratch.New()
	defer r.census.close()
	defer r.m.Close()
	r.census.absent, r.records = r.absent, &lineage.Reader{Catalog: r.Catalog}
	if r.DryRun {
		return r.look(ctx, r.store, all...)
	}
	if r.collection, err = r.store.BeginCollection(ctx, r.census.now); err == nil {
		err = steps(ctx, all...)
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), endPatience)
	defer cancel()
	endErr := r.collection.End(ending)
	if fault.KindOf(err) == fault.Damaged && errors.Is(endErr, store.ErrSuperseded) {
		return endErr // what seemed to be missing may have been removed by the other
	}
	return cmp.Or(err, endErr)
}

// sweep condemns what nothing needs, and removes what is due.
func (r *run) sweep(ctx context.Context) error {
	r.meter.begin("reading refs and commits")
	err := r.census.take(ctx, r.Catalog)
	if err == nil && len(r.census.repos) == 0 {
		return r.sweepDeleted(ctx)
	}
	if err == nil {
		err = steps(ctx, r.loadSentences, r.markInputs, r.mark, r.loadRows, r.markLists, r.loadListing, r.judge, r.checkPacks)
	}
	if fault.KindOf(err) == fault.Damaged {
		return fault.New(fault.Damaged, "nothing was removed, because what is in use cannot all be read ('varve fsck' says what is hurt): %w", err)
	}
	if err != nil {
		return err
	}
	return steps(ctx, r.remove, r.releaseInputs)
}

func (r *run) loadSentences(ctx context.Context) error {
	return loop.Over(r.store.Sentences(ctx), func(s store.Sentence) error {
		r.m.Set(note(s.Item, sentenced), s.Encode())
		return nil
	})
}

// isDue reports whether an item's grace is over.
func (r *run) isDue(it store.Item) (bool, error) {
	row, err := r.m.Get(note(it, sentenced))
	return row != nil && r.due(it, row), err
}

func (r *run) due(it store.Item, row []byte) bool {
	s, _ := store.DecodeSentence(it, row) // which loadSentences has decoded
	if r.Grace != nil {
		s.Due = s.Passed.Add(*r.Grace)
	}
	// Another server's clock may be ahead.
	over := !s.Due.After(r.census.now) || !s.Due.After(s.Passed)
	return over && (r.DryRun || r.collection.MayCarryOut(s))
}

// What the note hasRow says of a node or content first.
const (
	stored = iota
	epitaph
	purged
	flawed
)

func (r *run) loadRows(ctx context.Context) error {
	r.meter.begin("listing contents")
	visit := func(row store.Row) error {
		r.meter.add(1)
		var w codec.Writer
		switch {
		case row.Flaw != nil:
			w.Byte(flawed)
			w.Text(row.Flaw.Error())
		case row.Gone != nil && row.Gone.Purged:
			w.Byte(purged)
		case row.Gone != nil:
			w.Byte(epitaph)
		default:
			w.Byte(stored)
			w.Uint(row.Size)
			w.Bool(row.Inline)
			for _, e := range row.Extents {
				w.Token(e.Pack)
			}
		}
		if r.m.Set(note(row.Item, hasRow), w); row.Children != nil && row.Flaw == nil {
			r.m.Set(key(listTable, row.ID[:]), childIDs(row))
		}
		return nil
	}
	if err := loop.Over(r.store.Rows(ctx, store.ContentKind), visit); err != nil || r.purging { // nodes have no bytes of files
		return err
	}
	return loop.Over(r.store.Rows(ctx, store.NodeKind), visit)
}

// childIDs leaves out the empty content, which has no row.
func childIDs(list store.Row) (w codec.Writer) {
	for _, child := range list.Children {
		if child.Size > 0 {
			w.ID(child.ID)
		}
	}
	return w
}

func (r *run) loadListing(ctx context.Context) error {
	r.meter.begin("listing the bucket")
	return list(ctx, r.store, r.meter, &r.out.Strangers, func(token digest.Token, o bucket.Object) error {
		var w codec.Writer
		w.Text(o.Key)
		w.Uint(o.Size)
		w.Time(o.Modified)
		r.m.Set(key(listingTable, token[:]), w)
		return nil
	}, func(o bucket.Object, upload digest.Token, linkable time.Time) error {
		var w codec.Writer
		w.Text(o.Key)
		w.Uint(o.Size)
		w.Bool(linkable.Add(clockSlack).After(r.census.now))
		it := content(store.PlainID(o.Key))
		r.m.Set(note(it, hasObject), w)
		open, err := r.census.m.Has(key(uploadTable, upload[:]))
		if open {
			r.m.Set(note(it, live), nil)
		}
		return err
	})
}

// clockSlack is how far apart the servers' clocks may be.
const clockSlack = time.Hour

// list sorts what a store has in its bucket by name: objects of packs, plain objects as
// repo.PlainObject describes them, and what is neither.
func list(ctx context.Context, s store.Store, m *meter, strangers *Listed[string],
	packs func(digest.Token, bucket.Object) error, plain func(o bucket.Object, upload digest.Token, linkable time.Time) error,
) error {
	return loop.Over(s.Objects().List(ctx, ""), func(o bucket.Object) error {
		m.add(1)
		if token, ok := store.PackObject(o.Key); ok {
			return packs(token, o)
		}
		if ok, upload, linkable := repo.PlainObject(o.Key); ok {
			return plain(o, upload, linkable)
		}
		strangers.add(s.Key(o.Key))
		return nil
	})
}

// checkPacks makes sure that the packs of all that stays are known. The object of one
// that had lost its row would otherwise pass for litter.
func (r *run) checkPacks(ctx context.Context) error {
	err := loop.Over(r.store.Packs(ctx), func(p store.Pack) error {
		r.m.Set(key(neededTable, p.ID[:]), []byte{1})
		return nil
	})
	if err != nil {
		return err
	}
	return forRows(ctx, r.m, neededTable, func(key, found *codec.Reader) error {
		if !found.More() {
			return store.MissingPack(key.Token())
		}
		return nil
	})
}

// sweepDeleted condemns a store that has no repository as a whole. None can get it again.
func (r *run) sweepDeleted(ctx context.Context) error {
	whole := store.Item{Kind: store.StoreKind}
	err := steps(ctx, r.loadSentences, r.loadListing)
	sentence, getErr := r.m.Get(note(whole, sentenced))
	if err := cmp.Or(err, getErr); err != nil {
		return err
	}
	r.abandoned = r.purging || sentence != nil && r.due(whole, sentence)
	err = eachDossier(ctx, r.m, func(d *dossier) error {
		if d.object == nil {
			return nil
		}
		v := codec.NewReader(d.object)
		if name, size := v.Text(), v.Uint(); r.abandoned {
			r.discard(name, size)
		} else {
			r.out.WaitingBytes += size
		}
		return nil
	})
	switch {
	case err != nil || r.DryRun:
		return err
	case r.abandoned:
		return r.collection.Empty(ctx)
	case sentence == nil:
		return r.collection.Judge(ctx, []store.Sentence{r.sentence(whole, 0)}, nil)
	}
	return nil
}
