package service

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/call"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/policy"
)

// intent is what a caller asks to do: the event that the audit log is to have,
// and the permissions that it takes. Every method that is reached from a Session
// states one, and a test holds them all to that.
type intent struct {
	session *Session
	event   audit.Event
	needs   []need
	// forbidden, if set, refuses even a caller who has the permissions.
	forbidden error
}

type need struct {
	action   policy.Action
	resource string
}

func (s *Session) intent(operation string, targets ...string) *intent {
	return &intent{session: s, event: audit.Event{Operation: operation, Targets: targets}}
}

// needing adds a permission. A branch condition is tested on the event's ref.
func (i *intent) needing(action policy.Action, resource string) *intent {
	i.needs = append(i.needs, need{action, resource})
	return i
}

func (i *intent) detail(text string) *intent {
	i.event.Detail = text
	return i
}

func denied(user string, action policy.Action, resource string) error {
	return fault.New(fault.Denied, "insufficient permissions: user %s may not %s on %.1200s", user, action, resource)
}

// decide returns why the caller lacks a permission, or nil. It records nothing.
func (s *Session) decide(ctx context.Context, n need, branch string) error {
	return s.decideBy(ctx, (*policy.Set).Allows, n, branch, n.resource)
}

// decideAll is decide for every resource that starts with n's.
func (s *Session) decideAll(ctx context.Context, n need, branch string) error {
	return s.decideBy(ctx, (*policy.Set).AllowsAll, n, branch, "all of "+n.resource+"*")
}

// decideBy has a refusal name the resource as what, and the branch if only that is in the way.
func (s *Session) decideBy(ctx context.Context, allows func(*policy.Set, policy.Request) bool, n need, branch, what string) error {
	request := policy.Request{Action: n.action, Resource: n.resource, Branch: branch, Address: call.From(ctx).Address}
	if allows(s.identity.Rules, request) {
		return nil
	}
	err := denied(s.User, n.action, what)
	if branch != "" && allows(s.identity.Rules.WhateverTheBranch(), request) {
		return fmt.Errorf("%w (a policy's condition rules out the branch %.300s)", err, branch)
	}
	return err
}

// check decides the intent, and records a refusal.
func (i *intent) check(ctx context.Context) error {
	for _, n := range i.needs {
		if err := i.session.decide(ctx, n, i.event.Ref); err != nil {
			return i.refuse(ctx, err)
		}
	}
	return i.refuse(ctx, i.forbidden)
}

// recheck decides the intent again, by what the caller may do now. It is for work
// that outlasts its request, and records nothing.
func (i *intent) recheck(ctx context.Context) error {
	identity, err := i.session.c.identityNow(ctx, i.session.identity.Principal)
	now := Session{i.session.User, i.session.c, identity}
	for n := 0; n < len(i.needs) && err == nil; n++ {
		err = now.decide(ctx, i.needs[n], i.event.Ref)
	}
	return err
}

// refuse records err if it is a refusal, and returns it.
func (i *intent) refuse(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if kind := fault.KindOf(err); kind == fault.Denied || kind == fault.Forbidden {
		i.session.c.Audit.Refuse(ctx, i.event, err)
	}
	return err
}

// perform makes a write if it is allowed, under a context that has it audited.
func perform[T any](ctx context.Context, i *intent, write func(context.Context) (T, error)) (result T, err error) {
	if err := i.check(ctx); err != nil {
		return result, err
	}
	result, err = write(audit.With(ctx, i.event))
	return result, i.refuse(ctx, err)
}

// do is perform for a write without a result.
func (i *intent) do(ctx context.Context, write func(context.Context) error) error {
	_, err := perform(ctx, i, func(ctx context.Context) (struct{}, error) { return struct{}{}, write(ctx) })
	return err
}

// decideChange is decide for writing or deleting one path on a branch.
func (w *Writer) decideChange(ctx context.Context, branch, path string, removed bool) error {
	action := policy.WriteObject
	if removed {
		action = policy.DeleteObject
	}
	return w.session.decide(ctx, need{action, policy.Object(w.Name, path)}, branch)
}

// mayRead checks a read that takes one permission, and records a refusal under
// the action's name: "read-object" for fs:ReadObject.
func (s *Session) mayRead(ctx context.Context, action policy.Action, resource string, e audit.Event) error {
	err := s.decide(ctx, need{action, resource}, "")
	if err != nil {
		e.Operation = operationOf(action)
		s.c.Audit.Refuse(ctx, e, err)
	}
	return err
}

func operationOf(action policy.Action) string {
	_, name, _ := strings.Cut(string(action), ":")
	var words []rune
	for i, c := range name {
		if i > 0 && unicode.IsUpper(c) {
			words = append(words, '-')
		}
		words = append(words, unicode.ToLower(c))
	}
	return string(words)
}

// Might is false if the caller is sure to be refused an action at a resource and
// everywhere beneath it. It permits nothing, and records nothing.
func (s *Session) Might(action policy.Action, resource string) bool {
	return s.identity.Rules.Mentions(action, resource)
}

// mayTouch checks that the caller has a grant of the action somewhere at or
// beneath a resource. That is enough to learn that the resource exists.
func (s *Session) mayTouch(ctx context.Context, action policy.Action, resource string, e audit.Event) error {
	if s.Might(action, resource) {
		return nil
	}
	if action == "" {
		action = policy.ReadRepository
	}
	err := denied(s.User, action, resource)
	e.Operation = operationOf(action)
	s.c.Audit.Refuse(ctx, e, err)
	return err
}
