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

func (a *app) checkCommand() *cobra.Command {
	var into string
	cmd := &cobra.Command{
		Use:   "check varve://REPO/REF",
		Short: "Run the checks that are declared for tables and paths",
		Long: `Run all checks of REF on all its data, with a branch's uncommitted changes. Those of the
schema and of removed rows compare it with where it parted from the default branch.

With --into, run just what a merge would: the checks of both sides that its result may
have broken. It exits with 1 if one fails.`,
		Example: "  varve check varve://lake/etl\n  varve check varve://lake/etl --into main",
	}
	check := a.refFlag(cmd, &into, "into", "check the result of merging REF into this `BRANCH`")
	return a.withURI(cmd, refOnly, check, func(ctx context.Context, c *client.Client, u client.URI) error {
		report, err := c.CheckRef(ctx, u, into)
		return a.endWithReport(report, err)
	})
}

// endWithReport prints a report as a command's result, and fails if a check has.
func (a *app) endWithReport(report wire.CheckReport, err error) error {
	switch {
	case err != nil:
	case a.json:
		err = a.printJSON(report)
	default:
		a.printReport(report, a.line)
	}
	if err != nil || report.Passed {
		return err
	}
	return fmt.Errorf("%d of %s failed", failures(report), count(len(report.Results), "check"))
}

func failures(report wire.CheckReport) (n int) {
	for _, r := range report.Results {
		if !r.Passed {
			n++
		}
	}
	return n
}

func (a *app) printReport(report wire.CheckReport, say printer) {
	for _, r := range report.Results {
		if r.Passed {
			say("%s  %s: %s", a.paint(green, "passed"), quote(r.Subject), escape(strings.TrimSuffix(r.Name+", as "+r.Reason, ", as ")))
			continue
		}
		place := quote(r.File)
		if r.Line > 0 {
			place += fmt.Sprint(":", r.Line)
		}
		say("FAILED  %s: %s  (%s)\n        %s", quote(r.Subject), escape(r.Name), place, escape(r.Reason))
		if len(r.Rows) > 0 {
			sample := &tableResult{columns: r.Columns, say: func(format string, args ...any) { say("        "+format, args...) }}
			for _, row := range r.Rows {
				sample.add(row)
			}
			sample.end(true)
		}
	}
	if len(report.Results) == 0 {
		say("No check applies.")
	}
	if report.Guarded != "" {
		say("It changes %s on a protected branch, so merging it takes ci:ManageChecks.", quote(report.Guarded))
	}
}

// refusedByChecks shows the checks that stopped a commit, and returns the error to end with.
func (a *app) refusedByChecks(branch client.URI, e wire.Error) error {
	if !a.json {
		a.printReport(*e.Checks, a.note)
	} else if err := a.printJSON(e); err != nil {
		return err
	}
	return fmt.Errorf("%s failed, so %s is unchanged; the refused result can be queried at %s",
		count(len(e.Checks.Results), "check"), branch.Ref, branch.At(display.ShortID(e.Checks.CommitID)))
}
