package gc

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/scratch"
	"varve.example/varve/internal/store"
)

// Stats is the sizes of a repository, in bytes.
type Stats struct {
	// Logical is what plain copies would take: one of each branch's head, with its
	// uncommitted files, and one of each other version that can still be read.
	Logical int64
	// Stored is what the bucket holds, and what is on its way there. In a store that is shared it is
	// only what this repository's refs and uploads need, whether or not its relatives do too.
	Stored int64
	// Imported is the files that lie outside the store, which neither of those counts.
	Imported int64
	Commits  int64 // that a ref leads to
	// Branches has those first whose deletion would free most.
	Branches Listed[BranchStats]
}

// BranchStats is the sizes of a branch.
type BranchStats struct {
	Name         string
	Files, Bytes int64 // with its uncommitted changes
	// Frees is the stored bytes that no other branch or tag needs.
	Frees int64
}

// The tables of a measurement, beside usageTable and visitedTable.
const (
	claimTable  = 'C' // item, owner, the kind of claim: the size of its file
	ownerTable  = 'O' // item: its owner, whether the repository has it, and the size of its file if no branch has that now
	volumeTable = 'Z' // id of a node
)

// measurement finds the owner of each stored byte: the one branch that needs it, if there is one.
type measurement struct {
	repo     *repo.Repo
	census   *census
	m        *scratch.Map
	meter    *meter
	branches map[int64]*BranchStats // by their numbers
	out      *Stats
}

// Measure returns the sizes of a repository, as if only the relatives in sight needed any bytes.
func (c *Collector) Measure(ctx context.Context, r *repo.Repo, sees Sight, watch func(Progress)) (out *Stats, err error) {
	progress := &meter{watch: watch}
	err = c.inspect(ctx, r, progress, func(census *census, rows *scratch.Map) (bool, error) {
		out = &Stats{}
		m := &measurement{r, census, rows, progress, map[int64]*BranchStats{}, out}
		census.of = func(name string) bool { return name == r.Name || sees.has(name) }
		progress.begin("reading refs and commits")
		if err := census.take(ctx, c.Catalog); err != nil {
			return false, err
		}
		return true, steps(ctx, m.claimAll, m.findOwners, m.weighRows, m.weighObjects, m.weighPacks, m.rank)
	})
	return out, err
}

// count adds an item that is there, and takes some bytes outside packs. It returns whose it is.
func (m *measurement) count(it store.Item, bytes int64) (ownership, error) {
	o, err := m.owned(it)
	if o.mine || !m.census.isShared() {
		m.out.Logical, m.out.Stored = m.out.Logical+o.older, m.out.Stored+bytes
	}
	if b := m.branches[o.owner]; b != nil {
		b.Frees += bytes
	}
	return o, err
}

func (m *measurement) weighRows(ctx context.Context) error {
	m.meter.begin("reading manifests")
	visit := func(row store.Row) error {
		if m.meter.add(1); row.Gone != nil {
			return nil //nolint:nilerr // an epitaph is an error only to readers
		}
		if !row.Inline {
			row.Size = 0
		}
		o, err := m.count(row.Item, row.Size)
		usage{m.m}.add(row.Extents, ownership{owner: o.owner, mine: o.mine}.encode())
		return err
	}
	return cmp.Or(loop.Over(m.census.store.Rows(ctx, store.ContentKind), visit), loop.Over(m.census.store.Rows(ctx, store.NodeKind), visit))
}

func (m *measurement) weighObjects(ctx context.Context) error {
	m.meter.begin("listing the bucket")
	return list(ctx, m.census.store, m.meter, &Listed[string]{}, func(_ digest.Token, o bucket.Object) error {
		if !m.census.isShared() {
			m.out.Stored += o.Size
		}
		return nil
	}, func(o bucket.Object, _ digest.Token, _ time.Time) error {
		_, err := m.count(content(store.PlainID(o.Key)), o.Size)
		return err
	})
}

func (m *measurement) weighPacks(ctx context.Context) error {
	m.meter.begin("measuring packs")
	if err := (usage{m.m}).addPacks(ctx, m.census.store); err != nil {
		return err
	}
	return usage{m.m}.each(ctx, 0, func(u used) error {
		m.meter.add(1)
		owners := map[int]int64{}
		sets, whole := map[*BranchStats]chunkSet{}, &BranchStats{} // the repository, as if it were one more branch
		for _, use := range u.uses {
			o := readOwnership(use.tag)
			for ordinal := range use.ordinals {
				owners[ordinal] = joinOwners(owners[ordinal], o.owner)
			}
			if set := sets[whole]; o.mine && m.census.isShared() && u.pack != nil {
				set.add(use)
				sets[whole] = set
			}
		}
		for ordinal, owner := range owners {
			if b := m.branches[owner]; b != nil && u.pack != nil {
				set := sets[b]
				set.add(use{Extent: store.Extent{First: ordinal, Count: 1}})
				sets[b] = set
			}
		}
		s := scale{store: m.census.store}
		for b, set := range sets {
			s.pack = *u.pack
			bytes, err := s.weigh(ctx, set)
			if b.Frees += bytes; err != nil {
				return err
			}
		}
		m.out.Stored += whole.Frees
		return nil
	})
}

func (m *measurement) rank(context.Context) error {
	for _, b := range slices.SortedFunc(maps.Values(m.branches), func(a, b *BranchStats) int {
		return cmp.Or(cmp.Compare(b.Frees, a.Frees), cmp.Compare(a.Name, b.Name))
	}) {
		m.out.Branches.add(*b)
	}
	return nil
}
