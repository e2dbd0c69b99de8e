package repo

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// branch is the committed state of a branch. Its row is
//
//	token | id of the head | id of the head's tree | hidden (1 byte) | time of its last move
type branch struct {
	id         digest.Token // tells it from earlier branches of its name
	head, tree digest.ID
	hidden     bool
	moved      time.Time // keeps its moves in order when servers' clocks differ
}

func (b branch) encode() []byte {
	var w codec.Writer
	w.Token(b.id)
	w.ID(b.head)
	w.ID(b.tree)
	w.Bool(b.hidden)
	w.Time(b.moved)
	return w
}

func decodeBranch(name string, row []byte) (branch, error) {
	r := codec.NewReader(row)
	b := branch{r.Token(), r.ID(), r.ID(), r.Bool(), r.Time()}
	return b, r.Done("the row of branch " + name)
}

func (r *Repo) readBranch(ctx context.Context, from getter, name string) (branch, error) {
	row, err := from.Get(ctx, r.key(keyspace.Branches, []byte(name)))
	if err != nil {
		return branch{}, err
	}
	if row == nil {
		return branch{}, fmt.Errorf("%w: %.300s", ErrBranchNotFound, name)
	}
	return decodeBranch(name, row)
}

// reflogKey is the key of the row that says where a branch's head moved at a
// time. Later times sort first, so a scan from a time finds the head then.
func (r *Repo) reflogKey(b digest.Token, at time.Time) []byte {
	return keyspace.Reflog.Key(r.id[:], b[:], keyspace.NewestFirst(at))
}

func (r *Repo) putNewBranch(tx *kv.Txn, name string, at *Commit, hidden bool) {
	b := branch{digest.NewToken(), at.ID, at.Tree, hidden, r.c.now()}
	tx.Put(r.key(keyspace.Branches, []byte(name)), b.encode())
	tx.Put(r.reflogKey(b.id, b.moved), at.ID[:])
}

// CreateBranch starts a branch at the commit that from names. Only listings
// that ask for it show a hidden branch.
func (r *Repo) CreateBranch(ctx context.Context, name, from string, hidden bool) (Ref, error) {
	if err := checkBranchName(name); err != nil {
		return Ref{}, err
	}
	return r.createRef(ctx, name, from, func(tx *kv.Txn, at *Commit) { r.putNewBranch(tx, name, at, hidden) })
}

// CreateOrphan starts a hidden branch that has no objects and shares no history.
func (r *Repo) CreateOrphan(ctx context.Context, name, committer string) error {
	if err := checkBranchName(name); err != nil {
		return err
	}
	return r.Update(ctx, func(tx *kv.Txn) error {
		err := r.mustBeFree(ctx, tx, name)
		r.putNewBranch(tx, name, r.putRoot(tx, r.c.now(), committer, "Branch created"), true)
		return err
	})
}

// Branch returns a branch and its head.
func (r *Repo) Branch(ctx context.Context, name string) (Ref, error) {
	b, err := r.readBranch(ctx, r.c.db, name)
	return Ref{name, b.head}, err
}

// Branches returns a page of the branches, and whether more follow.
func (r *Repo) Branches(ctx context.Context, p Page, hidden bool) ([]Ref, bool, error) {
	return pageRows(ctx, r.c.db, r.key(keyspace.Branches, nil), p, func(name string, row []byte) (Ref, bool, error) {
		b, err := decodeBranch(name, row)
		return Ref{name, b.head}, hidden || !b.hidden, err
	})
}

// DeleteBranch removes a branch with its uncommitted changes.
func (r *Repo) DeleteBranch(ctx context.Context, name string) error {
	if name == r.DefaultBranch {
		return fmt.Errorf("%w: %s", ErrDefaultBranch, name)
	}
	return r.Update(ctx, func(tx *kv.Txn) error {
		s, err := r.readState(ctx, tx, name)
		if err = cmp.Or(err, r.mustBeOpen(ctx, tx, name, Deleting)); err != nil {
			return err
		}
		r.dropBranch(tx, name, s)
		return r.admitRef(ctx, tx, s.head)
	})
}

func (r *Repo) dropBranch(tx *kv.Txn, name string, s branchState) {
	tx.Delete(r.key(keyspace.Branches, []byte(name)))
	tx.Delete(r.key(keyspace.Idle, s.id[:]))
	tx.Batch.Clears = append(tx.Batch.Clears, keyspace.Reflog.Prefix(r.id[:], s.id[:]), keyspace.Sources.Prefix(r.id[:], []byte(name), []byte{0}))
	r.dropStage(tx, name, s.stage)
}
