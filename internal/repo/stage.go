package repo

import (
	"context"
	"slices"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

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

func (r *Repo) dropStage(tx *kv.Txn, name string, s stage) {
	tx.Delete(r.key(keyspace.Stages, []byte(name)))
	for _, g := range s.generations() {
		tx.Batch.Clears = append(tx.Batch.Clears, r.stagedRange(g, tree.Range{}))
	}
}
