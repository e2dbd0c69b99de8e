package tree

import (
	"bytes"
	"context"

	"varve.example/varve/internal/digest"
)

// Resolver decides a key whose three values all differ. Nil stands for absent.
type Resolver func(key string, base, source, dest []byte) ([]byte, error)

// Merge returns the tree that has both what source and what dest changed since
// base. Where only one side changed a stretch of keys, it grafts that side's
// subtrees without reading them, however many entries differ there.
func (f *Forest) Merge(ctx context.Context, sink Sink, base, source, dest digest.ID, resolve Resolver) (digest.ID, error) {
	if source == base || source == dest {
		return dest, nil
	}
	if dest == base {
		return source, nil
	}
	var cursors [3]*cursor
	for i, root := range []digest.ID{base, source, dest} {
		var err error
		if cursors[i], err = f.cursor(ctx, root, Range{}); err != nil {
			return digest.ID{}, err
		}
	}
	out := &builder{ctx: ctx, forest: f, sink: sink}
	m := merger{cursors[0], cursors[1], cursors[2], out.add, resolve}
	for !m.base.done() || !m.source.done() || !m.dest.done() {
		if err := m.step(); err != nil {
			return digest.ID{}, err
		}
	}
	return out.finish()
}

// merger's cursors move together: all have passed the same keys.
type merger struct {
	base, source, dest *cursor
	add                func(item) error
	resolve            Resolver
}

func drop(item) error { return nil }

func (m *merger) step() error {
	b, s, d := m.base, m.source, m.dest
	// Two cursors on the same item agree on every key up to its last.
	switch {
	case b.same(s):
		return skipBoth(b, s, d, m.add)
	case b.same(d):
		return skipBoth(b, d, s, m.add)
	case s.same(d):
		if err := m.add(d.item); err != nil {
			return err
		}
		return skipBoth(s, d, b, drop)
	}
	// A subtree that ends before the others resume is one side's addition, or,
	// if it is the base's, was removed by both.
	switch {
	case s.precedes(b, d):
		return s.advance(s.Key, true, m.add)
	case d.precedes(b, s):
		return d.advance(d.Key, true, m.add)
	case b.precedes(s, d):
		return b.advance(b.Key, true, drop)
	}
	if descended, err := descendTallest(b, s, d); descended || err != nil {
		return err
	}
	key, _ := lowestKey(b, s, d)
	value, err := m.decide(key, b.take(key), s.take(key), d.take(key))
	if value == nil || err != nil {
		return err
	}
	return m.add(item{Entry: Entry{key, value}})
}

// skipBoth steps x and y over the item that they share, and hands visit what
// third has in the same stretch of keys.
func skipBoth(x, y, third *cursor, visit func(item) error) error {
	last := x.Key
	x.next()
	y.next()
	return third.advance(last, true, visit)
}

// precedes reports whether c's item is known to end before x and y's next keys.
func (c *cursor) precedes(x, y *cursor) bool {
	before := func(o *cursor) bool { return o.done() || o.height == 0 && c.Key < o.Key }
	return !c.done() && before(x) && before(y)
}

func (m *merger) decide(key string, base, source, dest []byte) ([]byte, error) {
	switch {
	case bytes.Equal(source, base), bytes.Equal(source, dest):
		return dest, nil
	case bytes.Equal(dest, base):
		return source, nil
	}
	return m.resolve(key, base, source, dest)
}
