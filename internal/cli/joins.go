package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
)

func (a *app) tableJoinsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "joins varve://REPO/REF/PATH",
		Short: "Suggest tables that one can be joined with, and the queries",
		Long: `Suggest tables that one can be joined with, by the values that their columns share: those
at the same ref, and on the default branches of the other repositories that you may read.
The best come first. Each has a query for 'varve sql varve://REPO/REF'.`,
		Example: "  varve table joins varve://lake/main/orders.csv",
	}
	return a.withURI(cmd, fullPath, nil, func(ctx context.Context, c *client.Client, u client.URI) error {
		report, err := c.Joins(ctx, u)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(report)
		}
		for _, j := range report.Joins {
			a.printJoin(j)
		}
		if len(report.Joins) == 0 {
			a.note("No joins found in %s.", count(report.Tables, "other table"))
		}
		for _, t := range report.Skipped.First {
			a.note("warning: skipped %s: %s", quote(t.Repository+": "+t.Path), escape(t.Reason))
		}
		if more := report.Skipped.Count - int64(len(report.Skipped.First)); more > 0 {
			a.note("warning: skipped %s", count(more, "more table"))
		}
		for _, limit := range report.Limits {
			a.note("%s", escape(limit))
		}
		return nil
	})
}

func (a *app) printJoin(j wire.Join) {
	other, about := j.Other.Path, ""
	if j.Other.Repository != j.Own.Repository {
		other = client.URI{Repo: j.Other.Repository, Ref: j.Other.Ref, Path: other}.String()
	}
	if j.Estimated {
		about = "about "
	}
	shape := map[bool]string{true: "one", false: "many"}
	a.line("%s  %s  on %s = %s, %s to %s", a.paint(yellow, fmt.Sprintf("%.2f", j.Score)), quote(other), quote(j.Own.Column), quote(j.Other.Column), shape[j.Own.Unique], shape[j.Other.Unique])
	a.line("      %s%s in both: %s of this table's, and %s of that one's", about, count(j.Shared, "value"), share(j.Own.Matched), share(j.Other.Matched))
	a.line("      %s", escape(j.Query))
}

// share never rounds some to none, nor most to all.
func share(part float64) string {
	if part > 0 && part < 0.01 {
		return "under 1%"
	}
	return fmt.Sprintf("%d%%", int(part*100+1e-9))
}
