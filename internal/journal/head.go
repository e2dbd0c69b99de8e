package journal

import (
	"context"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// head is the row that says how far the journal has come:
//
//	uint number of the last segment | token of the attempt at the next, or zeros
//	| uint number of the last checkpoint begun | uint bytes shipped since | uint bytes shipped before
type head struct {
	last int64
	// attempt is recorded before the next segment is written, and is in its
	// header. It tells a segment of ours that a crash left unconfirmed from one
	// that another database wrote.
	attempt    digest.Token
	checkpoint int64
	// since and before estimate the cost of replay and of a new checkpoint.
	since, before int64
}

func (h head) encode() []byte {
	var w codec.Writer
	w.Uint(h.last)
	w.Token(h.attempt)
	w.Uint(h.checkpoint)
	w.Uint(h.since)
	w.Uint(h.before)
	return w
}

func readHead(ctx context.Context, from kv.Reader) (h head, stored []byte, err error) {
	if stored, err = from.Get(ctx, keyspace.Journal.Key()); stored == nil || err != nil {
		return head{}, nil, err
	}
	r := codec.NewReader(stored)
	h = head{r.Uint(), r.Token(), r.Uint(), r.Uint(), r.Uint()}
	return h, stored, r.Done("the journal's head")
}

// setHead replaces the head row, if it is still old, and removes outbox rows.
func (j *Journal) setHead(ctx context.Context, old []byte, h head, shipped [][]byte) ([]byte, error) {
	var b kv.Batch
	stored := h.encode()
	b.Check(keyspace.Journal.Key(), old)
	b.Put(keyspace.Journal.Key(), stored)
	for _, key := range shipped {
		b.Delete(key)
	}
	return stored, j.Store.Apply(ctx, &b)
}
