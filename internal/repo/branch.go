package repo

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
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

// stage is the uncommitted state of a branch. It is a row of its own because it
// is not journaled, and so that a plain write, which checks only this row, does
// not collide with a small commit, which leaves it as it is. A branch that has
// never been written to has none, and one that is clean and quiet has no generations.
//
//	token open | token sealed, or zeros | folded (1 byte) | id of the working tree | uint resets
type stage struct {
	// open is the generation of staging rows that takes writes. sealed is an
	// older one, which takes no more and is being folded.
	open, sealed digest.Token
	folded       bool // whether work is set; if not, it is the head's tree
	work         digest.ID
	resets       int64 // counts them, for a commit that waits for its hooks
}

func (s stage) encode() []byte {
	var w codec.Writer
	w.Token(s.open)
	w.Token(s.sealed)
	w.Bool(s.folded)
	w.ID(s.work)
	w.Uint(s.resets)
	return w
}

func (r *Repo) readStage(ctx context.Context, from getter, name string) (stage, error) {
	row, err := from.Get(ctx, r.key(keyspace.Stages, []byte(name)))
	if row == nil || err != nil {
		return stage{}, err
	}
	rd := codec.NewReader(row)
	s := stage{rd.Token(), rd.Token(), rd.Bool(), rd.ID(), rd.Uint()}
	return s, rd.Done("the staging row of branch " + name)
}

func (r *Repo) putStage(tx *kv.Txn, name string, s stage) {
	if s.open.IsZero() && s.folded { // no generation means no uncommitted changes
		s.open = digest.NewToken()
	}
	tx.Put(r.key(keyspace.Stages, []byte(name)), s.encode())
}

// generations returns those that the stage has, newest first.
func (s stage) generations() []digest.Token {
	switch {
	case s.open.IsZero():
		return nil
	case s.sealed.IsZero():
		return []digest.Token{s.open}
	}
	return []digest.Token{s.open, s.sealed}
}

// branchState is a branch with its uncommitted changes.
type branchState struct {
	branch
	stage
}

// stateKeys returns those of the rows that readState reads.
func (r *Repo) stateKeys(name string) [][]byte {
	return [][]byte{r.key(keyspace.Branches, []byte(name)), r.key(keyspace.Stages, []byte(name))}
}

// prefetch has tx read at once what a write to a branch starts with, and what publishing a draft reads.
func (r *Repo) prefetch(ctx context.Context, tx *kv.Txn, name string, d *store.Draft) error {
	if len(name) > maxRefName {
		return nil // there is no such branch, as reading it will tell
	}
	return tx.Prefetch(ctx, slices.Concat([][]byte{keyspace.Repos.Key([]byte(r.Name))}, r.stateKeys(name), d.Reads())...)
}

func (r *Repo) readState(ctx context.Context, from getter, name string) (s branchState, err error) {
	if s.branch, err = r.readBranch(ctx, from, name); err == nil {
		s.stage, err = r.readStage(ctx, from, name)
	}
	return s, err
}

func (s *branchState) workingTree() digest.ID {
	if s.folded {
		return s.work
	}
	return s.tree
}

func (s *branchState) setWorkingTree(root digest.ID) {
	if s.folded = root != s.tree; !s.folded {
		root = digest.ID{}
	}
	s.work = root
}

// reflogKey is the key of the row that says where a branch's head moved at a
// time. Later times sort first, so a scan from a time finds the head then.
func (r *Repo) reflogKey(b digest.Token, at time.Time) []byte {
	inverted := binary.BigEndian.AppendUint64(nil, uint64(math.MaxInt64-max(at.UnixMicro(), 0)))
	return keyspace.Reflog.Key(r.id[:], b[:], inverted)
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
	return r.update(ctx, func(tx *kv.Txn) error {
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
	return r.update(ctx, func(tx *kv.Txn) error {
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

func (r *Repo) dropStage(tx *kv.Txn, name string, s stage) {
	tx.Delete(r.key(keyspace.Stages, []byte(name)))
	for _, g := range s.generations() {
		tx.Batch.Clears = append(tx.Batch.Clears, r.stagedRange(g, tree.Range{}))
	}
}
