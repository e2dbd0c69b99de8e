package repo

import (
	"context"
	"fmt"
	"slices"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

// A write that refers to old data races with collection. It either finds the data
// there and has it kept, or is refused: it never puts on a branch what has expired.

// Keep declares that tx makes a new reference to a commit, which a collection under way must heed.
func (r *Repo) Keep(ctx context.Context, tx *kv.Txn, c *Commit) error {
	if err := r.holds(ctx, tx, c.ID); err != nil {
		return err
	}
	return r.data.Keep(ctx, tx, c.root())
}

// reuse declares that tx makes a new reference to the bytes of the object at path, which it
// has read in its snapshot. It fails if they are gone.
func (r *Repo) reuse(ctx context.Context, tx *kv.Txn, path string, e *Entry) error {
	erased, err := r.data.Watch(ctx, tx)
	if erased {
		err = fault.About(r.mustBeThere(ctx, e), "use %s", path)
	}
	data, sums := e.Contents()
	for _, id := range []digest.ID{data, sums} {
		if err == nil && !id.IsZero() {
			err = r.data.Keep(ctx, tx, store.Item{Kind: store.ContentKind, ID: id})
		}
	}
	return err
}

// unlessCollected returns err, unless that is damage met under a ref which has gone since. A
// commit that nothing leads to may be collected while it is read.
func (r *Repo) unlessCollected(ctx context.Context, err error, refs ...string) error {
	for i := 0; i < len(refs) && fault.KindOf(err) == fault.Damaged; i++ {
		if _, gone := r.Resolve(ctx, refs[i]); fault.KindOf(gone) == fault.NotFound {
			return gone
		}
	}
	return err
}

// CheckReadable returns why an object's bytes are no longer to be shown, if that is known without reading it.
func (r *Repo) CheckReadable(ctx context.Context, o Object) error {
	return fault.About(r.mustBeThere(ctx, o.Entry), "read %s", o.Path)
}

// CheckEachReadable is CheckReadable for many objects, in few requests.
func (r *Repo) CheckEachReadable(ctx context.Context, objects []Object) (why []error, _ error) {
	for some := range slices.Chunk(objects, kv.ManyKeys) {
		ids := make([]digest.ID, len(some))
		for i, o := range some {
			ids[i] = o.Grave()
		}
		found, err := r.data.Epitaphs(ctx, ids)
		if err != nil {
			return nil, err
		}
		for i, gone := range found {
			if why = append(why, nil); gone != nil {
				why[len(why)-1] = fault.About(gone, "read %s", some[i].Path)
			}
		}
	}
	return why, nil
}

// mustBeThere returns an object's epitaph, if it has one.
func (r *Repo) mustBeThere(ctx context.Context, e *Entry) error {
	id := e.Grave()
	if id.IsZero() {
		return nil
	}
	gone, err := r.data.Epitaph(ctx, id)
	if gone != nil {
		return gone
	}
	return err
}

// bring declares that a move brings objects of source into the tree result. It refuses any
// that have expired. Purged ones come as they are: they are no better anywhere else, and
// must not hold up the rest for ever.
func (l *landing) bring(ctx context.Context, m *move, source *Commit, result digest.ID) error {
	m.uses = []*Commit{source}
	if erased, err := l.r.data.Watch(ctx, l.tx); !erased || err != nil {
		return err
	}
	var paths []string
	var ids []digest.ID
	look := func() error {
		found, err := l.r.data.Epitaphs(ctx, ids)
		if i := slices.IndexFunc(found, func(e *store.Epitaph) bool { return e != nil && !e.Purged }); i >= 0 {
			return fmt.Errorf("it would bring back %s, but %w", paths[i], found[i])
		}
		paths, ids = nil, nil
		return err
	}
	for c, err := range l.trees.Diff(ctx, l.head.Tree, result, tree.Range{}) {
		var e *Entry
		if err == nil {
			e, err = decodeEntry(c.Key, c.New)
		}
		if e != nil && !same(c.Old, c.New) {
			paths, ids = append(paths, c.Key), append(ids, e.Grave())
		}
		if len(ids) == kv.ManyKeys {
			err = look()
		}
		if err != nil {
			return err
		}
	}
	return look()
}

// mustHaveParts refuses parts that have been purged as copies of another file.
func (r *Repo) mustHaveParts(ctx context.Context, tx *kv.Txn, parts []Part) error {
	if erased, err := r.data.Watch(ctx, tx); !erased || err != nil {
		return err
	}
	ids := make([]digest.ID, len(parts))
	for i, p := range parts {
		ids[i] = (&Entry{Content: p.Content, Plain: p.plain}).Grave()
	}
	found, err := r.data.Epitaphs(ctx, ids)
	if i := slices.IndexFunc(found, func(e *store.Epitaph) bool { return e != nil }); i >= 0 {
		return fmt.Errorf("%w: part %d: %s", ErrBadPart, parts[i].Number, found[i].Error())
	}
	return err
}

// LastErasure returns bytes that change whenever a content is removed from the repository's store.
func (r *Repo) LastErasure(ctx context.Context) ([]byte, error) {
	return r.c.db.Get(ctx, keyspace.Erasures.Key(r.store[:]))
}
