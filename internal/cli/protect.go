package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/glob"
	"varve.example/varve/internal/wire"
)

func (a *app) protectCommand() *cobra.Command {
	var pull bool
	var approvals int64
	cmd := &cobra.Command{
		Use:   "protect varve://REPO/PATTERN",
		Short: "Protect the branches whose names fit a pattern",
		Long: `Protect the branches whose names fit PATTERN, in which * stands for anything.

A protected branch changes only by merge, revert, cherry-pick or import, each subject
to its checks, and cannot be deleted or reset. Run again, it changes only what its flags say.`,
		Example: "  varve branch protect varve://lake/main\n  varve branch protect 'varve://lake/release-*' --approvals 2",
	}
	f := cmd.Flags()
	f.BoolVar(&pull, "pull-request", false, "let them change only by the merge of a pull request")
	f.Int64Var(&approvals, "approvals", 0, "ask for a pull request with this `NUMBER` of approvals")
	return a.withURI(cmd, branchOnly, nil, func(ctx context.Context, c *client.Client, u client.URI) error {
		rule := wire.ProtectionRule{Pattern: u.Ref}
		if f.Changed("pull-request") {
			rule.PullRequest = &pull
		}
		if f.Changed("approvals") {
			rule.Approvals = &approvals
		}
		rules, version, err := c.Protection(ctx, u.Repo)
		if err == nil {
			err = c.SetProtection(ctx, u.Repo, append(slices.DeleteFunc(rules, ruleFor(u)), rule), version)
		}
		if err == nil {
			rules, _, err = c.Protection(ctx, u.Repo)
		}
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(rules, ruleFor(u)); i >= 0 {
			rule = rules[i]
		}
		a.warnOfProtected(ctx, c, u)
		return a.done(rule, "Protected %s: %s.", quote(u.String()), describeRule(rule))
	})
}

func ruleFor(u client.URI) func(wire.ProtectionRule) bool {
	return func(rule wire.ProtectionRule) bool { return rule.Pattern == u.Ref }
}

// warnOfProtected tells of a rule that protects nothing, or that has locked changes in. The rule stands even if that cannot be told.
func (a *app) warnOfProtected(ctx context.Context, c *client.Client, u client.URI) {
	fits := false
	for ref, err := range c.Refs(ctx, client.Branch, u.Repo, glob.Fixed(u.Ref)) {
		if err != nil {
			return
		} else if !glob.Match(u.Ref, ref.ID) {
			continue
		}
		fits = true
		if dirty, _ := c.HasChanges(ctx, u.At(ref.ID)); dirty {
			a.note("warning: %s has uncommitted changes, and so takes no merge; unprotect it, and commit or reset them", quote(ref.ID))
		}
	}
	if !fits {
		a.note("warning: no branch fits %s yet", quote(u.Ref))
	}
}

func describeRule(rule wire.ProtectionRule) string {
	switch {
	case rule.Approvals != nil && *rule.Approvals > 0:
		return "changes need a pull request with " + count(*rule.Approvals, "approval")
	case rule.PullRequest != nil && *rule.PullRequest:
		return "changes need a pull request"
	}
	return "changes need a merge, a revert, a cherry-pick or an import"
}

func (a *app) unprotectCommand() *cobra.Command {
	return a.withURI(&cobra.Command{
		Use:     "unprotect varve://REPO/PATTERN",
		Short:   "Remove a rule that protects branches",
		Example: "  varve branch unprotect varve://lake/main",
	}, branchOnly, nil, func(ctx context.Context, c *client.Client, u client.URI) error {
		rules, version, err := c.Protection(ctx, u.Repo)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(rules, ruleFor(u))
		if i < 0 {
			return fmt.Errorf("no rule has the pattern %s; 'varve branch rules' lists them", u.Ref)
		}
		rule := rules[i]
		if err := c.SetProtection(ctx, u.Repo, slices.Delete(rules, i, i+1), version); err != nil {
			return err
		}
		return a.done(rule, "Removed the rule for %s.", quote(u.String()))
	})
}

func (a *app) rulesCommand() *cobra.Command {
	return a.withURI(&cobra.Command{
		Use:     "rules varve://REPO",
		Short:   "List the rules that protect branches",
		Example: "  varve branch rules varve://lake",
	}, repoOnly, nil, func(ctx context.Context, c *client.Client, u client.URI) error {
		rules, _, err := c.Protection(ctx, u.Repo)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(rules)
		}
		for _, rule := range rules {
			a.line("%-24s  %s", quote(rule.Pattern), describeRule(rule))
		}
		if len(rules) == 0 {
			a.note("No branch of %s is protected.", u)
		}
		return nil
	})
}
