package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/disk"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/pebblekv"
)

var (
	ctx   = context.Background()
	quiet = slog.New(slog.DiscardHandler)
)

type fixture struct {
	*testing.T
	Store
	reads *atomic.Int64 // of the bucket
}

type countingBucket struct {
	bucket.Bucket
	reads *atomic.Int64
}

func (b countingBucket) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	b.reads.Add(1)
	return b.Bucket.Open(ctx, key, offset, length)
}

func setup(t *testing.T) fixture {
	t.Parallel()
	db := check.Value(pebblekv.Open(vfs.NewMem(), "kv", quiet))(t)
	t.Cleanup(func() { check.OK(t, db.Close()) })
	b := countingBucket{check.Value(disk.Open(vfs.Default, t.TempDir()))(t), &atomic.Int64{}}
	return fixture{t, New(db, Homes{Own: b}, quiet).Open(digest.Token{}, ""), b.reads}.another()
}

// another returns a new store in the same database and bucket.
func (f fixture) another() fixture {
	check.OK(f, kv.Update(ctx, f.db, func(tx *kv.Txn) error {
		f.id = Create(tx, "")
		return nil
	}))
	return f
}

func (f fixture) draft(data []byte, like Content) (*Draft, Content) {
	f.Helper()
	d := f.NewDraft()
	w := check.Value(d.Write(ctx, bytes.NewReader(data), func() (Hint, error) { return Hint{Content: like}, nil }))(f)
	check.Equal(f, w.MD5, md5.Sum(data))
	check.OK(f, d.Finish(ctx))
	return d, w.Content
}

func (f fixture) publish(d *Draft) error {
	defer d.Close(ctx)
	return kv.Update(ctx, f.db, func(tx *kv.Txn) error { return d.Publish(ctx, tx) })
}

func (f fixture) write(data []byte, like Content) Content {
	f.Helper()
	d, c := f.draft(data, like)
	check.OK(f, f.publish(d))
	f.holds(c, data)
	return c
}

func (f fixture) holds(c Content, data []byte) {
	f.Helper()
	var out bytes.Buffer
	check.OK(f, f.Read(ctx, &out, c, 0, c.Size))
	if !bytes.Equal(out.Bytes(), data) {
		f.Fatalf("read %d bytes that differ from the %d written", out.Len(), len(data))
	}
}

func (f fixture) objects() []bucket.Object {
	return check.Value(check.Collect(f.home.List(ctx, "")))(f)
}

// growth returns the bytes that fn adds to the bucket.
func (f fixture) growth(fn func()) (n int64) {
	for _, o := range f.objects() {
		n -= o.Size
	}
	fn()
	for _, o := range f.objects() {
		n += o.Size
	}
	return n
}

func (f fixture) atMost(what string, got, limit int64) {
	f.Helper()
	if got > limit {
		f.Errorf("%s: %d, want at most %d", what, got, limit)
	}
}

func (f fixture) rows(table keyspace.Table) []kv.Pair {
	return check.Value(check.Collect(f.db.Scan(ctx, table.Prefix())))(f)
}

func (f fixture) packOf(c Content) digest.Token {
	return check.Value(f.location(ctx, keyspace.Manifests, "content", c.ID))(f).extents[0].pack
}

func text(n int) []byte {
	var out []byte
	for i := 0; len(out) < n; i++ {
		out = fmt.Appendf(out, "%d,customer-%d,2026-03-%02d,%d.%02d\n", i, i*7919%5000, i%28+1, i*31%997, i%100)
	}
	return out[:n]
}

func TestAnyRangeOfAnySizeReadsBack(t *testing.T) {
	f, rng := setup(t), rand.New(rand.NewPCG(1, 1))
	for _, size := range []int{0, 1, maxSmall, maxSmall + 1, 300_000, writeWindow - 1, writeWindow, writeWindow + 1, 13 << 20} {
		for _, data := range [][]byte{check.Noise(byte(size), size), text(size), make([]byte, size)} {
			c := f.write(data, Content{})
			for range 8 {
				offset := rng.IntN(size + 1)
				length := rng.IntN(size - offset + 1)
				var out bytes.Buffer
				check.OK(t, f.Read(ctx, &out, c, int64(offset), int64(length)))
				check.Equal(t, bytes.Equal(out.Bytes(), data[offset:][:length]), true)
			}
		}
	}
	check.Equal(t, f.rows(keyspace.Leases), nil)
}

// These ids are part of the stored format, and must not depend on how the bytes arrive.
func TestContentIDsAreStable(t *testing.T) {
	f := setup(t)
	for size, want := range map[int]string{100: "394bde5dfea4aa27f8f0ba17bf44b86e4d2a5173e0e5c18b25e99f2c075fcca2", 5 << 20: "60761d5b4bab554ce26839253211891036e710454a2cc979643cfcb3534d1a51"} {
		d := f.NewDraft()
		w := check.Value(d.Write(ctx, iotest.HalfReader(bytes.NewReader(check.Noise(1, size))), nil))(t)
		d.Close(ctx)
		if w.ID.String() != want {
			t.Errorf("%d bytes have the id %s, want %s", size, w.ID, want)
		}
	}
}

func TestEightBytesInsertedInto256MiBAddUnderOnePercent(t *testing.T) {
	f, data := setup(t), check.Noise(1, 256<<20+8)[:256<<20]
	first := f.write(data, Content{})
	f.atMost("growth for the same bytes", f.growth(func() { f.write(data, Content{}) }), 0)
	data = slices.Insert(data, 100<<20, []byte("inserted")...)
	f.atMost("growth for an insertion", f.growth(func() { f.write(data, first) }), 300<<10)
}

func TestALongStreamIsPaged(t *testing.T) {
	f := setup(t)
	block, d := check.Noise(1, 1<<20), f.NewDraft()
	var blocks []io.Reader
	for range 300 {
		blocks = append(blocks, bytes.NewReader(block))
	}
	w := check.Value(d.Write(ctx, io.MultiReader(blocks...), nil))(t)
	check.OK(t, d.Finish(ctx))
	check.OK(t, f.publish(d))
	pages := check.Value(f.Parts(ctx, w.Content))(t)
	check.Equal(t, len(pages), 2)
	f.atMost("stored bytes of one block repeated", f.objects()[0].Size, 2<<20)
	var out bytes.Buffer
	start := pages[0].Size>>20<<20 - 1<<20
	check.OK(t, f.Read(ctx, &out, w.Content, start, 3<<20))
	check.Equal(t, bytes.Equal(out.Bytes(), bytes.Repeat(block, 3)), true)
}

func TestDuplicatesAreFoundWithoutAHintButOnlyInTheirStore(t *testing.T) {
	f, data := setup(t), check.Noise(2, 24<<20)
	f.write(data, Content{})
	shifted := slices.Concat(check.Noise(3, 1000), data[3<<20:])
	f.atMost("growth for a file that shares most of another", f.growth(func() { f.write(shifted, Content{}) }), 5<<20)
	other := f.another()
	f.atMost("bytes shared between stores", int64(len(data))-f.growth(func() { other.write(data, Content{}) }), 0)
	f.atMost("growth for text", f.growth(func() { f.write(text(8<<20), Content{}) }), 4<<20)
}

func TestManyEditsDoNotFragmentReads(t *testing.T) {
	f, data, rng := setup(t), check.Noise(4, 8<<20), rand.New(rand.NewPCG(2, 2))
	c := f.write(data, Content{})
	const edits = 60
	growth := f.growth(func() {
		for range edits {
			data[rng.IntN(len(data))]++
			c = f.write(data, c)
		}
	})
	f.atMost("growth per edit", growth/edits, 256<<10)
	f.reads.Store(0)
	f.holds(c, data)
	f.atMost("requests to read 8 MiB", f.reads.Load(), 40)
}

func TestAFailedWriteLeavesNoTrace(t *testing.T) {
	f := setup(t)
	for _, size := range []int{10, 70 << 20} {
		d := f.NewDraft()
		_, err := d.Write(ctx, io.MultiReader(bytes.NewReader(check.Noise(5, size)), iotest.ErrReader(io.ErrUnexpectedEOF)), nil)
		check.Is(t, err, io.ErrUnexpectedEOF)
		d.Close(ctx)
	}
	abandoned, _ := f.draft(check.Noise(6, 1<<20), Content{})
	check.OK(t, f.Sweep(ctx, time.Now()))
	check.Equal(t, len(f.objects()), 1) // its lease has not ended
	check.OK(t, f.Sweep(ctx, time.Now().Add(2*LeaseLifetime)))
	check.Is(t, f.publish(abandoned), errPackLost)
	check.Equal(t, f.objects(), nil)
	for _, table := range []keyspace.Table{keyspace.Packs, keyspace.Leases, keyspace.Manifests, keyspace.Samples} {
		check.Equal(t, f.rows(table), nil)
	}
}

func TestDamageIsAnErrorAndUploadingAgainHealsIt(t *testing.T) {
	f := setup(t)
	for i, damage := range []func([]byte) []byte{
		func(pack []byte) []byte { pack[len(pack)*3/4] ^= 1; return pack },
		func(pack []byte) []byte { pack[len(pack)-20] ^= 1; return pack },
		func(pack []byte) []byte { return pack[:len(pack)/2] },
		nil,
	} {
		data := check.Noise(byte(i), 6<<20)
		d, c := f.draft(data, Content{})
		check.OK(t, f.publish(d))
		key := f.objectKey(f.packOf(c))
		if damage == nil {
			check.OK(t, f.home.Delete(ctx, key))
		} else {
			check.OK(t, bucket.Put(ctx, f.home, key, damage(check.Value(bucket.Get(ctx, f.home, key, -1))(t)), bucket.Replace))
		}
		var out bytes.Buffer
		check.Kind(t, f.Read(ctx, &out, c, 0, c.Size), fault.Damaged, f.packOf(c).String())
		check.Equal(t, bytes.HasPrefix(data, out.Bytes()), true)
		check.Equal(t, f.write(data, c), c)
	}
}

func TestAWrongRowIsAnError(t *testing.T) {
	f := setup(t)
	for _, size := range []int{100, 1 << 20} {
		a, b := f.write(check.Noise(1, size), Content{}), f.write(check.Noise(2, size), Content{})
		row := check.Value(f.db.Get(ctx, f.key(keyspace.Manifests, b.ID[:])))(t)
		var swap kv.Batch
		swap.Put(f.key(keyspace.Manifests, a.ID[:]), row)
		swap.Put(f.key(keyspace.Nodes, a.ID[:]), row)
		check.OK(t, f.db.Apply(ctx, &swap))
		var out bytes.Buffer
		f.kept.Clear()
		check.Kind(t, f.Read(ctx, &out, a, 0, a.Size), fault.Damaged, a.ID.String())
		check.Equal(t, out.Len(), 0)
		_, err := f.Node(ctx, a.ID)
		check.Kind(t, err, fault.Damaged, a.ID.String())
	}
}

func TestJoinReadsNothing(t *testing.T) {
	f := setup(t)
	pieces := [][]byte{check.Noise(1, 5<<20), nil, []byte("small"), check.Noise(2, 100_000)}
	var parts []Content
	for _, p := range pieces {
		parts = append(parts, f.write(p, Content{}))
	}
	f.reads.Store(0)
	var whole Content
	check.OK(t, kv.Update(ctx, f.db, func(tx *kv.Txn) (err error) {
		whole, err = f.Join(ctx, tx, parts)
		return err
	}))
	check.Equal(t, f.reads.Load(), 0)
	f.holds(whole, slices.Concat(pieces...))
}

func TestADraftOfAnySizeHoldsLittleAndSpillsTheRest(t *testing.T) {
	f := setup(t)
	for seed, count := range []int{10, 500, 4000} { // through the database, through a pack, flushed
		d, nodes := f.NewDraft(), slices.Collect(slices.Chunk(check.Noise(byte(seed), count*6000), 6000))
		for _, n := range nodes {
			check.OK(t, d.PutNode(ctx, digest.Of(n), n))
			f.atMost("pending bytes", int64(d.size), maxPending)
		}
		rollback := d.Savepoint()
		check.OK(t, d.PutNode(ctx, digest.Of([]byte("dropped")), []byte("dropped")))
		rollback()
		check.OK(t, d.Finish(ctx))
		check.OK(t, f.publish(d))
		check.Equal(t, f.objects() == nil, count == 10)
		small := f.write([]byte{byte(seed)}, Content{})
		for range 2 {
			for _, n := range nodes {
				check.Equal(t, check.Value(f.Node(ctx, digest.Of(n)))(t), n)
			}
			f.holds(small, []byte{byte(seed)})
			check.Value(f.Spill(ctx, f.db, f.db.Scan(ctx, keyspace.AllJournaled())))(t)
		}
	}
	rows := append(f.rows(keyspace.Nodes), f.rows(keyspace.Manifests)...)
	check.Equal(t, len(rows), 4510+3)
	check.Equal(t, slices.ContainsFunc(rows, func(row kv.Pair) bool { return isInline(row.Value) }), false)
}

// Each case starts with a pack that marking will not reach.
type marks map[Item]bool

func (m marks) Mark(_ context.Context, root Item) error { m[root] = true; return nil }
func (m marks) Marked(it Item) (bool, error)            { return m[it], nil }

func TestCollectionSparesWhatWritersRelyOn(t *testing.T) {
	f := setup(t)
	begin := func() Collection { return check.Value(f.BeginCollection(ctx, time.Now()))(t) }
	condemns := func(c Collection, of Content) bool {
		packs := check.Value(check.Collect(f.Packs(ctx)))(t)
		p := packs[slices.IndexFunc(packs, func(p Pack) bool { return p.ID == f.packOf(of) })]
		return check.Value(c.Decide(ctx, []Verdict{{p, Condemn}}))(t)[0]
	}
	data := check.Noise(1, 1<<20)
	dead := f.write(data, Content{})

	matched, _ := f.draft(data, Content{})
	check.Equal(t, condemns(begin(), dead), false) // leased before the epoch
	check.OK(t, f.publish(matched))

	run := begin()
	f.write(data, Content{})
	check.Equal(t, condemns(run, dead), false) // stamped in the epoch

	item := Item{ContentKind, dead.ID}
	removes := func(c Collection) bool {
		return len(check.Value(c.Remove(ctx, []Removal{{Item: item}}, marks{}))(t)) > 0
	}
	check.OK(t, run.Judge(ctx, []Sentence{{Item: item}}, nil))
	check.Equal(t, removes(run), false) // condemned by itself
	run = begin()
	check.OK(t, kv.Update(ctx, f.db, func(tx *kv.Txn) error { return f.Keep(ctx, tx, item) }))
	check.Equal(t, removes(run), false) // referred to since the epoch rose
	run = begin()
	f.write(data, Content{})
	check.Equal(t, removes(run), false) // stored again

	// A batch that was prepared before the epoch rose must be prepared again.
	late := check.Value(kv.Begin(ctx, f.db))(t)
	check.OK(t, f.Keep(ctx, late))
	newer := begin()
	check.Is(t, late.Commit(ctx), kv.ErrConflict)
	check.Is(t, run.End(ctx), ErrSuperseded)

	// A writer whose lease ran out fails; it does not publish a reference to nothing.
	slow, _ := f.draft(data, Content{})
	check.OK(t, f.Sweep(ctx, time.Now().Add(2*LeaseLifetime)))
	check.OK(t, newer.End(ctx))
	old := f.packOf(dead)
	check.Equal(t, condemns(begin(), dead), true)
	check.Equal(t, errors.Is(f.publish(slow), errPackLost), true)

	f.holds(dead, data) // condemned is still readable, but is never matched
	f.write(data, dead)
	check.Equal(t, f.packOf(dead) != old, true)
}

func TestASmallContentIsReadOnceButNotAfterItsRemoval(t *testing.T) {
	f, data := setup(t), check.Noise(1, 1000)
	d, c := f.draft(data, Content{})
	check.OK(t, cmp.Or(d.packInline(ctx), d.closePack(), f.publish(d)))
	read := func() error {
		var out bytes.Buffer
		err := f.Read(ctx, &out, c, 10, 100)
		check.Equal(t, bytes.Equal(out.Bytes(), data[10:110]), err == nil)
		return err
	}
	check.OK(t, f.Read(Passing(ctx), io.Discard, c, 0, c.Size))
	passed := f.reads.Load()
	check.OK(t, read())
	first := f.reads.Load()
	check.OK(t, read())
	check.Equal(t, []bool{first > passed, f.reads.Load() == first}, []bool{true, true})

	check.Value(f.EndPurge(ctx, 1))(t)
	check.OK(t, read())
	check.Equal(t, f.reads.Load() > first, true)

	check.OK(t, f.db.Apply(ctx, &kv.Batch{Writes: []kv.Pair{{Key: f.key(keyspace.Manifests, c.ID[:])}}}))
	check.OK(t, New(f.db, f.homes, quiet).Open(f.id, "").Bury(ctx, c.ID, Epitaph{Reason: "another server"}))
	check.Kind(t, read(), fault.Gone, "another server")
}

func TestAShortFileIsMatchedWithoutAHintWhicheverEndHasChanged(t *testing.T) {
	const size = 1 << 20 // too short for most to have a chunk that is sampled by its hash
	f := setup(t)
	for seed := range byte(8) {
		for _, at := range []int{8 << 10, size - 8<<10} {
			f, data := f.another(), check.Noise(seed, size)
			f.write(data, Content{})
			data[at]++
			f.atMost(fmt.Sprint("growth for an edit at ", at, " with seed ", seed), f.growth(func() { f.write(data, Content{}) }), size/3)
		}
	}
}
