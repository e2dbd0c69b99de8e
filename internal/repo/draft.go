package repo

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

// A draft is a change set that is stored, as a commit on its base that no ref leads to. A change of
// any size is sent as many drafts, side by side and each only once, which one more then joins. That
// one is committed. Collection removes them like any other commit without a ref.

// maxDrafts is how many one may join.
const maxDrafts = 100_000

// putLoose stores a commit that no ref leads to. It relies on the data of its parent and of others.
func (r *Repo) putLoose(ctx context.Context, parent *Commit, root digest.ID, note Note, others []*Commit, drafts ...*store.Draft) (*Commit, error) {
	for _, d := range drafts {
		if err := d.Finish(ctx); err != nil {
			return nil, err
		}
	}
	c := newCommit(Commit{
		Tree: root, Parents: []digest.ID{parent.ID}, Generation: parent.Generation + 1,
		Time: cmp.Or(note.Time, r.c.now()), Committer: note.Committer, Message: note.Message,
	})
	return c, r.Update(ctx, func(tx *kv.Txn) error {
		r.putCommit(tx, c)
		err := cmp.Or(r.Keep(ctx, tx, parent), r.data.Keep(ctx, tx, c.root()))
		for i := 0; i < len(others) && err == nil; i++ {
			err = r.Keep(ctx, tx, others[i])
		}
		for i := 0; i < len(drafts) && err == nil; i++ {
			err = drafts[i].Publish(ctx, tx)
		}
		return err
	})
}

// Base returns what the set's base has at a path, or nil. With alone, it must have no folder of that path and no file above it.
func (s *ChangeSet) Base(ctx context.Context, path string, alone bool) (*Entry, error) {
	base := s.r.TreeOf(s.base)
	if alone {
		clash, err := first(base.Scan(ctx, path+"/"))
		for end := 0; end < len(path) && clash == nil && err == nil; end++ {
			if path[end] != '/' {
				continue
			}
			above := Object{Path: path[:end]}
			if above.Entry, err = base.Get(ctx, above.Path); above.Entry != nil {
				clash = &above
			}
		}
		if clash != nil || err != nil {
			return nil, cmp.Or(err, fault.New(fault.Conflict, "%s would make a file and a folder of one name with something outside the part that you have; give it another name", path))
		}
	}
	return base.Get(ctx, path)
}

// Draft says what else goes into a draft.
type Draft struct {
	// Joins has earlier ones on the same base. Of two that change a path, the later wins.
	Joins []string
	// Sample, if set, returns the part of the base that those were made in. They are merged into the whole by Inside.
	Sample func(base *Commit) (*Commit, error)
	Inside Combiner
	// Parts has other commits, whose files and folders at some paths it takes as they are, in turn.
	Parts  []DraftPart
	Author string
}

// DraftPart is some files and folders of a commit.
type DraftPart struct {
	From  *Commit
	Paths []string
}

// Draft stores the set as one.
func (s *ChangeSet) Draft(ctx context.Context, d Draft) (*Commit, error) {
	r := s.r
	if len(d.Joins) > maxDrafts {
		return nil, fault.New(fault.TooLarge, "a draft may join %d others, not %d", maxDrafts, len(d.Joins))
	}
	nodes, trees := r.draft()
	defer nodes.Close(ctx)
	root, used, drafts := s.base.Tree, []*Commit(nil), []*store.Draft{s.content, nodes}
	for _, ref := range d.Joins {
		c, err := r.Resolve(ctx, ref)
		if err == nil && !slices.Equal(c.Parents, []digest.ID{s.base.ID}) {
			err = fault.New(fault.Invalid, "%.64s is no draft on %s", ref, s.base.ID)
		}
		if err == nil {
			root, err = Resolution{Default: SourceSide}.merge(ctx, trees, nodes, s.base.Tree, c.Tree, root)
		}
		if used = append(used, c); err != nil {
			return nil, r.unlessCollected(ctx, err, ref)
		}
	}
	if d.Sample != nil {
		inside := &combination{r: r}
		defer inside.close(ctx)
		part, err := d.Sample(s.base)
		if err == nil {
			root, err = s.lift(ctx, trees, nodes, inside, d.Inside, part, root)
		}
		if used, drafts = append(used, part), slices.AppendSeq(drafts, maps.Values(inside.drafts)); err != nil {
			return nil, undecidable(err, "the changes to %s would touch what the sample has left out; they may not add a path or a key that is there, repeat a key, drop a column or delete a whole table")
		}
	}
	for _, part := range d.Parts {
		used = append(used, part.From)
		for _, path := range part.Paths {
			changed, err := trees.Apply(ctx, nodes, root, edits(across(fileOrFolder(path), func(paths tree.Range) iter.Seq2[tree.Change, error] {
				return trees.Diff(ctx, root, part.From.Tree, paths)
			})))
			if root = changed; err != nil {
				return nil, r.unlessCollected(ctx, err, part.From.ID.String())
			}
		}
	}
	var own []tree.Entry
	for _, path := range slices.Sorted(maps.Keys(s.changes)) {
		if own = append(own, tree.Entry{Key: path, Value: s.changes[path].entry}); s.changes[path].from != nil {
			return nil, fault.New(fault.Invalid, "a draft takes no copies; put %s from pieces", path)
		}
	}
	root, err := trees.Apply(ctx, nodes, root, each(own))
	if err != nil {
		return nil, err
	}
	return r.putLoose(ctx, s.base, root, Note{Committer: d.Author, Message: draftMessage}, used, drafts...)
}

// lift takes the changes from the base to a tree as made in a sample. To their merge with the base, all that
// was left out is what the other side has added. No strategy applies, as that could put a sample in place of the whole.
func (s *ChangeSet) lift(ctx context.Context, trees *tree.Forest, nodes *store.Draft, inside *combination, by Combiner, sample *Commit, changed digest.ID) (root digest.ID, _ error) {
	edited, err := trees.Apply(ctx, nodes, sample.Tree, edits(trees.Diff(ctx, s.base.Tree, changed, tree.Range{})))
	if err != nil {
		return root, err
	}
	err = inside.until(ctx, func() (err error) {
		m := &move{tree: s.base.Tree}
		err = inside.mergeInto(ctx, &landing{view: &view{trees: trees}, nodes: nodes}, m, Resolution{Inside: by}, sample.Tree, edited)
		root = m.tree
		return err
	})
	return root, err
}

// undecidable words a conflict that no resolution decides, by a format that takes its paths. It returns any other error as it is.
func undecidable(err error, format string) error {
	if conflict, is := errors.AsType[*ConflictError](err); is {
		return fault.New(fault.Conflict, format, strings.Join(conflict.Paths[:min(len(conflict.Paths), 5)], ", "))
	}
	return err
}

// CommitDraft merges a draft's changes onto a branch's head, as one commit. Like ChangeSet.Commit
// it leaves the branch's uncommitted changes as they are, and one in its way is a conflict.
func (r *Repo) CommitDraft(ctx context.Context, branch string, p Pick, how Resolution, note Note) (*Commit, error) {
	draft, base, err := r.pick(ctx, p)
	if err = cmp.Or(how.check(), note.check(), err); err != nil {
		return nil, fault.About(err, "commit")
	}
	c, err := r.pass(ctx, branch, func(ctx context.Context, l *landing, p *passage) (*move, error) {
		if err := l.protection.Refusal(branch, Committing); err != nil {
			return nil, err
		}
		m, err := l.record(ctx, Note{AllowEmpty: true}, []tree.Range{{}})
		if err != nil {
			return nil, err
		}
		m.note, m.tree = note, l.head.Tree
		if err := p.mergeInto(ctx, l, m, how, base.Tree, draft.Tree); err != nil {
			return nil, err
		}
		m.work, err = Resolution{}.merge(ctx, l.trees, l.nodes, l.head.Tree, m.tree, m.work)
		err = undecidable(err, "the branch has someone's uncommitted changes to %s; those must be committed or reset first")
		return m, cmp.Or(err, mustChange(ctx, l.trees, l.head.Tree, m.tree, note), l.bring(ctx, m, draft, m.tree))
	})
	return c, fault.About(r.unlessCollected(ctx, err, p.Ref), "commit")
}

// Derive stores a commit that no ref leads to, with what choose makes of each of another's objects under
// some prefixes. That may be nil. Given the same entries, it makes the same commit.
func (r *Repo) Derive(ctx context.Context, from *Commit, prefixes []string, message string, choose func(Object, Keeper) (*Entry, error)) (*Commit, error) {
	ranges, err := prefixRanges(prefixes)
	if err != nil {
		return nil, err
	}
	contents := r.data.NewDraft()
	defer contents.Close(ctx)
	nodes, trees := r.draft()
	defer nodes.Close(ctx)
	keep := r.keeper(contents, false)
	root, err := trees.Apply(ctx, nodes, digest.ID{}, func(yield func(tree.Entry, error) bool) {
		for _, paths := range ranges {
			for row, err := range r.trees.Scan(ctx, from.Tree, paths) {
				var own, e *Entry
				if err == nil {
					own, err = decodeEntry(row.Key, row.Value)
				}
				if err == nil {
					e, err = choose(Object{row.Key, own}, keep)
				}
				if e != nil {
					e.Modified = own.Modified
				}
				if (e != nil || err != nil) && !yield(tree.Entry{Key: row.Key, Value: encoded(e)}, err) {
					return
				}
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return r.putLoose(ctx, from, root, Note{Message: message, Time: from.Time.Add(time.Microsecond)}, nil, contents, nodes)
}
