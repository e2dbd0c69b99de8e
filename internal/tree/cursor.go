package tree

import (
	"bytes"
	"context"
	"slices"

	"varve.example/varve/internal/digest"
)

// cursor walks a range of a tree from left to right. It always stands on the
// largest item that starts where it is, and reads a node only when told to
// descend, so whoever steps over a subtree pays nothing for it.
type cursor struct {
	item // where it stands, unless done

	ctx    context.Context
	forest *Forest
	bounds Range
	stack  []frame
}

type frame struct {
	node   *node
	at     int
	ragged bool
}

func (f *Forest) cursor(ctx context.Context, root digest.ID, bounds Range) (*cursor, error) {
	c := &cursor{ctx: ctx, forest: f, bounds: bounds}
	if root.IsZero() {
		return c, nil
	}
	n, err := f.load(ctx, root)
	if err != nil {
		return nil, err
	}
	c.enter(n, true)
	return c, nil
}

func (c *cursor) done() bool { return len(c.stack) == 0 }

func (c *cursor) enter(n *node, ragged bool) {
	c.stack = append(c.stack, frame{n, n.search(c.bounds.Lo), ragged})
	c.settle()
}

// descend moves from a subtree to the first item in it.
func (c *cursor) descend() error {
	n, err := c.forest.child(c.ctx, c.item)
	if err != nil {
		return err
	}
	c.stack[len(c.stack)-1].at++
	if !c.follows(n.key(0)) {
		return misfit(c.item)
	}
	c.enter(n, c.ragged)
	return nil
}

// follows reports whether key is above all that lies left of the subtree being
// entered. Each frame stands one past the child that was taken from it.
func (c *cursor) follows(key string) bool {
	for _, f := range slices.Backward(c.stack) {
		if f.at > 1 {
			return key > f.node.key(f.at-2)
		}
	}
	return true
}

// next steps over the current item.
func (c *cursor) next() {
	if c.bounds.endsBefore(c.Key) {
		c.stack = nil
	} else {
		c.stack[len(c.stack)-1].at++
	}
	c.settle()
}

// settle leaves the nodes that are used up, and sets c.item.
func (c *cursor) settle() {
	for ; len(c.stack) > 0; c.stack = c.stack[:len(c.stack)-1] {
		top := c.stack[len(c.stack)-1]
		if top.at == top.node.len() {
			continue
		}
		c.item = top.node.item(top.at, top.ragged)
		if c.height > 0 || !c.bounds.endsBefore(c.Key) {
			return
		}
		break
	}
	c.stack, c.item = nil, item{}
}

// same reports whether both cursors stand on the same item.
func (c *cursor) same(o *cursor) bool {
	return !c.done() && !o.done() && c.height == o.height && c.Key == o.Key && bytes.Equal(c.Value, o.Value)
}

// take steps over the entry with this key, if c stands on it, and returns its value.
func (c *cursor) take(key string) []byte {
	if c.done() || c.Key != key {
		return nil
	}
	value := c.Value
	c.next()
	return value
}

// advance steps over all keys below limit, or up to and including it, and hands
// them to visit in items as large as possible.
func (c *cursor) advance(limit string, inclusive bool, visit func(item) error) (err error) {
	for reached := false; err == nil && !reached && !c.done(); {
		switch {
		case c.Key < limit || inclusive && c.Key == limit:
			reached = c.Key == limit
			err = visit(c.item)
			c.next()
		case c.height == 0:
			return nil
		default:
			err = c.descend()
		}
	}
	return err
}

// drain hands all that remains to visit.
func (c *cursor) drain(visit func(item) error) error {
	for ; !c.done(); c.next() {
		if err := visit(c.item); err != nil {
			return err
		}
	}
	return nil
}

// descendTallest descends those cursors that stand on the tallest subtree, and
// reports false if all stand on entries or are done.
func descendTallest(cursors ...*cursor) (bool, error) {
	tallest := 0
	for _, c := range cursors {
		tallest = max(tallest, c.height)
	}
	for _, c := range cursors {
		if tallest > 0 && c.height == tallest {
			if err := c.descend(); err != nil {
				return false, err
			}
		}
	}
	return tallest > 0, nil
}

// lowestKey returns the lowest key that a cursor stands on, if any does.
func lowestKey(cursors ...*cursor) (key string, ok bool) {
	for _, c := range cursors {
		if !c.done() && (!ok || c.Key < key) {
			key, ok = c.Key, true
		}
	}
	return key, ok
}
