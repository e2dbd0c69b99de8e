package repo

import (
	"cmp"
	"iter"

	"varve.example/varve/internal/tree"
)

// In all these streams an error is the last thing yielded.

// overlay merges two streams in key order. Where both have a key, top wins.
func overlay(top, bottom iter.Seq2[tree.Entry, error]) iter.Seq2[tree.Entry, error] {
	return func(yield func(tree.Entry, error) bool) {
		next, stop := iter.Pull2(top)
		defer stop()
		t, topErr, ok := next()
		for b, err := range bottom {
			hidden := false
			for ; err == nil && ok && topErr == nil && t.Key <= b.Key; t, topErr, ok = next() {
				if hidden = t.Key == b.Key; !yield(t, nil) {
					return
				}
			}
			if err = cmp.Or(err, topErr); err != nil {
				yield(tree.Entry{}, err)
				return
			}
			if !hidden && !yield(b, nil) {
				return
			}
		}
		for ok && yield(t, topErr) && topErr == nil {
			t, topErr, ok = next()
		}
	}
}

// edits turns a diff into the edits that make its new side from its old.
func edits(diff iter.Seq2[tree.Change, error]) iter.Seq2[tree.Entry, error] {
	return func(yield func(tree.Entry, error) bool) {
		for c, err := range diff {
			if !yield(tree.Entry{Key: c.Key, Value: c.New}, err) {
				return
			}
		}
	}
}

// first returns the first thing that seq yields, or nil.
func first[T any](seq iter.Seq2[T, error]) (*T, error) {
	for v, err := range seq {
		if err != nil {
			return nil, err
		}
		return &v, nil
	}
	return nil, nil
}

// each yields the items of a slice.
func each[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for i := 0; i < len(items) && yield(items[i], nil); {
			i++
		}
	}
}

// across runs scan over one range after another.
func across[T any](ranges []tree.Range, scan func(tree.Range) iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, r := range ranges {
			for v, err := range scan(r) {
				if !yield(v, err) || err != nil {
					return
				}
			}
		}
	}
}
