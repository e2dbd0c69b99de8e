package repo

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

// Origin is what an object had where it came from, and is to keep. Each field
// counts only if it is set.
type Origin struct {
	ETag     string
	Modified time.Time
}

const maxETag = 256

func (o Origin) check() error {
	if len(o.ETag) > maxETag || strings.ContainsFunc(o.ETag, func(c rune) bool { return c <= ' ' || c > '~' || c == '"' }) {
		return fault.New(fault.Invalid, "invalid checksum %.80q: it may have %d ASCII characters, and no space or quote", o.ETag, maxETag)
	}
	if year := o.Modified.Year(); year < 1 || year > 9999 {
		return fault.New(fault.Invalid, "invalid mtime: it must lie in the years 1 to 9999")
	}
	return nil
}

func (e *Entry) inherit(o Origin) {
	if o.ETag != "" && o.ETag != e.ETag {
		e.ETag, e.Checksum, e.partSums = o.ETag, Checksum{}, store.Content{}
	}
	if !o.Modified.IsZero() {
		e.Modified = o.Modified.UTC().Truncate(time.Millisecond)
	}
}

// PutExpired stages an object whose bytes another server had collected.
func (r *Repo) PutExpired(ctx context.Context, branch, path string, claim Claim, c Condition) (*Entry, error) {
	o := Origin{claim.ETag, claim.Modified}
	if err := cmp.Or(claim.check(path), o.check()); err != nil {
		return nil, err
	}
	e := newEntry(written{Written: store.Written{Content: store.Content{Size: claim.Size}}, plain: &Location{}}, claim.Attributes)
	e.inherit(o)
	return e, r.staging(ctx, branch, func(s *stager) error { return s.put(ctx, path, e, c) })
}

const maxParents = 64

// Record is a commit of another server's history.
type Record struct {
	ID      digest.ID
	Parents []digest.ID
	Note    Note
	// Branch, if set, has the commit's objects, counting its uncommitted changes,
	// and is moved to the commit. Otherwise the commit has none.
	Branch string
}

var errAdopted = errors.New("the repository has the commit already")

// Adopt adds a commit under the id that another server gave it. If the repository
// has that very commit, it changes nothing.
func (r *Repo) Adopt(ctx context.Context, rec Record) error {
	c, parents, err := r.prepare(ctx, rec)
	switch {
	case err != nil:
	case rec.Branch == "":
		err = r.Update(ctx, func(tx *kv.Txn) error {
			err := r.mustBeNew(ctx, tx, c)
			for _, p := range parents {
				err = cmp.Or(err, r.Keep(ctx, tx, p))
			}
			r.putCommit(tx, c)
			return cmp.Or(err, r.data.Keep(ctx, tx, c.root()))
		})
	default:
		_, err = r.enqueue(ctx, rec.Branch, &job{chained: func(ctx context.Context, l *landing) (*move, error) {
			if err := cmp.Or(r.mustBeNew(ctx, l.tx, c), l.protection.Refusal(l.branch, Committing)); err != nil {
				return nil, err
			}
			m, err := l.record(ctx, Note{AllowEmpty: true}, []tree.Range{{}})
			if err == nil {
				m.given, m.uses = c, slices.Concat(parents, []*Commit{l.head})
			}
			return m, err
		}})
	}
	if errors.Is(err, errAdopted) {
		return r.c.db.Apply(ctx, &kv.Batch{}) // the first time may not be durable yet
	}
	return fault.About(err, "add commit %.16s", rec.ID)
}

// prepare returns the commit of a record, without its tree, and its parents.
func (r *Repo) prepare(ctx context.Context, rec Record) (c *Commit, parents []*Commit, _ error) {
	if rec.ID.IsZero() || len(rec.Parents) > maxParents {
		return nil, nil, fault.New(fault.Invalid, "commit_id must not be zero, and parents may list %d commits at most", maxParents)
	}
	n := rec.Note
	c = &Commit{
		ID: rec.ID, Parents: rec.Parents, Generation: 1, Time: n.Time.UTC().Truncate(time.Microsecond),
		Committer: n.Committer, Message: n.Message, Metadata: n.Metadata,
	}
	for _, id := range rec.Parents {
		if err := r.holds(ctx, r.c.db, id); err != nil {
			return nil, nil, err
		}
		parent, err := r.commit(ctx, id)
		if err != nil {
			return nil, nil, err
		}
		parents, c.Generation = append(parents, parent), max(c.Generation, parent.Generation+1)
	}
	return c, parents, n.check()
}

// mustBeNew returns errAdopted if the repository has c, and a conflict if
// something else has its id.
func (r *Repo) mustBeNew(ctx context.Context, tx *kv.Txn, c *Commit) error {
	row, err := tx.Get(ctx, r.key(keyspace.Commits, c.ID[:]))
	if row == nil {
		return cmp.Or(err, r.mustBeFree(ctx, tx, c.ID.String()))
	}
	old, err := decodeCommit(c.ID, row)
	if err != nil {
		return err
	}
	if !slices.Equal(old.Parents, c.Parents) || old.Time.Unix() != c.Time.Unix() || old.Committer != c.Committer ||
		old.Message != c.Message || !maps.Equal(old.Metadata, c.Metadata) {
		return fault.New(fault.Conflict, "another commit has its id: not unique")
	}
	return errAdopted
}
