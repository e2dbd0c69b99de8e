package repo

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/store"
)

// MaxDeletes is the most paths that one call may delete.
const MaxDeletes = 1000

// CheckDeletes refuses more than MaxDeletes.
func CheckDeletes(n int) error {
	if n > MaxDeletes {
		return fault.New(fault.Invalid, "invalid paths: one request may delete %d, not %d", MaxDeletes, n)
	}
	return nil
}

// Body is the bytes of a new object or part.
type Body struct {
	io.Reader
	// Verify, if set, is called once all bytes are read, with their MD5. It
	// returns the checksum to store, or an error that stops the write.
	Verify func(md5 []byte) (Checksum, error)
	// Origin is for an object that Put is given from elsewhere.
	Origin Origin

	contentType string // for those who read a plain object in the bucket
}

// written is bytes that have been stored, in either layout.
type written struct {
	store.Written
	plain    *Location
	checksum Checksum
}

// write adds a body to a draft. In the plain layout it becomes the object name.
func (r *Repo) write(ctx context.Context, d *store.Draft, b Body, name string, hint func() (store.Hint, error)) (w written, err error) {
	if r.Layout == Packed {
		w.Written, err = d.Write(ctx, b.Reader, hint)
	} else if _, err = hint(); err == nil { // which may refuse the write
		var p store.Plain
		p, err = d.WritePlain(ctx, name, b.contentType, b.Reader)
		w = writtenPlain(p)
	}
	if err == nil && b.Verify != nil {
		w.checksum, err = b.Verify(w.MD5[:])
	}
	return w, err
}

// previous returns the object that a write to a branch would replace now, or nil.
func (r *Repo) previous(ctx context.Context, branch, path string) (e *Entry, err error) {
	err = r.read(ctx, func(snap kv.Reader) error {
		s, err := r.readState(ctx, snap, branch)
		if err != nil {
			return err
		}
		value, err := r.viewOf(snap, branch, s).get(ctx, path)
		if err == nil {
			e, err = decodeEntry(path, value)
		}
		return err
	})
	return e, err
}

// Put writes an object to a branch's uncommitted changes.
func (r *Repo) Put(ctx context.Context, branch, path string, body Body, a Attributes, c Condition) (*Entry, error) {
	if err := cmp.Or(checkPath(path), a.check(), body.Origin.check()); err != nil {
		return nil, err
	}
	d := r.data.NewDraft()
	defer d.Close(ctx)
	body.contentType = a.ContentType
	var old *Entry
	written, err := r.write(ctx, d, body, r.newObjectName(), func() (_ store.Hint, err error) {
		// A large write that is bound to fail is refused before it is read.
		if old, err = r.previous(ctx, branch, path); err != nil {
			return store.Hint{}, err
		}
		return hintFrom(old, 0), c.check(path, old)
	})
	if err == nil {
		err = d.Finish(ctx)
	}
	if err != nil {
		return nil, err
	}
	e := newEntry(written, a)
	e.inherit(body.Origin)
	if err = r.stageNew(ctx, d, branch, path, e, c); err == nil {
		r.heal(ctx, old, e)
	}
	return e, err
}

// stageNew stages an object whose content is in a draft. Without a condition that takes one read, and no snapshot.
func (r *Repo) stageNew(ctx context.Context, d *store.Draft, branch, path string, e *Entry, c Condition) error {
	update := kv.Update
	if c == (Condition{}) {
		update = kv.Swap
	}
	return update(ctx, r.c.db, func(tx *kv.Txn) error {
		if err := r.prefetch(ctx, tx, branch, d); err != nil {
			return err
		}
		return r.within(ctx, tx, func(tx *kv.Txn) error {
			s, err := r.stageIn(ctx, tx, branch)
			if err == nil {
				err = s.put(ctx, path, e, c)
			}
			if err != nil {
				return err
			}
			return d.Publish(ctx, tx)
		})
	})
}

// Copy stages, at path, an object of the same repository. It moves no bytes.
// edit, if set, may change the copy's attributes, or refuse the source.
func (r *Repo) Copy(ctx context.Context, from Source, branch, path string, edit func(*Entry) error, c Condition) (*Entry, error) {
	return r.CopyAs(ctx, from, branch, path, edit, Origin{}, c)
}

// CopyAs is Copy for a copy that stands for an object from elsewhere.
func (r *Repo) CopyAs(ctx context.Context, from Source, branch, path string, edit func(*Entry) error, o Origin, c Condition) (e *Entry, err error) {
	if err := cmp.Or(checkPath(path), o.check()); err != nil {
		return nil, err
	}
	err = r.staging(ctx, branch, func(s *stager) error {
		if from.Ref == branch { // a copy onto itself must not undo a write that it missed
			if _, err := s.current(ctx, from.Path); err != nil {
				return err
			}
		}
		if e, err = r.stat(ctx, s.tx.Unchecked(), from); err == nil && edit != nil {
			err = edit(e)
		}
		if err != nil {
			return err
		}
		e.touch()
		e.inherit(o)
		return cmp.Or(s.put(ctx, path, e, c), r.reuse(ctx, s.tx, from.Path, e))
	})
	return e, r.unlessCollected(ctx, err, from.Ref)
}

// Amend changes the attributes of an object on a branch, and nothing else of it.
func (r *Repo) Amend(ctx context.Context, branch, path string, edit func(*Attributes)) error {
	if err := checkPath(path); err != nil {
		return err
	}
	return r.staging(ctx, branch, func(s *stager) error {
		e, err := s.current(ctx, path)
		if err != nil {
			return err
		}
		if e == nil {
			return fmt.Errorf("%w: %s/%s", ErrObjectNotFound, branch, path)
		}
		edit(&e.Attributes)
		return s.put(ctx, path, e, Condition{})
	})
}

// Remove deletes objects from a branch, all at once, if each meets c. A path
// without an object is no error.
func (r *Repo) Remove(ctx context.Context, branch string, paths []string, c Condition) error {
	if err := CheckDeletes(len(paths)); err != nil {
		return err
	}
	err := r.staging(ctx, branch, func(s *stager) error {
		for _, path := range paths {
			if checkPath(path) != nil {
				continue // no object can be there
			}
			if err := cmp.Or(s.check(ctx, path, c), s.remove(ctx, path)); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		r.addLitter(branch, len(paths))
	}
	return err
}
