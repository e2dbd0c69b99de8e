package repo

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
)

// Repositories of one store are relatives. What one may read is decided by the commits that it has rows
// for, so a relative's commit is either borrowed, by one handle and without a trace, or received for good.

// CutRepo splits "repository:ref", which names a ref of a relative. No branch or tag has a colon.
func CutRepo(text string) (repository, ref string, found bool) {
	if !strings.Contains(RefName(text), ":") {
		return "", text, false
	}
	return strings.Cut(text, ":")
}

// Token tells the repository from any other that has had its name.
func (i *Info) Token() digest.Token { return i.id }

// DescendsFrom reports whether it is a fork of another, directly or not.
func (i *Info) DescendsFrom(other *Repo) bool { return slices.Contains(i.forebears, other.id) }

// HasOwnNamespace reports whether its store lies outside the server's own bucket.
func (i *Info) HasOwnNamespace() bool { return i.home != "" }

// MustBeRelated returns an error unless the two share a store.
func (r *Repo) MustBeRelated(other *Repo) error {
	if r.store != other.store {
		return fault.New(fault.Invalid, "%s and %s share no history: neither is a fork of the other, nor are both forks of one repository", other.Name, r.Name)
	}
	return nil
}

// Relatives returns the repositories of r's store, and those of them that descend from none of the
// others: the first one, or once that is deleted, its forks.
func (r *Repo) Relatives(ctx context.Context) (all, eldest []*Repo, _ error) {
	all, err := r.c.Using(ctx, r.store)
	living := map[digest.Token]bool{}
	for _, one := range all {
		living[one.id] = true
	}
	for _, one := range all {
		if !slices.ContainsFunc(one.forebears, func(id digest.Token) bool { return living[id] }) {
			eldest = append(eldest, one)
		}
	}
	return all, eldest, err
}

// Trace sets info's Orphaned.
func (c *Catalog) Trace(ctx context.Context, info *Info) error {
	if info.ForkOf == "" {
		return nil
	}
	origin, err := readInfo(ctx, c.db, info.ForkOf)
	if info.Orphaned = origin.id != info.forebears[len(info.forebears)-1]; errors.Is(err, ErrRepoNotFound) {
		return nil
	}
	return err
}

// loan is what a handle has beyond its repository's rows.
type loan struct {
	from *Repo
	// named has the commits that resolve by their full ids: the borrowed one, and those that were rehearsed.
	named sync.Map
}

// Borrowing returns a handle to which a commit of a relative is like one of r's own, with its history.
// It is for diffs and trials: it moves no branch, and what it rehearses is known to it alone.
// No other commit of the relative resolves in it.
func (r *Repo) Borrowing(from *Repo, c *Commit) *Repo {
	lent := *r
	lent.loan = &loan{from: from}
	lent.loan.named.Store(c.ID, c)
	return &lent
}

// find returns a commit that is named, or nil. l may be nil.
func (l *loan) find(id digest.ID) *Commit {
	if l != nil {
		if c, ok := l.named.Load(id); ok {
			return c.(*Commit)
		}
	}
	return nil
}
