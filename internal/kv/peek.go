package kv

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
)

// maxPeeked is the most rows that Peek reads without a snapshot.
const maxPeeked = 8

var errNeedsSnapshot = errors.New("kv: this read needs a snapshot")

// View runs fn on a snapshot.
func View(ctx context.Context, db Store, fn func(Reader) error) error {
	snap, err := db.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer snap.Close()
	return fn(snap)
}

// Peek is View for a read of a few single rows, which it spares a snapshot's round trips. It gets
// the likely ones in one request, and any other together with all before it, to see that those
// still hold. If they do not, or fn scans, fn runs again on a snapshot.
func Peek(ctx context.Context, db Store, likely [][]byte, fn func(Reader) error) error {
	if values, err := db.GetMany(ctx, likely); err == nil {
		p := &peeker{db: db, keys: likely, values: values}
		if err := fn(p); !p.failed {
			return err
		}
	} else if !isDamage(err) { // which may be in a row that fn does not need
		return err
	}
	return View(ctx, db, fn)
}

type peeker struct {
	db           Store
	keys, values [][]byte // as they were at one moment
	failed       bool
}

func (p *peeker) Get(ctx context.Context, key []byte) ([]byte, error) {
	if i := slices.IndexFunc(p.keys, func(known []byte) bool { return bytes.Equal(known, key) }); i >= 0 {
		return bytes.Clone(p.values[i]), nil
	}
	if p.failed = p.failed || len(p.keys) >= maxPeeked; p.failed {
		return nil, errNeedsSnapshot
	}
	keys := append(slices.Clip(p.keys), key)
	values, err := p.db.GetMany(ctx, keys)
	if err != nil {
		return nil, err
	}
	if p.failed = !slices.EqualFunc(p.values, values[:len(p.values)], Same); p.failed {
		return nil, errNeedsSnapshot
	}
	p.keys, p.values = keys, values
	return bytes.Clone(values[len(values)-1]), nil
}

func (p *peeker) GetMany(ctx context.Context, keys [][]byte) ([][]byte, error) {
	return GetEach(ctx, p, keys)
}

func (p *peeker) Scan(context.Context, Range) iter.Seq2[Pair, error] {
	p.failed = true
	return func(yield func(Pair, error) bool) { yield(Pair{}, errNeedsSnapshot) }
}
