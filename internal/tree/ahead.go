package tree

import (
	"context"
	"iter"
	"slices"
	"sort"

	"varve.example/varve/internal/digest"
)

// Reading ahead only fills the cache. What it cannot read is left to whoever needs that node, and who then meets the error.

const (
	// editsAhead is how many edits have their nodes read together.
	editsAhead = 256
	// leavesAhead is the most leaves that a scan reads together.
	leavesAhead = 32
)

// BulkSource is a Source for which many nodes at once are cheaper than one after another.
type BulkSource interface {
	// Nodes hands got those of the nodes that it can read, checked, from several goroutines.
	Nodes(ctx context.Context, ids []digest.ID, got func(digest.ID, []byte))
}

func (f *Forest) cached(id digest.ID) (*node, bool) { return f.cache.nodes.Get(cacheKey{f.scope, id}) }

func (f *Forest) preload(ctx context.Context, ids []digest.ID) {
	bulk, ok := f.source.(BulkSource)
	if !ok {
		return
	}
	missing := slices.DeleteFunc(slices.Clone(ids), func(id digest.ID) bool { _, ok := f.cached(id); return ok })
	if len(missing) > 1 {
		bulk.Nodes(ctx, missing, func(id digest.ID, data []byte) { _, _ = f.remember(id, data) })
	}
}

// preloading yields edits, each after the nodes of a tree that lead to its key have been read.
func (f *Forest) preloading(ctx context.Context, root digest.ID, edits iter.Seq2[Entry, error]) iter.Seq2[Entry, error] {
	if _, ok := f.source.(BulkSource); !ok || root.IsZero() {
		return edits
	}
	return func(yield func(Entry, error) bool) {
		var held []Entry
		release := func() bool {
			if len(held) > 1 {
				f.preloadPaths(ctx, root, held)
			}
			for _, edit := range held {
				if !yield(edit, nil) {
					return false
				}
			}
			held = held[:0]
			return true
		}
		for edit, err := range edits {
			if err != nil {
				yield(edit, err)
				return
			}
			if held = append(held, edit); len(held) == editsAhead && !release() {
				return
			}
		}
		release()
	}
}

// preloadPaths goes down a level at a time.
func (f *Forest) preloadPaths(ctx context.Context, root digest.ID, edits []Entry) {
	for ids, under := []digest.ID{root}, [][]Entry{edits}; len(ids) > 0; {
		var children []digest.ID
		var shares [][]Entry
		for i, id := range ids {
			n, err := f.load(ctx, id)
			if err != nil {
				return
			}
			for rest := under[i]; len(rest) > 0 && n.level > 0; {
				child := n.item(min(n.search(rest[0].Key), n.len()-1), false)
				share := sort.Search(len(rest), func(j int) bool { return rest[j].Key > child.Key })
				if share == 0 { // they are past the tree's end
					share = len(rest)
				}
				children, shares, rest = append(children, child.id()), append(shares, rest[:share]), rest[share:]
			}
		}
		f.preload(ctx, children)
		ids, under = children, shares
	}
}

// preloadLeaves reads up to n leaves of the cursor's range, from the one that it stands on, unless that is cached.
func (c *cursor) preloadLeaves(n int) {
	if _, ok := c.forest.cached(c.id()); ok {
		return
	}
	parent := c.stack[len(c.stack)-1]
	var ids []digest.ID
	for i := parent.at; i < min(parent.at+n, parent.node.len()); i++ {
		leaf := parent.node.item(i, false)
		if ids = append(ids, leaf.id()); c.bounds.endsBefore(leaf.Key) {
			break
		}
	}
	c.forest.preload(c.ctx, ids)
}
