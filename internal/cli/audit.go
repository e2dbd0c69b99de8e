package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
)

// A row of the table names this many of an event's targets, and shows this many
// characters of its detail.
const (
	maxTargets = 3
	maxDetail  = 200
)

func (a *app) auditCommand() *cobra.Command {
	var q client.AuditQuery
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List writes and refused requests, newest first",
		Long: `List writes and refused requests, newest first.

--json has each event in full, with its key, protocol and request id.`,
		Example: "  varve audit --repo lake -n 20\n  varve audit --refused --since 2026-03-01",
	}
	nameFlag(cmd, func(name string) { q.User = name }, "user", "only those of the user `NAME`", users.complete(a))
	nameFlag(cmd, func(name string) { q.Repo = name }, "repo", "only those in the repository `NAME`", a.completeWith(completeRepoName))
	nameFlag(cmd, func(name string) { q.Operation = name }, "operation", "only the operation `NAME`, such as put-object or merge", cobra.NoFileCompletions)
	refused := cmd.Flags().Bool("refused", false, "only refused requests")
	timeFlag(cmd, func(t time.Time) { q.Since = t }, "since", "only those from `TIME` on")
	timeFlag(cmd, func(t time.Time) { q.Until = t }, "until", "only those up to `TIME`")
	cmd.Flags().IntVarP(&q.Limit, "max-count", "n", 0, "list `N` events at most")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case cmd.Flags().Changed("max-count") && q.Limit < 1:
			return usagef("-n must be 1 or more")
		case !q.Until.IsZero() && q.Until.Before(q.Since):
			return usagef("--until is earlier than --since")
		case *refused:
			q.Outcome = wire.Refused
		}
		if q.Repo != "" {
			u, err := repoOnly.parse(q.Repo)
			q.Repo = u.Repo
			return err
		}
		return nil
	}
	return a.withClient(cmd, 0, 0, func(ctx context.Context, c *client.Client, _ []string) error {
		const row = "%-20s  %s  %-16s  %-15s  %-18s  %s"
		first := true
		return listOr(a.console, c.Audit(ctx, q), func(e wire.AuditEvent) {
			if first {
				a.line(row, "TIME", "OUTCOME", "USER", "FROM", "OPERATION", "WHAT")
			}
			first = false
			outcome := fmt.Sprintf("%-7s", quote(e.Outcome))
			if e.Outcome == wire.Refused {
				outcome = a.paint(red, outcome)
			}
			a.line(row, timestamp(e.Time.Unix()), outcome, cmp.Or(quote(e.User), "-"), cmp.Or(quote(e.Address), "-"), quote(e.Operation), eventSubject(e))
		}, "No events match.")
	})
}

// eventSubject says what an event was about.
func eventSubject(e wire.AuditEvent) string {
	var parts []string
	if e.Repository != "" {
		parts = append(parts, quote(client.URI{Repo: e.Repository, Ref: e.Ref}.String()))
	}
	if shown := min(len(e.Targets), maxTargets); shown > 0 {
		parts = append(parts, quoteAll(e.Targets[:shown]))
	}
	if more := len(e.Targets) - maxTargets; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	if e.Commit != "" {
		parts = append(parts, "at "+quote(display.ShortID(e.Commit)))
	}
	if detail := []rune(e.Detail); len(detail) > maxDetail {
		e.Detail = string(detail[:maxDetail]) + "…"
	}
	if e.Detail != "" {
		parts = append(parts, "("+escape(e.Detail)+")")
	}
	return cmp.Or(strings.Join(parts, " "), "-")
}
