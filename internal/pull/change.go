package pull

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/repo"
)

// The limits of a pull request: the bytes of its title, those of its description or a comment, and its approvals and comments.
const maxTitle, maxText, maxApprovals, maxComments = 1 << 10, 64 << 10, 200, 10_000

func mustFit(what, text string, least, most int) error {
	if len(text) > most {
		return fault.New(fault.TooLarge, "a %s may have %d bytes, not %d", what, most, len(text))
	} else if len(strings.TrimSpace(text)) < least {
		return fault.New(fault.Invalid, "invalid %s: it is empty", what)
	}
	return nil
}

func (p *Pull) check() error {
	return cmp.Or(mustFit("title", p.Title, 1, maxTitle), mustFit("description", p.Description, 0, maxText))
}

// Open makes a pull request with the title, description, author and branches of p. For one
// from another repository the caller has looked at the source, and set Head.
func Open(ctx context.Context, r *repo.Repo, p Pull) (*Pull, error) {
	var noSource error
	if p.From == "" {
		_, noSource = r.Branch(ctx, p.Source)
	}
	_, noDest := r.Branch(ctx, p.Dest)
	if err := cmp.Or(noSource, noDest, p.check()); err != nil {
		return nil, err
	} else if p.SourceRef() == p.Dest {
		return nil, fault.New(fault.Invalid, "invalid pull request: its source and its destination are both %s", p.Dest)
	}
	p.Status, p.Created = IsOpen, time.Now()
	err := r.Update(ctx, func(tx *kv.Txn) (err error) {
		p.Number, err = repo.CountIn(ctx, tx, r.Key(keyspace.Pulls), func(last int64) int64 { return last + 1 })
		p.put(tx, r)
		return err
	})
	return &p, cmp.Or(err, p.refresh(ctx, r))
}

// update changes a pull request as one step.
func update(ctx context.Context, r *repo.Repo, id string, change func(*kv.Txn, *Pull) error) (p *Pull, err error) {
	err = r.Update(ctx, func(tx *kv.Txn) error {
		if p, err = read(ctx, tx.Get, r, id); err == nil {
			err = change(tx, p)
			p.put(tx, r)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return p, p.refresh(ctx, r)
}

// Edit is a change to a pull request. What is nil or empty stays as it is.
type Edit struct {
	Title, Description *string
	Status             Status
	// Offer is the commit that an open one from another repository is to be at.
	Offer string
}

// Change makes an edit.
func Change(ctx context.Context, r *repo.Repo, id string, e Edit) (*Pull, error) {
	now, err := Get(ctx, r, id)
	if err != nil {
		return nil, err
	}
	return update(ctx, r, id, func(_ *kv.Txn, p *Pull) error {
		switch p.Title, p.Description = *cmp.Or(e.Title, &p.Title), *cmp.Or(e.Description, &p.Description); {
		case e.Status == "" || e.Status == p.Status:
		case p.Status == IsMerged:
			return p.MustBeOpen()
		case e.Status == IsClosed:
			if p.Status, p.Closed = IsClosed, time.Now(); p.From == "" {
				p.Head = now.Head
			}
		case e.Status == IsOpen:
			p.Status, p.Closed = IsOpen, time.Time{}
		default:
			return fault.New(fault.Invalid, "invalid status %.40q: use open or closed; only its merge makes a pull request merged", e.Status)
		}
		if e.Offer != "" {
			p.Head = e.Offer
			return cmp.Or(p.MustBeOpen(), p.check())
		}
		return p.check()
	})
}

// Approve replaces a user's approval with one of a commit, or with none.
func Approve(ctx context.Context, r *repo.Repo, id, user, commit string) (*Pull, error) {
	return update(ctx, r, id, func(_ *kv.Txn, p *Pull) error {
		switch p.Approvals = slices.DeleteFunc(p.Approvals, func(a Approval) bool { return a.User == user }); {
		case commit == "":
		case user == p.Author:
			return fault.New(fault.Forbidden, "pull request %s is %s's own, so someone else must approve it", id, user)
		default: // at the limit, the oldest goes
			p.Approvals = append(p.Approvals[max(len(p.Approvals)+1-maxApprovals, 0):], Approval{user, commit, time.Now()})
		}
		return p.MustBeOpen()
	})
}

// Merged closes a pull request in the transaction that merges a commit of its source, and returns it as it is there.
func Merged(ctx context.Context, tx *kv.Txn, r *repo.Repo, id, source string, made *repo.Commit) (*Pull, error) {
	p, err := read(ctx, tx.Get, r, id)
	if err == nil {
		err = p.MustBeOpen()
	}
	if err != nil {
		return nil, err
	}
	p.Status, p.Closed, p.Head, p.Made = IsMerged, time.Now(), source, made.ID.String()
	p.put(tx, r)
	return p, nil
}
