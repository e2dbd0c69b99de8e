package repo

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/glob"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// The limits of protection.
const (
	maxRules     = 200
	MaxApprovals = 20
)

// OwnPrefix starts the names of the branches that Varve's own tools work on. No wildcard protects those.
const OwnPrefix = "varve-migrate-"

// Protection is a repository's rules. They lie in its row, which every transaction checks, so a
// change holds at once and costs a write no further read.
//
//	uint version | uint count | of each: bytes pattern | needs a pull request (1 byte) | uint approvals
type Protection struct {
	// Version counts the changes.
	Version int64
	Rules   []Rule
}

// Rule protects the branches whose names fit a pattern.
type Rule struct {
	Pattern string
	// PullRequest means that they change by the merge of one only, which needs Approvals.
	PullRequest bool
	Approvals   int64
}

func (p Protection) append(w *codec.Writer) {
	w.Uint(p.Version)
	w.Uint(int64(len(p.Rules)))
	for _, rule := range p.Rules {
		w.Text(rule.Pattern)
		w.Bool(rule.PullRequest)
		w.Uint(rule.Approvals)
	}
}

func readProtection(r *codec.Reader) Protection {
	p := Protection{Version: r.Uint()}
	for range r.Count() {
		p.Rules = append(p.Rules, Rule{r.Text(), r.Bool(), r.Uint()})
	}
	return p
}

// Of returns all that the rules which fit a branch ask for, as one, or nil if it is not protected.
func (p Protection) Of(branch string) (all *Rule) {
	for _, rule := range p.Rules {
		if rule.Pattern != branch && (strings.HasPrefix(branch, OwnPrefix) || !glob.Match(rule.Pattern, branch)) {
			continue
		}
		if all == nil {
			all = &Rule{Pattern: rule.Pattern}
		}
		all.PullRequest, all.Approvals = all.PullRequest || rule.PullRequest, max(all.Approvals, rule.Approvals)
	}
	return all
}

// Deed is something that a protected branch refuses. lakeFS's clients match on the first two.
type Deed string

// The deeds.
const (
	Writing    Deed = "write to"
	Committing Deed = "commit to"
	Resetting  Deed = "reset"
	Deleting   Deed = "delete"
)

// ErrProtected is the cause of the errors that Refusal returns.
var ErrProtected = fault.New(fault.Forbidden, "protected branch")

// Refusal returns why a branch does not take a deed, or nil.
func (p Protection) Refusal(branch string, deed Deed) error {
	rule := p.Of(branch)
	switch {
	case rule == nil:
		return nil
	case deed == Writing || deed == Committing:
		return fmt.Errorf("cannot %s %w %s; make the change on another branch, and merge that", deed, ErrProtected, branch)
	}
	return fmt.Errorf("cannot %s %w %s while the rule %s stands", deed, ErrProtected, branch, rule.Pattern)
}

// mustBeOpen is Refusal by the rules of the moment. A transaction then depends on them.
func (r *Repo) mustBeOpen(ctx context.Context, from getter, branch string, deed Deed) error {
	info, err := r.current(ctx, from)
	if err != nil {
		return err
	}
	return info.Protection.Refusal(branch, deed)
}

// rulePattern leaves out those that no branch could fit, as with a bracket that is not closed.
var rulePattern = regexp.MustCompile(`^([-\w*?]|\[!?[-\w]+\]|\{[-\w*?]*(,[-\w*?]*)+\})+$`)

func (rule Rule) check() error {
	if _, err := glob.Compile(rule.Pattern); err != nil || len(rule.Pattern) > maxRefName || !rulePattern.MatchString(rule.Pattern) {
		return fault.New(fault.Invalid, "invalid pattern %.80q: it must be a branch's name of up to %d characters, in which *, ?, [a-z] and {a,b} stand for others", rule.Pattern, maxRefName)
	}
	if rule.Approvals < 0 || rule.Approvals > MaxApprovals {
		return fault.New(fault.Invalid, "invalid approvals for %s: a rule may ask for 0 to %d", rule.Pattern, MaxApprovals)
	}
	return nil
}

// EditProtection changes the rules as one step, and returns the new ones.
func (r *Repo) EditProtection(ctx context.Context, edit func(*Protection) error) (p Protection, err error) {
	err = r.Update(ctx, func(tx *kv.Txn) error {
		info, err := r.current(ctx, tx)
		if err != nil {
			return err
		}
		p = info.Protection
		err = edit(&p)
		if err == nil && len(p.Rules) > maxRules {
			err = fault.New(fault.TooLarge, "a repository may have %d protection rules, not %d", maxRules, len(p.Rules))
		}
		for i := 0; i < len(p.Rules) && err == nil; i++ {
			rule := &p.Rules[i]
			if rule.PullRequest = rule.PullRequest || rule.Approvals > 0; slices.ContainsFunc(p.Rules[:i], func(other Rule) bool { return other.Pattern == rule.Pattern }) {
				return fault.New(fault.Conflict, "two rules have the pattern %.300s: not unique", rule.Pattern)
			}
			err = rule.check()
		}
		p.Version++
		info.Protection = p
		tx.Put(keyspace.Repos.Key([]byte(r.Name)), info.encode())
		return err
	})
	return p, err
}
