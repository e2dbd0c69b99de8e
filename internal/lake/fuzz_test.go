package lake

import (
	"bytes"
	"context"
	"io"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/disk"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/journal"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/kvtest"
)

var (
	someMarker = marker{FormatVersion, digest.Token{1}.String()}
	orTooNew   = []fault.Kind{fault.Damaged, fault.Unsupported}
)

// oneObject is a bucket in which every key has the same bytes.
type oneObject struct {
	bucket.Bucket
	data []byte
}

func (b oneObject) Open(context.Context, string, int64, int64) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(b.data)), nil
}

func FuzzMarker(f *testing.F) {
	check.Fuzz(f, check.Format[*marker]{
		Decode: func(data []byte) (*marker, error) { return readMarker(ctx, oneObject{data: data}) },
		Encode: (*marker).encode,
		Seeds:  []*marker{&someMarker},
		Bad:    []string{"", "null", `{"format":1}`, `{"format":2,"lake":{}}`},
		Kinds:  orTooNew,
	})
}

func FuzzRows(f *testing.F) {
	check.Fuzz(f,
		check.Format[*formatRow]{
			Decode: decodeFormat,
			Encode: (*formatRow).encode,
			Seeds:  []*formatRow{{someMarker, false}, {someMarker, true}},
			Bad:    []string{"\x81\x00\x01a\x00", "\x00\x01a\x00", "\x01\x00\x00"}, // a padded number, no version, no lake
			Kinds:  orTooNew,
		},
		check.Format[leaderRow]{
			Decode: decodeLeader,
			Encode: leaderRow.encode,
			Seeds:  []leaderRow{{}, {digest.Token{1}, 300, 1 << 20, true, "the bucket is down"}},
			Bad:    []string{"short"},
		},
	)
}

// FuzzBackup checks a sound stream of a format row, a position and one more row.
func FuzzBackup(f *testing.F) {
	empty := check.Value(disk.Open(vfs.NewMem(), "store"))(f)
	format := (&formatRow{someMarker, true}).encode()
	position := check.Value(journal.New(kvtest.Rows{}, empty, byHand, nil).Position(ctx))(f).Value
	f.Add(format, position, []byte("aana"), []byte("user"))
	f.Add(format, position, []byte{}, []byte("no key"))
	f.Add(format, position[1:], []byte("aana"), []byte("user"))
	f.Fuzz(func(t *testing.T, gotFormat, gotPosition, key, value []byte) {
		var backup bytes.Buffer
		check.OK(t, journal.WriteRows(&backup, func(yield func(kv.Pair, error) bool) {
			_ = yield(kv.Pair{Key: key, Value: value}, nil) &&
				yield(kv.Pair{Key: keyspace.Format.Key(), Value: gotFormat}, nil) &&
				yield(kv.Pair{Key: keyspace.Journal.Key(), Value: gotPosition}, nil)
		}))
		err := checkBackup(ctx, bytes.NewReader(backup.Bytes()), empty, &someMarker)
		switch row, formatErr := decodeFormat(gotFormat); {
		case len(key) == 0:
			check.Kind(t, err, fault.Damaged)
		case formatErr != nil:
			check.Kind(t, err, fault.KindOf(formatErr))
		case row.Lake != someMarker.Lake:
			check.Kind(t, err, fault.Internal, "another installation")
		case len(gotPosition) != len(position):
			check.Kind(t, err, fault.Damaged)
		case !bytes.Equal(gotPosition, position):
			check.Kind(t, err, fault.Internal, "older than the backup")
		default:
			check.OK(t, err)
		}
	})
}
