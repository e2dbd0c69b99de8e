package repo

import (
	"context"
	"iter"
	"slices"
	"strings"

	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/tree"
)

// Page selects part of a listing that is in bytewise order.
type Page struct {
	Prefix string
	After  string // exclusive
	// Delimiter, if set, collapses the keys that have it after Prefix into one
	// item, which ends at it. An After within such a group skips the group.
	Delimiter string
	Limit     int
}

// Group returns the common prefix that key collapses into, if it does.
func (p Page) Group(key string) (string, bool) {
	if p.Delimiter == "" {
		return "", false
	}
	rest, inside := strings.CutPrefix(key, p.Prefix)
	if i := strings.Index(rest, p.Delimiter); inside && i >= 0 {
		return key[:len(p.Prefix)+i+len(p.Delimiter)], true
	}
	return "", false
}

// pastKey returns what is left of r after key and its group.
func (p Page) pastKey(r tree.Range, key string) (_ tree.Range, ok bool) {
	next := key + "\x00"
	if group, ok := p.Group(key); ok {
		if next = tree.Prefix(group).Hi; next == "" {
			return r, false
		}
	}
	r.Lo = max(r.Lo, next)
	return r, r.Contains(r.Lo)
}

// bounds returns the keys that the page may hold, if there are any.
func (p Page) bounds() (_ tree.Range, ok bool) {
	if p.After == "" {
		return tree.Prefix(p.Prefix), true
	}
	return p.pastKey(tree.Prefix(p.Prefix), p.After)
}

// collect reads one page from scan, and reports whether more follow. It starts
// a new scan past each group, so a group costs the same whatever its size.
// item makes the page's item for a key; for a group, found is nil.
func collect[S, T any](p Page, scan func(tree.Range) iter.Seq2[S, error], key func(S) string,
	item func(key string, found *S) (T, error),
) (items []T, more bool, err error) {
	var s S // outside the loop, as its address is taken
	for r, going := p.bounds(); going; {
		going = false
		for s, err = range scan(r) {
			if err != nil {
				return nil, false, err
			}
			if len(items) == p.Limit {
				return items, true, nil
			}
			name, found := key(s), &s
			if group, ok := p.Group(name); ok {
				name, found = group, nil
			}
			next, err := item(name, found)
			if err != nil {
				return nil, false, err
			}
			if len(items) == 64 { // and so most likely a full page
				items = slices.Grow(items, min(p.Limit, 1000)-len(items))
			}
			if items = append(items, next); found == nil {
				r, going = p.pastKey(r, name)
				break
			}
		}
	}
	return items, false, nil
}

// keysUnder maps a range of names to the keys that are prefix and then a name.
func keysUnder(prefix []byte, r tree.Range) kv.Range {
	keys := kv.Range{Lo: slices.Concat(prefix, []byte(r.Lo)), Hi: slices.Concat(prefix, []byte(r.Hi))}
	if r.Hi == "" {
		keys.Hi = kv.Prefix(prefix).Hi
	}
	return keys
}

// pageRows reads one page of the rows whose keys are prefix and then a name.
// decode says whether to list a row.
func pageRows[T any](ctx context.Context, from kv.Reader, prefix []byte, p Page,
	decode func(name string, value []byte) (T, bool, error),
) (items []T, more bool, err error) {
	r, ok := p.bounds()
	if !ok {
		return nil, false, nil
	}
	for row, err := range from.Scan(ctx, keysUnder(prefix, r)) {
		if err != nil {
			return nil, false, err
		}
		item, listed, err := decode(string(row.Key[len(prefix):]), row.Value)
		switch {
		case err != nil:
			return nil, false, err
		case listed && len(items) == p.Limit:
			return items, true, nil
		case listed:
			items = append(items, item)
		}
	}
	return items, false, nil
}
