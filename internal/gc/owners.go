package gc

import (
	"cmp"
	"context"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/store"
)

// The kinds of claim.
const (
	inHistory = iota
	onBranch
	asImported
	byRelative
)

func (m *measurement) claim(it store.Item, owner int64, kind byte, size int64) {
	if !it.ID.IsZero() {
		m.m.Set(key(claimTable, it.Key(), keyspace.Ordered(owner), []byte{kind}), sized(size))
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
