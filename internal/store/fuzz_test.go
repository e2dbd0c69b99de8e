package store

import (
	"crypto/md5"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/disk"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/kvtest"
	"varve.example/varve/internal/pack"
)

var (
	someTime  = time.UnixMicro(1772366400123456).UTC()
	someToken = digest.Token{1, 15: 2}
	someItem  = Item{ContentKind, digest.Of([]byte("some"))}
	somePack  = packRow{packLive, true, 1, 2, someTime, someToken, 9000, 200, 4, 9000}
)

func FuzzLocation(f *testing.F) {
	check.Fuzz(f, check.Format[location]{
		Decode: func(row []byte) (location, error) {
			l, err := decodeLocation(someItem.ID, row)
			if size := decodeRow(someItem, row).Size; size < 0 {
				return l, fmt.Errorf("it has %d bytes", size)
			}
			return l, err
		},
		Encode: location.encode,
		Seeds: []location{
			{inline: []byte("small")},
			{extents: []extent{{someToken, 0, 1, 5}, {digest.Token{3}, pack.MaxChunks - 2, 2, 1 << 17}}},
			{children: []Content{{someItem.ID, 5 << 30}, {smallID(nil), 0}}},
			{gone: &Epitaph{true, someTime, "a purge"}},
		},
		Bad: []string{
			"", "\x04", "\x03\x01",
			string(location{extents: []extent{{size: math.MaxInt64}, {size: 1}}}.encode()),
			string(location{children: []Content{{Size: math.MaxInt64}, {Size: math.MaxInt64}, {Size: 3}}}.encode()),
		},
	})
}

func FuzzRows(f *testing.F) {
	check.Fuzz(f,
		check.Format[packRow]{
			Decode: func(row []byte) (packRow, error) { return decodePackRow(someToken, row) },
			Encode: packRow.encode,
			Seeds:  []packRow{{state: packWriting}, somePack},
			Bad: []string{
				string(packRow{state: packDeleted}.encode()),
				string(packRow{state: packLive, footerLength: pack.MaxFooter + 1}.encode()),
				string(packRow{state: packLive, size: 1}.encode()),
			},
		},
		check.Format[storeRow]{
			Decode: func(row []byte) (storeRow, error) { return decodeStoreRow(someToken, row) },
			Encode: storeRow.encode,
			Seeds:  []storeRow{{}, {300, true, 299, 7, someTime, "s3://b/p/"}},
		},
		check.Format[Sentence]{
			Decode: func(row []byte) (Sentence, error) { return DecodeSentence(someItem, row) },
			Encode: Sentence.Encode,
			Seeds:  []Sentence{{someItem, 300, someTime, someTime.Add(time.Hour)}},
		},
	)
}

// FuzzScans gives one more row to all that takes a store's rows apart as it scans
// them, which is the only way in which leases, roots and hints are read.
func FuzzScans(f *testing.F) {
	homes := Homes{Own: check.Value(disk.Open(vfs.NewMem(), "store"))(f)}
	sound := kvtest.Rows{}
	s := New(sound, homes, quiet).Open(someToken, "")
	check.OK(f, kv.Update(ctx, sound, func(tx *kv.Txn) error {
		s.setRow(tx, storeRow{epoch: 2, collecting: true})
		s.claim(tx, &lease{id: someToken, packs: map[digest.Token]bool{}, since: 2}, someToken, true)
		tx.Put(s.key(keyspace.Packs, someToken[:]), somePack.encode())
		tx.Put(s.key(keyspace.Manifests, someItem.ID[:]), location{inline: []byte("some")}.encode())
		tx.Put(s.key(keyspace.Roots, someItem.Key()), nil)
		tx.Put(s.sentenceKey(someItem), Sentence{}.Encode())
		tx.Put(s.sampleKey(someItem.ID), someToken[:])
		return nil
	}))
	for key, value := range sound {
		f.Add([]byte(key), value)
		f.Add([]byte(key[:len(key)-1]), value)
		f.Add([]byte(key), value[:len(value)/2])
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		db := maps.Clone(sound)
		db[string(key)] = value
		s, marked := New(db, homes, quiet).Open(someToken, ""), marks{}
		var errs [8]error
		_, errs[0] = check.Collect(s.All(ctx))
		_, errs[1] = check.Collect(s.Packs(ctx))
		_, errs[2] = check.Collect(s.Rows(ctx, ContentKind))
		_, errs[3] = check.Collect(s.Sentences(ctx))
		errs[4] = s.DropHints(ctx, func(digest.Token) (bool, error) { return false, nil })
		if _, errs[5] = (Collection{s: s, epoch: 2}).markRoots(ctx, marked); errs[5] == nil {
			check.Equal(t, marked[someItem], true)
		}
		var leased map[digest.Token]bool
		if leased, _, errs[6] = s.leases(ctx, db); errs[6] == nil {
			check.Equal(t, leased[someToken], true)
		}
		errs[7] = s.Sweep(ctx, time.Now().Add(2*LeaseLifetime))
		for _, err := range errs {
			if kind := fault.KindOf(err); err != nil && kind != fault.NotFound && kind != fault.Misconfigured {
				check.Kind(t, err, fault.Damaged)
			}
		}
	})
}

// FuzzSum checks an object against any Sum. One that is not its own must never vouch for it.
func FuzzSum(f *testing.F) {
	b, data := check.Value(disk.Open(vfs.NewMem(), "store"))(f), check.Noise(1, 10)
	check.OK(f, bucket.Put(ctx, b, "object", data, bucket.Replace))
	object := check.Value(b.Stat(ctx, "object"))(f)
	part := func(from, to int) Plain {
		sum := md5.Sum(data[from:to])
		return Plain{Size: int64(to - from), Sum: string(sum[:])}
	}
	most := append(slices.Repeat([]Plain{part(0, 0)}, maxJoined-1), part(0, 10))
	for _, sum := range []string{part(0, 10).Sum, sumOfParts([]Plain{part(0, 4), part(4, 8), part(8, 10), part(10, 10)}), sumOfParts(most)} {
		check.Equal(f, check.Value(hasSum(ctx, b, object, sum))(f), true)
		f.Add(sum)
	}
	for _, run := range [][2]int64{{0, 10}, {math.MaxInt64, 0}, {math.MaxInt64, 10}} { // endless ones
		w := make(codec.Writer, md5.Size)
		w.Uint(run[0])
		w.Uint(run[1])
		f.Add(string(w))
	}
	other := append([]byte{^data[0]}, data[1:]...)
	check.OK(f, bucket.Put(ctx, b, "other", other, bucket.Replace))
	changed := check.Value(b.Stat(ctx, "other"))(f)
	f.Fuzz(func(t *testing.T, sum string) {
		for _, o := range []bucket.Object{object, changed} {
			if sound, err := hasSum(ctx, b, o, sum); err != nil {
				check.Is(t, err, bucket.ErrChanged)
			} else if sound && o.Key == changed.Key {
				t.Fatalf("%x vouches for other bytes", sum)
			}
		}
	})
}
