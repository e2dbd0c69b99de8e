package gc

import (
	"cmp"
	"context"
	"slices"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/store"
)

// A run notes what it learns of an item as rows of their own, which are written without
// being read and then lie together, under itemTable, the item's key and one of these.
const (
	// Something that is retained needs it. For a node this has the repository and the hold
	// that it was walked with; for a content, whether it must have a manifest.
	live = 'k'
	// Something that is condemned, but stays for now, needs it. It has a path.
	spared = 's'
	// A commit names it, and a rule lets its bytes go. It has a path and the rule.
	expired = 'e'
	// A list that is not live has it, at some depth.
	nested = 'n'
	// It has a row in the database, or an object in the bucket; and it is under sentence.
	hasRow, hasObject, sentenced = 'r', 'o', 'd'
)

// The tables of a run.
const (
	itemTable    = 'i'
	listTable    = 'l' // id of a content: its children
	dueTable     = 'q' // the order of removal, item
	doomedTable  = 'x' // item: it is under sentence; it has a byte if a dry run takes it as removed
	neededTable  = 'p' // token of a pack
	listingTable = 'o' // token of an object of packs
	buriedTable  = 'b' // id of a plain object that has an epitaph
)

func note(it store.Item, facet byte) []byte { return key(itemTable, it.Key(), []byte{facet}) }

func content(id digest.ID) store.Item { return store.Item{Kind: store.ContentKind, ID: id} }

func node(id digest.ID) store.Item { return store.Item{Kind: store.NodeKind, ID: id} }

// commitItem tells a commit from its twin in a fork.
func commitItem(r *counted, id digest.ID) store.Item {
	return store.Item{Kind: store.CommitKind, ID: digest.Of(r.CommitRow(id))}
}

// mark notes all that the census leads to.
func (r *run) mark(ctx context.Context) error {
	r.meter.begin("marking objects")
	err := r.census.eachLoose(ctx, func(l loose) error { return r.keepObject(ctx, l.Object) })
	if err == nil {
		err = r.census.eachRef(ctx, func(b ref) error { return r.keepTree(ctx, b.working) })
	}
	if err != nil {
		return err
	}
	return r.census.eachCommit(ctx, func(k *commit) error { return r.markCommit(ctx, k) })
}

func (r *run) markCommit(ctx context.Context, k *commit) error {
	it := commitItem(k.in, k.id)
	var w codec.Writer
	w.Uint(k.generation)
	w.Bool(k.migrated)
	w.Raw(k.in.CommitRow(k.id))
	r.m.Set(note(it, hasRow), w)
	if r.purging {
		k.current, k.reachable = true, true // a purge hastens nothing else
	}
	if k.reachable {
		r.m.Set(note(it, live), nil)
		return fault.About(r.markTree(ctx, k, k.hold(r.census.now)), "commit %.16s", k.id)
	}
	due, err := r.isDue(it)
	if k.spared = k.spared || !due; !k.spared || err != nil {
		return err
	}
	r.m.Set(note(it, spared), nil)
	err = fault.About(r.spareTree(ctx, k), "commit %.16s, which no ref leads to", k.id)
	if fault.KindOf(err) == fault.Damaged { // it must be condemned all the same, or it would never go
		r.hindrance, err = err, nil
	}
	return err
}

func (r *run) keepTree(ctx context.Context, root digest.ID) error {
	return r.markTree(ctx, &commit{in: &counted{}, tree: root}, holdAll)
}

// markTree passes over the nodes that were walked before with as good a hold.
func (r *run) markTree(ctx context.Context, k *commit, h hold) error {
	enter := func(id digest.ID) (bool, error) {
		before, err := r.m.Get(note(node(id), live))
		now := h
		if v := codec.NewReader(before); before != nil {
			in, was := v.Uint(), readHold(v)
			if was == holdAll || in == k.in.number && was.join(h) == was {
				return false, nil
			}
			if in == k.in.number {
				now = was.join(h)
			}
		}
		var w codec.Writer
		w.Uint(k.in.number)
		w.Raw(now.encode())
		r.m.Set(note(node(id), live), w)
		return true, err
	}
	visit := func(o repo.Object) error {
		kept, rule := k.keeps(h, o.Path)
		if kept || steers(o) {
			return r.keepObject(ctx, o)
		}
		data, sums := o.Contents()
		if err := r.name(note(content(data), expired), k.in, o.Path, rule); err != nil {
			return err
		}
		return r.keepContent(ctx, sums, true) // which belong with the entry, as its ETag does
	}
	return walker{store: r.store, meter: r.meter, enter: enter, visit: visit}.walk(ctx, k.tree)
}

// name notes a content's path and rule for the report, unless they are of a repository that its reader may not list.
func (r *run) name(row []byte, in *counted, path, rule string) error {
	if !r.Sees.has(in.Name) {
		if named, err := r.m.Has(row); named || err != nil {
			return err
		}
		path, rule = "", ""
	}
	var w codec.Writer
	w.Text(path)
	w.Text(rule)
	r.m.Set(row, w)
	return nil
}

func (r *run) spareTree(ctx context.Context, k *commit) error {
	enter := func(id digest.ID) (bool, error) {
		before, err := r.m.Get(note(node(id), live))
		v := codec.NewReader(before)
		if _, was := v.Uint(), readHold(v); was == holdAll || err != nil {
			return false, err
		}
		return r.m.Add(note(node(id), spared))
	}
	visit := func(o repo.Object) error {
		data, sums := o.Contents()
		r.m.Set(note(content(sums), spared), nil)
		return r.name(note(content(data), spared), k.in, o.Path, "")
	}
	return walker{store: r.store, meter: r.meter, enter: enter, visit: visit}.walk(ctx, k.tree)
}

func (r *run) keepObject(ctx context.Context, o repo.Object) error {
	data, sums := o.Contents()
	if err := r.keepContent(ctx, data, o.Plain == nil); err != nil {
		return err
	}
	return r.keepContent(ctx, sums, true)
}

// keepContent marks a content. Until removal begins, markLists sees to its children.
func (r *run) keepContent(ctx context.Context, id digest.ID, packed bool) error {
	if id.IsZero() {
		return nil
	}
	var w codec.Writer
	w.Bool(packed)
	if !r.removing {
		r.m.Set(note(content(id), live), w)
		return nil
	}
	if fresh, err := r.m.Add(note(content(id), live)); !fresh || err != nil {
		return err
	}
	row, err := r.store.Row(ctx, content(id))
	if row == nil {
		return err
	}
	for i := 0; i < len(row.Children) && row.Flaw == nil && err == nil; i++ {
		err = r.keepContent(ctx, row.Children[i].ID, true)
	}
	return cmp.Or(err, row.Flaw)
}

// markLists gives the children of each list what it has. A list that stays, if only
// for now, must stay whole, and one that goes must go before its children.
func (r *run) markLists(ctx context.Context) error {
	return forRows(ctx, r.m, listTable, func(key, children *codec.Reader) error {
		list := content(key.ID())
		isLive, err := r.m.Has(note(list, live))
		isSpared, sparedErr := r.m.Has(note(list, spared))
		due, dueErr := r.isDue(list)
		if err := cmp.Or(err, sparedErr, dueErr); err != nil {
			return err
		}
		return r.markChildren(children, 1, isLive, isSpared || !due)
	})
}

func (r *run) markChildren(children *codec.Reader, depth byte, isLive, isSpared bool) error {
	for children.More() {
		child := content(children.ID())
		if isLive {
			r.m.Set(note(child, live), []byte{1})
		} else {
			before, err := r.m.Get(note(child, nested))
			if err != nil {
				return err
			}
			if r.m.Set(note(child, nested), []byte{slices.Max(append([]byte{depth}, before...))}); isSpared {
				r.m.Set(note(child, spared), nil)
			}
		}
		own, err := r.m.Get(key(listTable, child.ID[:]))
		if err == nil {
			err = r.markChildren(codec.NewReader(own), depth+1, isLive, isSpared)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Marked implements store.Marker.
func (r *run) Marked(it store.Item) (bool, error) {
	if r.stayed {
		return true, nil
	}
	return r.m.Has(note(it, live))
}

// Mark implements store.Marker.
func (r *run) Mark(ctx context.Context, root store.Item) error {
	if root.Kind == store.StoreKind {
		r.stayed, r.held = true, r.held+1
		return nil
	}
	if root.Kind == store.ContentKind {
		return r.keepContent(ctx, root.ID, false)
	}
	for _, in := range r.census.repos {
		if err := r.markHistory(ctx, in, root.ID); err != nil {
			return err
		}
	}
	return nil
}

// markHistory keeps all of a commit, if a repository has it. An ancestor that was live keeps what its rules say.
func (r *run) markHistory(ctx context.Context, in *counted, root digest.ID) error {
	for todo := []digest.ID{root}; len(todo) > 0; todo = todo[1:] {
		fresh, err := r.m.Add(note(commitItem(in, todo[0]), live))
		var c *repo.Commit
		if err == nil && (fresh || todo[0] == root) {
			c, err = in.LookUp(ctx, todo[0])
		}
		if c != nil {
			todo, err = append(todo, c.Parents...), r.keepTree(ctx, c.Tree)
		}
		if c != nil && err == nil && !r.purging {
			err = r.searchTree(ctx, &commit{in: in, id: c.ID, tree: c.Tree}, holdAll)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
