package repo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// Rejoin fits the uncommitted changes of a backup, which are in the database, to the
// newer history that was recovered beside them. rows are those that repositories and
// branches had in the backup.
//
// On a branch that has moved since, the old changes would undo newer commits. They
// go to a new branch at the old head, and Rejoin returns each such "repository/branch".
func (c *Catalog) Rejoin(ctx context.Context, rows []kv.Pair) (aside []string, _ error) {
	repos := map[digest.Token]*Repo{}
	for _, row := range rows {
		name, ok := bytes.CutPrefix(row.Key, keyspace.Repos.Key())
		if !ok {
			continue
		}
		info, err := decodeInfo(string(name), row.Value)
		if err != nil {
			return nil, err
		}
		r := c.repo(info)
		if err = r.exists(ctx, c.db); err == nil {
			repos[r.id], err = r, r.mendUploads(ctx)
		} else if errors.Is(err, ErrRepoNotFound) {
			err = kv.Update(ctx, c.db, func(tx *kv.Txn) error { r.clearRows(tx); return nil })
		}
		if err != nil {
			return nil, err
		}
	}
	for _, row := range rows {
		key := codec.NewReader(row.Key)
		if keyspace.Table(key.Byte()) != keyspace.Branches {
			continue
		}
		r, name := repos[key.Token()], key.Rest()
		if err := key.Done("the key of a branch"); err != nil {
			return nil, err
		}
		if r != nil {
			branch, err := r.rejoin(ctx, string(name), row.Value)
			if err != nil {
				return nil, err
			}
			if branch != "" {
				aside = append(aside, r.Name+"/"+branch)
			}
		}
	}
	return aside, nil
}

func (r *Repo) rejoin(ctx context.Context, name string, row []byte) (aside string, _ error) {
	old, err := decodeBranch(name, row)
	if err == nil {
		err = r.mendStage(ctx, name, old.tree)
	}
	if err != nil {
		return "", err
	}
	err = r.Update(ctx, func(tx *kv.Txn) error {
		now, err := r.readBranch(ctx, tx, name)
		if err != nil && !errors.Is(err, ErrBranchNotFound) || now.id == old.id && now.head == old.head {
			return err
		}
		s, err := r.readStage(ctx, tx, name)
		if err != nil || s.open.IsZero() {
			return err
		}
		dirty := r.viewOf(tx.Unchecked(), name, branchState{old, s}).mustBeClean(ctx, old.tree)
		if now.id != old.id || dirty == nil { // whoever deleted the branch dropped its changes
			r.dropStage(tx, name, s)
			return nil
		}
		head, err := r.commit(ctx, old.head)
		if !errors.Is(dirty, ErrDirty) || err != nil {
			return cmp.Or(err, dirty)
		}
		for n := 1; ; n++ {
			aside = fmt.Sprintf("%.230s-backup-%d", name, n)
			if err := r.mustBeFree(ctx, tx, aside); err == nil {
				break
			} else if fault.KindOf(err) != fault.Conflict {
				return err
			}
		}
		tx.Delete(r.key(keyspace.Stages, []byte(name)))
		r.putNewBranch(tx, aside, head, false)
		r.putStage(tx, aside, s)
		return r.Keep(ctx, tx, head)
	})
	return aside, err
}
