package disk

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"varve.example/varve/internal/bucket"
)

// List implements bucket.Bucket.
func (b *Bucket) List(ctx context.Context, prefix string) iter.Seq2[bucket.Object, error] {
	return func(yield func(bucket.Object, error) bool) { b.walk(ctx, "", prefix, yield) }
}

// walk lists the folder dir, which is empty or ends in a slash, and reports
// whether the listing should go on.
func (b *Bucket) walk(ctx context.Context, dir, prefix string, yield func(bucket.Object, error) bool) bool {
	children, err := b.children(dir, prefix)
	if err = errors.Join(err, ctx.Err()); err != nil {
		yield(bucket.Object{}, err)
		return false
	}
	for _, child := range children {
		if strings.HasSuffix(child.Key, "/") {
			if !b.walk(ctx, child.Key, prefix, yield) {
				return false
			}
		} else if strings.HasPrefix(child.Key, prefix) && !yield(child, nil) {
			return false
		}
	}
	return true
}

// children returns what in dir may match prefix, in key order. The key of a
// folder ends in a slash, which is what puts "a-b" before "a/b".
func (b *Bucket) children(dir, prefix string) ([]bucket.Object, error) {
	names, err := b.fs.List(b.fs.PathJoin(b.root, dir))
	if missing(err) && dir != "" { // pruned meanwhile
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var children []bucket.Object
	for _, name := range names {
		key := dir + name
		if key == partialDir || !strings.HasPrefix(key, prefix) && !strings.HasPrefix(prefix, key+"/") {
			continue
		}
		info, err := b.fs.Stat(b.fs.PathJoin(b.root, key))
		if missing(err) {
			continue // deleted meanwhile
		}
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			key += "/"
		}
		children = append(children, describe(key, info))
	}
	slices.SortFunc(children, func(a, b bucket.Object) int { return strings.Compare(a.Key, b.Key) })
	return children, nil
}
