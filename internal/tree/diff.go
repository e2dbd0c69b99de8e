package tree

import (
	"context"
	"iter"

	"varve.example/varve/internal/digest"
)

// Change is a key whose value differs between two trees. Nil stands for absent.
type Change struct {
	Key      string
	Old, New []byte
}

// Diff yields, in key order, what differs within a range. It reads no subtree
// that the two trees share. An error is the last thing yielded.
func (f *Forest) Diff(ctx context.Context, from, to digest.ID, r Range) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		if from == to {
			return
		}
		if err := f.diff(ctx, from, to, r, yield); err != nil {
			yield(Change{}, err)
		}
	}
}

func (f *Forest) diff(ctx context.Context, from, to digest.ID, r Range, yield func(Change, error) bool) error {
	a, err := f.cursor(ctx, from, r)
	if err != nil {
		return err
	}
	b, err := f.cursor(ctx, to, r)
	if err != nil {
		return err
	}
	for {
		if a.same(b) {
			a.next()
			b.next()
			continue
		}
		if descended, err := descendTallest(a, b); err != nil {
			return err
		} else if descended {
			continue
		}
		key, ok := lowestKey(a, b)
		if !ok || !yield(Change{key, a.take(key), b.take(key)}, nil) {
			return nil
		}
	}
}
