package repo

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// target is what a ref expression names: a commit, and for a bare branch name
// or "branch$" the uncommitted changes on top of it.
type target struct {
	head, tree digest.ID
	branch     string // set if uncommitted changes count
	explicit   bool   // they were asked for with "$"
}

// Resolve returns the commit that a ref expression names.
func (r *Repo) Resolve(ctx context.Context, ref string) (*Commit, error) {
	return r.resolveCommit(ctx, r.c.db, ref)
}

func (r *Repo) resolveCommit(ctx context.Context, from kv.Reader, ref string) (*Commit, error) {
	t, err := r.resolve(ctx, from, ref)
	if err != nil {
		return nil, err
	}
	if t.explicit {
		return nil, badRef(ref, "a commit is needed here, and $ names uncommitted changes")
	}
	return r.commit(ctx, t.head)
}

func (r *Repo) resolve(ctx context.Context, from kv.Reader, ref string) (target, error) {
	e, err := parseRef(ref)
	if err != nil {
		return target{}, err
	}
	id, b, err := r.resolveName(ctx, from, e.name)
	switch {
	case err != nil:
		return target{}, err
	case b == nil && (e.committed || e.staged || e.at != nil):
		return target{}, badRef(ref, "@ and $ apply to branches only")
	case b != nil && e.committed:
		return target{head: id, tree: b.tree}, nil
	case b != nil && e.at == nil && e.steps == nil:
		return target{id, b.tree, e.name, e.staged}, nil
	}
	c, err := r.commit(ctx, id)
	if err == nil && e.at != nil {
		c, err = r.headAt(ctx, from, e, b.id, c)
	}
	for i := 0; err == nil && i < len(e.steps); i++ {
		c, err = r.ancestor(ctx, e, c, e.steps[i])
	}
	if err != nil {
		return target{}, err
	}
	return target{head: c.ID, tree: c.Tree}, nil
}

// resolveName tries a full commit id, a branch, a tag, and a prefix of a commit
// id. It returns the branch too, if the name is one's.
func (r *Repo) resolveName(ctx context.Context, from kv.Reader, name string) (digest.ID, *branch, error) {
	id, full := digest.Parse(name)
	if full {
		if err := r.holds(ctx, from, id); !errors.Is(err, ErrCommitNotFound) {
			return id, nil, err
		}
	}
	if b, err := r.readBranch(ctx, from, name); !errors.Is(err, ErrBranchNotFound) {
		return b.head, &b, err
	}
	if tag, err := r.readTag(ctx, from, name); !errors.Is(err, ErrTagNotFound) {
		return tag.Commit, nil, err
	}
	if full {
		return id, nil, fmt.Errorf("%w: %s", ErrCommitNotFound, name)
	}
	id, err := r.resolvePrefix(ctx, from, name)
	return id, nil, err
}

// MinPrefix is the fewest digits that name a commit, as in Git. With fewer, a
// mistyped or deleted branch such as "db" would silently read old data.
const MinPrefix = 4

func (r *Repo) resolvePrefix(ctx context.Context, from kv.Reader, prefix string) (found digest.ID, err error) {
	if len(prefix) >= MinPrefix && len(prefix) < 2*digest.Size && digest.IsHex(prefix) {
		pad := func(digit string) []byte {
			id, _ := hex.DecodeString(prefix + strings.Repeat(digit, 2*digest.Size-len(prefix)))
			return r.key(keyspace.Commits, id)
		}
		for row, err := range from.Scan(ctx, kv.Range{Lo: pad("0"), Hi: append(pad("f"), 0)}) {
			if err != nil {
				return found, err
			}
			if !found.IsZero() {
				return found, fmt.Errorf("%w: several commit ids start with %s; give more digits", ErrRefNotFound, prefix)
			}
			key := codec.NewReader(row.Key[1+len(r.id):])
			if found = key.ID(); key.Failed() {
				return digest.ID{}, key.Done("the key of a commit")
			}
		}
	}
	if found.IsZero() {
		return found, fmt.Errorf("%w: %.300s is no branch, tag or commit of %s", ErrRefNotFound, prefix, r.Name)
	}
	return found, nil
}

func decodeMove(branch string, row []byte) (digest.ID, error) {
	r := codec.NewReader(row)
	id := r.ID()
	return id, r.Done("the reflog of branch " + branch)
}

// headAt returns what a branch's head was at a time. For a time before the
// branch was made, it is the latest of its first parents that is dated no later.
func (r *Repo) headAt(ctx context.Context, from kv.Reader, e refExpr, b digest.Token, c *Commit) (_ *Commit, err error) {
	moves := kv.Range{Lo: r.reflogKey(b, *e.at), Hi: keyspace.Reflog.Prefix(r.id[:], b[:]).Hi}
	for row, err := range from.Scan(ctx, moves) {
		if err != nil {
			return nil, err
		}
		id, err := decodeMove(e.name, row.Value)
		if err != nil {
			return nil, err
		}
		return r.commit(ctx, id)
	}
	for err == nil && c.Time.After(*e.at) {
		if len(c.Parents) == 0 {
			return nil, fmt.Errorf("%w: %s has no commit as early as %s", ErrRefNotFound, e.name, e.at.Format(time.RFC3339))
		}
		c, err = r.commit(ctx, c.Parents[0])
	}
	return c, err
}

func (r *Repo) ancestor(ctx context.Context, e refExpr, c *Commit, s step) (_ *Commit, err error) {
	if s.op == '^' && s.n > 0 {
		if s.n > len(c.Parents) {
			return nil, badRef(e.text, fmt.Sprintf("commit %.16s has no parent %d", c.ID, s.n))
		}
		return r.commit(ctx, c.Parents[s.n-1])
	}
	for i := 0; err == nil && i < s.n; i++ {
		if len(c.Parents) == 0 {
			return nil, fmt.Errorf("%w: %s goes back past the first commit", ErrRefNotFound, e.text)
		}
		c, err = r.commit(ctx, c.Parents[0])
	}
	return c, err
}
