package tree

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may still override it
	os.Exit(m.Run())
}

// memory holds nodes and counts their use. Its forest caches nothing.
type memory struct {
	*Forest
	nodes         map[digest.ID][]byte
	reads, writes int
}

func newMemory() *memory {
	m := &memory{nodes: map[digest.ID][]byte{}}
	m.Forest = NewCache(0).Forest(digest.Token{}, m)
	return m
}

var errLost = errors.New("lost node")

func (m *memory) Node(_ context.Context, id digest.ID) ([]byte, error) {
	m.reads++
	if m.nodes[id] == nil {
		return nil, errLost
	}
	return m.nodes[id], nil
}

func (m *memory) PutNode(_ context.Context, id digest.ID, data []byte) error {
	m.writes++
	m.nodes[id] = data
	return nil
}

// model is a map, or edits to one in which "" removes a key.
type model map[string]string

func (m model) value(key string) []byte {
	if m[key] == "" {
		return nil
	}
	return []byte(m[key])
}

func (m model) sorted(yield func(Entry, error) bool) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if !yield(Entry{key, m.value(key)}, nil) {
			return
		}
	}
}

func (m model) with(edits model) model {
	out := model{}
	maps.Copy(out, m)
	maps.Copy(out, edits)
	maps.DeleteFunc(out, func(_, v string) bool { return v == "" })
	return out
}

var ctx = context.Background()

func (m *memory) apply(t check.T, root digest.ID, edits model) digest.ID {
	return check.Value(m.Apply(ctx, m, root, edits.sorted))(t)
}

// world draws keys and edits. With its longest keys a node holds three or four
// items, so a few hundred entries make a tree five levels tall.
type world struct {
	*rapid.T
	pad string
}

const keySpace = 500

func newWorld(t *rapid.T) world {
	return world{t, strings.Repeat("x", rapid.SampledFrom([]int{0, 150, 1000, 1900}).Draw(t, "padding"))}
}

func (w world) key(i int) string { return fmt.Sprintf("%03d%s", i, w.pad) }

// edits draws runs of puts and removals, from single keys to everything.
func (w world) edits() model {
	edits := model{}
	for range rapid.IntRange(0, 4).Draw(w.T, "runs") {
		start := rapid.IntRange(0, keySpace).Draw(w.T, "start")
		length := rapid.SampledFrom([]int{1, 2, 7, 40, 200, keySpace}).Draw(w.T, "length")
		step := rapid.SampledFrom([]int{1, 1, 3, 17}).Draw(w.T, "step")
		value := rapid.SampledFrom([]string{"", "", "a", "b", strings.Repeat("c", 300), strings.Repeat("d", 5000)}).Draw(w.T, "value")
		for i := start; i < min(start+length, keySpace); i += step {
			edits[w.key(i)] = value
		}
	}
	return edits
}

func (w world) filled() model {
	full := model{}
	for i := range rapid.SampledFrom([]int{0, 30, keySpace, keySpace}).Draw(w.T, "size") {
		full[w.key(i)] = "initial"
	}
	return full.with(w.edits())
}

func (w world) bounds() Range {
	lo, hi := w.key(rapid.IntRange(0, keySpace).Draw(w.T, "lo")), w.key(rapid.IntRange(0, keySpace).Draw(w.T, "hi"))
	return rapid.SampledFrom([]Range{{}, {lo, hi}, {Lo: lo}, Prefix(lo[:2]), Only(lo)}).Draw(w.T, "range")
}

func TestEqualsASortedMapWhateverTheEditOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, m := newWorld(t), newMemory()
		want := w.filled()
		root := m.apply(t, digest.ID{}, want)
		for range 4 {
			edits := w.edits()
			root, want = m.apply(t, root, edits), want.with(edits)
			check.Equal(t, root, newMemory().apply(t, digest.ID{}, want))
			check.Equal(t, check.Value(m.Len(ctx, root))(t), int64(len(want)))

			r := w.bounds()
			inRange := slices.DeleteFunc(check.Value(check.Collect(want.sorted))(t), func(e Entry) bool { return !r.Contains(e.Key) })
			got := check.Value(check.Collect(m.Scan(ctx, root, r)))(t)
			check.Equal(t, append([]Entry{}, got...), append([]Entry{}, inRange...))
			for _, key := range []string{r.Lo, r.Hi, w.key(0), w.key(keySpace - 1)} {
				check.Equal(t, check.Value(m.Get(ctx, root, key))(t), want.value(key))
			}
		}
	})
}

func TestDiffEqualsANaiveOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, m := newWorld(t), newMemory()
		from := w.filled()
		to, r := from.with(w.edits()), w.bounds()
		var want []Change
		for i := range keySpace {
			if key := w.key(i); from[key] != to[key] && r.Contains(key) {
				want = append(want, Change{key, from.value(key), to.value(key)})
			}
		}
		got := m.Diff(ctx, m.apply(t, digest.ID{}, from), m.apply(t, digest.ID{}, to), r)
		check.Equal(t, check.Value(check.Collect(got))(t), want)
	})
}

func TestMergeEqualsANaiveOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, m := newWorld(t), newMemory()
		base := w.filled()
		common := base.with(w.edits())
		source, dest := common.with(w.edits()), common.with(w.edits())
		want := model{}
		for i := range keySpace {
			key := w.key(i)
			switch b, s, d := base[key], source[key], dest[key]; {
			case s == b || s == d:
				want[key] = d
			case d == b:
				want[key] = s
			default:
				want[key] = fmt.Sprintf("%.1s|%.1s|%.1s", b, s, d)
			}
		}
		build := func(entries model) digest.ID { return m.apply(t, digest.ID{}, entries) }
		got, err := m.Merge(ctx, m, build(base), build(source), build(dest), func(_ string, b, s, d []byte) ([]byte, error) {
			return fmt.Appendf(nil, "%.1s|%.1s|%.1s", b, s, d), nil
		})
		check.OK(t, err)
		check.Value(check.Collect(m.Scan(ctx, got, Range{})))(t) // every node was stored
		check.Equal(t, got, build(want))
	})
}

func files(dir string, n int) model {
	m := model{}
	for i := range n {
		m[fmt.Sprintf("%s/part-%06d.parquet", dir, i)] = fmt.Sprintf("%080d", i)
	}
	return m
}

func TestCostFollowsTheChangeNotTheSize(t *testing.T) {
	m := newMemory()
	base := m.apply(t, digest.ID{}, files("a", 50000).with(files("c", 50000)))
	cost := func(name string, reads, writes int, op func()) {
		m.reads, m.writes = 0, 0
		if op(); m.reads > reads || m.writes > writes {
			t.Errorf("%s read %d nodes and wrote %d; want at most %d and %d", name, m.reads, m.writes, reads, writes)
		}
	}
	var dest digest.ID
	cost("one edit", 4, 4, func() { dest = m.apply(t, base, model{"c/part-025000.parquet": "new"}) })
	cost("its diff", 8, 0, func() {
		check.Equal(t, len(check.Value(check.Collect(m.Diff(ctx, base, dest, Range{})))(t)), 1)
	})
	cost("a diff of another folder", 4, 0, func() { // each side's root, and its child that has parts of both folders
		check.Equal(t, check.Value(check.Collect(m.Diff(ctx, base, dest, Prefix("a/"))))(t), nil)
	})
	source := m.apply(t, base, files("b", 50000))
	cost("a merge of 50,000 new entries", 40, 12, func() {
		merged := check.Value(m.Merge(ctx, m, base, source, dest, nil))(t)
		check.Equal(t, check.Value(m.Len(ctx, merged))(t), 150000)
	})
}

// The root id is part of the stored format: it fails if the encoding or the
// rule that splits nodes is changed.
func TestNodesAreStableAndWellSized(t *testing.T) {
	m := newMemory()
	root := m.apply(t, digest.ID{}, files("a", 20000))
	check.Equal(t, root.String(), "262f032d4587291abbd4f15607e0dafa7f761dd193f9284b0a1765c3222ed4ae")
	total := 0
	for _, data := range m.nodes {
		total += len(data)
	}
	if mean := total / len(m.nodes); mean < 5<<10 || mean > 7<<10 {
		t.Errorf("nodes have %d bytes on average", mean)
	}
}

func TestALostNodeIsAnErrorNotAShorterAnswer(t *testing.T) {
	m := newMemory()
	all := files("a", 3000)
	root := m.apply(t, digest.ID{}, all)
	for _, id := range slices.Collect(maps.Keys(m.nodes)) {
		data := m.nodes[id]
		delete(m.nodes, id)
		_, err := check.Collect(m.Scan(ctx, root, Range{}))
		check.Is(t, err, errLost)
		_, err = check.Collect(m.Diff(ctx, root, digest.ID{}, Range{}))
		check.Is(t, err, errLost)
		_, err = m.Apply(ctx, newMemory(), root, all.sorted)
		check.Is(t, err, errLost)
		m.nodes[id] = data
	}
}

func TestBadEditsAreRefused(t *testing.T) {
	for _, edits := range [][]Entry{{{"b", nil}, {"a", nil}}, {{"a", nil}, {"a", nil}}, {{"a", []byte{}}}, {{strings.Repeat("k", MaxKey+1), nil}}} {
		m := newMemory()
		_, err := m.Apply(ctx, m, digest.ID{}, func(yield func(Entry, error) bool) {
			for i := 0; i < len(edits) && yield(edits[i], nil); {
				i++
			}
		})
		check.Kind(t, err, fault.Internal, "out of order")
	}
}

func TestMangledNodesAreRefusedOrSorted(t *testing.T) {
	m := newMemory()
	good := m.nodes[m.apply(t, digest.ID{}, files("a", 5))]
	rng := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		data := slices.Clone(good[:1+rng.IntN(len(good))])
		data[rng.IntN(len(data))] = byte(rng.Uint32())
		n, err := decodeNode(digest.ID{}, data)
		if err != nil {
			check.Kind(t, err, fault.Damaged)
			continue
		}
		for i := 1; i < n.len(); i++ {
			check.Equal(t, n.key(i-1) < n.key(i), true)
		}
	}
}

// bulk is a source that counts its requests.
type bulk struct {
	*memory
	requests int
}

func (b *bulk) Node(ctx context.Context, id digest.ID) ([]byte, error) {
	b.requests++
	return b.memory.Node(ctx, id)
}

func (b *bulk) Nodes(_ context.Context, ids []digest.ID, got func(digest.ID, []byte)) {
	b.requests++
	for _, id := range ids {
		if b.reads++; b.nodes[id] != nil {
			got(id, b.nodes[id])
		}
	}
}

func TestManyNodesAreReadInFewRequests(t *testing.T) {
	m, all, edits := newMemory(), files("a", 100_000), model{"0 before": "new", "z after": "new"}
	base := m.apply(t, digest.ID{}, all)
	for i, key := range slices.Sorted(maps.Keys(all)) {
		if i%200 == 0 {
			edits[key] = strings.Repeat("x", len(all[key]))
		}
	}
	cold := func(name string, op func(*Forest)) {
		m.reads = 0
		op(NewCache(64<<20).Forest(digest.Token{}, m))
		needed, b := m.reads, &bulk{memory: m}
		m.reads = 0
		if op(NewCache(64<<20).Forest(digest.Token{}, b)); b.requests > needed/8 || m.reads > needed+needed/100 {
			t.Errorf("%s read %d nodes in %d requests, and needs %d", name, m.reads, b.requests, needed)
		}
	}
	want := m.apply(t, base, edits)
	cold("scattered edits", func(f *Forest) { check.Equal(t, check.Value(f.Apply(ctx, m, base, edits.sorted))(t), want) })
	cold("a scan", func(f *Forest) {
		check.Equal(t, len(check.Value(check.Collect(f.Scan(ctx, base, Prefix("a/part-05"))))(t)), 10_000)
	})
}
