package tree

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
)

// encodeNode lays items out as the builder does, but never ends the node.
func encodeNode(items ...item) []byte {
	w, last := codec.Writer{byte(items[0].height)}, ""
	for _, it := range items {
		shared := 0
		for shared < min(len(last), len(it.Key)) && last[shared] == it.Key[shared] {
			shared++
		}
		w.Uint(int64(shared))
		w.Text(it.Key[shared:])
		w.Bytes(it.Value)
		last = it.Key
	}
	return w
}

func decodeItems(data []byte) (items []item, _ error) {
	n, err := decodeNode(digest.ID{}, data)
	for i := 0; err == nil && i < n.len(); i++ {
		items = append(items, n.item(i, false))
	}
	return items, err
}

// keysSpare is for a node full of the longest keys, which share all but their ends.
const keysSpare = MaxKey * maxNode

func subtree(last string, id digest.ID, count ...byte) item {
	return item{Entry: Entry{last, append(id[:], count...)}, height: 1}
}

// grove returns the nodes of a tree of several levels, and its root.
func grove(t check.T) (*memory, digest.ID) {
	m, entries := newMemory(), model{}
	for i := range 12 {
		entries[fmt.Sprintf("%02d%s", i, strings.Repeat("x", 1500))] = strings.Repeat("v", 1500)
	}
	return m, m.apply(t, digest.ID{}, entries)
}

func FuzzNode(f *testing.F) {
	m, _ := grove(f)
	var seeds [][]item
	for _, data := range m.nodes {
		items := check.Value(decodeItems(data))(f)
		check.Equal(f, encodeNode(items...), data)
		seeds = append(seeds, items)
	}
	var endless []item
	for i := range maxNode / 4 {
		endless = append(endless, item{Entry: Entry{fmt.Sprintf("%0*d", MaxKey, i), []byte{1}}})
	}
	most := binary.AppendUvarint(nil, math.MaxInt64)
	check.Fuzz(f, check.Format[[]item]{
		Decode: decodeItems,
		Encode: func(items []item) []byte { return encodeNode(items...) },
		Seeds:  append(seeds, endless[:3]),
		Spare:  keysSpare,
		Bad: []string{
			string(encodeNode(endless...)),
			string(encodeNode(subtree("a", digest.ID{1}, 0))),
			string(encodeNode(subtree("a", digest.ID{1}, 0x80))),
			string(encodeNode(subtree("a", digest.ID{1}, 1, 1))),
			string(encodeNode(subtree("a", digest.ID{1}, most...), subtree("b", digest.ID{2}, most...))),
		},
	})
}

// FuzzForest reads a tree whose root is the input, and whose other nodes are sound.
func FuzzForest(f *testing.F) {
	sound, tall := grove(f)
	leaf := func(last string, entries model) item { return subtree(last, sound.apply(f, digest.ID{}, entries), 2) }
	ac, bd, ef := leaf("c", model{"a": "1", "c": "2"}), leaf("d", model{"b": "3", "d": "4"}), leaf("f", model{"e": "5", "f": "6"})
	f.Add(sound.nodes[tall], "05")
	f.Add(sound.nodes[ac.id()], "a")
	f.Add(encodeNode(ac, ef), "e")
	f.Add(encodeNode(ac, bd), "b") // they overlap
	f.Fuzz(func(t *testing.T, data []byte, key string) {
		m, root := newMemory(), digest.Of(data)
		m.nodes = maps.Clone(sound.nodes)
		m.nodes[root] = data
		ok := func(err error) bool {
			if err != nil && !errors.Is(err, errLost) {
				check.Kind(t, err, fault.Damaged)
			}
			return err == nil
		}
		if n, err := m.Len(ctx, root); ok(err) && n < 1 {
			t.Fatalf("the tree has %d entries", n)
		}
		value, getErr := m.Get(ctx, root, key)
		_, scanErr := check.Collect(m.Scan(ctx, root, Prefix(key)))
		changes, diffErr := check.Collect(m.Diff(ctx, ac.id(), root, Range{}))
		entries, err := check.Collect(m.Scan(ctx, root, Range{}))
		if slices.Contains([]bool{ok(getErr), ok(scanErr), ok(diffErr), ok(err)}, false) {
			return
		}
		// What can be read whole is a sorted map, by whichever way it is read.
		scanned, edits := model{}, model{}
		for _, e := range entries {
			scanned[e.Key] = string(e.Value)
		}
		for _, c := range changes {
			edits[c.Key] = string(c.New)
		}
		check.Equal(t, entries, check.Value(check.Collect(scanned.sorted))(t))
		check.Equal(t, value, scanned.value(key))
		check.Equal(t, model{"a": "1", "c": "2"}.with(edits), scanned)
	})
}
