package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/store"
)

// A fork is a copy of its origin's rows, from one snapshot, under a token of its own. Nothing leads to
// that token until the last batch adds the repository's row. Until then a store.Stay keeps all that the
// snapshot refers to, and an empty row of the table Forking says whose rows to clear if the stay ends.

const (
	// maxForebears is how often a fork of a fork may be forked again.
	maxForebears = 100
	// A batch of copied rows is full with so many, or so many bytes.
	copiedRows, copiedBytes = 1024, 4 << 20
	// undoPatience is how long a fork that has failed takes to clear its rows. Later a collection does.
	undoPatience = 10 * time.Second
)

// inherited has the tables whose rows a fork gets as they are.
var inherited = []keyspace.Table{keyspace.Commits, keyspace.Branches, keyspace.Reflog, keyspace.Tags, keyspace.Counters}

// Fork makes a repository in r's store, with all of r's commits, refs and reflogs as they are at one
// moment, its metadata, its counters, and its retention rules but for those that delete branches.
// It becomes visible whole or not at all.
func (r *Repo) Fork(ctx context.Context, name string) (*Repo, error) {
	if err := checkRepoName(name); err != nil {
		return nil, err
	}
	if len(r.forebears) >= maxForebears {
		return nil, fault.New(fault.TooLarge, "%s is a fork of a fork %d times over, which is the limit; fork an earlier one", r.Name, maxForebears)
	}
	done, err := r.c.turns.take(ctx, branchKey{repo: r.store}) // as each holds a snapshot for a while
	if err != nil {
		return nil, err
	}
	defer done()
	info := Info{
		Name: name, DefaultBranch: r.DefaultBranch, Layout: r.Layout, Namespace: r.Namespace, ForkOf: r.Name,
		id: digest.NewToken(), store: r.store, home: r.home, forebears: append(slices.Clip(r.forebears), r.id),
	}
	if r.home == "" {
		info.Namespace = r.c.Homes().Label(name, r.store)
	}
	f := forking{r.c.repo(info), r, r.data.Stay(info.id)}
	if err := f.run(ctx); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoPatience)
		defer cancel()
		if err := kv.Swap(ctx, r.c.db, func(tx *kv.Txn) error { return f.giveUp(ctx, tx) }); err != nil {
			r.c.log.Warn("could not clear up after a fork that failed; a collection will", "error", err)
		}
		return nil, err
	}
	return f.Repo, nil
}

// forking is a fork that is being made.
type forking struct {
	*Repo
	origin *Repo
	stay   store.Stay
}

func (f forking) marker() []byte { return keyspace.Forking.Key(f.store[:], f.id[:]) }

func (f forking) run(ctx context.Context) error {
	err := kv.Swap(ctx, f.c.db, func(tx *kv.Txn) error {
		tx.Batch.Lazy = true
		tx.Put(f.marker(), nil)
		return cmp.Or(f.mayBeMade(ctx, tx), f.stay.Begin(ctx, tx))
	})
	if err == nil {
		err = f.read(ctx, func(snap kv.Reader) error { return f.copyFrom(ctx, snap) })
	}
	if err != nil {
		return err
	}
	f.Created = f.c.now()
	return kv.Swap(ctx, f.c.db, func(tx *kv.Txn) error {
		err := cmp.Or(f.mayBeMade(ctx, tx), f.stay.Renew(ctx, tx))
		f.stay.End(tx)
		tx.Delete(f.marker())
		tx.Put(keyspace.Repos.Key([]byte(f.Name)), f.encode())
		audit.Record(ctx, tx, digest.ID{})
		return err
	})
}

// mayBeMade checks that the name is free, and that the origin is there: a store that has once been
// without a repository is collected whole.
func (f forking) mayBeMade(ctx context.Context, tx *kv.Txn) error {
	taken, err := tx.Get(ctx, keyspace.Repos.Key([]byte(f.Name)))
	if taken != nil {
		return fmt.Errorf("%w: %s exists already", ErrRepoExists, f.Name)
	}
	return cmp.Or(err, f.origin.exists(ctx, tx))
}

func (f forking) copyFrom(ctx context.Context, snap kv.Reader) error {
	now, err := f.origin.current(ctx, snap)
	rules, rulesErr := f.origin.readRetention(ctx, snap)
	if err := cmp.Or(err, rulesErr); err != nil {
		return err
	}
	f.Metadata, rules.Idle = now.Metadata, nil
	rows, size := []kv.Pair{{Key: f.key(keyspace.Retention, nil), Value: append([]byte{}, rules.Encode()...)}}, 0
	for _, table := range inherited {
		theirs := table.Prefix(f.origin.id[:])
		for row, err := range snap.Scan(ctx, theirs) {
			if err == nil && (len(rows) == copiedRows || size >= copiedBytes) {
				err, rows, size = f.put(ctx, rows), nil, 0
			}
			if err != nil {
				return err
			}
			rows, size = append(rows, kv.Pair{Key: f.key(table, row.Key[len(theirs.Lo):]), Value: row.Value}), size+len(row.Value)
		}
	}
	return f.put(ctx, rows)
}

func (f forking) put(ctx context.Context, rows []kv.Pair) error {
	return kv.Swap(ctx, f.c.db, func(tx *kv.Txn) error {
		tx.Batch.Writes, tx.Batch.Lazy = slices.Clone(rows), true
		return f.stay.Renew(ctx, tx)
	})
}

// giveUp clears the fork's rows in tx, unless it has been made after all.
func (f forking) giveUp(ctx context.Context, tx *kv.Txn) error {
	unmade, err := tx.Get(ctx, f.marker())
	if unmade != nil {
		f.stay.End(tx)
		tx.Delete(f.marker())
		f.clearRows(tx)
	}
	return err
}

var errForking = errors.New("the fork is still being made")

// DropUnmadeForks clears the rows of a store's forks whose makers have died.
func (c *Catalog) DropUnmadeForks(ctx context.Context, s store.Store) error {
	id := s.ID()
	markers := keyspace.Forking.Prefix(id[:])
	for row, err := range kv.Paged(ctx, c.db, markers) {
		if err != nil {
			return err
		}
		key := codec.NewReader(row.Key[len(markers.Lo):])
		info := Info{id: key.Token(), store: id}
		if err := key.Done("the key of a fork that is being made"); err != nil {
			return err
		}
		f := forking{Repo: c.repo(info), stay: s.Stay(info.id)}
		err = kv.Swap(ctx, c.db, func(tx *kv.Txn) error {
			if stands, err := f.stay.Stands(ctx, tx); stands || err != nil {
				return cmp.Or(err, errForking)
			}
			return f.giveUp(ctx, tx)
		})
		if err != nil && !errors.Is(err, errForking) {
			return err
		}
	}
	return nil
}
