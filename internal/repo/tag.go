package repo

import (
	"context"
	"fmt"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// CreateTag gives a lasting name to the commit that from names. Its row is
//
//	id of the commit | time created
func (r *Repo) CreateTag(ctx context.Context, name, from string) (Ref, error) {
	if err := checkTagName(name); err != nil {
		return Ref{}, err
	}
	return r.createRef(ctx, name, from, func(tx *kv.Txn, at *Commit) {
		var w codec.Writer
		w.ID(at.ID)
		w.Time(r.c.now())
		tx.Put(r.key(keyspace.Tags, []byte(name)), w)
	})
}

func decodeTag(name string, row []byte) (Ref, error) {
	r := codec.NewReader(row)
	tag, _ := Ref{name, r.ID()}, r.Time()
	return tag, r.Done("the row of tag " + name)
}

func (r *Repo) readTag(ctx context.Context, from getter, name string) (Ref, error) {
	row, err := from.Get(ctx, r.key(keyspace.Tags, []byte(name)))
	if err != nil {
		return Ref{}, err
	}
	if row == nil {
		return Ref{}, fmt.Errorf("%w: %.300s", ErrTagNotFound, name)
	}
	return decodeTag(name, row)
}

// Tag returns a tag.
func (r *Repo) Tag(ctx context.Context, name string) (Ref, error) {
	return r.readTag(ctx, r.c.db, name)
}

// Tags returns a page of the tags, and whether more follow.
func (r *Repo) Tags(ctx context.Context, p Page) ([]Ref, bool, error) {
	return pageRows(ctx, r.c.db, r.key(keyspace.Tags, nil), p, func(name string, row []byte) (Ref, bool, error) {
		tag, err := decodeTag(name, row)
		return tag, true, err
	})
}

// DeleteTag removes a tag.
func (r *Repo) DeleteTag(ctx context.Context, name string) error {
	return r.Update(ctx, func(tx *kv.Txn) error {
		tag, err := r.readTag(ctx, tx, name)
		if err != nil {
			return err
		}
		tx.Delete(r.key(keyspace.Tags, []byte(name)))
		return r.admitRef(ctx, tx, tag.Commit)
	})
}
