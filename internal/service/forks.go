package service

import (
	"cmp"
	"context"
	"fmt"

	"varve.example/varve/internal/call"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
)

// What passes from one repository to another is from then on under the other's policies. So it takes
// the permission to read all of the first, whatever part of it passes.

// Fork makes a repository that starts as this one is.
func (r *Reader) Fork(ctx context.Context, name string) (repo.Info, error) {
	i := r.session.intent("fork-repository", name).needing(policy.CreateRepository, policy.Repository(name))
	if i.event.Repository, i.forbidden = r.Name, r.decideReadAll(ctx); i.forbidden == nil && r.repo.HasOwnNamespace() {
		i.needing(policy.AttachNamespace, policy.Namespace(r.repo.Namespace)) // which the fork will write to
	}
	fork, err := perform(ctx, i, func(ctx context.Context) (*repo.Repo, error) { return r.repo.Fork(ctx, name) })
	if err != nil {
		return repo.Info{}, err
	}
	return fork.Info, nil
}

// decideReadAll returns why the caller may not read all that the repository has or could have, or nil.
func (r *Reader) decideReadAll(ctx context.Context) (err error) {
	for _, action := range []policy.Action{policy.ReadRepository, policy.ListObjects, policy.ListBranches, policy.ListTags, policy.ListCommits, policy.ReadCommit} {
		err = cmp.Or(err, r.session.decide(ctx, need{action, r.arn()}, ""))
	}
	for _, n := range []need{{policy.ReadObject, policy.Object(r.Name, "")}, {policy.ReadBranch, policy.Branch(r.Name, "")}, {policy.ReadTag, policy.Tag(r.Name, "")}} {
		err = cmp.Or(err, r.session.decideAll(ctx, n, ""))
	}
	return err
}

// relative opens a repository of the same store, for a caller who may read all of it. It records no refusal.
func (r *Reader) relative(ctx context.Context, name string) (*repo.Repo, error) {
	other := &Reader{Name: name, session: r.session}
	err := other.decideReadAll(ctx) // first, or the caller could tell whether it exists
	if err == nil {
		other.repo, err = r.session.c.Catalog.Open(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	return other.repo, r.repo.MustBeRelated(other.repo)
}

// offer is a commit that the caller may bring to a repository. from is nil for one of its own.
type offer struct {
	from   *repo.Repo
	commit *repo.Commit
}

// pullRef is the repository in "pr:NUMBER", which names the source of a pull request. No repository's name is so short.
const pullRef = "pr"

// foreign resolves a ref of the form "repository:ref" or "pr:NUMBER". For any other it returns no commit.
// It records no refusal.
func (r *Reader) foreign(ctx context.Context, ref string) (o offer, err error) {
	switch name, rest, found := repo.CutRepo(ref); {
	case !found:
	case name != r.Name && call.From(ctx).Protocol == hookProtocol:
		// It acts as whoever set it off, and tells its author what it sees.
		err = fault.New(fault.Forbidden, "a hook reaches only its own repository, and %.80q is a ref of another; the source of a merge is action.source_ref", ref)
	case name == pullRef:
		return r.offeredBy(ctx, rest)
	case name == r.Name:
		o.commit, err = r.repo.Resolve(ctx, rest)
	default:
		if o.from, err = r.relative(ctx, name); err == nil {
			o.commit, err = o.from.Resolve(ctx, rest)
		}
	}
	return o, err
}

// borrowing returns the repository with an offer in it, for this request alone.
func (r *Reader) borrowing(o offer) *Reader {
	if o.from == nil {
		return r
	}
	return &Reader{r.Name, r.repo.Borrowing(o.from, o.commit), r.session}
}

// across returns the repository in which to compare two refs, of which one may be foreign. It
// replaces that one with its commit's id.
func (r *Reader) across(ctx context.Context, refs ...*string) (*Reader, error) {
	in := r
	for _, ref := range refs {
		o, err := r.foreign(ctx, *ref)
		switch i := r.session.intent("compare"); {
		case err != nil:
			i.event.Repository, i.event.Ref = r.Name, *ref
			return nil, i.refuse(ctx, err)
		case o.from != nil && in != r:
			return nil, fault.New(fault.Invalid, "one of the two refs must be of %s", r.Name)
		case o.from != nil:
			in = r.borrowing(o)
		}
		if o.commit != nil {
			*ref = o.commit.ID.String()
		}
	}
	return in, nil
}

// sourceOf returns the commit that a merge would take now.
func (r *Reader) sourceOf(ctx context.Context, m repo.Merge) (o offer, err error) {
	if o, err = r.foreign(ctx, m.Source); err == nil {
		m.At = o.commit
		o.commit, err = r.repo.SourceOf(ctx, m)
	}
	return o, err
}

// decideBringing returns why the caller may not merge an offer into a branch, or nil. Merges are granted
// by branch because they bring only what somebody was allowed to write in the repository. That does
// not hold for what the caller could have written in another.
func (w *Writer) decideBringing(ctx context.Context, o offer, branch string) error {
	s := w.session
	if o.from == nil {
		return nil
	}
	there := policy.Repository(o.from.Name)
	if !s.identity.Rules.Mentions(policy.WriteObject, there) && !s.identity.Rules.Mentions(policy.DeleteObject, there) {
		return nil
	}
	all := policy.Object(w.Name, "")
	if err := cmp.Or(s.decideAll(ctx, need{policy.WriteObject, all}, branch), s.decideAll(ctx, need{policy.DeleteObject, all}, branch)); err != nil {
		return fmt.Errorf("%w, which a writer of %s needs to merge from there; open a pull request for someone else to merge", err, o.from.Name)
	}
	return nil
}

// receive copies a relative's commit into the repository, where hooks and checks can read it and the
// merge can have it as a parent. That shows it to all readers, so a merge that is bound to fail ends first.
func (w *Writer) receive(ctx context.Context, g *gate, o offer, m repo.Merge) error {
	err := cmp.Or(w.decideBringing(ctx, o, m.Dest), g.meets(w.repo.Protection.Of(m.Dest)))
	if err == nil {
		_, err = w.borrowing(o).repo.PreviewMerge(ctx, m)
	}
	if err != nil {
		return err
	}
	var unvouched error
	if !w.repo.DescendsFrom(o.from) {
		unvouched = w.session.decide(ctx, need{policy.ImportHistory, w.arn()}, "")
	}
	return w.repo.Receive(ctx, o.from, []digest.ID{o.commit.ID}, unvouched)
}

// governing adds to the intent of a job on a whole store that the caller must have its permissions in the
// store's eldest repositories too. For a fork it returns their names.
func (w *Writer) governing(ctx context.Context, i *intent, needs func(repository string) []need) (eldest map[string]bool, err error) {
	if i.needs = needs(w.Name); w.repo.ForkOf == "" {
		return nil, nil
	}
	if err := i.check(ctx); err != nil {
		return nil, err
	}
	_, elders, err := w.repo.Relatives(ctx)
	eldest = map[string]bool{}
	for _, elder := range elders {
		eldest[elder.Name] = true
		for _, n := range needs(elder.Name) {
			if lack := w.session.decide(ctx, n, ""); lack != nil {
				if !w.session.identity.Rules.Mentions("", policy.Repository(elder.Name)) { // so they must not learn its name
					lack = denied(w.session.User, n.action, "another repository")
				}
				return nil, i.refuse(ctx, fmt.Errorf("%w, whose store the fork %s shares", lack, w.Name))
			}
		}
	}
	return eldest, err
}

// lists returns a test of whether the caller may be told a repository's paths and branches.
func (s *Session) lists(ctx context.Context) func(repository string) bool {
	return func(name string) bool {
		return s.decide(ctx, need{policy.ListObjects, policy.Repository(name)}, "") == nil
	}
}
