package service

import (
	"context"
	"fmt"
	"slices"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/hook"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/quality"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

func (r *Reader) change(p repo.Proposal) quality.Change {
	return quality.Change{Tables: r.session.c.Tables, Repo: r.repo, Before: p.Before, After: p.After, Protected: p.Rule != nil}
}

// catchesUp reports whether a merge only brings a branch for work up to date with one that people read.
func (r *Reader) catchesUp(rule *repo.Rule, source, dest string) bool {
	from := repo.RefName(source)
	return rule == nil && dest != r.repo.DefaultBranch && (from == r.repo.DefaultBranch || r.repo.Protection.Of(from) != nil)
}

// merger is change for what may be the merge of a commit, which source names.
func (r *Reader) merger(p repo.Proposal, source, dest string, at *repo.Commit) quality.Change {
	c := r.change(p)
	if c.Branch = dest; at != nil && r.catchesUp(p.Rule, source, dest) {
		c.Trunk = new(r.repo.TreeOf(at))
	}
	return c
}

// guarded returns a file by which a result changes a branch's hooks or checks, or nothing.
func (r *Reader) guarded(ctx context.Context, p repo.Proposal) (file string, _ error) {
	own, err := r.session.c.Hooks.Find(ctx, r.repo, p.Before)
	if err != nil {
		return "", err
	}
	for _, path := range append([]string{hook.Folder}, own.Scripts()...) {
		err := loop.Over(p.After.Diff(ctx, p.Before, path), func(c repo.Change) error {
			file = c.Path
			return loop.ErrEnough
		})
		if file != "" || err != nil {
			return file, err
		}
	}
	return r.change(p).Guarded(ctx)
}

// runChecks reads as the caller, so a sample shows them nothing that a query would not.
func (r *Reader) runChecks(ctx context.Context, plan *quality.Plan, before, after *repo.Commit) ([]wire.CheckResult, error) {
	return plan.Run(ctx, r.session.c.SQL.Probe(sqlCaller{s: r.session}, r.Name, repo.Snapshot{Tree: plan.Before, Head: before}, repo.Snapshot{Tree: plan.After, Head: after}))
}

func (r *Reader) parentOf(ctx context.Context, c *repo.Commit) (*repo.Commit, error) {
	return r.repo.Resolve(ctx, c.Parents[0].String())
}

// judge returns a *quality.Failed unless a result that is stored passes a plan.
func (r *Reader) judge(ctx context.Context, plan *quality.Plan, p repo.Proposal) error {
	before, err := r.parentOf(ctx, p.Commit)
	if err != nil {
		return err
	}
	results, err := r.runChecks(ctx, plan, before, p.Commit)
	if err != nil {
		return err
	}
	return quality.Judge(p.Commit.ID.String(), results)
}

// CheckRef runs all checks of a ref on all its data, uncommitted changes included. Those that
// compare two versions take the one at which it parted from the default branch.
func (r *Reader) CheckRef(ctx context.Context, ref string) (*wire.CheckReport, error) {
	if err := r.mayList(ctx, ref); err != nil {
		return nil, err
	}
	at, err := r.repo.Snapshot(ctx, ref)
	if err != nil {
		return nil, err
	}
	before, err := r.partedAt(ctx, at.Head)
	if err != nil {
		return nil, err
	}
	change := r.change(repo.Proposal{Before: r.repo.TreeOf(before), After: at.Tree})
	change.Whole = true
	return r.report(ctx, change, before, at.Head)
}

// CheckMerge runs the checks that a merge would, on its result.
func (r *Reader) CheckMerge(ctx context.Context, m repo.Merge) (_ *wire.CheckReport, err error) {
	if err := r.mayList(ctx, m.Source); err != nil {
		return nil, err
	}
	m.Resolution, m.Note.AllowEmpty = r.intoTables(ctx, m.Resolution), true
	if m.At, err = r.repo.SourceOf(ctx, m); err != nil {
		return nil, err
	}
	p, err := r.repo.RehearseMerge(ctx, m)
	if err != nil {
		return nil, err
	}
	return r.checkCommit(ctx, m, p.Rule, p.Commit)
}

// vet holds a commit at which a protected branch is to start to what a merge would be: all that
// has changed since it parted from the default branch.
func (r *Reader) vet(ctx context.Context, rule *repo.Rule, branch string, at *repo.Commit) error {
	before, err := r.partedAt(ctx, at)
	if err != nil || before.ID == at.ID {
		return err
	}
	if err := needsPull(rule, branch); err != nil {
		return fmt.Errorf("it must start at a commit of %s, as %w", r.repo.DefaultBranch, err)
	}
	p := repo.Proposal{Rule: rule, Before: r.repo.TreeOf(before), After: r.repo.TreeOf(at)}
	if err := r.mustLeaveGates(ctx, p, branch); err != nil {
		return err
	}
	report, err := r.report(ctx, r.change(p), before, at)
	if err != nil {
		return err
	}
	return quality.Judge(report.CommitID, report.Results)
}

// mustLeaveGates refuses a change to a protected branch's checks or hooks, if the caller lacks a permission.
func (r *Reader) mustLeaveGates(ctx context.Context, p repo.Proposal, branch string) error {
	if p.Rule == nil {
		return nil
	}
	lack := r.session.decide(ctx, need{policy.ManageChecks, policy.Branch(r.Name, branch)}, branch)
	if lack == nil {
		return nil
	}
	file, err := r.guarded(ctx, p)
	if file != "" {
		return fault.New(fault.Denied, "%w, which it takes to change %s on a protected branch", lack, file)
	}
	return err
}

// partedAt returns the last of a commit's history that the default branch has had as its head. For one
// that shares no history with that, it is a commit without objects, and without a default branch the commit itself.
func (r *Reader) partedAt(ctx context.Context, c *repo.Commit) (*repo.Commit, error) {
	trunk, err := r.repo.Resolve(ctx, r.repo.DefaultBranch)
	if fault.KindOf(err) == fault.NotFound { // a bare repository has none
		return c, nil
	}
	for err == nil {
		var bases []*repo.Commit
		if bases, err = r.repo.MergeBases(ctx, c, trunk); len(bases) == 0 {
			return &repo.Commit{}, err
		}
		for err == nil && trunk.ID != bases[0].ID && trunk.Generation >= bases[0].Generation && len(trunk.Parents) > 0 {
			trunk, err = r.parentOf(ctx, trunk)
		}
		if err == nil && (trunk.ID == bases[0].ID || len(trunk.Parents) == 0) {
			return trunk, nil
		}
	}
	return nil, err
}

// checkCommit runs the checks that are due between a merge's commit and its first parent.
func (r *Reader) checkCommit(ctx context.Context, m repo.Merge, rule *repo.Rule, c *repo.Commit) (*wire.CheckReport, error) {
	before, err := r.parentOf(ctx, c)
	if err != nil {
		return nil, err
	}
	p := repo.Proposal{Rule: rule, Before: r.repo.TreeOf(before), After: r.repo.TreeOf(c)}
	report, err := r.report(ctx, r.merger(p, m.Source, m.Dest, m.At), before, c)
	if err == nil && rule != nil {
		report.Guarded, err = r.guarded(ctx, p)
	}
	return report, err
}

func (r *Reader) report(ctx context.Context, change quality.Change, before, after *repo.Commit) (*wire.CheckReport, error) {
	plan, err := change.Plan(ctx)
	if err != nil {
		return nil, err
	}
	results, err := r.runChecks(ctx, plan, before, after)
	if err != nil {
		return nil, err
	}
	actions, err := r.session.c.Hooks.Find(ctx, r.repo, change.After)
	if flaw := actions.AnyFlaw(); flaw != nil {
		results = append(results, wire.CheckResult{Subject: hook.Folder, Name: "its actions can be read", File: hook.Folder, Reason: flaw.Error()})
	}
	passed := !slices.ContainsFunc(results, func(r wire.CheckResult) bool { return !r.Passed })
	return &wire.CheckReport{Passed: passed, CommitID: after.ID.String(), Results: results}, err
}
