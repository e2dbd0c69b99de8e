package repo

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/tree"
)

// Tree is objects that do not change: those of a commit, of a merge base, or of a branch at one moment.
type Tree struct {
	trees *tree.Forest
	root  digest.ID
	over  []tree.Entry // edits of root, in order
}

// TreeOf returns that of a commit, or for nil an empty one.
func (r *Repo) TreeOf(c *Commit) Tree { return Tree{trees: r.trees, root: cmp.Or(c, &Commit{}).Tree} }

// With returns the tree with other objects at some paths. A nil one is a deletion.
func (t Tree) With(changes map[string]*Entry) Tree {
	edits := make([]tree.Entry, 0, len(changes))
	for _, path := range slices.Sorted(maps.Keys(changes)) {
		edits = append(edits, tree.Entry{Key: path, Value: encoded(changes[path])})
	}
	under := t.over
	t.over = make([]tree.Entry, 0, len(edits)+len(under))
	for e := range overlay(each(edits), each(under)) { //nolint:errcheck // slices cannot fail
		t.over = append(t.over, e)
	}
	return t
}

// ErrNoBase is a Tree's error for a path on which several merge bases disagree.
var ErrNoBase = fault.New(fault.Invalid, "the branches have been merged into each other crosswise, and their merge bases disagree on it")

func decodeMerged(path string, value []byte) (*Entry, error) {
	if value != nil && codec.NewReader(codec.NewReader(value).Bytes()).Byte() == 0xff {
		return nil, ErrNoBase
	}
	return decodeEntry(path, value)
}

func (t Tree) seek(path string) (int, bool) {
	return slices.BinarySearchFunc(t.over, path, func(e tree.Entry, path string) int { return strings.Compare(e.Key, path) })
}

func (t Tree) edits(paths tree.Range) iter.Seq2[tree.Entry, error] {
	from, _ := t.seek(paths.Lo)
	to := len(t.over)
	if paths.Hi != "" {
		to, _ = t.seek(paths.Hi)
	}
	return each(t.over[from:max(from, to)])
}

func (t Tree) get(ctx context.Context, path string) ([]byte, error) {
	if i, found := t.seek(path); found {
		return t.over[i].Value, nil
	}
	return t.trees.Get(ctx, t.root, path)
}

// Get returns the object at a path, or nil.
func (t Tree) Get(ctx context.Context, path string) (*Entry, error) {
	value, err := t.get(ctx, path)
	if err != nil {
		return nil, err
	}
	return decodeMerged(path, value)
}

// Scan yields the objects under a prefix.
func (t Tree) Scan(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return t.ScanFrom(ctx, prefix, "")
}

// ScanFrom is Scan for the paths that are not below from.
func (t Tree) ScanFrom(ctx context.Context, prefix, from string) iter.Seq2[Object, error] {
	paths := tree.Prefix(prefix)
	paths.Lo = max(paths.Lo, from)
	return func(yield func(Object, error) bool) {
		all := t.trees.Scan(ctx, t.root, paths)
		if t.over != nil {
			all = overlay(t.edits(paths), all)
		}
		for e, err := range all {
			o := Object{Path: e.Key}
			if err == nil {
				o.Entry, err = decodeMerged(e.Key, e.Value)
			}
			if (o.Entry != nil || err != nil) && !yield(o, err) || err != nil {
				return
			}
		}
	}
}

func (t Tree) changes(ctx context.Context, other Tree, paths tree.Range) iter.Seq2[tree.Change, error] {
	if t.over == nil && other.over == nil {
		return changes(ctx, t.trees, t.root, other.root, paths)
	}
	return func(yield func(tree.Change, error) bool) {
		for e, err := range overlay(overlay(t.edits(paths), other.edits(paths)), edits(t.trees.Diff(ctx, t.root, other.root, paths))) {
			c := tree.Change{Key: e.Key}
			if err == nil {
				c.Old, err = t.get(ctx, e.Key)
			}
			if err == nil {
				c.New, err = other.get(ctx, e.Key)
			}
			if (err != nil || !same(c.Old, c.New)) && !yield(c, err) || err != nil {
				return
			}
		}
	}
}

// Changes yields the paths under a prefix at which another tree differs.
func (t Tree) Changes(ctx context.Context, other Tree, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for c, err := range t.changes(ctx, other, tree.Prefix(prefix)) {
			if !yield(c.Key, err) || err != nil {
				return
			}
		}
	}
}

// fileOrFolder is the ranges of a path and of all under it, or for none that of everything.
func fileOrFolder(path string) []tree.Range {
	if path == "" {
		return []tree.Range{{}}
	}
	return []tree.Range{tree.Only(path), tree.Prefix(path + "/")}
}

// Diff yields how another tree differs at a path, and in the folder of that name. The changes have no Kind.
func (t Tree) Diff(ctx context.Context, other Tree, path string) iter.Seq2[Change, error] {
	return t.diffIn(ctx, other, fileOrFolder(path)...)
}

func (t Tree) diffIn(ctx context.Context, other Tree, ranges ...tree.Range) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		for c, err := range across(ranges, func(paths tree.Range) iter.Seq2[tree.Change, error] { return t.changes(ctx, other, paths) }) {
			out := Change{Path: c.Key}
			if err == nil {
				out.Left, err = decodeMerged(c.Key, c.Old)
			}
			if err == nil {
				out.Right, err = decodeMerged(c.Key, c.New)
			}
			if !yield(out, err) || err != nil {
				return
			}
		}
	}
}

// DiffersAt reports whether Diff would yield anything for one of some paths.
func (t Tree) DiffersAt(ctx context.Context, other Tree, paths ...string) (bool, error) {
	for _, path := range paths {
		if change, err := first(t.Diff(ctx, other, path)); change != nil || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// DiffFrom is Diff for all the paths that are not below from.
func (t Tree) DiffFrom(ctx context.Context, other Tree, from string) iter.Seq2[Change, error] {
	return t.diffIn(ctx, other, tree.Range{Lo: from})
}
