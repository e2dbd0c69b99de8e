package tree

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
)

// These decide where nodes end. Changing one changes every root id.
const (
	minNode   = 4 << 10
	splitSpan = 2 << 10 // the mean growth of a node past minNode
	maxNode   = 16 << 10
	// An inner node has a third of those sizes, since every commit rewrites one of each level.
	innerShare = 3
)

// maxRemembered is how many of a tree's new nodes go into the cache, as the next operation is likely to read them. A bulk load would only empty it.
const maxRemembered = 2048

// splits reports whether a node of nodeSize bytes ends after its last item,
// which takes itemSize of them. Each byte past the least size has the same chance.
func splits(level int, key string, itemSize, nodeSize int) bool {
	least, span := minNode, uint64(splitSpan)
	if level > 0 {
		least, span = max(minNode/innerShare, itemSize+2), splitSpan/innerShare // so that it has two children
	}
	if nodeSize < least || nodeSize >= maxNode {
		return nodeSize >= maxNode
	}
	h := uint64(0xcbf29ce484222325) // FNV-1a
	for i := range len(key) {
		h = (h ^ uint64(key[i])) * 0x100000001b3
	}
	h += uint64(level+1) * 0x9e3779b97f4a7c15 // the salt, then SplitMix64's finalizer
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return (h^h>>31)%span < uint64(itemSize)
}

// builder makes a tree from items in key order. It adopts a subtree unread if
// a fresh build would make the very same nodes: when the subtree starts where
// every level below its top has just split. Otherwise it adds its children.
type builder struct {
	ctx    context.Context
	forest *Forest
	sink   Sink
	levels []openNode
	// held is a ragged subtree that can be adopted if nothing follows it.
	held *item
	made int // nodes
}

// openNode is the unfinished node of one level.
type openNode struct {
	data    codec.Writer
	last    Entry
	items   int
	entries int64
}

func (b *builder) add(it item) error {
	if held := b.held; held != nil {
		b.held = nil
		if err := b.expand(*held); err != nil {
			return err
		}
		return b.add(it)
	}
	switch {
	case !b.emptyBelow(it.height):
		return b.expand(it)
	case it.height > 0 && it.ragged:
		held := it
		b.held = &held
		return nil
	}
	return b.append(it)
}

func (b *builder) expand(subtree item) error {
	n, err := b.forest.child(b.ctx, subtree)
	for i := 0; err == nil && i < n.len(); i++ {
		err = b.add(n.item(i, subtree.ragged))
	}
	return err
}

func (b *builder) emptyBelow(level int) bool {
	return !anyOpen(b.levels[:min(level, len(b.levels))])
}

func anyOpen(levels []openNode) bool {
	for i := range levels {
		if levels[i].items > 0 {
			return true
		}
	}
	return false
}

// append puts an item in the open node of its level.
func (b *builder) append(it item) error {
	for len(b.levels) <= it.height {
		room := minNode + 2*splitSpan // which most nodes fit in
		if len(b.levels) > 0 {
			room /= innerShare
		}
		b.levels = append(b.levels, openNode{data: make(codec.Writer, 0, room)})
	}
	n := &b.levels[it.height]
	if n.items == 0 {
		n.data.Byte(byte(it.height))
	}
	shared, before := 0, len(n.data)
	for limit := min(len(it.Key), len(n.last.Key)); shared < limit && it.Key[shared] == n.last.Key[shared]; {
		shared++
	}
	n.data.Uint(int64(shared))
	n.data.Text(it.Key[shared:])
	n.data.Bytes(it.Value)
	n.last = it.Entry
	n.items++
	n.entries += it.entries()
	if splits(it.height, it.Key, len(n.data)-before, len(n.data)) {
		return b.close(it.height)
	}
	return nil
}

// close stores the open node of a level and adds it to the level above.
func (b *builder) close(level int) error {
	n := b.levels[level]
	b.levels[level] = openNode{data: n.data[:0]}
	id := digest.Of(n.data)
	data := slices.Clone(n.data)
	if err := b.sink.PutNode(b.ctx, id, data); err != nil {
		return err
	}
	if b.made++; b.made <= maxRemembered {
		if _, err := b.forest.remember(id, data); err != nil {
			return err
		}
	}
	value := make(codec.Writer, 0, digest.Size+4)
	value.ID(id)
	value.Uint(n.entries)
	return b.append(item{Entry: Entry{n.last.Key, value}, height: level + 1})
}

// finish closes the open nodes and returns the root, which is never an inner
// node with one child.
func (b *builder) finish() (root digest.ID, err error) {
	for err == nil && b.held != nil {
		held := *b.held
		b.held = nil
		if anyOpen(b.levels) {
			err = b.append(held)
		} else {
			err = b.expand(held) // it would be the root, but may have just one child
		}
	}
	for level := 0; err == nil && level < len(b.levels); level++ {
		switch n := b.levels[level]; {
		case level > 0 && n.items == 1 && !anyOpen(b.levels[level+1:]):
			return item{Entry: n.last}.id(), nil
		case n.items > 0:
			err = b.close(level)
		}
	}
	return digest.ID{}, err
}

// Apply returns the tree that results from edits, which must come in ascending
// key order; an edit with a nil value removes its key. New nodes go to sink.
func (f *Forest) Apply(ctx context.Context, sink Sink, root digest.ID, edits iter.Seq2[Entry, error]) (digest.ID, error) {
	c, err := f.cursor(ctx, root, Range{})
	if err != nil {
		return digest.ID{}, err
	}
	b := &builder{ctx: ctx, forest: f, sink: sink}
	add, edited, last := b.add, false, ""
	for edit, err := range f.preloading(ctx, root, edits) {
		if err != nil {
			return digest.ID{}, err
		}
		if edited && edit.Key <= last || len(edit.Key) > MaxKey || edit.Value != nil && len(edit.Value) == 0 {
			return digest.ID{}, fmt.Errorf("tree: the edit of %.80q is out of order, too long or empty", edit.Key)
		}
		edited, last = true, edit.Key
		if err := c.advance(edit.Key, false, add); err != nil {
			return digest.ID{}, err
		}
		c.take(edit.Key)
		if edit.Value != nil {
			if err := add(item{Entry: edit}); err != nil {
				return digest.ID{}, err
			}
		}
	}
	if !edited {
		return root, nil
	}
	if err := c.drain(add); err != nil {
		return digest.ID{}, err
	}
	return b.finish()
}
