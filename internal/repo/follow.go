package repo

import (
	"context"
	"iter"

	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/tree"
)

// These are for whoever follows all history from outside, a step at a time.

// All returns every repository, by name.
func (c *Catalog) All(ctx context.Context) (all []*Repo, err error) {
	err = eachInfo(ctx, c.db, func(info Info) { all = append(all, c.repo(info)) })
	return all, err
}

// DiffFrom is Diff for all the paths that are not below from.
func (t Tree) DiffFrom(ctx context.Context, other Tree, from string) iter.Seq2[Change, error] {
	return t.diffIn(ctx, other, tree.Range{Lo: from})
}

// LastErasure returns bytes that change whenever a content is removed from the repository's store.
func (r *Repo) LastErasure(ctx context.Context) ([]byte, error) {
	return r.c.db.Get(ctx, keyspace.Erasures.Key(r.store[:]))
}
