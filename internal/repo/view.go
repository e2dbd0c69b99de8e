package repo

import (
	"context"
	"iter"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/tree"
)

// view is the objects at a ref, at one moment: a tree, under the staging rows
// of a branch if the ref is one.
type view struct {
	r           *Repo
	trees       *tree.Forest
	snap        kv.Reader
	branch      string
	root        digest.ID
	generations []digest.Token // newest first
	// gone holds staging rows that the snapshot has, but that count as removed.
	gone map[string]bool
}

func (r *Repo) viewOf(snap kv.Reader, name string, s branchState) *view {
	return &view{r: r, trees: r.trees, snap: snap, branch: name, root: s.workingTree(), generations: s.generations()}
}

func (r *Repo) viewAt(ctx context.Context, snap kv.Reader, t target) (_ *view, err error) {
	s := branchState{branch: branch{tree: t.tree}}
	if t.branch != "" {
		s.stage, err = r.readStage(ctx, snap, t.branch)
	}
	return r.viewOf(snap, t.branch, s), err
}

func (r *Repo) view(ctx context.Context, snap kv.Reader, ref string) (*view, error) {
	t, err := r.resolve(ctx, snap, ref)
	if err != nil {
		return nil, err
	}
	return r.viewAt(ctx, snap, t)
}

// read runs fn on a snapshot.
func (r *Repo) read(ctx context.Context, fn func(kv.Reader) error) error {
	return kv.View(ctx, r.c.db, fn)
}

// peek is read for a few rows at a ref.
func (r *Repo) peek(ctx context.Context, ref string, fn func(kv.Reader) error) error {
	e, err := parseRef(ref)
	if err != nil {
		return err
	}
	if id, full := digest.Parse(e.name); full {
		return kv.Peek(ctx, r.c.db, [][]byte{r.key(keyspace.Commits, id[:])}, fn)
	}
	return kv.Peek(ctx, r.c.db, r.stateKeys(e.name), fn)
}

// A staging row's value is an entry, or nothing for a tombstone.
func (r *Repo) stagedKey(generation digest.Token, path string) []byte {
	return keyspace.Staged.Key(r.id[:], generation[:], []byte(path))
}

func (r *Repo) stagedRange(generation digest.Token, paths tree.Range) kv.Range {
	return keysUnder(r.stagedKey(generation, ""), paths)
}

// stagedEntry returns the entry in a staging row, or nil for a tombstone.
func stagedEntry(row []byte) []byte {
	if len(row) == 0 {
		return nil
	}
	return row
}

// get returns the stored entry at path, or nil.
func (v *view) get(ctx context.Context, path string) ([]byte, error) {
	for _, g := range v.generations {
		if row, err := v.snap.Get(ctx, v.r.stagedKey(g, path)); row != nil || err != nil {
			return stagedEntry(row), err
		}
	}
	return v.trees.Get(ctx, v.root, path)
}

// rows yields the staging rows of one generation, as edits to a tree.
func (v *view) rows(ctx context.Context, generation digest.Token, paths tree.Range) iter.Seq2[tree.Entry, error] {
	return func(yield func(tree.Entry, error) bool) {
		prefix := len(v.r.stagedKey(generation, ""))
		for row, err := range v.snap.Scan(ctx, v.r.stagedRange(generation, paths)) {
			if err != nil {
				yield(tree.Entry{}, err)
				return
			}
			path := string(row.Key[prefix:])
			if !v.gone[path] && !yield(tree.Entry{Key: path, Value: stagedEntry(row.Value)}, nil) {
				return
			}
		}
	}
}

// over lays the staging rows over base. Tombstones come through as nil values.
func (v *view) over(ctx context.Context, base iter.Seq2[tree.Entry, error], paths tree.Range) iter.Seq2[tree.Entry, error] {
	for i := len(v.generations) - 1; i >= 0; i-- {
		base = overlay(v.rows(ctx, v.generations[i], paths), base)
	}
	return base
}

// scan yields the objects in a range. If tombstones make it slow, it has them
// folded away for the next reader.
func (v *view) scan(ctx context.Context, paths tree.Range) iter.Seq2[tree.Entry, error] {
	return func(yield func(tree.Entry, error) bool) {
		run := 0
		for e, err := range v.over(ctx, v.trees.Scan(ctx, v.root, paths), paths) {
			if err == nil && e.Value == nil {
				if run++; run == longRun {
					v.r.addLitter(v.branch, foldNow)
				}
				continue
			}
			if run = 0; !yield(e, err) {
				return
			}
		}
	}
}

// written yields the edits in a range that make the view from the tree from,
// whether or not they change an object's identity.
func (v *view) written(ctx context.Context, from digest.ID, paths tree.Range) iter.Seq2[tree.Entry, error] {
	return v.over(ctx, edits(v.trees.Diff(ctx, from, v.root, paths)), paths)
}

// changes yields the objects in a range whose identity differs from that in the
// tree from.
func (v *view) changes(ctx context.Context, from digest.ID, paths tree.Range) iter.Seq2[tree.Change, error] {
	if len(v.generations) == 0 {
		return changes(ctx, v.trees, from, v.root, paths)
	}
	return func(yield func(tree.Change, error) bool) {
		for e, err := range v.written(ctx, from, paths) {
			c := tree.Change{Key: e.Key, New: e.Value}
			if err == nil {
				c.Old, err = v.trees.Get(ctx, from, e.Key)
			}
			if (err != nil || !same(c.Old, c.New)) && !yield(c, err) || err != nil {
				return
			}
		}
	}
}

// changes yields the objects whose identity differs between two trees.
func changes(ctx context.Context, trees *tree.Forest, from, to digest.ID, paths tree.Range) iter.Seq2[tree.Change, error] {
	return func(yield func(tree.Change, error) bool) {
		for c, err := range trees.Diff(ctx, from, to, paths) {
			if (err != nil || !same(c.Old, c.New)) && !yield(c, err) {
				return
			}
		}
	}
}
