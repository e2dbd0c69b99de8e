package repo

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/retention"
	"varve.example/varve/internal/store"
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

// Store returns the repository's.
func (r *Repo) Store() store.Store { return r.data }

// CommitRow returns the key of a commit's row, for a collection to remove.
func (r *Repo) CommitRow(id digest.ID) []byte { return r.key(keyspace.Commits, id[:]) }

// LookUp returns a commit, or nil if the repository does not have it.
func (r *Repo) LookUp(ctx context.Context, id digest.ID) (*Commit, error) {
	row, err := r.c.db.Get(ctx, r.CommitRow(id))
	if row == nil {
		return nil, err
	}
	return decodeCommit(id, row)
}

// DecodeEntry decodes the value of a tree's entry.
func DecodeEntry(e tree.Entry) (*Entry, error) { return decodeEntry(e.Key, e.Value) }

// Using returns the repositories that use a store.
func (c *Catalog) Using(ctx context.Context, store digest.Token) ([]*Repo, error) {
	return c.using(ctx, c.db, store)
}

func (c *Catalog) using(ctx context.Context, from kv.Reader, store digest.Token) (repos []*Repo, err error) {
	err = eachInfo(ctx, from, func(info Info) {
		if info.store == store {
			repos = append(repos, c.repo(info))
		}
	})
	return repos, err
}

// Stores returns those that some repository uses.
func (c *Catalog) Stores(ctx context.Context) (map[digest.Token]bool, error) {
	stores := map[digest.Token]bool{}
	return stores, eachInfo(ctx, c.db, func(info Info) { stores[info.store] = true })
}

func eachInfo(ctx context.Context, from kv.Reader, visit func(Info)) error {
	for row, err := range from.Scan(ctx, keyspace.Repos.Prefix()) {
		var info Info
		if err == nil {
			info, err = decodeInfo(string(row.Key[1:]), row.Value)
		}
		if err != nil {
			return err
		}
		visit(info)
	}
	return nil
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
		if until = time.UnixMicro(math.MaxInt64 - int64(binary.BigEndian.Uint64(at))); replaced.IsZero() {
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

// EraseOutputs removes what the hooks of a store's repositories have logged, as that may quote any file.
func (c *Catalog) EraseOutputs(ctx context.Context, store digest.Token) error {
	repos, err := c.using(ctx, c.db, store)
	for i := 0; i < len(repos) && err == nil; i++ {
		rows := keyspace.Outputs.Prefix(repos[i].id[:])
		if err = c.db.Apply(ctx, &kv.Batch{Clears: []kv.Range{rows}}); err == nil {
			_, err = c.db.Scrub(ctx, rows) // its caveat is that of every purge
		}
	}
	return err
}
