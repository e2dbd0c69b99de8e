package gc

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/lineage"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/tree"
	"varve.example/varve/internal/wire"
)

// A result that is retained keeps its inputs, as its record names them: the commit's row and tree, and the bytes at the input's
// path. Those are results in their turn. An input in another store is kept there by a use, which this store's runs release.

// The tables of a run that are about that.
const (
	searchedTable = 'a' // number of a repository, id of a node, hold: it has been searched for records
	followedTable = 'f' // number of a repository, hash of a record
	pinnedTable   = 'k' // id of a node, hash of an input's path and pattern
	borrowedTable = 'u' // id of a commit, path: a retained result has it as an input in another repository
)

// steers reports whether an object is one of the small files that say how the others are read and where they came from. No rule expires those.
func steers(o repo.Object) bool {
	return strings.HasPrefix(o.Path, lineage.Own) && o.Size <= lineage.MaxRecord
}

// markInputs comes before mark, as it adds to the standing of commits.
func (r *run) markInputs(ctx context.Context) error {
	if r.purging { // which keeps all that any commit has
		return nil
	}
	defer func() { r.settled = true }()
	r.meter.begin("marking the inputs of results")
	return steps(ctx, func(ctx context.Context) error {
		return r.census.eachLoose(ctx, func(l loose) error { return r.follow(ctx, &commit{in: l.in}, holdAll, l.Object) })
	}, func(ctx context.Context) error {
		return r.census.eachRef(ctx, func(b ref) error {
			return r.searchTree(ctx, &commit{in: b.in, id: b.Commit, tree: b.working}, holdAll)
		})
	}, func(ctx context.Context) error {
		return r.census.eachCommit(ctx, func(k *commit) error {
			if !k.reachable {
				return nil
			}
			return r.searchTree(ctx, k, k.hold(r.census.now))
		})
	}, r.markLent)
}

// searchTree follows the records of a tree.
func (r *run) searchTree(ctx context.Context, k *commit, h hold) error {
	return walker{
		store: r.store, meter: r.meter, within: tree.Prefix(lineage.Folder),
		enter: func(id digest.ID) (bool, error) { return r.m.Add(k.in.key(searchedTable, id[:], h.encode())) },
		visit: func(o repo.Object) error { return r.follow(ctx, k, h, o) },
	}.walk(ctx, k.tree)
}

// follow keeps the inputs of a record, if an object is one and a commit with a hold keeps any of its outputs.
func (r *run) follow(ctx context.Context, k *commit, h hold, o repo.Object) error {
	if !lineage.IsRecord(o.Path) {
		return nil
	}
	if done, err := r.m.Has(followed(k.in, o)); done || err != nil {
		return err
	}
	record, err := lineage.Read(ctx, k.in.Repo, o)
	if err != nil && (lineage.IsFlaw(err) || o.IsImported()) { // it is no damage of the store's, and would stop every run
		r.m.Set(followed(k.in, o), nil)
		return nil
	} else if err != nil || !slices.ContainsFunc(record.Outputs, func(out wire.Output) bool { return k.keepsAny(h, out.Path) }) {
		return err
	}
	at, err := k.in.LookUp(ctx, k.id)
	if err != nil {
		return err
	}
	return r.keepInputs(ctx, k.in, at, record, o, nil)
}

func followed(in *counted, o repo.Object) []byte {
	id := digest.Of([]byte(o.Path + "\x00" + o.Identity()))
	return in.key(followedTable, id[:])
}

// keepsAny is keeps for a file, or for any that a folder may have.
func (k *commit) keepsAny(h hold, path string) bool {
	kept, _ := k.keeps(h, path)
	for _, rule := range k.in.rules.Prefixes {
		kept = kept || strings.HasSuffix(path, "/") && strings.HasPrefix(rule.Match, path) && rule.Days >= h.least
	}
	return kept
}

// keepInputs keeps those of a record, which a commit has unless that is nil. way has the files of the records that have led to it.
func (r *run) keepInputs(ctx context.Context, in *counted, at *repo.Commit, record *lineage.Record, o repo.Object, way []string) error {
	if fresh, err := r.m.Add(followed(in, o)); !fresh || err != nil {
		return err
	}
	for _, input := range record.Inputs {
		if input.External != "" || input.Files == 0 {
			continue
		} else if cmp.Or(input.Repository, in.Name) != in.Name {
			id, _ := digest.Parse(input.Commit) // without one it has no use
			r.m.Set(key(borrowedTable, id[:], []byte(input.Path)), nil)
			continue
		}
		c, err := lineage.Locate(ctx, in.Repo, at, record.File, input)
		if c != nil {
			err = r.pin(ctx, in, c, input, append(slices.Clip(way), record.File))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pin keeps an input as a commit has it, and what it was made from. That stops at an earlier version of a result on the way:
// a table that is made from itself every night would else keep all its versions for ever.
func (r *run) pin(ctx context.Context, in *counted, c *repo.Commit, input wire.Input, way []string) error {
	if r.settled {
		return r.markHistory(ctx, in, c.ID)
	}
	if counted, err := r.census.m.Has(in.key(treeTable, c.ID[:])); !counted || err != nil { // a later one is a root
		return err
	}
	if _, err := r.census.claim(in, c.ID, "a result", standing{reachable: true}); err != nil {
		return err
	}
	which := digest.Of([]byte(input.Path + "\x00" + input.Match))
	err := walker{
		store: r.store, meter: r.meter, within: tree.Prefix(input.Path),
		enter: func(id digest.ID) (bool, error) { return r.m.Add(key(pinnedTable, id[:], which[:])) },
		visit: func(o repo.Object) error {
			if !input.Reads(o.Path) {
				return nil
			}
			return r.keepObject(ctx, o)
		},
	}.walk(ctx, c.Tree)
	if err != nil {
		return err
	}
	set, err := r.records.Set(ctx, lineage.At(in.Repo, "", c))
	if lineage.IsFlaw(err) {
		return nil
	} else if err != nil {
		return err
	}
	for _, maker := range set.Makers(input.Path) {
		e, err := in.TreeOf(c).Get(ctx, maker.File)
		if err == nil && !slices.Contains(way, maker.File) {
			err = r.keepInputs(ctx, in, c, maker, repo.Object{Path: maker.File, Entry: e}, way)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// markLent keeps what results in other repositories were made from.
func (r *run) markLent(ctx context.Context) error {
	for _, in := range r.census.repos {
		err := loop.Over(r.records.Lent(ctx, in.Repo), func(u lineage.Use) error {
			c, err := in.LookUp(ctx, u.Commit)
			if c == nil {
				return err
			}
			return r.pin(ctx, in, c, wire.Input{Path: u.Path}, nil)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// releaseInputs tells other repositories which of their versions this store's results no longer need.
func (r *run) releaseInputs(ctx context.Context) error {
	if r.purging || r.DryRun {
		return nil
	}
	return r.records.Release(ctx, r.store.ID(), r.census.now, r.grace(), func(u lineage.Use) (bool, error) {
		return r.m.Has(key(borrowedTable, u.Commit[:], []byte(u.Path)))
	})
}
