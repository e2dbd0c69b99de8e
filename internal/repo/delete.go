package repo

import (
	"context"
	"errors"
	"fmt"
	"math"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/tree"
)

// Delete removes a repository with its refs, commits and uncommitted changes.
// The data in its store is left for collection.
func (r *Repo) Delete(ctx context.Context) error {
	return r.Update(ctx, func(tx *kv.Txn) error {
		r.remove(tx)
		return nil
	})
}

// DeleteIfEmpty is Delete for a repository that holds nothing beyond what Create
// gave it, and returns ErrNotEmpty for any other.
func (r *Repo) DeleteIfEmpty(ctx context.Context) error {
	return r.Update(ctx, func(tx *kv.Txn) error {
		for table, most := range map[keyspace.Table]int{keyspace.Commits: 1, keyspace.Branches: 1, keyspace.Tags: 0, keyspace.Uploads: 0, keyspace.Staged: math.MaxInt} {
			rows := kv.Count{Range: table.Prefix(r.id[:])}
			for row, err := range tx.Scan(ctx, rows.Range) {
				if err != nil {
					return err
				}
				if rows.N++; rows.N > most || table == keyspace.Staged && len(row.Value) > 0 {
					return fmt.Errorf("%w: %s has objects, unfinished uploads, history, tags or further branches", ErrNotEmpty, r.Name)
				}
				tx.Batch.Check(row.Key, row.Value)
			}
			tx.Batch.Counts = append(tx.Batch.Counts, rows)
		}
		s, err := r.readState(ctx, tx, r.DefaultBranch)
		if err != nil && !errors.Is(err, ErrBranchNotFound) {
			return err
		}
		if folded, err := first(r.viewOf(tx.Unchecked(), r.DefaultBranch, s).scan(ctx, tree.Range{})); err != nil {
			return err
		} else if folded != nil {
			return fmt.Errorf("%w: %s has uncommitted objects", ErrNotEmpty, r.Name)
		}
		r.remove(tx)
		return nil
	})
}

func (r *Repo) remove(tx *kv.Txn) {
	tx.Delete(keyspace.Repos.Key([]byte(r.Name)))
	r.clearRows(tx)
}

func (r *Repo) clearRows(tx *kv.Txn) {
	for _, table := range []keyspace.Table{
		keyspace.Branches, keyspace.Tags, keyspace.Commits, keyspace.Reflog,
		keyspace.Stages, keyspace.Staged, keyspace.Uploads, keyspace.Parts, keyspace.Retention, keyspace.Idle, keyspace.Counters,
		keyspace.Pulls, keyspace.Comments, keyspace.Locks, keyspace.Runs, keyspace.Outputs, keyspace.Due, keyspace.Uses, keyspace.Sources,
	} {
		tx.Batch.Clears = append(tx.Batch.Clears, table.Prefix(r.id[:]))
	}
}

// EraseOutputs removes what the hooks of a store's repositories have logged, as that may quote any file.
func (c *Catalog) EraseOutputs(ctx context.Context, store digest.Token) error {
	repos, err := c.using(ctx, c.db, store)
	for i := 0; i < len(repos) && err == nil; i++ {
		rows := keyspace.Outputs.Prefix(repos[i].id[:])
		if err = c.db.Apply(ctx, &kv.Batch{Clears: []kv.Range{rows}}); err == nil {
			_, err = c.db.Scrub(ctx, rows) // its caveat is that of every purge
		}
	}
	return err
}
