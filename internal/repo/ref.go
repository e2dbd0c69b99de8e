package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// Ref is a branch or a tag, and the commit that it points at.
type Ref struct {
	Name   string
	Commit digest.ID
}

// mustBeFree checks that no branch, tag or commit has the name.
func (r *Repo) mustBeFree(ctx context.Context, tx *kv.Txn, name string) error {
	for table, clash := range map[keyspace.Table]error{keyspace.Branches: ErrBranchExists, keyspace.Tags: ErrTagExists} {
		if row, err := tx.Get(ctx, r.key(table, []byte(name))); err != nil {
			return err
		} else if row != nil {
			return fmt.Errorf("%w: %s", clash, name)
		}
	}
	if id, ok := digest.Parse(name); ok {
		if err := r.holds(ctx, tx, id); !errors.Is(err, ErrCommitNotFound) {
			return cmp.Or(err, fault.New(fault.Conflict, "a commit has the id %s: not unique", name))
		}
	}
	return nil
}

// createRef has put add a ref at the commit that from names.
func (r *Repo) createRef(ctx context.Context, name, from string, put func(*kv.Txn, *Commit)) (ref Ref, err error) {
	err = r.Update(ctx, func(tx *kv.Txn) error {
		if err := r.mustBeFree(ctx, tx, name); err != nil {
			return err
		}
		at, err := r.resolveCommit(ctx, tx.Unchecked(), from)
		if err != nil {
			return err
		}
		put(tx, at)
		ref = Ref{name, at.ID}
		_, err = r.data.Watch(ctx, tx)
		if err = cmp.Or(err, r.Keep(ctx, tx, at)); err != nil {
			return err
		}
		return r.admitRef(ctx, tx, at.ID)
	})
	return ref, err
}
