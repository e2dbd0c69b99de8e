package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/usertime"
	"varve.example/varve/internal/wire"
)

func (a *app) gcCommand() *cobra.Command {
	var r wire.CollectionRequest
	var grace usertime.Duration
	cmd := &cobra.Command{
		Use:   "gc [REPO]",
		Short: "Free the space of data that is no longer needed",
		Long: `Collect a repository, or all, while writes go on.

A run condemns what no ref leads to and what the retention rules let go. That stays
readable. A later run removes it, if its grace is over and it is still not needed: with
--grace 0s, two runs free it. A run may be interrupted at any point.`,
		Example:           "  varve gc lake --dry-run\n  varve gc lake --grace 0s --yes",
		Args:              arguments(0, 1),
		ValidArgsFunction: a.complete(repoOnly),
	}
	cmd.Flags().BoolVarP(&r.DryRun, "dry-run", "n", false, "say what would go, and change nothing")
	cmd.Flags().Func("grace", "keep condemned data for this `DURATION`, such as 0s, 12h or 7d (default: as the server is set)", grace.Set)
	yes := yesFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var u client.URI
		if len(args) > 0 {
			if u, err = repoOnly.parse(args[0]); err != nil {
				return err
			}
		}
		if cmd.Flags().Changed("grace") {
			r.GraceSeconds = new(int64((time.Duration(grace) + time.Second - 1) / time.Second))
		}
		c, err := a.connect()
		if err == nil {
			err = a.confirm(*yes || r.DryRun, "delete for good what is no longer needed in "+cmp.Or(u.Repo, "all repositories"))
		}
		if err != nil {
			return err
		}
		done, err := c.Collect(cmd.Context(), u.Repo, r, a.showProgress)
		if a.ticker(""); err != nil {
			return err
		}
		return a.showCollection(done)
	}
	return cmd
}

func (a *app) showCollection(c wire.Collection) (err error) {
	if a.json {
		err = a.printJSON(c)
	}
	for _, r := range c.Repositories {
		name := cmp.Or(r.Repository, "A deleted repository")
		if !a.json {
			a.showCollected(name, r, c.DryRun)
		}
		c.Strangers = wire.Some[string]{First: append(c.Strangers.First, r.Strangers.First...), Count: c.Strangers.Count + r.Strangers.Count}
		if a.warn(wire.Some[string]{}, r.Warnings); r.Failure != "" {
			a.complain(fmt.Errorf("%s: %s", name, r.Failure))
			err = errors.New("not everything was collected")
		}
	}
	a.warn(c.Strangers, wire.Some[string]{})
	return err
}

func (a *app) showCollected(name string, r wire.Collected, dryRun bool) {
	said, limit := false, few
	if dryRun {
		limit = many
	}
	say := func(did, would, format string, args ...any) {
		if said = true; dryRun {
			did = "would " + would
		}
		a.line("%s: %s %s", name, did, fmt.Sprintf(format, args...))
	}
	tally := func(did, would string, t wire.Tally) {
		if t.Commits+t.Files.Count == 0 {
			return
		}
		say(did, would, "%s (%s), and %s that no ref leads to", count(t.Files.Count, "file version"), display.Bytes(t.SizeBytes), count(t.Commits, "commit"))
		showSome(a.line, t.Files, limit, func(f wire.FileVersion) string {
			what := "a version that nothing refers to"
			if f.Rule != "" {
				what = quote(f.Path) + "  by " + escape(f.Rule)
			} else if f.Path != "" {
				what = quote(f.Path) + "  of a commit that no ref leads to"
			}
			return fmt.Sprintf("%10s  %s", display.Bytes(f.SizeBytes), what)
		})
	}
	if r.IdleBranches.Count > 0 {
		say("deleted", "delete", "idle branches:")
		showSome(a.line, r.IdleBranches, many, func(b wire.IdleBranch) string {
			return fmt.Sprintf("%s at %s, unchanged since %s, by %s", quote(b.Name), display.ShortID(b.CommitID), timestamp(b.Since), escape(b.Rule))
		})
	}
	if r.Uploads > 0 {
		say("aborted", "abort", "%s", count(r.Uploads, "abandoned upload"))
	}
	tally("has condemned", "condemn", r.Condemned) // in this run or an earlier one
	tally("removed", "remove", r.Removed)
	if r.Repacked > 0 {
		say("repacked", "repack", "%s", count(r.Repacked, "pack"))
	}
	if r.FreedBytes > 0 {
		say("freed", "free", "%s", display.Bytes(r.FreedBytes))
	}
	if r.WaitingBytes > 0 {
		say("left", "leave", "%s for a later run to free, once its grace is over", display.Bytes(r.WaitingBytes))
	}
	if !said && r.Failure == "" {
		a.line("%s: nothing to collect", name)
	}
}
