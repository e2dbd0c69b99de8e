package audit

import (
	"maps"
	"math"
	"net/netip"
	"slices"
	"testing"
	"time"

	"varve.example/varve/internal/call"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/kvtest"
)

func FuzzEvent(f *testing.F) {
	// The input is the key, as a field, and then the row.
	join := func(key, row []byte) (w codec.Writer) {
		w.Bytes(key)
		w.Raw(row)
		return w
	}
	encode := func(e Event) []byte {
		class := e.class()
		if e.Refused {
			class = refusals
		}
		by := call.Info{User: e.User, KeyID: e.KeyID, Protocol: e.Protocol, ID: e.RequestID}
		by.Address, _ = netip.ParseAddr(e.Address)
		return join(keyspace.Audit.Key([]byte{class}, keyspace.NewestFirst(e.Time), []byte("rand")), e.encode(&by, e.Commit))
	}
	at, bare := time.UnixMicro(1772366400123456).UTC(), new(Event).encode(&call.Info{}, digest.ID{})
	check.Fuzz(f, check.Format[Event]{
		Decode: func(data []byte) (Event, error) {
			r := codec.NewReader(data[:min(len(data), maxText)]) // as longer fields are clipped
			e, err := decode(kv.Pair{Key: r.Bytes(), Value: r.Rest()})
			if address, _ := netip.ParseAddr(e.Address); !address.IsValid() || address.String() != e.Address {
				e.Address = "" // no request has it
			}
			return e, err
		},
		Encode: encode,
		Seeds: []Event{
			{Time: at, Refused: true},
			{"commit", "lake", "main", []string{"a", "b"}, "detail", at, false, "ana", "key", "10.0.0.1", "s3", "request", digest.ID{1}},
		},
		Bad: []string{
			string(join([]byte("xo\x01"), bare)),
			string(join([]byte("xo\x80before 1970"), bare)),
			string(join([]byte("xo\x7fa cut short"), append(slices.Clone(bare[:len(bare)-1]), 1, 1))),
		},
	})
}

// FuzzSizes trims a class by a row of sizes, which must cost no other row.
func FuzzSizes(f *testing.F) {
	sizes := string(keyspace.AuditSizes.Key([]byte{objects}))
	others, events := kvtest.Rows{"Rlake": {1}, string(newKey(history)): {2}, string(newKey(refusals)): {3}}, kvtest.Rows{}
	for i := range int64(5) {
		events[string(keyspace.Audit.Key([]byte{objects}, keyspace.NewestFirst(time.Unix(i, 0)), []byte("rand")))] = make([]byte, 20)
	}
	check.OK(f, NewLog(events, nil).trim(ana, objects, 1000))
	f.Add(events[sizes], uint16(1000))
	f.Add(events[sizes], uint16(100))
	f.Add([]byte("\x01A\x7f"), uint16(100)) // a stretch that starts before the repositories
	f.Fuzz(func(t *testing.T, row []byte, budget uint16) {
		db := maps.Clone(events)
		maps.Copy(db, others)
		db[sizes] = row
		l := NewLog(db, nil)
		if err := l.trim(ana, objects, int64(budget)); err != nil {
			check.Kind(t, err, fault.Damaged)
			return
		}
		kept := db[sizes]
		check.OK(t, l.trim(ana, objects, math.MaxInt64))
		if len(kept) > 0 && len(db[sizes]) == 0 {
			t.Fatalf("the sizes %x were lost", kept)
		}
		for key, value := range others {
			check.Equal(t, db[key], value)
		}
	})
}
