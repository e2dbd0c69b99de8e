package repo

import (
	"context"

	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/retention"
)

// Retention returns the repository's rules.
func (r *Repo) Retention(ctx context.Context) (retention.Rules, error) {
	return r.readRetention(ctx, r.c.db)
}

func (r *Repo) readRetention(ctx context.Context, from getter) (retention.Rules, error) {
	row, err := from.Get(ctx, r.key(keyspace.Retention, nil))
	if err != nil {
		return retention.Rules{}, err
	}
	return retention.Decode(row)
}

// EditRetention changes the rules as one step, and returns the new ones. From then on
// nothing is removed by the old ones.
func (r *Repo) EditRetention(ctx context.Context, edit func(*retention.Rules) error) (rules retention.Rules, err error) {
	err = r.Update(ctx, func(tx *kv.Txn) error {
		if rules, err = r.readRetention(ctx, tx); err != nil {
			return err
		}
		before := string(rules.Encode())
		if err := edit(&rules); err != nil {
			return err
		}
		row := rules.Encode()
		if err := rules.Check(); err != nil || string(row) == before {
			return err
		}
		tx.Put(r.key(keyspace.Retention, nil), row)
		if r.ForkOf != "" {
			return r.data.Spare(ctx, tx)
		}
		return r.data.Interrupt(ctx, tx)
	})
	return rules, err
}
