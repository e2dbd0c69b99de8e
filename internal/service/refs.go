package service

import (
	"context"
	"errors"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/hook"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
)

// CreateBranch starts a branch.
func (w *Writer) CreateBranch(ctx context.Context, name, from string, hidden bool) (repo.Ref, error) {
	i := w.onBranch("create-branch", policy.CreateBranch, name).detail("from " + from)
	return w.changeRef(ctx, i, hook.CreateBranch, hook.Event{Branch: name}, from, func(ctx context.Context, r *repo.Repo, from string) (repo.Ref, error) {
		if rule := r.Protection.Of(name); rule != nil && (w.override == "" || w.mayOverride(ctx, i, name) != nil) {
			at, err := r.Resolve(ctx, from)
			if err == nil {
				from, err = at.ID.String(), fault.About(w.vet(ctx, rule, name, at), "create %s", name)
			}
			if err != nil {
				return repo.Ref{}, err
			}
		}
		return r.CreateBranch(ctx, name, from, hidden)
	})
}

// DeleteBranch removes a branch. The audit log has the head that it had a moment before.
func (w *Writer) DeleteBranch(ctx context.Context, name string) error {
	i := w.onBranch("delete-branch", policy.DeleteBranch, name)
	return w.deleteRef(ctx, i, hook.DeleteBranch, hook.Event{Branch: name}, w.repo.Branch, (*repo.Repo).DeleteBranch)
}

// CreateTag names a commit.
func (w *Writer) CreateTag(ctx context.Context, name, from string) (repo.Ref, error) {
	i := w.intent("create-tag", name).needing(policy.CreateTag, policy.Tag(w.Name, name)).detail("from " + from)
	return w.changeRef(ctx, i, hook.CreateTag, hook.Event{Tag: name}, from, func(ctx context.Context, r *repo.Repo, from string) (repo.Ref, error) {
		return r.CreateTag(ctx, name, from)
	})
}

// DeleteTag removes a tag. The audit log has its commit.
func (w *Writer) DeleteTag(ctx context.Context, name string) error {
	i := w.intent("delete-tag", name).needing(policy.DeleteTag, policy.Tag(w.Name, name))
	return w.deleteRef(ctx, i, hook.DeleteTag, hook.Event{Tag: name}, w.repo.Tag, (*repo.Repo).DeleteTag)
}

func (w *Writer) deleteRef(ctx context.Context, i *intent, op hook.Operation, e hook.Event,
	get func(context.Context, string) (repo.Ref, error), remove func(*repo.Repo, context.Context, string) error,
) error {
	if err := i.check(ctx); err != nil {
		return err
	}
	ref, err := get(ctx, i.event.Ref)
	if err != nil {
		return err
	}
	_, err = w.changeRef(ctx, i.detail("was at "+ref.Commit.String()), op, e, "", func(ctx context.Context, r *repo.Repo, _ string) (repo.Ref, error) {
		return ref, remove(r, ctx, ref.Name)
	})
	return err
}

// mayOverride returns why the caller may not, for the ref that an intent is about.
func (w *Writer) mayOverride(ctx context.Context, i *intent, branch string) error {
	return w.session.decide(ctx, need{policy.ManageChecks, i.needs[0].resource}, branch)
}

// changeRef makes a change to a ref. If hooks come before that, its first attempt only finds out
// that it could be made, and at which commit. The second is at the commit that they have seen.
func (w *Writer) changeRef(ctx context.Context, i *intent, op hook.Operation, e hook.Event, from string,
	change func(_ context.Context, r *repo.Repo, from string) (repo.Ref, error),
) (repo.Ref, error) {
	var refusal error
	if w.override != "" {
		refusal = w.mayOverride(ctx, i, e.Branch)
	}
	return perform(ctx, w.noting(i), func(ctx context.Context) (repo.Ref, error) {
		if w.repo.ReadOnly || w.override != "" && refusal == nil {
			return change(ctx, w.repo, from)
		}
		g := &refGate{firing: w.newFiring(ctx, op, e), refusal: refusal}
		defer g.kick()
		ref, err := change(ctx, w.repo.Through(g), from)
		if !errors.Is(err, errHooksFirst) {
			return ref, err
		}
		if err := g.runPre(ctx, g.event, g.due); err != nil {
			return ref, err
		}
		return change(ctx, w.repo.Through(g), g.event.CommitID)
	})
}

var errHooksFirst = errors.New("hooks are to run first")

// refGate is the repo.Gate of a ref that is created or deleted. It passes over the actions that
// are broken, or no branch could be made to repair them on.
type refGate struct {
	repo.Gate // only Admit is called
	*firing
	due []*hook.Action
	// refusal is why the caller may not override, if they ask to. That matters only where there are hooks.
	refusal error
}

func (g *refGate) Admit(ctx context.Context, tx *repo.Txn, p repo.Proposal) error {
	found, err := g.find(ctx, p.After)
	if err != nil {
		return err
	}
	g.event.SourceRef, g.event.CommitID = p.Commit.ID.String(), p.Commit.ID.String()
	g.due, _ = found.On(g.op.Pre(), g.event.Branch)
	switch after, _ := found.On(g.op.Post(), g.event.Branch); {
	case g.refusal != nil && len(g.due)+len(after) > 0:
		return g.refusal
	case g.due != nil && g.runs == nil:
		return errHooksFirst
	}
	g.landed(tx, found, g.event, p.Commit)
	return nil
}
