package service

import (
	"cmp"
	"context"

	"github.com/dustin/go-humanize/english"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/hook"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
)

// onObject is the intent to write an object.
func (w *Writer) onObject(operation, branch, path string) *intent {
	return w.unless(repo.Writing, w.intent(operation, branch, path).needing(policy.WriteObject, policy.Object(w.Name, path)))
}

// deleting is the intent to delete an object.
func (w *Writer) deleting(branch, path string) *intent {
	return w.unless(repo.Writing, w.intent("delete-object", branch, path).needing(policy.DeleteObject, policy.Object(w.Name, path)))
}

// unless refuses at once, before any bytes are taken, what a protected branch would in the end.
func (w *Writer) unless(deed repo.Deed, i *intent) *intent {
	i.forbidden = cmp.Or(i.forbidden, w.repo.Protection.Refusal(i.event.Ref, deed))
	return i
}

// claiming adds what it takes to state an ETag that Varve did not compute.
func (w *Writer) claiming(i *intent, o repo.Origin) *intent {
	if o.ETag != "" {
		i.needing(policy.ImportHistory, w.arn())
	}
	return i
}

// MayPut answers as Put would before it reads anything, and writes nothing.
func (w *Writer) MayPut(ctx context.Context, branch, path string) error {
	_, err := w.NewSlot(ctx, branch, path)
	return err
}

// MayPutInto succeeds if a branch exists, for a caller who may write some object
// in the repository.
func (w *Writer) MayPutInto(ctx context.Context, branch string) error {
	err := w.session.mayTouch(ctx, policy.WriteObject, w.arn(), audit.Event{Repository: w.Name, Ref: branch})
	if err == nil {
		err = w.unless(repo.Writing, w.intent("put-object", branch)).check(ctx)
	}
	if err == nil {
		_, err = w.repo.Branch(ctx, branch)
	}
	return err
}

// Put writes an object.
func (w *Writer) Put(ctx context.Context, branch, path string, body repo.Body, a repo.Attributes, c repo.Condition) (*repo.Entry, error) {
	return perform(ctx, w.claiming(w.onObject("put-object", branch, path), body.Origin), func(ctx context.Context) (*repo.Entry, error) {
		return w.repo.Put(ctx, branch, path, body, a, c)
	})
}

// PutExpired writes an object whose bytes another server had collected.
func (w *Writer) PutExpired(ctx context.Context, branch, path string, claim repo.Claim, c repo.Condition) (*repo.Entry, error) {
	i := w.onObject("put-object", branch, path).needing(policy.ImportHistory, w.arn()).detail("without its bytes")
	return perform(ctx, i, func(ctx context.Context) (*repo.Entry, error) { return w.repo.PutExpired(ctx, branch, path, claim, c) })
}

// Copy copies an object within the repository, and moves no bytes.
func (w *Writer) Copy(ctx context.Context, from repo.Source, branch, path string, edit func(*repo.Entry) error, o repo.Origin, c repo.Condition) (*repo.Entry, error) {
	i := w.onObject("copy-object", branch, path).needing(policy.ReadObject, policy.Object(w.Name, from.Path)).detail("from " + from.Ref + "/" + from.Path)
	return perform(ctx, w.claiming(i, o), func(ctx context.Context) (*repo.Entry, error) {
		return w.repo.CopyAs(ctx, from, branch, path, edit, o, c)
	})
}

// Amend changes an object's attributes.
func (w *Writer) Amend(ctx context.Context, branch, path string, edit func(*repo.Attributes)) error {
	return w.onObject("amend-object", branch, path).do(ctx, func(ctx context.Context) error { return w.repo.Amend(ctx, branch, path, edit) })
}

// Remove deletes an object.
func (w *Writer) Remove(ctx context.Context, branch, path string, c repo.Condition) error {
	return w.deleting(branch, path).do(ctx, func(ctx context.Context) error { return w.repo.Remove(ctx, branch, []string{path}, c) })
}

// RemoveAll deletes at once those of some objects that the caller may, and returns
// why each of the others was refused.
func (w *Writer) RemoveAll(ctx context.Context, branch string, paths []string) (refused map[string]error, err error) {
	if err := repo.CheckDeletes(len(paths)); err != nil {
		return nil, err
	}
	allowed, others := w.unless(repo.Writing, w.intent("delete-object", branch)), w.intent("delete-object", branch)
	refused = map[string]error{}
	for _, path := range paths {
		i, err := others, w.decideChange(ctx, branch, path, true)
		if err == nil {
			err = allowed.forbidden
		}
		if err == nil {
			i = allowed
		} else {
			refused[path] = err
		}
		i.event.Targets = append(i.event.Targets, path)
	}
	if len(refused) > 0 {
		_ = others.refuse(ctx, refused[others.event.Targets[0]]) // which is returned with the rest
	}
	if len(allowed.event.Targets) == 0 {
		return refused, nil
	}
	return refused, allowed.do(ctx, func(ctx context.Context) error {
		return w.repo.Remove(ctx, branch, allowed.event.Targets, repo.Condition{})
	})
}

// Changes is the part of a change set that its author fills in. Each change takes
// the permissions that it would take on its own.
type Changes struct {
	w       *Writer
	branch  string
	set     *repo.ChangeSet
	count   int
	isDraft bool
}

// Put adds an object with new bytes.
func (c *Changes) Put(ctx context.Context, path string, body repo.Body, a repo.Attributes) error {
	if err := c.admit(ctx, c.w.onObject("put-object", c.branch, path)); err != nil {
		return err
	}
	return c.set.Put(ctx, path, body, a)
}

// Copy adds an object that the repository has at some ref.
func (c *Changes) Copy(ctx context.Context, path string, from repo.Source) error {
	if err := c.admit(ctx, c.w.onObject("copy-object", c.branch, path).needing(policy.ReadObject, policy.Object(c.w.Name, from.Path))); err != nil {
		return err
	}
	return c.set.Copy(path, from)
}

// Remove adds a deletion.
func (c *Changes) Remove(ctx context.Context, path string) error {
	if err := c.admit(ctx, c.w.deleting(c.branch, path)); err != nil {
		return err
	}
	return c.set.Remove(path)
}

func (c *Changes) admit(ctx context.Context, i *intent) error {
	c.count++
	return c.allow(ctx, i)
}

func (c *Changes) allow(ctx context.Context, i *intent) error {
	if c.isDraft { // which changes no branch
		i.forbidden = c.w.forbidden
	}
	return i.check(ctx)
}

// CommitChanges commits on a branch the changes that fill makes against base.
func (w *Writer) CommitChanges(ctx context.Context, branch, base string, how repo.Resolution, note repo.Note, fill func(*Changes) error) (*repo.Commit, error) {
	i := w.unless(repo.Committing, w.onBranch("commit", policy.CreateCommit, branch))
	if err := i.check(ctx); err != nil {
		return nil, err
	}
	if _, err := w.repo.Branch(ctx, branch); err != nil {
		return nil, err // before any bytes are taken
	}
	g := w.newGate(ctx, hook.Commit, branch)
	set, err := w.repo.Through(g).NewChangeSet(ctx, base)
	if err != nil {
		return nil, err
	}
	defer set.Close(ctx)
	changes := &Changes{w: w, branch: branch, set: set}
	if err := fill(changes); err != nil {
		return nil, err
	}
	return g.pass(ctx, i.detail("a set of "+english.Plural(changes.count, "change", "")), func(ctx context.Context, _ *repo.Repo) (*repo.Commit, error) {
		return set.Commit(ctx, branch, how, w.signed(note))
	})
}
