package repo

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/store"
)

const (
	// maxReceived is the most commits that one call of Receive copies.
	maxReceived = 1_000_000
	// receivedAtOnce is how many it copies in one batch. Each may have a mebibyte of text.
	receivedAtOnce = 64
)

// Receive gives r some commits of a relative, with all of their history that it lacks. From then on whoever
// may read r can read them by their ids. No ref leads to them, so they are collected unless one comes to.
// Parents go first: an interrupted call leaves whole commits, and may be repeated.
//
// unvouched, if set, is the refusal of a commit whose id is not its hash, as that id is only somebody's word.
func (r *Repo) Receive(ctx context.Context, from *Repo, ids []digest.ID, unvouched error) error {
	if err := r.MustBeRelated(from); err != nil {
		return err
	}
	lacking, err := r.lacking(ctx, from, ids, unvouched)
	slices.Reverse(lacking)
	for some := range slices.Chunk(lacking, receivedAtOnce) {
		if err == nil {
			err = kv.Update(ctx, r.c.db, func(tx *kv.Txn) error { return r.receive(ctx, tx, from, some) })
		}
	}
	if err == nil {
		err = r.c.db.Apply(ctx, &kv.Batch{}) // they were lazy
	}
	return fault.About(err, "take commits from %s", from.Name)
}

// lacking returns the commits to receive, each before its parents.
func (r *Repo) lacking(ctx context.Context, from *Repo, ids []digest.ID, unvouched error) (lacking []digest.ID, _ error) {
	queue := &commitHeap{before: func(a, b *Commit) int { return cmp.Compare(b.Generation, a.Generation) }}
	queued := map[digest.ID]bool{}
	add := func(ids []digest.ID) error {
		for _, id := range ids {
			if queued[id] {
				continue
			}
			c, err := from.LookUp(ctx, id)
			if c == nil {
				return cmp.Or(err, fmt.Errorf("%w: %s", ErrCommitNotFound, id))
			}
			switch has, err := r.hasSame(ctx, r.c.db, c); {
			case err != nil:
				return err
			case has:
			case unvouched != nil && c.Migrated():
				return fmt.Errorf("%w, which it takes to accept the migrated commit %.16s", unvouched, id)
			default:
				queued[id] = true
				queue.push(c)
			}
		}
		return nil
	}
	err := add(ids)
	for err == nil && len(queued) > 0 {
		c := queue.pop()
		delete(queued, c.ID)
		if lacking, err = append(lacking, c.ID), add(c.Parents); len(lacking) > maxReceived {
			err = fault.New(fault.TooLarge, "more than %d are new; merge an earlier one first", maxReceived)
		}
	}
	return lacking, err
}

// hasSame reports whether r has a commit. Another under its id, which a migration can make, is a conflict.
func (r *Repo) hasSame(ctx context.Context, from getter, c *Commit) (bool, error) {
	row, err := from.Get(ctx, r.CommitRow(c.ID))
	if row != nil && !bytes.Equal(row, c.row()) {
		return false, fault.New(fault.Conflict, "%s has another commit with the id %s", r.Name, c.ID)
	}
	return row != nil, err
}

// receive copies commits in tx, which checks that the relative still has each, and so its tree,
// and that r has its parents.
func (r *Repo) receive(ctx context.Context, tx *kv.Txn, from *Repo, ids []digest.ID) error {
	tx.Batch.Lazy = true
	if err := r.exists(ctx, tx); err != nil {
		return err
	}
	for _, id := range ids {
		row, err := tx.Get(ctx, from.key(keyspace.Commits, id[:]))
		if row == nil {
			return cmp.Or(err, fmt.Errorf("%w: %s", ErrCommitNotFound, id))
		}
		c, err := decodeCommit(id, row)
		if err != nil {
			return err
		}
		has, err := r.hasSame(ctx, tx, c)
		if !has && err == nil && c.Migrated() {
			err = r.mustBeFree(ctx, tx, id.String())
		}
		roots := []store.Item{c.root()}
		for _, parent := range c.Parents {
			err, roots = cmp.Or(err, r.holds(ctx, tx, parent)), append(roots, store.Item{Kind: store.CommitKind, ID: parent})
		}
		if err = cmp.Or(err, r.data.Keep(ctx, tx, roots...)); err != nil {
			return err
		}
		r.putCommit(tx, c)
	}
	return nil
}
