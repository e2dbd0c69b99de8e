// Package policy is the language of permissions, which is lakeFS's: statements
// allow or deny actions on resources, perhaps under conditions. A denial beats
// any grant, and what no statement allows is denied.
package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
)

// Limits on one policy.
const (
	maxStatements = 1000
	maxPattern    = 2048
)

// Statement allows or denies actions on resources.
type Statement struct {
	Deny    bool
	Actions []string
	// Resource is a pattern of ARNs, or the text of a JSON list of them.
	Resource string
	// Condition has, by operator and then by key, values of which one must fit.
	// It holds if every key of every operator does.
	Condition map[string]map[string][]string
}

// Check returns an error that names the first faulty field of a policy.
func Check(statements []Statement) error {
	if n := len(statements); n == 0 || n > maxStatements {
		return fault.New(fault.Invalid, "invalid statement: a policy has 1 to %d, not %d", maxStatements, n)
	}
	_, err := Compile("", statements)
	return err
}

// Summary returns statements as one line of text.
func Summary(statements []Statement) string {
	lines := make([]string, len(statements))
	for i, s := range statements {
		lines[i] = fmt.Sprintf("%s %s on %s", map[bool]string{false: "allow", true: "deny"}[s.Deny], strings.Join(s.Actions, ","), s.Resource)
		if len(s.Condition) > 0 {
			condition, _ := json.Marshal(s.Condition) // maps of strings cannot fail
			lines[i] += " if " + string(condition)
		}
	}
	return strings.Join(lines, "; ")
}

// Request is an action on a resource, with what conditions can ask about it.
type Request struct {
	Action   Action
	Resource string
	Branch   string // the one that it writes to, if any
	Address  netip.Addr
}

// Set is the statements of all of one user's policies.
type Set struct{ rules []rule }

type rule struct {
	deny               bool
	actions, resources []string
	tests              []test
	inRepository       bool // it names such an action
}

func (r rule) names(action Action) bool {
	return slices.ContainsFunc(r.actions, func(pattern string) bool { return match(pattern, string(action)) })
}

// Compile prepares statements for a user, whose name replaces "${user}" and must
// hold no wildcard.
func Compile(user string, statements []Statement) (*Set, error) {
	set := &Set{}
	for i, s := range statements {
		r, field, err := compile(user, s)
		if err != nil {
			return nil, fault.New(fault.Invalid, "invalid statement[%d].%s: %w", i, field, err)
		}
		set.rules = append(set.rules, r)
	}
	return set, nil
}

func compile(user string, s Statement) (r rule, field string, err error) {
	r = rule{deny: s.Deny, actions: s.Actions}
	if err := checkActions(s.Actions); err != nil {
		return r, "action", err
	}
	r.inRepository = slices.ContainsFunc(inRepository, r.names)
	if r.resources, err = parseResources(s.Resource); err != nil {
		return r, "resource", err
	}
	r.resources = forUser(user, r.resources)
	for operator, keys := range s.Condition {
		if len(keys) == 0 {
			return r, "condition", fmt.Errorf("%.80q has no keys", operator)
		}
		for key, values := range keys {
			t, err := compileTest(operator, key, forUser(user, values))
			if err == nil && t.ofBranch {
				err = checkBranchWrites(s.Actions)
			}
			if err != nil {
				return r, "condition", err
			}
			r.tests = append(r.tests, t)
		}
	}
	return r, "", nil
}

func forUser(user string, patterns []string) []string {
	out := make([]string, len(patterns))
	for i, p := range patterns {
		out[i] = strings.ReplaceAll(p, "${user}", user)
	}
	return out
}

func checkActions(actions []string) error {
	if len(actions) == 0 {
		return errors.New("the list is empty")
	}
	for _, a := range actions {
		if service, name, _ := strings.Cut(a, ":"); a != "*" && (name == "" || len(a) > maxPattern || !slices.Contains(services, service)) {
			return fmt.Errorf("%.80q is not SERVICE:NAME, as in fs:ReadObject, for one of the services %s", a, strings.Join(services, ", "))
		}
	}
	return nil
}

// checkBranchWrites keeps a branch condition from seeming to limit what it
// cannot: any commit can be read by its id, or through a new branch.
func checkBranchWrites(actions []string) error {
	for _, a := range actions {
		if !slices.Contains(branchWrites, Action(a)) {
			return fmt.Errorf("%s can limit only the actions %v, each named in full; put %.80q in a statement of its own", branchKey, branchWrites, a)
		}
	}
	return nil
}

func parseResources(text string) (patterns []string, _ error) {
	if !strings.HasPrefix(strings.TrimSpace(text), "[") {
		patterns = []string{text}
	} else if json.Unmarshal([]byte(text), &patterns) != nil || len(patterns) == 0 {
		return nil, errors.New("it starts as a JSON list of ARNs, but is none")
	}
	for _, p := range patterns {
		fields := strings.SplitN(p, ":", 6)
		if p != Everything && (len(fields) < 6 || fields[5] == "" || len(p) > maxPattern || !strings.HasPrefix(p, "arn:lakefs:")) {
			return nil, fmt.Errorf("%.200q is neither * nor an ARN such as %s, of up to %d bytes", p, Object("lake", "sales/*"), maxPattern)
		}
	}
	return patterns, nil
}

func (r *rule) applies(to *Request) bool {
	return r.appliesSomewhere(to) && matchAny(r.resources, to.Resource)
}

// appliesSomewhere is applies without a look at the resource.
func (r *rule) appliesSomewhere(to *Request) bool {
	return matchAny(r.actions, string(to.Action)) && !slices.ContainsFunc(r.tests, func(t test) bool { return t.fits(to) == t.negated })
}

// Allows decides a request.
func (s *Set) Allows(request Request) (allowed bool) {
	for i := range s.rules {
		if r := &s.rules[i]; (r.deny || !allowed) && r.applies(&request) {
			if r.deny {
				return false
			}
			allowed = true
		}
	}
	return allowed
}

// AllowsAll reports whether a request is allowed on every resource that starts with its own. It never
// errs on the side of yes: one pattern must grant them all, and no denial may fit any.
func (s *Set) AllowsAll(request Request) (allowed bool) {
	touches := func(p string) bool { return matchesUnder(p, request.Resource) }
	covers := func(p string) bool { return strings.HasSuffix(p, "*") && match(p, request.Resource) }
	for i := range s.rules {
		switch r := &s.rules[i]; {
		case !r.appliesSomewhere(&request):
		case r.deny && slices.ContainsFunc(r.resources, touches):
			return false
		case !r.deny && slices.ContainsFunc(r.resources, covers):
			allowed = true
		}
	}
	return allowed
}

// WhateverTheBranch returns the set as if each condition on the branch came out in the user's favour.
// It is for explaining a refusal, and permits nothing.
func (s *Set) WhateverTheBranch() *Set {
	lenient := &Set{}
	for _, r := range s.rules {
		others := slices.DeleteFunc(slices.Clone(r.tests), func(t test) bool { return t.ofBranch })
		if !r.deny || len(others) == len(r.tests) {
			r.tests = others
			lenient.rules = append(lenient.rules, r)
		}
	}
	return lenient
}

// Mentions reports whether a statement grants the action, or with "" any action
// in a repository, on the ARN or on something beneath it. It looks at neither denials nor
// conditions, so it can only tell that every such request would be refused.
func (s *Set) Mentions(action Action, arn string) bool {
	covers := func(p string) bool { return match(p, arn) || matchesUnder(p, strings.TrimSuffix(arn, "/")+"/") }
	return slices.ContainsFunc(s.rules, func(r rule) bool {
		return !r.deny && (action == "" && r.inRepository || action != "" && r.names(action)) && slices.ContainsFunc(r.resources, covers)
	})
}
