package lineage

import (
	"bytes"
	"context"
	"iter"
	"time"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
)

// A use is announced before its result is committed, so it counts for underWay whatever the records say. One of something
// outside has nothing to be checked against, and lasts for outsideFor after it was last announced.
const underWay, outsideFor = 24 * time.Hour, 400 * 24 * time.Hour

// Lent yields the uses for which a repository must keep a version.
func (r *Reader) Lent(ctx context.Context, from *repo.Repo) iter.Seq2[Use, error] {
	return func(yield func(Use, error) bool) {
		for u, err := range uses(ctx, from.Rows(), kv.Prefix(from.Key(keyspace.Uses))) {
			var users []*repo.Repo
			if err == nil && !u.Commit.IsZero() {
				users, err = r.using(ctx, u.Store)
			}
			if (len(users) > 0 || err != nil) && !yield(u, err) {
				return
			}
		}
	}
}

// Release drops the uses by a store that have not been needed for a grace, as two collections of it have found. It also drops those of
// anything that is gone. A use that is announced again meanwhile stays.
func (r *Reader) Release(ctx context.Context, store digest.Token, now time.Time, grace time.Duration, needed func(Use) (bool, error)) error {
	db := r.Catalog.DB()
	return loop.Over(uses(ctx, db, keyspace.Uses.Prefix()), func(u Use) error {
		was, drop := u.Unneeded, false
		switch age := now.Sub(u.Time); {
		case u.Store.IsZero():
			drop = age > outsideFor
		case u.Store != store:
			users, err := r.using(ctx, u.Store)
			if drop = len(users) == 0; err != nil {
				return err
			}
		case !u.Commit.IsZero() && age > underWay:
			is, err := needed(u)
			if err != nil {
				return err
			} else if is {
				u.Unneeded = time.Time{}
			} else if drop = !was.IsZero() && now.Sub(was) >= grace; was.IsZero() {
				u.Unneeded = now
			}
		}
		if !drop && u.Unneeded.Equal(was) {
			return nil
		}
		return kv.Update(ctx, db, func(tx *kv.Txn) error {
			row, err := tx.Get(ctx, u.row.Key)
			if same := bytes.Equal(row, u.row.Value); same && drop {
				tx.Delete(u.row.Key)
			} else if same {
				tx.Put(u.row.Key, u.encode())
			}
			return err
		})
	})
}
