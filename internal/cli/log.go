package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
)

func (a *app) logCommand() *cobra.Command {
	var q client.LogQuery
	cmd := &cobra.Command{
		Use:   "log varve://REPO/REF[/PATH]",
		Short: "List commits, newest first",
		Long: `List the commits that lead to a ref, newest first.

With a path it lists those that changed the object or folder of that name, and
leaves out merges.`,
		Example: "  varve log varve://lake/main --graph\n  varve log varve://lake/main/raw/users.csv -n 5",
	}
	f := cmd.Flags()
	drawn := f.Bool("graph", false, "draw the history, one commit to a line")
	brief := f.Bool("oneline", false, "print one commit to a line")
	f.IntVarP(&q.Limit, "max-count", "n", 0, "list `N` commits at most")
	f.BoolVar(&q.FirstParent, "first-parent", false, "leave out the commits of branches that were merged in")
	timeFlag(cmd, func(t time.Time) { q.Since = t }, "since", "stop at the first commit older than `TIME`")
	check := func(client.URI, []string) error {
		if f.Changed("max-count") && q.Limit < 1 {
			return usagef("-n must be 1 or more")
		}
		return nil
	}
	return a.withURI(cmd, refOrPath, check, func(ctx context.Context, c *client.Client, u client.URI) error {
		pinned, err := c.Pin(ctx, u)
		if err != nil {
			return err
		}
		var g graph
		first := true
		return listOr(a.console, c.Log(ctx, pinned, q), func(commit wire.Commit) {
			switch {
			case *drawn && (q.FirstParent || u.Path != ""): // not all parents are listed, so there are no lines to follow
				a.line("* %s", a.oneLine(commit))
			case *drawn:
				for _, row := range g.add(commit, a.oneLine(commit)) {
					a.line("%s", row)
				}
			case *brief:
				a.line("%s", a.oneLine(commit))
			default:
				if !first {
					a.line("")
				}
				a.printCommit(commit)
			}
			first = false
		}, "No commits match.")
	})
}

func (a *app) oneLine(c wire.Commit) string {
	return a.paint(yellow, display.ShortID(c.ID)) + " " + subject(c.Message)
}

func (a *app) printCommit(c wire.Commit) {
	a.line("%s", a.paint(yellow, "commit "+c.ID))
	if len(c.Parents) > 1 {
		ids := make([]string, len(c.Parents))
		for i, id := range c.Parents {
			ids[i] = display.ShortID(id)
		}
		a.line("Merge:    %s", strings.Join(ids, " "))
	}
	if c.Committer != "" {
		a.line("Author:   %s", quote(c.Committer))
	}
	a.line("Date:     %s", timestamp(c.CreationDate))
	a.printMetadata(c.Metadata)
	a.line("")
	a.indented(c.Message)
}
