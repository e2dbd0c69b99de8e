package repo

import (
	"cmp"
	"context"
	"fmt"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/kv"
)

// Condition is what a write demands of the object that it replaces. The check
// and the write are one atomic step.
type Condition struct {
	Absent bool   // there must be none
	ETag   string // there must be one, with this ETag unless that is "*"
}

func (c Condition) check(path string, e *Entry) error {
	switch {
	case c.Absent && e != nil:
		return fmt.Errorf("%w: %s exists already", ErrPrecondition, path)
	case c.ETag != "" && e == nil:
		return fmt.Errorf("%w: %s", ErrObjectNotFound, path)
	case c.ETag != "" && c.ETag != "*" && c.ETag != e.ETag:
		return fmt.Errorf("%w: %s has the ETag %s", ErrPrecondition, path, e.ETag)
	}
	return nil
}

// stager writes staging rows in one transaction.
type stager struct {
	r      *Repo
	tx     *kv.Txn
	branch string
	stage  stage
}

// stageIn prepares to write to a branch in tx. The transaction depends on the
// branch's open generation, so no write lands in one that has been sealed.
func (r *Repo) stageIn(ctx context.Context, tx *kv.Txn, branch string) (*stager, error) {
	if err := r.mustBeOpen(ctx, tx, branch, Writing); err != nil {
		return nil, err
	}
	s, err := r.readStage(ctx, tx, branch)
	if err == nil && s.open.IsZero() {
		_, err = r.readBranch(ctx, tx, branch)
		s.open = digest.NewToken()
		r.putStage(tx, branch, s)
	}
	return &stager{r, tx, branch, s}, err
}

func (r *Repo) staging(ctx context.Context, branch string, fn func(*stager) error) error {
	return r.Update(ctx, func(tx *kv.Txn) error {
		s, err := r.stageIn(ctx, tx, branch)
		if err != nil {
			return err
		}
		return fn(s)
	})
}

// beneath returns what path has under the open generation. The transaction then
// depends on the head too, as a commit moves rows from above to beneath.
func (s *stager) beneath(ctx context.Context, path string) ([]byte, error) {
	b, err := s.r.readBranch(ctx, s.tx, s.branch)
	if err != nil {
		return nil, err
	}
	v := s.r.viewOf(s.tx.Unchecked(), s.branch, branchState{b, s.stage})
	v.generations = v.generations[1:]
	return v.get(ctx, path)
}

// current returns the object at path, or nil, and makes the transaction depend on it.
func (s *stager) current(ctx context.Context, path string) (*Entry, error) {
	value, err := s.tx.Get(ctx, s.r.stagedKey(s.stage.open, path))
	if value == nil && err == nil {
		value, err = s.beneath(ctx, path)
	}
	if err != nil {
		return nil, err
	}
	return decodeEntry(path, stagedEntry(value))
}

func (s *stager) check(ctx context.Context, path string, c Condition) error {
	if c == (Condition{}) {
		return nil
	}
	old, err := s.current(ctx, path)
	if err != nil {
		return err
	}
	return c.check(path, old)
}

func (s *stager) put(ctx context.Context, path string, e *Entry, c Condition) error {
	if err := cmp.Or(e.check(), s.check(ctx, path, c)); err != nil {
		return err
	}
	s.tx.Put(s.r.stagedKey(s.stage.open, path), e.encode())
	return nil
}

// remove leaves a tombstone only if there is something beneath for it to hide.
func (s *stager) remove(ctx context.Context, path string) error {
	old, err := s.beneath(ctx, path)
	if key := s.r.stagedKey(s.stage.open, path); old != nil {
		s.tx.Put(key, nil)
	} else {
		s.tx.Delete(key)
	}
	return err
}
