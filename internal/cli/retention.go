package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
)

func (a *app) retentionCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "retention",
		Short:   "Set and show how long old data is kept",
		Example: "  varve retention set lake --days 60",
	}, a.retentionSetCommand(), a.retentionShowCommand())
}

func (a *app) retentionShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show REPO", Short: "Show a repository's retention rules", Example: "  varve retention show lake"}
	return a.withURI(cmd, repoOnly, nil, func(ctx context.Context, c *client.Client, u client.URI) error {
		rules, err := c.Retention(ctx, u.Repo)
		if err != nil {
			return err
		}
		return a.showRetention(rules)
	})
}

func (a *app) retentionSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set REPO",
		Short: "Change a repository's retention rules",
		Long: `Change some of a repository's retention rules, and leave the others.

A file of an old commit is kept for so many days after that commit stopped being a
branch's head. Heads and tags always keep theirs, so 0 keeps only those. The longest
prefix that fits a path decides; without one the branch's rule does, and then --days.

DAYS is a number or "forever", and "none" removes a rule. A PATTERN is a branch's name,
in which * stands for any text and ? for one character.`,
		Example: `  varve retention set lake --days 60 --branch main=365
  varve retention set lake --prefix ledger/=2557 --prefix tmp/=0
  varve retention set lake --idle 'scratch-*=14'
  varve retention set lake --prefix tmp/=none`,
	}
	var edits []func(*wire.Retention) error
	var prefixes []string
	given := map[string]bool{}
	f := cmd.Flags()
	reset := f.Bool("clear", false, "remove all rules first")
	f.Func("days", "keep old files for these `DAYS` where no other rule applies", func(text string) error {
		days, err := parseDays(text)
		edits = append(edits, func(r *wire.Retention) error { r.DefaultDays = days; return nil })
		return err
	})
	ruleFlag := func(name, usage string, of func(*wire.Retention) *[]wire.RetentionRule) {
		f.Func(name, usage+"; repeatable", func(text string) error {
			at := strings.LastIndex(text, "=")
			if at < 1 {
				return errors.New("write what it is for, an equals sign, and the days")
			}
			if given[name+" "+text[:at]] {
				return fmt.Errorf("%q is given twice", text[:at])
			}
			if given[name+" "+text[:at]] = true; name == "prefix" && text[at+1:] != "none" {
				prefixes = append(prefixes, text[:at])
			}
			days, err := parseDays(text[at+1:])
			edits = append(edits, func(r *wire.Retention) error {
				return editRule(of(r), wire.RetentionRule{Match: text[:at], Days: days}, text[at+1:] == "none")
			})
			return err
		})
	}
	ruleFlag("branch", "keep the old files of some branches: `PATTERN=DAYS`", func(r *wire.Retention) *[]wire.RetentionRule { return &r.Branches })
	ruleFlag("prefix", "keep the old files under a prefix: `PREFIX=DAYS`", func(r *wire.Retention) *[]wire.RetentionRule { return &r.Prefixes })
	ruleFlag("idle", "delete branches that go unchanged so long, never the default one: `PATTERN=DAYS`", func(r *wire.Retention) *[]wire.RetentionRule { return &r.Idle })
	some := func(client.URI, []string) error {
		if edits == nil && !*reset {
			return usagef("there is nothing to set: give --days, --branch, --prefix, --idle or --clear")
		}
		return nil
	}
	return a.withURI(cmd, repoOnly, some, func(ctx context.Context, c *client.Client, u client.URI) error {
		rules, err := c.Retention(ctx, u.Repo)
		if *reset {
			rules = wire.Retention{}
		}
		for i := 0; i < len(edits) && err == nil; i++ {
			err = edits[i](&rules)
		}
		if err == nil {
			rules, err = c.SetRetention(ctx, u.Repo, rules)
		}
		if err == nil {
			err = a.showRetention(rules)
		}
		for i := 0; i < len(prefixes) && err == nil; i++ {
			a.warnOfUnusedPrefix(ctx, c, u, prefixes[i])
		}
		if err == nil && !a.json {
			a.note("The next collection applies these; 'varve gc %s --dry-run' shows what would go.", u.Repo)
		}
		return err
	})
}

// warnOfUnusedPrefix catches a misspelt one, while there is still time.
func (a *app) warnOfUnusedPrefix(ctx context.Context, c *client.Client, u client.URI, prefix string) {
	if r, err := c.Repo(ctx, u.Repo); err == nil {
		if used, err := c.HasPrefix(ctx, u.At(r.DefaultBranch).WithPath(prefix)); !used && err == nil {
			a.note("warning: no path on %s starts with %s", quote(r.DefaultBranch), quote(prefix))
		}
	}
}

// parseDays returns nil for forever.
func parseDays(text string) (*int64, error) {
	if text == "forever" || text == "none" {
		return nil, nil
	}
	days, err := strconv.ParseInt(strings.TrimSuffix(text, "d"), 10, 64)
	if err != nil || days < 0 || days > 100_000 {
		return nil, errors.New(`the days must be a whole number from 0 to 100000, "forever" or "none"`)
	}
	return &days, nil
}

func editRule(rules *[]wire.RetentionRule, rule wire.RetentionRule, remove bool) error {
	before := len(*rules)
	*rules = slices.DeleteFunc(*rules, func(r wire.RetentionRule) bool { return r.Match == rule.Match })
	if !remove {
		*rules = append(*rules, rule)
	} else if len(*rules) == before {
		return fmt.Errorf("there is no such rule for %q to remove, so nothing was changed", rule.Match)
	}
	return nil
}

func (a *app) showRetention(r wire.Retention) error {
	if a.json {
		return a.printJSON(r)
	}
	show := func(kind string, rules ...wire.RetentionRule) {
		for _, rule := range rules {
			days := "forever"
			if rule.Days != nil {
				days = count(*rule.Days, "day")
			}
			a.line("%-8s %-24s %s", kind, quote(rule.Match), days)
		}
	}
	show("default", wire.RetentionRule{Days: r.DefaultDays})
	show("branch", r.Branches...)
	show("prefix", r.Prefixes...)
	show("idle", r.Idle...)
	return nil
}
