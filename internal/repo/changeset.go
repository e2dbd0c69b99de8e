package repo

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

// Limits on a change set, which is held in memory but for its contents.
const (
	MaxChanges      = 250_000
	maxChangeSetSum = 128 << 20 // bytes of paths and entries
)

// ChangeSet is the second way to commit: puts and deletes, made against a base
// commit, that reach a branch together and without being staged. The caller
// must Close it. It is not safe for concurrent use.
type ChangeSet struct {
	r       *Repo
	base    *Commit
	content *store.Draft
	changes map[string]pendingChange
	size    int
}

// pendingChange is a new entry, a copy, or with neither a deletion.
type pendingChange struct {
	entry []byte
	from  *Source
}

// NewChangeSet starts a change set against the commit that base names.
func (r *Repo) NewChangeSet(ctx context.Context, base string) (*ChangeSet, error) {
	c, err := r.Resolve(ctx, base)
	if err != nil {
		return nil, err
	}
	return &ChangeSet{r: r, base: c, content: r.data.NewDraft(), changes: map[string]pendingChange{}}, nil
}

// Close discards what was not committed.
func (s *ChangeSet) Close(ctx context.Context) { s.content.Close(ctx) }

func (s *ChangeSet) add(path string, c pendingChange) error {
	if err := checkPath(path); err != nil {
		return err
	}
	if _, twice := s.changes[path]; twice {
		return fault.New(fault.Invalid, "the change set names %s twice", path)
	}
	if s.size += len(path) + len(c.entry); c.from != nil {
		s.size += len(c.from.Ref) + len(c.from.Path)
	}
	if len(s.changes) == MaxChanges || s.size > maxChangeSetSum {
		return fault.New(fault.TooLarge, "a change set may have %d changes, with %d MiB of paths and metadata", MaxChanges, maxChangeSetSum>>20)
	}
	s.changes[path] = c
	return nil
}

// Put adds an object with new bytes.
func (s *ChangeSet) Put(ctx context.Context, path string, body Body, a Attributes) error {
	if err := cmp.Or(checkPath(path), a.check()); err != nil {
		return err
	}
	body.contentType = a.ContentType
	written, err := s.r.write(ctx, s.content, body, s.r.newObjectName(), func() (store.Hint, error) {
		old, err := entryAt(ctx, s.r.trees, s.base.Tree, path)
		return hintFrom(old, 0), err
	})
	if err != nil {
		return err
	}
	return s.add(path, pendingChange{entry: newEntry(written, a).encode()})
}

// Copy adds an object that the repository has at some ref.
func (s *ChangeSet) Copy(path string, from Source) error {
	return s.add(path, pendingChange{from: &from})
}

// Remove adds a deletion.
func (s *ChangeSet) Remove(path string) error { return s.add(path, pendingChange{}) }

// Commit merges the changes onto a branch's head, as one commit. It leaves the
// branch's uncommitted changes as they are; a path that has one is a conflict,
// whatever how says.
func (s *ChangeSet) Commit(ctx context.Context, branch string, how Resolution, note Note) (*Commit, error) {
	if err := cmp.Or(how.check(), note.check(), s.content.Finish(ctx)); err != nil {
		return nil, err
	}
	paths := slices.Sorted(maps.Keys(s.changes))
	c, err := s.r.pass(ctx, branch, func(ctx context.Context, l *landing, _ *passage) (*move, error) {
		if err := l.protection.Refusal(branch, Committing); err != nil {
			return nil, err
		}
		return s.land(ctx, l, paths, how, note)
	})
	return c, fault.About(err, "commit")
}

func (s *ChangeSet) land(ctx context.Context, l *landing, paths []string, how Resolution, note Note) (_ *move, err error) {
	m, conflicts := &move{note: note, contents: []*store.Draft{s.content}}, &ConflictError{}
	staged := make([][]byte, len(paths))
	for i, path := range paths {
		staged[i] = s.r.stagedKey(l.state.open, path)
	}
	if err := l.tx.Prefetch(ctx, staged...); err != nil { // for mergePath
		return nil, err
	}
	var merged []tree.Entry
	for _, path := range paths {
		value, changed, err := s.mergePath(ctx, l, m, path, how)
		switch {
		case errors.Is(err, errConflict):
			conflicts.add(path)
		case err != nil:
			return nil, err
		case changed:
			merged = append(merged, tree.Entry{Key: path, Value: value})
		}
	}
	if conflicts.Total > 0 {
		return nil, conflicts
	}
	if len(merged) == 0 && !note.AllowEmpty {
		return nil, ErrNoChanges
	}
	return m, l.edit(ctx, m, merged)
}

// mergePath returns the entry that path is to have, and whether that changes it.
func (s *ChangeSet) mergePath(ctx context.Context, l *landing, m *move, path string, how Resolution) (value []byte, changed bool, err error) {
	c := s.changes[path]
	if c.from != nil {
		// Read in the landing's snapshot, where a collection cannot have passed it by.
		e, err := s.r.stat(ctx, l.snap, *c.from)
		if err == nil {
			err = s.r.reuse(ctx, l.tx, c.from.Path, e)
		}
		if err != nil {
			return nil, false, err
		}
		e.touch()
		c.entry = e.encode()
	}
	base, baseErr := l.trees.Get(ctx, s.base.Tree, path)
	head, headErr := l.trees.Get(ctx, l.head.Tree, path)
	if err := cmp.Or(baseErr, headErr); err != nil {
		return nil, false, err
	}
	if value, err = how.decide(path, base, c.entry, head); err != nil {
		return nil, false, err
	}
	changed = !same(value, head)
	// Read through the transaction, so that a write to path meanwhile is noticed.
	now, err := l.tx.Get(ctx, s.r.stagedKey(l.state.open, path))
	if now == nil && err == nil {
		now, err = l.trees.Get(ctx, l.root, path)
	} else if changed { // a row that changed nothing would now hide the new entry
		m.taken = append(m.taken, tree.Entry{Key: path, Value: stagedEntry(now)})
	}
	if err == nil && !same(stagedEntry(now), head) {
		err = errConflict
	}
	return value, changed, err
}
