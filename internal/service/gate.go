package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"varve.example/varve/internal/call"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/hook"
	"varve.example/varve/internal/lineage"
	"varve.example/varve/internal/pull"
	"varve.example/varve/internal/quality"
	"varve.example/varve/internal/repo"
)

// gate is the repo.Gate of one operation that makes a commit. It holds that to the branch's
// rule, then to the hooks, and last to the checks.
type gate struct {
	*firing
	w    *Writer
	info *call.Info // of the request, as an import outlasts that
	// brought means that the change comes from elsewhere, so that the branch's own actions and checks apply too.
	brought bool
	// staged means a commit of uncommitted changes, and unprepared that its prepare-commit hooks are yet to run.
	staged, unprepared bool
	source             *repo.Commit     // that is merged, if any
	pull               *pull.Pull       // that is merged, if any
	copies             *lineage.Pending // the sources that a commit of uncommitted changes takes

	verdict  repo.Verdict
	found    hook.Actions // in the result that was last looked at
	reviewed *repo.Tree
	passed   map[digest.ID]bool // actions
	checked  *quality.Plan      // the last that has passed
}

func (w *Writer) newGate(ctx context.Context, op hook.Operation, branch string) *gate {
	return &gate{
		firing: w.newFiring(ctx, op, hook.Event{Branch: branch}), w: w, info: call.From(ctx), brought: op != hook.Commit,
		passed: map[digest.ID]bool{},
	}
}

// pass is perform, on a repository that heeds the gate.
func (g *gate) pass(ctx context.Context, i *intent, write func(context.Context, *repo.Repo) (*repo.Commit, error)) (*repo.Commit, error) {
	defer g.kick()
	return perform(ctx, i, func(ctx context.Context) (*repo.Commit, error) { return write(ctx, g.repo.Through(g)) })
}

// Look implements repo.Gate.
func (g *gate) Look(ctx context.Context, p repo.Proposal) (_ repo.Verdict, err error) {
	g.verdict, err = g.look(call.With(ctx, g.info), p)
	return g.verdict, err
}

func (g *gate) look(ctx context.Context, p repo.Proposal) (repo.Verdict, error) {
	if err := g.meets(p.Rule); err != nil {
		return 0, err
	}
	if unread, err := g.hasNewDefinitions(ctx, p); unread || err != nil {
		return repo.ReviewAlone, err
	}
	switch actions, plan, err := g.due(ctx, p); {
	case actions != nil:
		return repo.ReviewAlone, err
	case plan != nil:
		return repo.ReviewInTurn, err
	default:
		return repo.Pass, err
	}
}

// meets returns why a rule does not let the operation in, or nil.
func (g *gate) meets(rule *repo.Rule) error {
	switch {
	case g.w.override != "":
		return nil
	case g.pull != nil:
		return g.pull.Meets(rule, g.event.SourceRef)
	}
	return needsPull(rule, g.event.Branch)
}

func needsPull(rule *repo.Rule, branch string) error {
	if rule == nil || !rule.PullRequest {
		return nil
	}
	return fmt.Errorf("%w %s changes only by the merge of a pull request; open one with 'varve pr create'", repo.ErrProtected, branch)
}

// isChecked reports whether checks apply. A branch that is not protected is for work that is not yet right.
func (g *gate) isChecked(p repo.Proposal) bool {
	return g.w.override == "" && (g.op == hook.Merge || p.Rule != nil)
}

// hasNewDefinitions reports whether the result may have files of actions or checks that cannot be read yet.
func (g *gate) hasNewDefinitions(ctx context.Context, p repo.Proposal) (bool, error) {
	if g.staged {
		return false, nil
	}
	folders := []string{hook.Folder}
	if g.isChecked(p) {
		folders = append(folders, path.Clean(quality.Folder))
	}
	differs, err := p.After.DiffersAt(ctx, p.Before, folders...)
	if differs && g.reviewed != nil {
		return p.After.DiffersAt(ctx, *g.reviewed, folders...)
	}
	return differs, err
}

// due returns the actions and the checks that a result is yet to pass.
func (g *gate) due(ctx context.Context, p repo.Proposal) (actions []*hook.Action, plan *quality.Plan, err error) {
	if g.found, err = g.find(ctx, p.After); err != nil || g.w.override != "" {
		return nil, nil, err
	}
	if err := g.w.mustLeaveGates(ctx, p, g.event.Branch); err != nil {
		return nil, nil, err
	}
	if actions, err = g.dueActions(ctx, p); err != nil || !g.isChecked(p) {
		return actions, nil, err
	}
	if plan, err = g.w.merger(p, g.event.MergeSource, g.event.Branch, g.source).Plan(ctx); err != nil {
		return nil, nil, err
	}
	if known, err := plan.Follows(ctx, g.checked); known || err != nil {
		return actions, nil, err
	}
	return actions, plan, nil
}

var errUnprepared = errors.New("hooks are to prepare the commit")

// dueActions refuses a result with a broken action. One that the branch has is passed over, so that it can be repaired.
func (g *gate) dueActions(ctx context.Context, p repo.Proposal) ([]*hook.Action, error) {
	branch := g.event.Branch
	if first, flaw := g.found.On(hook.PrepareCommit, branch); g.unprepared && (first != nil || flaw != nil) {
		return nil, errUnprepared
	}
	all, flaw := g.found.On(g.op.Pre(), branch)
	if _, later := g.found.On(g.op.Post(), branch); flaw != nil || later != nil {
		return nil, cmp.Or(flaw, later)
	}
	if g.brought {
		old, err := g.find(ctx, p.Before)
		if err != nil {
			return nil, err
		}
		own, _ := old.On(g.op.Pre(), branch)
		all = slices.Concat(own, all)
	}
	if g.staged && !p.Carried { // the hooks have not seen these changes
		clear(g.passed)
	}
	var due []*hook.Action
	for _, a := range all {
		if !g.passed[a.ID] && !slices.ContainsFunc(due, func(other *hook.Action) bool { return other.ID == a.ID }) {
			due = append(due, a)
		}
	}
	return due, nil
}

// prepare runs the hooks that may add to a commit, by the actions that the branch shows.
func (g *gate) prepare(ctx context.Context, note repo.Note) error {
	g.unprepared = false
	at, err := g.repo.Snapshot(ctx, g.event.Branch)
	if err != nil {
		return err
	}
	found, err := g.find(ctx, at.Tree)
	actions, flaw := found.On(hook.PrepareCommit, g.event.Branch)
	if err = cmp.Or(err, flaw); err != nil || actions == nil {
		return err
	}
	e := g.event
	e.Type, e.Message, e.Committer, e.Metadata = hook.PrepareCommit, note.Message, note.Committer, note.Metadata
	return g.runPre(ctx, e, actions)
}

// Review implements repo.Gate.
func (g *gate) Review(ctx context.Context, p repo.Proposal) error {
	ctx = call.With(ctx, g.info)
	actions, plan, err := g.due(ctx, p)
	switch g.reviewed = &p.After; {
	case err != nil, actions != nil && g.verdict != repo.ReviewAlone: // others are waiting, so those run the next time
		return err
	case actions != nil:
		for _, a := range actions {
			g.passed[a.ID] = true // or it ends here
		}
		e := g.event.About(p.Commit)
		if e.SourceRef = cmp.Or(e.SourceRef, e.CommitID); g.op == hook.Commit {
			e.CommitID = ""
		}
		return g.runPre(ctx, e, actions)
	case plan == nil:
		return nil
	}
	g.checked = plan
	return g.w.judge(ctx, plan, p)
}

// Admit implements repo.Gate.
func (g *gate) Admit(ctx context.Context, tx *repo.Txn, p repo.Proposal) error {
	if g.pull != nil { // it may have been closed, or have lost an approval, during a review
		now, err := pull.Merged(ctx, tx, g.repo, g.pull.ID(), g.event.SourceRef, p.Commit)
		if err != nil {
			return err
		}
		g.pull = now
	}
	g.landed(tx, g.found, g.event.About(p.Commit), p.Commit)
	return cmp.Or(g.meets(p.Rule), g.copies.Taken(ctx, tx))
}

// try returns why a merge would be refused, short of calling hooks.
func (g *gate) try(ctx context.Context, m repo.Merge) error {
	rule := g.repo.Protection.Of(m.Dest)
	head, err := g.repo.Resolve(ctx, m.Dest)
	if err = cmp.Or(g.meets(rule), err); err != nil {
		return err
	}
	// If nothing is due between the two sides, then neither for their merge, which so need not be made.
	apart := repo.Proposal{Rule: rule, Before: g.repo.TreeOf(head), After: g.repo.TreeOf(m.At)}
	if _, plan, err := g.due(ctx, apart); plan == nil && err == nil {
		return nil
	}
	g.source, g.event.MergeSource = m.At, m.Source
	p, err := g.repo.RehearseMerge(ctx, m)
	if err != nil {
		return err
	}
	_, plan, err := g.due(ctx, p)
	if plan == nil {
		return err
	}
	return g.w.judge(ctx, plan, p)
}
