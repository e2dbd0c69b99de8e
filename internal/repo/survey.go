package repo

import (
	"cmp"
	"context"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/retention"
	"varve.example/varve/internal/tree"
)

// Surveyor is told of all that refers to a store's data. What follows a call of Repo is
// of that repository. Its methods must not take a snapshot of the database.
type Surveyor interface {
	// Wants is asked of each repository first.
	Wants(r *Repo) bool
	Repo(r *Repo, rules retention.Rules)
	Commit(c *Commit)
	// Branch has the root of its head's tree, and that with its folded changes.
	Branch(head Ref, committed, working digest.ID) error
	// Former is a commit that was a branch's head until some time.
	Former(head Ref, until time.Time) error
	Tag(tag Ref) error
	// Staged is an uncommitted object of a branch, as it is stored.
	Staged(branch string, object tree.Entry)
	// Upload is followed by its parts, each as an object at the upload's path.
	Upload(u UploadRef)
	Part(u UploadRef, part tree.Entry)
	// Flaw is a row that is damaged. The survey goes on if it returns nil.
	Flaw(err error) error
}

// Survey shows s those of a store's repositories that it wants, as they are at one moment.
func (c *Catalog) Survey(ctx context.Context, store digest.Token, s Surveyor) error {
	snap, err := c.db.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer snap.Close()
	repos, err := c.using(ctx, snap, store)
	for i := 0; i < len(repos) && err == nil; i++ {
		if s.Wants(repos[i]) {
			err = survey{repos[i], snap, s}.run(ctx)
		}
	}
	return err
}

type survey struct {
	*Repo
	snap kv.Reader
	to   Surveyor
}

// flaw passes damage on to the surveyor, and returns any other error.
func (s survey) flaw(err error) error {
	if fault.KindOf(err) == fault.Damaged {
		return s.to.Flaw(err)
	}
	return err
}

// each calls visit with the rest of each key under a prefix, and its value.
func (s survey) each(ctx context.Context, rows kv.Range, visit func(rest, value []byte) error) error {
	for row, err := range s.snap.Scan(ctx, rows) {
		if err == nil {
			err = visit(row.Key[len(rows.Lo):], row.Value)
		}
		if err = s.flaw(err); err != nil {
			return err
		}
	}
	return nil
}

func (s survey) run(ctx context.Context) error {
	rules, err := s.readRetention(ctx, s.snap)
	if err != nil {
		rules = retention.None()
	}
	s.to.Repo(s.Repo, rules)
	return cmp.Or(s.flaw(err),
		s.each(ctx, keyspace.Commits.Prefix(s.id[:]), func(rest, value []byte) error {
			c, err := decodeCommit(codec.NewReader(rest).ID(), value)
			if err == nil {
				s.to.Commit(c)
			}
			return err
		}),
		s.each(ctx, keyspace.Branches.Prefix(s.id[:]), func(name, value []byte) error { return s.branch(ctx, string(name), value) }),
		s.each(ctx, keyspace.Tags.Prefix(s.id[:]), func(name, value []byte) error {
			tag, err := decodeTag(string(name), value)
			if err != nil {
				return err
			}
			return s.to.Tag(tag)
		}),
		s.each(ctx, keyspace.Uploads.Prefix(s.id[:]), func(rest, _ []byte) error { return s.upload(ctx, uploadAt(rest)) }))
}

func (s survey) branch(ctx context.Context, name string, row []byte) (err error) {
	var state branchState
	if state.branch, err = decodeBranch(name, row); err == nil {
		state.stage, err = s.readStage(ctx, s.snap, name)
	}
	if err == nil {
		err = s.flaw(s.to.Branch(Ref{name, state.head}, state.tree, state.workingTree()))
	}
	for _, g := range state.generations() {
		err = cmp.Or(err, s.each(ctx, keyspace.Staged.Prefix(s.id[:], g[:]), func(path, value []byte) error {
			if len(value) > 0 {
				s.to.Staged(name, tree.Entry{Key: string(path), Value: value})
			}
			return nil
		}))
	}
	var until time.Time // the newest move, to the head, comes first
	return cmp.Or(err, s.each(ctx, keyspace.Reflog.Prefix(s.id[:], state.id[:]), func(at, value []byte) error {
		r := codec.NewReader(value)
		head, replaced := r.ID(), until
		if len(at) != 8 {
			r.Fail("it has no time")
		}
		if err := r.Done("a move of branch " + name); err != nil {
			return err
		}
		if until = keyspace.TimeOf(at); replaced.IsZero() {
			return nil
		}
		return s.to.Former(Ref{name, head}, replaced)
	}))
}

func (s survey) upload(ctx context.Context, u UploadRef) error {
	s.to.Upload(u)
	rows := keyspace.Parts.Prefix(s.id[:], u.token())
	return s.each(ctx, rows, func(number, value []byte) error {
		p, err := decodePart(kv.Pair{Key: append(rows.Lo[:len(rows.Lo):len(rows.Lo)], number...), Value: value})
		if err == nil {
			e := Entry{Content: p.Content, ETag: p.ETag(), Plain: p.plain}
			s.to.Part(u, tree.Entry{Key: u.Path, Value: e.encode()})
		}
		return err
	})
}
