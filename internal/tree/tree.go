// Package tree is an immutable ordered map, a prolly tree: a B-tree whose
// nodes are named by their SHA-256 and split where a hash of the keys says so.
// Equal maps are therefore equal trees, whatever edits led to them, and two
// trees can be compared or merged without reading what they share.
//
// A tree is named by the id of its root node. The zero id is the empty tree.
package tree

import (
	"context"
	"iter"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/lru"
)

// MaxKey is the longest key. An inner node holds two children even of that length, which
// bounds the height of a tree.
const MaxKey = 2048

// Source reads stored nodes, and checks them against their ids.
type Source interface {
	Node(ctx context.Context, id digest.ID) ([]byte, error)
}

// Sink stores new nodes. It may keep data.
type Sink interface {
	PutNode(ctx context.Context, id digest.ID, data []byte) error
}

// Cache keeps decoded nodes for any number of Forests.
type Cache struct {
	nodes *lru.Cache[cacheKey, *node]
}

type cacheKey struct {
	scope digest.Token
	id    digest.ID
}

// NewCache returns a cache of about size bytes.
func NewCache(size int) *Cache { return &Cache{lru.New[cacheKey, *node](size)} }

// Forest is the trees whose nodes are in one Source.
type Forest struct {
	source Source
	cache  *Cache
	scope  digest.Token
}

// Forest returns the trees of source. Forests share cached nodes only if they
// have the same scope.
func (c *Cache) Forest(scope digest.Token, source Source) *Forest {
	return &Forest{source, c, scope}
}

func (f *Forest) load(ctx context.Context, id digest.ID) (*node, error) {
	if n, ok := f.cached(id); ok {
		return n, nil
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	data, err := f.source.Node(ctx, id)
	if err != nil {
		return nil, err
	}
	return f.remember(id, data)
}

func (f *Forest) remember(id digest.ID, data []byte) (*node, error) {
	n, err := decodeNode(id, data)
	if err != nil {
		return nil, err
	}
	f.cache.nodes.Add(cacheKey{f.scope, id}, n, n.footprint())
	return n, nil
}

// Entry is a key and its value. A value is never empty, and must not be
// modified; nil stands for an absent key.
type Entry struct {
	Key   string
	Value []byte
}

// Range is the keys from Lo up to, but without, Hi. An empty Hi is no bound.
type Range struct {
	Lo, Hi string
}

// Prefix returns the range of the keys that start with p.
func Prefix(p string) Range {
	for i := len(p) - 1; i >= 0; i-- {
		if p[i] != 0xff {
			return Range{p, p[:i] + string([]byte{p[i] + 1})}
		}
	}
	return Range{Lo: p}
}

// Only returns the range that holds just key.
func Only(key string) Range { return Range{key, key + "\x00"} }

// Contains reports whether key is in r.
func (r Range) Contains(key string) bool { return key >= r.Lo && !r.endsBefore(key) }

func (r Range) endsBefore(key string) bool { return r.Hi != "" && key >= r.Hi }

// Get returns the value of key, or nil.
func (f *Forest) Get(ctx context.Context, root digest.ID, key string) ([]byte, error) {
	if root.IsZero() {
		return nil, nil
	}
	n, err := f.load(ctx, root)
	for err == nil {
		i := n.search(key)
		switch {
		case i == n.len() || n.level == 0 && n.key(i) != key:
			return nil, nil
		case n.level == 0:
			return n.value(i), nil
		}
		n, err = f.child(ctx, n.item(i, false))
	}
	return nil, err
}

// Len returns the number of entries in a tree.
func (f *Forest) Len(ctx context.Context, root digest.ID) (int64, error) {
	if root.IsZero() {
		return 0, nil
	}
	n, err := f.load(ctx, root)
	if err != nil {
		return 0, err
	}
	var total int64
	for i := range n.len() {
		total += n.item(i, false).entries()
	}
	return total, nil
}

// Scan yields the entries of a range in key order. An error is the last thing
// yielded.
func (f *Forest) Scan(ctx context.Context, root digest.ID, r Range) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		c, err := f.cursor(ctx, root, r)
		for leaves := 0; err == nil && !c.done(); {
			if c.height == 1 { // most scans want only their first few entries
				if leaves++; leaves > 2 {
					c.preloadLeaves(min(2*leaves, leavesAhead))
				}
			}
			if c.height > 0 {
				err = c.descend()
				continue
			}
			if !yield(c.Entry, nil) {
				return
			}
			c.next()
		}
		if err != nil {
			yield(Entry{}, err)
		}
	}
}
