package gc

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/scratch"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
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

// The kinds of claim.
const (
	inHistory = iota
	onBranch
	asImported
	byRelative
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

// Measure returns the sizes of a repository.
func (c *Collector) Measure(ctx context.Context, r *repo.Repo, watch func(Progress)) (*Stats, error) {
	return c.MeasureAmong(ctx, r, nil, watch)
}

// MeasureAmong is Measure as if only some of the repository's relatives needed any bytes.
func (c *Collector) MeasureAmong(ctx context.Context, r *repo.Repo, sees Sight, watch func(Progress)) (out *Stats, err error) {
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

// volume is what a tree holds.
type volume struct {
	files, bytes int64
	absent       int64 // of those bytes: imported, expired or purged
}

// add counts each entry that is not nil so many times.
func (m *measurement) add(ctx context.Context, v *volume, times int64, entries ...*repo.Entry) error {
	entries = slices.DeleteFunc(entries, func(e *repo.Entry) bool { return e == nil })
	ids := make([]digest.ID, len(entries))
	for i, e := range entries {
		ids[i] = e.Grave()
	}
	gone, err := m.census.store.Epitaphs(ctx, ids)
	for i, e := range entries {
		if v.files, v.bytes = v.files+times, v.bytes+times*e.Size; e.IsImported() || ids[i].IsZero() || gone[i] != nil {
			v.absent += times * e.Size
		}
	}
	return err
}

func (m *measurement) volumeOf(ctx context.Context, id digest.ID) (sum volume, _ error) {
	known, err := m.m.Get(key(volumeTable, id[:]))
	if v := codec.NewReader(known); known != nil || err != nil {
		return volume{v.Uint(), v.Uint(), v.Uint()}, err
	}
	entries, children, err := tree.Inspect(ctx, m.census.store, id)
	all := make([]*repo.Entry, len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		all[i], err = repo.DecodeEntry(entries[i])
	}
	if err == nil {
		err = m.add(ctx, &sum, 1, all...)
	}
	for i := 0; i < len(children) && err == nil; i++ {
		var v volume
		v, err = m.volumeOf(ctx, children[i].ID)
		sum = volume{sum.files + v.files, sum.bytes + v.bytes, sum.absent + v.absent}
	}
	var w codec.Writer
	w.Uint(sum.files)
	w.Uint(sum.bytes)
	w.Uint(sum.absent)
	m.m.Set(key(volumeTable, id[:]), w)
	return sum, err
}

func (m *measurement) addBranch(ctx context.Context, b ref) error {
	now, err := m.volumeOf(ctx, b.committed)
	copied := now
	for p, more := (repo.Page{Limit: MaxListed}), true; more && err == nil; {
		var changes []repo.Change
		changes, more, err = m.repo.Status(ctx, b.Name, p)
		for _, c := range changes {
			p.After, err = c.Path, cmp.Or(err, m.add(ctx, &now, -1, c.Left), m.add(ctx, &now, 1, c.Right), m.add(ctx, &copied, 1, c.Right))
		}
	}
	if errors.Is(err, repo.ErrBranchNotFound) { // it has just been deleted
		return nil
	}
	m.branches[b.number] = &BranchStats{Name: b.Name, Files: now.files, Bytes: now.bytes}
	m.out.Logical += copied.bytes - copied.absent
	return err
}

func (m *measurement) claim(it store.Item, owner int64, kind byte, size int64) {
	if !it.ID.IsZero() {
		m.m.Set(key(claimTable, it.Key(), ordered(owner), []byte{kind}), sized(size))
	}
}

func (m *measurement) claimObject(o repo.Object, owner int64, kind byte) {
	if o.IsImported() && kind != byRelative {
		kind = asImported
	}
	_, sums := o.Contents()
	m.claim(content(o.Grave()), owner, kind, o.Size)
	m.claim(content(sums), owner, besides(kind), 0)
}

// besides returns the kind of claim on what comes with an object, and is no file itself.
func besides(kind byte) byte {
	if kind == byRelative {
		return kind
	}
	return inHistory
}

// claimTree enters a node for its first owner, and again if it turns out to be shared.
func (m *measurement) claimTree(ctx context.Context, root digest.ID, owner int64, kind byte) error {
	enter := func(id digest.ID) (bool, error) {
		known, err := m.m.Get(key(visitedTable, id[:]))
		before := codec.NewReader(known).Int()
		if joinOwners(before, owner) == before {
			return false, err
		}
		m.m.Set(key(visitedTable, id[:]), sized(joinOwners(before, owner)))
		m.claim(node(id), owner, besides(kind), 0)
		return true, err
	}
	visit := func(o repo.Object) error { m.claimObject(o, owner, kind); return nil }
	return walker{store: m.census.store, meter: m.meter, enter: enter, visit: visit}.walk(ctx, root)
}

// claimAll takes the branches first and the relatives last, so that a node which is passed over has had its best claim.
func (m *measurement) claimAll(ctx context.Context) error {
	m.meter.begin("reading trees")
	err := m.claimFor(ctx, false)
	if err == nil && len(m.census.repos) > 1 {
		err = m.claimFor(ctx, true)
	}
	return err
}

// claimFor makes the claims of the repository, or those of its relatives.
func (m *measurement) claimFor(ctx context.Context, relatives bool) error {
	skips := func(in *counted) bool { return (in.Name != m.repo.Name) != relatives }
	current, past := byte(onBranch), byte(inHistory)
	if relatives {
		current, past = byRelative, byRelative
	}
	err := m.census.eachRef(ctx, func(b ref) error {
		if b.tag || skips(b.in) {
			return nil
		}
		err := cmp.Or(m.claimTree(ctx, b.committed, b.number, current), m.claimTree(ctx, b.working, b.number, current))
		if err != nil || relatives {
			return err
		}
		return m.addBranch(ctx, b)
	})
	if err == nil {
		err = m.census.eachLoose(ctx, func(l loose) error {
			if !skips(l.in) {
				m.claimObject(l.Object, l.owner, current)
			}
			return nil
		})
	}
	if err != nil {
		return err
	}
	return m.census.eachCommit(ctx, func(k *commit) error {
		if !k.reachable || skips(k.in) {
			return nil
		}
		if !relatives {
			m.out.Commits++
		}
		return m.claimTree(ctx, k.tree, k.owner, past)
	})
}

type ownership struct {
	owner, older int64
	mine         bool // the repository has it, and not only a relative
}

func (o ownership) encode() []byte {
	w := sized(o.owner)
	w.Int(o.older)
	w.Bool(o.mine)
	return w
}

func readOwnership(row []byte) ownership {
	v := codec.NewReader(row)
	return ownership{v.Int(), v.Int(), v.Bool()}
}

func (m *measurement) owned(it store.Item) (ownership, error) {
	row, err := m.m.Get(key(ownerTable, it.Key()))
	return readOwnership(row), err
}

func (m *measurement) own(it store.Item, o ownership) { m.m.Set(key(ownerTable, it.Key()), o.encode()) }

func (m *measurement) findOwners(ctx context.Context) error {
	m.meter.begin("sorting contents")
	var last store.Item
	var o ownership
	var current bool
	err := forRows(ctx, m.m, claimTable, func(key, v *codec.Reader) error {
		it, owner, kind, size := store.ReadItem(key), readOrdered(key), key.Byte(), v.Int()
		if it != last {
			last, o, current = it, ownership{}, false
		}
		if kind == asImported && !o.mine {
			m.out.Imported += size
		}
		if o.owner = joinOwners(o.owner, owner); kind != byRelative {
			if o.older, o.mine = size, true; current || kind != inHistory {
				o.older, current = 0, true
			}
		}
		m.own(it, o)
		m.meter.add(1)
		return nil
	})
	if err != nil {
		return err
	}
	return loop.Over(m.census.store.Rows(ctx, store.ContentKind), func(row store.Row) error { return m.passOn(ctx, &row) })
}

// passOn makes the owner of a list one of its children's.
func (m *measurement) passOn(ctx context.Context, list *store.Row) error {
	if list == nil || list.Children == nil || list.Flaw != nil {
		return nil //nolint:nilerr // that is for fsck to report
	}
	parent, err := m.owned(list.Item)
	for i := 0; i < len(list.Children) && err == nil; i++ {
		var o ownership
		child := content(list.Children[i].ID)
		o, err = m.owned(child)
		joined := ownership{joinOwners(o.owner, parent.owner), o.older, o.mine || parent.mine}
		if err != nil || joined == o {
			continue
		}
		m.own(child, joined)
		var row *store.Row
		if row, err = m.census.store.Row(ctx, child); err == nil {
			err = m.passOn(ctx, row)
		}
	}
	return err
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
