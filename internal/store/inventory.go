package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"path"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/pack"
)

// This file lists what a store has, for collection and checks. No listing is of one
// moment, but each has all that is there throughout.

// decoded yields the rows under a prefix. decode is given the rest of each key, and
// must use it up.
func decoded[T any](ctx context.Context, db kv.Reader, rows kv.Range, decode func(key *codec.Reader, value []byte) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for row, err := range kv.Paged(ctx, db, rows) {
			var v T
			if err == nil {
				key := codec.NewReader(row.Key[len(rows.Lo):])
				if v, err = decode(key, row.Value); key.Failed() {
					err = key.Done("a key of the database")
				}
			}
			if !yield(v, err) || err != nil {
				return
			}
		}
	}
}

// Status is a store, and where its collection stands.
type Status struct {
	Store
	// Collected is when a collection last began, or else when the store was made.
	Collected time.Time
	// Purge is the epoch of a purge that is not done yet, or 0.
	Purge int64
	// Running says that the last collection has not ended, though it may have died.
	Running bool
}

func (s *Stores) status(id digest.Token, row storeRow) Status {
	return Status{s.Open(id, row.namespace), row.begun, row.purge, row.collecting}
}

// Status returns the store's.
func (s Store) Status(ctx context.Context) (Status, error) {
	row, err := s.row(ctx, s.db)
	return s.status(s.id, row), err
}

// All yields the stores.
func (s *Stores) All(ctx context.Context) iter.Seq2[Status, error] {
	return decoded(ctx, s.db, keyspace.Stores.Prefix(), func(key *codec.Reader, value []byte) (Status, error) {
		id := key.Token()
		row, err := decodeStoreRow(id, value)
		return s.status(id, row), err
	})
}

// Extent is a run of chunks that are neighbours in a pack.
type Extent struct {
	Pack         digest.Token
	First, Count int
	Size         int64 // once decoded
}

// Row says where the bytes of a node or content are. One of its last four fields is set.
type Row struct {
	Item
	Size     int64
	Inline   bool
	Extents  []Extent
	Children []Content
	Gone     *Epitaph
	// Flaw is what is wrong with the row on the face of it, if anything.
	Flaw error
}

func tableOf(kind Kind) keyspace.Table {
	if kind == NodeKind {
		return keyspace.Nodes
	}
	return keyspace.Manifests
}

func decodeRow(it Item, value []byte) Row {
	loc, err := decodeLocation(it.ID, value)
	row := Row{Item: it, Size: loc.size(), Inline: loc.inline != nil, Children: loc.children, Gone: loc.gone, Flaw: err}
	for _, e := range loc.extents {
		row.Extents = append(row.Extents, Extent{e.pack, e.first, e.count, e.size})
	}
	switch id := it.ID; {
	case err != nil, loc.gone != nil, loc.extents != nil:
	case loc.children != nil && join(loc.children).ID == id:
	case row.Inline && it.Kind == NodeKind && digest.Of(loc.inline) == id:
	case row.Inline && it.Kind == ContentKind && smallID(loc.inline) == id:
	default:
		row.Flaw = errMismatch(Content{ID: id})
	}
	return row
}

// Rows yields those of the nodes or of the contents, in the order of their ids.
func (s Store) Rows(ctx context.Context, kind Kind) iter.Seq2[Row, error] {
	return decoded(ctx, s.db, tableOf(kind).Prefix(s.id[:]), func(key *codec.Reader, value []byte) (Row, error) {
		return decodeRow(Item{kind, key.ID()}, value), nil
	})
}

// Row returns one of Rows, or nil.
func (s Store) Row(ctx context.Context, it Item) (*Row, error) {
	value, err := s.db.Get(ctx, s.key(tableOf(it.Kind), it.ID[:]))
	if value == nil {
		return nil, err
	}
	row := decodeRow(it, value)
	return &row, nil
}

// Pack is a pack as it was at one moment.
type Pack struct {
	ID  digest.Token
	row packRow
}

// Object returns the token of the object that holds it.
func (p Pack) Object() digest.Token { return p.row.object }

// Written reports whether it has been published.
func (p Pack) Written() bool { return p.row.state != packWriting }

// Condemned reports whether writers keep away from it.
func (p Pack) Condemned() bool { return p.row.state == packCondemned }

// Damaged reports whether a read has found it so.
func (p Pack) Damaged() bool { return p.row.damaged }

// Holds returns how many chunks it has, and the bytes that they take.
func (p Pack) Holds() (count, stored int64) { return p.row.chunks, p.row.size }

// Footer returns where its footer lies in its object.
func (p Pack) Footer() (offset, length int64) { return p.row.footerOffset, p.row.footerLength }

// Encode returns its token and its row.
func (p Pack) Encode() []byte { return append(p.ID[:], p.row.encode()...) }

// ReadPack undoes Encode, and uses up r.
func ReadPack(r *codec.Reader) (p Pack, err error) {
	p.ID = r.Token()
	p.row, err = decodePackRow(p.ID, r.Rest())
	return p, err
}

// Packs yields the store's.
func (s Store) Packs(ctx context.Context) iter.Seq2[Pack, error] {
	return decoded(ctx, s.db, keyspace.Packs.Prefix(s.id[:]), func(key *codec.Reader, value []byte) (p Pack, err error) {
		p.ID = key.Token()
		p.row, err = decodePackRow(p.ID, value)
		return p, err
	})
}

// HasPack reports whether a pack has a row.
func (s Store) HasPack(ctx context.Context, id digest.Token) (bool, error) {
	stored, err := s.db.Get(ctx, s.key(keyspace.Packs, id[:]))
	return stored != nil, err
}

// PackObject returns the token of the object that has a name in Objects, if that is
// the name of an object of packs.
func PackObject(name string) (digest.Token, bool) {
	token, ok := digest.ParseToken(path.Base(name))
	return token, ok && name == packObjectName(token)
}

// Recognizes reports whether an object of Objects ends with a pack of this store.
func (s Store) Recognizes(ctx context.Context, o bucket.Object) (bool, error) {
	tail := make([]byte, min(o.Size, pack.MaxFooter))
	err := bucket.ReadAt(ctx, s.Objects(), o.Key, tail, o.Size-int64(len(tail)))
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return false, nil
	}
	return err == nil && pack.EndsWithFooter(s.id, tail, o.Size), err
}

// Delete removes an object of Objects, and what this server has cached of it.
func (s Store) Delete(ctx context.Context, name string) error {
	return s.home.Packs.Delete(ctx, s.prefix()+name)
}

// Key returns how an object of Objects is known to the operator.
func (s Store) Key(name string) string { return cmp.Or(s.Address(), s.prefix()) + name }
