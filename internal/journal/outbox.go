package journal

import (
	"bytes"
	"context"
	"slices"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// keyWeight is what a changed key adds to the backlog beside its value.
const keyWeight = 256

// withNote returns b with an outbox row as its last write, or b itself if it
// changes no journaled table. The row is
//
//	uint weight | uint count | (bytes lo | bytes hi) of each cleared range | bytes key...
//
// under a key that starts with the time, which keeps new rows clear of the
// tombstones of old ones. Nothing depends on its order.
func withNote(b *kv.Batch) (_ *kv.Batch, weight int64) {
	var cleared int64
	var body codec.Writer
	for _, r := range b.Clears {
		if keyspace.Journaled(r.Lo) {
			body.Bytes(r.Lo)
			body.Bytes(r.Hi)
			cleared, weight = cleared+1, weight+keyWeight
		}
	}
	for _, row := range b.Writes {
		if keyspace.Journaled(row.Key) {
			body.Bytes(row.Key)
			weight += keyWeight + int64(len(row.Value))
		}
	}
	if weight == 0 {
		return b, 0
	}
	note := make(codec.Writer, 0, len(body)+16)
	note.Uint(weight)
	note.Uint(cleared)
	note.Raw(body)
	unique := digest.NewToken()
	out := *b
	out.Writes = append(slices.Clip(b.Writes), kv.Pair{
		Key:   keyspace.Outbox.Key(keyspace.Ordered(time.Now().UnixMicro()), unique[:]),
		Value: note,
	})
	return &out, weight
}

// outbox is what a snapshot's outbox rows say, taken together.
type outbox struct {
	rows   [][]byte // their own keys
	weight int64
	clears []kv.Range
	keys   [][]byte // sorted, each once
}

func readKey(r *codec.Reader) []byte {
	key := r.Bytes()
	if !keyspace.Journaled(key) {
		r.Fail("it has a key that is not journaled")
	}
	return key
}

func readOutbox(ctx context.Context, snap kv.Reader) (o outbox, err error) {
	for row, err := range snap.Scan(ctx, keyspace.Outbox.Prefix()) {
		if err != nil {
			return outbox{}, err
		}
		r := codec.NewReader(row.Value)
		o.rows, o.weight = append(o.rows, row.Key), o.weight+r.Uint()
		for range r.Count() {
			o.clears = append(o.clears, kv.Range{Lo: readKey(r), Hi: r.Bytes()})
		}
		for r.More() {
			o.keys = append(o.keys, readKey(r))
		}
		if err := r.Done("an outbox row"); err != nil {
			return outbox{}, err
		}
	}
	slices.SortFunc(o.keys, bytes.Compare)
	o.keys = slices.CompactFunc(o.keys, bytes.Equal)
	return o, nil
}
