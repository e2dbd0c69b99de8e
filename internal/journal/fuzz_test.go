package journal

import (
	"bytes"
	"context"
	"crypto/sha256"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/kvtest"
)

var (
	ctx     = context.Background()
	changes = kv.Batch{
		Clears: []kv.Range{keyspace.Reflog.Prefix([]byte("branch"))},
		Writes: []kv.Pair{{Key: []byte("Bgone")}, {Key: []byte("Bmain"), Value: []byte("head")}, {Key: []byte("Tv1"), Value: []byte{}}},
	}
)

// segment is all that a segment, a checkpoint or a backup says.
type segment struct {
	attempt digest.Token
	kv.Batch
}

func (s segment) encode() []byte {
	var out bytes.Buffer
	check.Must(file{number: 7, attempt: s.attempt}.encode(&out, s.Clears, func(yield func(kv.Pair, error) bool) {
		for i := 0; i < len(s.Writes) && yield(s.Writes[i], nil); {
			i++
		}
	}))
	return out.Bytes()
}

func decodeSegment(data []byte) (s segment, _ error) {
	f := file{number: 7}
	err := f.decode(bytes.NewReader(data), "the segment", func(b *kv.Batch) error {
		s.Clears, s.Writes = append(s.Clears, b.Clears...), append(s.Writes, b.Writes...)
		return nil
	})
	s.attempt = f.attempt
	return s, err
}

var segments = []segment{{}, {digest.Token{1}, changes}}

func FuzzStream(f *testing.F) {
	// A few bytes of zstd can hold the longest record.
	check.Fuzz(f, check.Format[segment]{Decode: decodeSegment, Encode: segment.encode, Seeds: segments, Spare: 4 * maxRecord})
}

// FuzzFrames is FuzzStream behind the compression and a checksum that matches.
func FuzzFrames(f *testing.F) {
	zip := check.Value(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(64<<10)))(f)
	unzip := check.Value(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)))(f)
	defer unzip.Close()
	frames := func(s segment) []byte {
		all := check.Must(unzip.DecodeAll(s.encode(), nil))
		return all[:len(all)-sha256.Size]
	}
	long := segment{Batch: kv.Batch{Writes: []kv.Pair{{Key: []byte("Clong"), Value: check.Noise(1, 2<<20)}}}} // it is read in steps
	check.Equal(f, check.Value(decodeSegment(long.encode()))(f), long)
	check.Fuzz(f, check.Format[segment]{
		Decode: func(data []byte) (segment, error) {
			sum := sha256.Sum256(data)
			return decodeSegment(zip.EncodeAll(slices.Concat(data, sum[:]), nil))
		},
		Encode: frames,
		Seeds:  segments,
		Bad: []string{
			"\x00\x00\x00\x04",                         // 64 MiB that are not there
			"\x05\x00\x00\x00VRVJ\x07\x00\x00\x00\x00", // no attempt
			string(frames(segment{Batch: kv.Batch{Writes: []kv.Pair{{Value: []byte("no key")}}}})),
		},
	})
}

func FuzzRows(f *testing.F) {
	note := func(o outbox) []byte {
		b := kv.Batch{Clears: o.clears}
		for _, key := range o.keys {
			b.Delete(key)
		}
		if noted, weight := withNote(&b); weight > 0 {
			return noted.Writes[len(b.Writes)].Value
		}
		return []byte{0, 0}
	}
	check.Fuzz(f,
		check.Format[head]{
			Decode: func(row []byte) (head, error) {
				h, _, err := readHead(ctx, kvtest.Rows{string(keyspace.Journal.Key()): row})
				return h, err
			},
			Encode: head.encode,
			Seeds:  []head{{}, {1200, digest.Token{1}, 1000, 1 << 20, 1 << 40}},
		},
		check.Format[outbox]{
			Decode: func(row []byte) (outbox, error) {
				o, err := readOutbox(ctx, kvtest.Rows{string(keyspace.Outbox.Key([]byte{1})): row})
				return outbox{clears: o.clears, keys: o.keys}, err // the weight is of values that the row lacks
			},
			Encode: note,
			Seeds:  []outbox{{clears: changes.Clears, keys: [][]byte{[]byte("Bmain"), []byte("Tv1")}}},
			Bad:    []string{"\x01\x00\x00", "\x01\x00\x01a", "\x01\x01\x00\x01z"}, // outside the journaled tables
		},
	)
}
