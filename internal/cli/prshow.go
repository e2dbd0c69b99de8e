package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
)

// review is all that is known of a pull request. What could not be had says why.
type review struct {
	wire.Pull
	Thread      []wire.Comment    `json:"thread"`
	Checks      *wire.CheckReport `json:"checks,omitempty"`
	ChecksError string            `json:"checks_error,omitempty"`
}

func (a *app) prShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show", Short: "Show a pull request, with its approvals, comments, checks and changed tables"}
	return a.onPull(cmd, nil, func(ctx context.Context, c *client.Client, u client.URI, p client.Pull) (err error) {
		r := review{Thread: []wire.Comment{}}
		if r.Pull, err = p.Get(ctx); err != nil {
			return err
		}
		for comment, err := range p.Comments(ctx) {
			if err != nil {
				return err
			}
			r.Thread = append(r.Thread, comment)
		}
		if r.Status != wire.PullClosed {
			report, err := p.Check(ctx)
			if _, refused := errors.AsType[*client.Refusal](err); refused { // as for a conflict
				r.ChecksError = err.Error()
			} else if r.Checks = &report; err != nil {
				return err
			}
		}
		if a.json {
			return a.printJSON(r)
		}
		a.printReview(r)
		a.line("\nChanges:")
		if err := a.diffPull(ctx, c, u, r.Pull, rowFlags{on: true, summary: true}); err != nil {
			a.note("They cannot be shown: %s", escape(err.Error()))
		}
		return ctx.Err()
	})
}

func (a *app) printReview(r review) {
	a.line("%s %s", a.paint(yellow, "pull request "+r.ID), escape(r.Title))
	status := r.Status
	if r.MergedCommitID != "" {
		status += " as " + display.ShortID(r.MergedCommitID)
	}
	a.line("Status:    %s", status)
	a.line("Merges:    %s (%s) into %s", sourceName(r.Pull), cmp.Or(display.ShortID(r.SourceCommitID), "deleted"), quote(r.Dest))
	a.line("Author:    %s, %s", quote(r.Author), timestamp(r.Created.Unix()))
	a.line("Approved:  %s", describeApprovals(r.Pull))
	for _, approval := range r.Approvals {
		at := display.ShortID(approval.CommitID)
		if approval.Void {
			at += ", void as the source has moved"
		}
		a.line("           %s at %s", quote(approval.User), at)
	}
	if r.Description != "" {
		a.line("")
		a.indented(r.Description)
	}
	for _, comment := range r.Thread {
		a.line("\n%s, %s:", quote(comment.Author), timestamp(comment.Time.Unix()))
		a.indented(comment.Text)
	}
	if r.Checks != nil {
		a.line("\nChecks:")
		a.printReport(*r.Checks, a.line)
	} else if r.ChecksError != "" {
		a.line("\nThe checks cannot be run: %s", escape(r.ChecksError))
	}
}

func describeApprovals(p wire.Pull) string {
	valid := 0
	for _, approval := range p.Approvals {
		if !approval.Void {
			valid++
		}
	}
	if p.Needs > 0 {
		return fmt.Sprintf("%d of %s", valid, count(p.Needs, "approval"))
	}
	return count(valid, "approval")
}

func (a *app) prDiffCommand() *cobra.Command {
	var rows rowFlags
	cmd := &cobra.Command{Use: "diff", Short: "Show the rows that a pull request changes", Example: "  varve pr diff varve://lake 1 --path orders/"}
	path := cmd.Flags().String("path", "", "only the object or folder at `PATH`")
	rows.add(cmd)
	_ = cmd.Flags().MarkHidden("rows") // it exists, and is always on
	return a.onPull(cmd, nil, func(ctx context.Context, c *client.Client, u client.URI, p client.Pull) error {
		about, err := p.Get(ctx)
		if err != nil {
			return err
		}
		return a.diffPull(ctx, c, u.WithPath(*path), about, rows)
	})
}

// diffPull shows what the source has changed since it parted from the destination, or what its merge has.
func (a *app) diffPull(ctx context.Context, c *client.Client, u client.URI, p wire.Pull, f rowFlags) error {
	of := client.Comparison{Left: u.At(p.Dest), Right: cmp.Or(p.SourceCommitID, p.Source), Kind: client.ThreeDot}
	if p.From != "" {
		of.Right = "pr:" + p.ID
	}
	if p.MergedCommitID != "" {
		of = client.Comparison{Left: u.At(p.MergedCommitID + "^"), Right: p.MergedCommitID, Kind: client.TwoDot}
	}
	return a.diffRows(ctx, c, of, f)
}

func (a *app) prChecksCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "checks", Short: "Run the checks on what a pull request would make, and exit with 1 if one fails"}
	return a.onPull(cmd, nil, func(ctx context.Context, _ *client.Client, _ client.URI, p client.Pull) error {
		return a.endWithReport(p.Check(ctx))
	})
}
