package tree

import (
	"context"
	"encoding/binary"
	"math"
	"sort"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
)

// A node is stored as
//
//	level (1 byte, 0 for a leaf) | item | item | ...
//	item: uint bytes shared with the previous key | bytes rest of key | bytes value
//
// In an inner node the key is the last one under a child, and the value is
//
//	id of the child | uint entries under it
type node struct {
	level int
	keys  string // all keys, whole, end to end
	data  []byte // as stored
	spans []span
}

// span locates an item's key in keys and its value in data.
type span struct {
	keyStart, keyEnd, valueStart, valueEnd uint32
}

func decodeNode(id digest.ID, data []byte) (*node, error) {
	r := codec.NewReader(data)
	n := &node{level: int(r.Byte()), data: data}
	keys, spans := make([]byte, 0, 8<<10), make([]span, 0, 192) // a constant size keeps them on the stack
	if !r.More() {
		r.Fail("it is empty")
	}
	room := int64(math.MaxInt64) // for the entries of further children
	for last := keys; r.More(); {
		if len(data)-r.Len() >= maxNode { // which also bounds what shared keys expand to
			r.Fail("it goes on where it must end")
			break
		}
		shared, rest, value := r.Uint(), r.Bytes(), r.Bytes()
		if shared > int64(len(last)) || int(shared)+len(rest) > MaxKey ||
			len(spans) > 0 && string(rest) <= string(last[shared:]) {
			r.Fail("its keys are out of order or too long")
			break
		}
		if len(value) == 0 || n.level > 0 && len(value) <= digest.Size {
			r.Fail("a value is too short")
			break
		}
		if n.level > 0 {
			count := codec.NewReader(value[digest.Size:])
			entries := count.Uint()
			if room -= entries; count.Failed() || entries == 0 || room < 0 {
				r.Fail("a child has an impossible number of entries")
				break
			}
		}
		start, end := len(keys), len(data)-r.Len()
		keys = append(append(keys, last[:shared]...), rest...)
		last = keys[start:]
		spans = append(spans, span{uint32(start), uint32(len(keys)), uint32(end - len(value)), uint32(end)})
	}
	if r.Failed() {
		return nil, r.Done("tree node " + id.String())
	}
	n.keys, n.spans = string(keys), append([]span(nil), spans...)
	return n, nil
}

func (n *node) len() int { return len(n.spans) }

func (n *node) key(i int) string { return n.keys[n.spans[i].keyStart:n.spans[i].keyEnd] }

func (n *node) value(i int) []byte {
	s := n.spans[i]
	return n.data[s.valueStart:s.valueEnd:s.valueEnd]
}

// search returns the index of the first item whose key is not below key.
func (n *node) search(key string) int {
	return sort.Search(n.len(), func(i int) bool { return n.key(i) >= key })
}

func (n *node) footprint() int { return 256 + len(n.keys) + cap(n.data) + 16*cap(n.spans) }

// item is an entry or a whole subtree, which the algorithms treat alike for as
// long as they can. A subtree's Key is the last one in it.
type item struct {
	Entry
	height int // 0 for an entry, 1 for a leaf, and so on
	// ragged marks a subtree on the right edge of its tree. It may end only
	// because the keys did, so nothing can follow it unless it is rebuilt.
	ragged bool
}

// item returns the i-th item of n, given whether n itself is ragged.
func (n *node) item(i int, ragged bool) item {
	return item{Entry{n.key(i), n.value(i)}, n.level, ragged && i == n.len()-1}
}

func (it item) id() digest.ID { return digest.ID(it.Value) }

func (it item) entries() int64 {
	if it.height == 0 {
		return 1
	}
	n, _ := binary.Uvarint(it.Value[digest.Size:])
	return int64(n)
}

// child loads the top node of a subtree.
func (f *Forest) child(ctx context.Context, subtree item) (*node, error) {
	n, err := f.load(ctx, subtree.id())
	if err == nil && (n.level != subtree.height-1 || n.key(n.len()-1) != subtree.Key) {
		return nil, misfit(subtree)
	}
	return n, err
}

func misfit(subtree item) error {
	return fault.New(fault.Damaged, "tree node %s is damaged: it does not fit its parent", subtree.id())
}
