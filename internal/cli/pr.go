package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
)

func (a *app) prCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "pr",
		Short: "Open, review and merge pull requests",
		Example: `  varve pr create varve://lake/etl main --title "March orders"
  varve pr show varve://lake 1
  varve pr merge 1   # in a working copy`,
	}, a.prCreateCommand(), a.prListCommand(), a.prShowCommand(), a.prDiffCommand(), a.prChecksCommand(), a.prCommentCommand(),
		a.prApproveCommand(), a.prEditCommand(), a.prUpdateCommand(), a.prMergeCommand(),
		a.prStatusCommand("close", "Close a pull request without merging it", wire.PullClosed),
		a.prStatusCommand("reopen", "Open a closed pull request again", wire.PullOpen))
}

// onPull completes a command whose arguments are a repository and the number of a pull request.
func (a *app) onPull(cmd *cobra.Command, check func() error, run func(context.Context, *client.Client, client.URI, client.Pull) error) *cobra.Command {
	var id string
	cmd.Use, cmd.Args = cmd.Use+" varve://REPO NUMBER", arguments(2, 2)
	cmd.Example = cmp.Or(cmd.Example, "  varve pr "+cmd.Name()+" varve://lake 1")
	a.withURI(cmd, repoOnly, func(u client.URI, args []string) error {
		if err := secondArgument(&id)(u, args); err != nil || check == nil {
			return err
		}
		return check()
	}, func(ctx context.Context, c *client.Client, u client.URI) error {
		return run(ctx, c, u, c.Pull(u.Repo, id))
	})
	a.allowShortForm(cmd, shortForm{fill: here.repoFirst})
	return cmd
}

func (a *app) prCreateCommand() *cobra.Command {
	var body wire.PullCreation
	var dest client.URI
	cmd := &cobra.Command{
		Use:   "create varve://REPO/SOURCE [DEST]",
		Short: "Ask that a branch be merged into another, by default the repository's default branch",
		Long: `Ask that a branch be merged into another, by default the repository's default branch.

DEST may be in a fork of SOURCE's repository, in its origin, or in another fork of that.
The pull request is then DEST's repository's, and shows its readers SOURCE as it is now.`,
		Example: `  varve pr create varve://lake/etl main --title "March orders" --description "From the new feed"
  varve pr create varve://ana-lake/etl varve://lake/main`,
		Args: arguments(1, 2),
	}
	cmd.Flags().StringVarP(&body.Title, "title", "t", "", "the `TEXT` that names it (default: the message of the source's last commit)")
	cmd.Flags().StringVarP(&body.Description, "description", "d", "", "the `TEXT` that explains it")
	check := func(u client.URI, args []string) (err error) {
		if dest.Repo = u.Repo; len(args) == 2 {
			dest, err = refAnywhere(u, args[1])
		}
		if body.Source, body.Dest = u.Ref, dest.Ref; dest.Repo != u.Repo {
			body.From = u.Repo
		}
		return err
	}
	return a.withURI(cmd, branchOnly, check, func(ctx context.Context, c *client.Client, u client.URI) error {
		if body.Dest == "" {
			r, err := c.Repo(ctx, u.Repo)
			if err != nil {
				return err
			}
			body.Dest = r.DefaultBranch
		}
		if body.Title == "" {
			head, err := c.Resolve(ctx, u)
			if err != nil {
				return err
			}
			first, _, _ := strings.Cut(head.Message, "\n")
			body.Title = fmt.Sprintf("%.200s", cmp.Or(strings.TrimSpace(first), u.Ref))
		}
		p, err := c.OpenPull(ctx, dest.Repo, body)
		if err != nil {
			return err
		}
		a.warnUncommitted(ctx, c, u, "are not part of it until they are committed")
		number := p.ID
		if p.From != "" {
			number += " of " + dest.Repo
		}
		return a.result(p, "Opened pull request %s: %s into %s", number, sourceName(p), quote(p.Dest))
	})
}

func sourceName(p wire.Pull) string {
	return quote(client.URI{Repo: p.From, Ref: p.Source}.RefFrom(""))
}

func (a *app) prUpdateCommand() *cobra.Command {
	return a.prEditing(&cobra.Command{
		Use:   "update",
		Short: "Offer what the source of a pull request from another repository has now",
		Long: `Offer what the source of a pull request from another repository has now.

Those who may read all of that repository always see the source's head. The others see,
approve and merge the commit that was last offered.`,
	}, &wire.PullEdit{Offer: true})
}

func (a *app) prListCommand() *cobra.Command {
	status := wire.PullOpen
	cmd := &cobra.Command{
		Use:     "list varve://REPO",
		Aliases: []string{"ls"},
		Short:   "List pull requests, newest first",
		Example: "  varve pr list varve://lake --status all",
	}
	choiceFlag(cmd, &status, "status", "list those of this `STATUS`: open (the default), closed, merged or all", wire.PullOpen, wire.PullClosed, wire.PullMerged, "all")
	return a.withURI(cmd, repoOnly, nil, func(ctx context.Context, c *client.Client, u client.URI) error {
		none := "No " + status + " pull requests."
		if status == "all" {
			none = "No pull requests."
		}
		return listOr(a.console, c.Pulls(ctx, u.Repo, status), func(p wire.Pull) {
			a.line("%s  %-6s  %-32s  %s", a.paint(yellow, fmt.Sprintf("%4s", p.ID)), p.Status, sourceName(p)+" into "+quote(p.Dest), escape(p.Title))
		}, none)
	})
}

func (a *app) prCommentCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "comment", Short: "Comment on a pull request", Example: `  varve pr comment varve://lake 1 -m "Why are 40 rows gone?"`}
	text := cmd.Flags().StringP("message", "m", "", "the `TEXT` of the comment")
	_ = cmd.MarkFlagRequired("message") // it exists
	return a.onPull(cmd, nil, func(ctx context.Context, _ *client.Client, _ client.URI, p client.Pull) error {
		comment, err := p.Comment(ctx, *text)
		if err != nil {
			return err
		}
		return a.done(comment, "Added the comment.")
	})
}

func seenFlag(cmd *cobra.Command, seen *wire.Seen) {
	cmd.Flags().StringVar(&seen.CommitID, "commit", "", "refuse if the source has moved on from this `COMMIT`")
}

func (a *app) prApproveCommand() *cobra.Command {
	var seen wire.Seen
	cmd := &cobra.Command{Use: "approve", Short: "Approve a pull request, until its source moves"}
	seenFlag(cmd, &seen)
	undo := cmd.Flags().Bool("undo", false, "take your approval back")
	return a.onPull(cmd, nil, func(ctx context.Context, _ *client.Client, _ client.URI, p client.Pull) (err error) {
		var now wire.Pull
		if *undo {
			now, err = p.Unapprove(ctx)
		} else {
			now, err = p.Approve(ctx, seen)
		}
		if err != nil {
			return err
		}
		return a.done(now, "Pull request %s has %s at %s.", now.ID, describeApprovals(now), display.ShortID(now.SourceCommitID))
	})
}

func (a *app) prEditCommand() *cobra.Command {
	var edit wire.PullEdit
	cmd := &cobra.Command{Use: "edit", Short: "Change a pull request's title or description", Example: `  varve pr edit varve://lake 1 --title "March and April"`}
	cmd.Flags().FuncP("title", "t", "the `TEXT` that names it", func(text string) error { edit.Title = &text; return nil })
	cmd.Flags().FuncP("description", "d", "the `TEXT` that explains it", func(text string) error { edit.Description = &text; return nil })
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if edit.Title == nil && edit.Description == nil {
			return usagef("give --title, --description or both")
		}
		return nil
	}
	return a.prEditing(cmd, &edit)
}

func (a *app) prStatusCommand(name, short, status string) *cobra.Command {
	return a.prEditing(&cobra.Command{Use: name, Short: short}, &wire.PullEdit{Status: status})
}

func (a *app) prEditing(cmd *cobra.Command, edit *wire.PullEdit) *cobra.Command {
	return a.onPull(cmd, nil, func(ctx context.Context, _ *client.Client, _ client.URI, p client.Pull) error {
		now, err := p.Edit(ctx, *edit)
		if err != nil {
			return err
		}
		return a.done(now, "Pull request %s is %s: %s", now.ID, now.Status, escape(now.Title))
	})
}

func (a *app) prMergeCommand() *cobra.Command {
	var body wire.PullMerge
	cmd := &cobra.Command{Use: "merge", Short: "Merge a pull request"}
	noteFlags(cmd, &body.Note)
	seenFlag(cmd, &body.Seen)
	overrideFlag(cmd, &body.Override, gates)
	cmd.Flags().BoolVar(&body.SquashMerge, "squash", false, "leave the source out of the new commit's parents")
	return a.onPull(cmd, a.resolutionFlags(cmd, &body.Resolution), func(ctx context.Context, c *client.Client, u client.URI, p client.Pull) error {
		about, err := p.Get(ctx)
		if err != nil {
			return err
		}
		var commit wire.Commit
		result, err := p.Merge(ctx, body)
		if err == nil {
			commit, err = c.Made(ctx, u.At(about.Dest), result.Reference)
		}
		return a.made(u.At(about.Dest), commit, err)
	})
}
