package cli

import (
	"bytes"
	"cmp"
	"context"
	"iter"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
)

func (a *app) showCommand() *cobra.Command {
	var rows rowFlags
	cmd := &cobra.Command{
		Use:     "show varve://REPO/REF[/PATH]",
		Short:   "Show a commit and what it changed against its first parent",
		Example: "  varve show varve://lake/main --rows\n  varve show varve://lake/main~2/raw --json",
	}
	rows.add(cmd)
	return a.withURI(cmd, refOrPath, func(client.URI, []string) error { return rows.check() }, func(ctx context.Context, c *client.Client, u client.URI) error {
		commit, err := c.Resolve(ctx, u)
		if err != nil {
			return err
		}
		parent := commit.ID // a first commit holds nothing, so it changed nothing
		if len(commit.Parents) > 0 {
			parent = commit.Parents[0]
		}
		if rows.on {
			if !a.json && cmp.Or(rows.format, "text") == "text" { // the others have just the rows
				a.printCommit(commit)
				a.line("")
			}
			return a.diffRows(ctx, c, client.Comparison{Left: u.At(parent), Right: commit.ID, Kind: client.TwoDot}, rows)
		}
		changes := c.Diff(ctx, client.TwoDot, u.At(parent), commit.ID)
		if a.json {
			return a.showJSON(commit, changes)
		}
		a.printCommit(commit)
		first := true
		_, err = list(a.console, changes, func(d wire.Diff) {
			if first {
				a.line("")
			}
			first = false
			a.printDiff(d)
		})
		return err
	})
}

// showJSON prints the commit with one more field, changes, which is streamed.
func (a *app) showJSON(commit wire.Commit, changes iter.Seq2[wire.Diff, error]) error {
	data, err := marshal(commit)
	if err != nil {
		return err
	}
	a.line(`%s,"changes":`, bytes.TrimSuffix(data, []byte("}")))
	if _, err = list(a.console, changes, nil); err == nil {
		a.line("}")
	}
	return err
}
