package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
)

func (a *app) hookCommand() *cobra.Command {
	runs := a.runsCommand()
	return group(&cobra.Command{
		Use:     "hook",
		Short:   "Show the runs of the hooks in _lakefs_actions/",
		Example: runs.Example,
	}, runs, a.hookLogCommand())
}

func (a *app) showStatus(s wire.Span) string {
	text := fmt.Sprintf("%-9s", s.Status)
	if s.Status == wire.Completed {
		return a.paint(green, text)
	}
	return a.paint(red, text)
}

func (a *app) runsCommand() *cobra.Command {
	var branch string
	cmd := &cobra.Command{
		Use:     "runs varve://REPO",
		Short:   "List the runs of hooks, newest first",
		Example: "  varve hook runs varve://lake --branch main",
	}
	limit := cmd.Flags().IntP("limit", "n", 50, "list this `NUMBER` at most; 0 for all")
	check := a.refFlag(cmd, &branch, "branch", "only those of this `BRANCH`")
	return a.withURI(cmd, repoOnly, check, func(ctx context.Context, c *client.Client, u client.URI) error {
		return listOr(a.console, c.Runs(ctx, u.At(branch), *limit), func(r wire.Run) {
			about := strings.TrimSpace(quote(r.Branch) + " " + display.ShortID(r.CommitID))
			if !r.Retry.IsZero() {
				about += "  (again at " + timestamp(r.Retry.Unix()) + ")"
			}
			a.line("%s  %s  %s  %-18s  %s", a.paint(yellow, r.ID), timestamp(r.Start.Unix()), a.showStatus(r.Span), r.Event, about)
		}, "No hooks have run.")
	})
}

// loggedHook is a hook of a run, with its output.
type loggedHook struct {
	wire.HookRun
	Output string `json:"output"`
}

func (a *app) hookLogCommand() *cobra.Command {
	var run string
	return a.withURI(&cobra.Command{
		Use:     "log varve://REPO RUN",
		Short:   "Show what each hook of a run has logged",
		Example: "  varve hook log varve://lake 7ff99b0c51e2d4a1c09e77d2",
		Args:    arguments(2, 2),
	}, repoOnly, secondArgument(&run), func(ctx context.Context, c *client.Client, u client.URI) error {
		hooks := func(yield func(loggedHook, error) bool) {
			for h, err := range c.HookRuns(ctx, u.Repo, run) {
				logged := loggedHook{HookRun: h}
				if err == nil {
					logged.Output, err = c.HookOutput(ctx, u.Repo, run, h.ID)
				}
				if !yield(logged, err) {
					return
				}
			}
		}
		return listOr(a.console, hooks, func(h loggedHook) {
			a.line("%s  %s: %s", a.showStatus(h.Span), escape(h.Action), escape(h.Hook))
			a.indented(h.Output)
		}, "No hook of that run was due.")
	})
}
