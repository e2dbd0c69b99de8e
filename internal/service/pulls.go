package service

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/pull"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

// Pulls lists pull requests, the newest first.
func (r *Reader) Pulls(ctx context.Context, q pull.Query) ([]*pull.Pull, bool, error) {
	if err := r.may(ctx, policy.ListPulls, r.arn(), ""); err != nil {
		return nil, false, err
	}
	found, more, err := pull.List(ctx, r.repo, q)
	for i := 0; i < len(found) && err == nil; i++ {
		_, err = r.asSeen(ctx)(found[i], nil)
	}
	return found, more, err
}

// Pull returns a pull request.
func (r *Reader) Pull(ctx context.Context, id string) (*pull.Pull, error) {
	if err := r.may(ctx, policy.ReadPull, r.arn(), "", id); err != nil {
		return nil, err
	}
	return r.asSeen(ctx)(pull.Get(ctx, r.repo, id))
}

// asSeen returns what brings an open pull request from another repository up to date, for a caller who
// may read all of that. Any other sees the commit that was last offered, by someone who might.
func (r *Reader) asSeen(ctx context.Context) func(*pull.Pull, error) (*pull.Pull, error) {
	return func(p *pull.Pull, err error) (*pull.Pull, error) {
		if err != nil || p.From == "" || p.Status != pull.IsOpen {
			return p, err
		}
		head, err := r.headOf(ctx, p)
		if kind := fault.KindOf(err); kind == fault.Denied {
			return p, nil
		} else if p.Head = head; kind == fault.NotFound {
			err = nil
		}
		return p, err
	}
}

// repoOf opens the other repository that a pull request is from. That grants nothing.
func (r *Reader) repoOf(ctx context.Context, p *pull.Pull) (*repo.Repo, error) {
	from, err := r.session.c.Catalog.Open(ctx, p.From)
	if errors.Is(err, repo.ErrRepoNotFound) || err == nil && from.Token() != p.FromToken {
		return nil, fmt.Errorf("%w: %s, which pull request %s is from, has been deleted", repo.ErrRepoNotFound, p.From, p.ID())
	}
	return from, err
}

// headOf returns where the source of a pull request from another repository is now, if the caller may read all of that.
func (r *Reader) headOf(ctx context.Context, p *pull.Pull) (string, error) {
	if err := (&Reader{Name: p.From, session: r.session}).decideReadAll(ctx); err != nil {
		return "", err
	}
	from, err := r.repoOf(ctx, p)
	if err != nil {
		return "", err
	}
	b, err := from.Branch(ctx, p.Source)
	if err != nil {
		return "", err
	}
	return b.Commit.String(), nil
}

// Comments lists those on a pull request, the oldest first.
func (r *Reader) Comments(ctx context.Context, id, after string, limit int) ([]pull.Comment, bool, error) {
	p, err := r.Pull(ctx, id)
	if err != nil {
		return nil, false, err
	}
	return pull.Comments(ctx, r.repo, p, after, limit)
}

// CheckPull runs the checks on what a pull request would make now, or has made.
func (r *Reader) CheckPull(ctx context.Context, id string) (*wire.CheckReport, error) {
	p, err := r.Pull(ctx, id)
	if err != nil {
		return nil, err
	}
	if p.Status != pull.IsMerged {
		source, err := r.offerOf(ctx, p)
		if err != nil {
			return nil, err
		}
		return r.borrowing(source).CheckMerge(ctx, repo.Merge{Source: p.SourceRef(), Dest: p.Dest, At: source.commit})
	}
	if err := r.mayList(ctx, p.Dest); err != nil {
		return nil, err
	}
	made, err := r.repo.Resolve(ctx, p.Made)
	if err != nil {
		return nil, err
	}
	return r.checkCommit(ctx, repo.Merge{}, nil, made)
}

// offerOf returns the source of a pull request, as the caller has seen it.
func (r *Reader) offerOf(ctx context.Context, p *pull.Pull) (o offer, err error) {
	in := r.repo
	if p.From != "" && p.Status != pull.IsMerged {
		if o.from, err = r.repoOf(ctx, p); err != nil {
			return offer{}, err
		}
		in = o.from
	}
	if p.Head == "" {
		return offer{}, fault.About(repo.ErrBranchNotFound, "%s, the source of pull request %s", p.SourceRef(), p.ID())
	}
	o.commit, err = in.Resolve(ctx, p.Head)
	return o, err
}

// offeredBy is offerOf for a pull request's id. It records no refusal.
func (r *Reader) offeredBy(ctx context.Context, id string) (offer, error) {
	if err := r.session.decide(ctx, need{policy.ReadPull, r.arn()}, ""); err != nil {
		return offer{}, err
	}
	p, err := r.asSeen(ctx)(pull.Get(ctx, r.repo, id))
	if err != nil {
		return offer{}, err
	}
	return r.offerOf(ctx, p)
}

func (w *Writer) onPull(operation, id string) *intent {
	return w.intent(operation, "", id).needing(policy.WritePull, w.arn())
}

// OpenPull makes a pull request of the caller's. One from a relative offers the head of its source,
// with that commit's history, to all who may read the pull request.
func (w *Writer) OpenPull(ctx context.Context, p pull.Pull) (*pull.Pull, error) {
	if p.Author = w.session.User; p.From == w.Name {
		p.From = ""
	}
	i := w.intent("open-pull-request", p.Dest).needing(policy.WritePull, w.arn()).detail("from " + p.SourceRef())
	return perform(ctx, i, func(ctx context.Context) (*pull.Pull, error) {
		if p.From != "" {
			from, err := w.relative(ctx, p.From)
			if err != nil {
				return nil, err
			}
			p.FromToken = from.Token()
			if p.Head, err = w.headOf(ctx, &p); err != nil {
				return nil, err
			}
		}
		return pull.Open(ctx, w.repo, p)
	})
}

// EditPull changes a pull request's words, or closes or reopens it. With offer, one from a relative
// offers what its source has now.
func (w *Writer) EditPull(ctx context.Context, id string, e pull.Edit, offer bool) (*pull.Pull, error) {
	i := w.onPull("edit-pull-request", id).detail(string(e.Status))
	if e.Offer = ""; offer {
		p, err := w.about(ctx, i)
		if err == nil && p.From != "" {
			e.Offer, err = w.headOf(ctx, p)
			i.detail(strings.TrimPrefix(i.event.Detail+"; offering "+e.Offer, "; "))
		}
		if err != nil {
			if p != nil { // or else it has been recorded
				err = i.refuse(ctx, err)
			}
			return nil, err
		}
	}
	return perform(ctx, i, func(ctx context.Context) (*pull.Pull, error) { return w.asSeen(ctx)(pull.Change(ctx, w.repo, id, e)) })
}

// Comment adds one to a pull request.
func (w *Writer) Comment(ctx context.Context, id, text string) (pull.Comment, error) {
	return perform(ctx, w.onPull("comment", id), func(ctx context.Context) (pull.Comment, error) {
		return pull.AddComment(ctx, w.repo, id, w.session.User, text)
	})
}

// about returns the pull request that an intent is about, once the caller may know of it.
func (w *Writer) about(ctx context.Context, i *intent) (*pull.Pull, error) {
	if err := i.check(ctx); err != nil {
		return nil, err
	}
	p, err := w.asSeen(ctx)(pull.Get(ctx, w.repo, i.event.Targets[0]))
	if err == nil {
		i.event.Ref = p.Dest
	}
	return p, err
}

// Approve gives the caller's approval to a pull request as it is now. seen, if set, is the commit that they mean.
func (w *Writer) Approve(ctx context.Context, id, seen string) (*pull.Pull, error) {
	i := w.onPull("approve", id)
	p, err := w.about(ctx, i)
	if err != nil {
		return nil, err
	}
	return perform(ctx, i.needing(policy.ApprovePull, policy.Branch(w.Name, p.Dest)).detail("at "+p.Head), func(ctx context.Context) (*pull.Pull, error) {
		if _, err := w.sourceAsSeen(ctx, p, seen); err != nil {
			return nil, err
		}
		return w.asSeen(ctx)(pull.Approve(ctx, w.repo, id, w.session.User, p.Head))
	})
}

// Unapprove takes the caller's approval back.
func (w *Writer) Unapprove(ctx context.Context, id string) (*pull.Pull, error) {
	return perform(ctx, w.onPull("unapprove", id), func(ctx context.Context) (*pull.Pull, error) {
		return w.asSeen(ctx)(pull.Approve(ctx, w.repo, id, w.session.User, ""))
	})
}

func (w *Writer) sourceAsSeen(ctx context.Context, p *pull.Pull, seen string) (offer, error) {
	if err := p.MustBeOpen(); err != nil {
		return offer{}, err
	}
	source, err := w.offerOf(ctx, p)
	if err != nil || seen == "" {
		return source, err
	}
	var same bool
	if source.from != nil { // in which the caller may not be allowed to look for commits
		same = len(seen) >= repo.MinPrefix && strings.HasPrefix(p.Head, seen)
	} else if meant, err := w.repo.Resolve(ctx, seen); err != nil {
		return offer{}, err
	} else {
		same = meant.ID == source.commit.ID
	}
	if !same {
		return offer{}, fault.New(fault.Precondition, "%s has moved on to %s since %.64s; look at it again", p.SourceRef(), p.Head, seen)
	}
	return source, nil
}

// MergePull merges a pull request. m says how, and seen is as for Approve.
func (w *Writer) MergePull(ctx context.Context, id, seen string, m repo.Merge) (*repo.Commit, error) {
	p, err := w.about(ctx, w.onPull("merge", id))
	if err != nil {
		return nil, err
	}
	m.Source, m.Dest = p.SourceRef(), p.Dest
	source, err := w.sourceAsSeen(ctx, p, seen)
	if err != nil {
		return nil, err
	}
	return w.merge(ctx, w.gated("merge", policy.CreateCommit, m.Dest, "from "+m.Source+", as pull request "+p.ID()), m, p, source)
}
