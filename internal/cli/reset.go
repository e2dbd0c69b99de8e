package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
)

func (a *app) resetCommand() *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use:   "reset varve://REPO/BRANCH[/PATH]",
		Short: "Drop uncommitted changes, or move a branch to another commit",
		Long: `Drop a branch's uncommitted changes: all, or those to the object or folder at PATH.

With --hard it moves a branch that has no uncommitted changes to any commit. To go
back and keep the history, use restore or revert.`,
		Example: "  varve reset varve://lake/etl/tmp\n  varve reset varve://lake/etl --hard etl~1 --yes",
	}
	yes := yesFlag(cmd)
	checkRef := a.refFlag(cmd, &to, "hard", "move the branch to `REF`")
	check := func(u client.URI, args []string) error {
		if to != "" && u.Path != "" {
			return usagef("--hard moves a whole branch; for a path, use 'varve restore %s --from %s'", u, to)
		}
		return checkRef(u, args)
	}
	return a.withURI(cmd, refOrPath, check, func(ctx context.Context, c *client.Client, u client.URI) error {
		head, err := c.Ref(ctx, client.Branch, u)
		if err != nil {
			return err
		}
		if to != "" {
			return a.hardReset(ctx, c, u, head, to, *yes)
		}
		if err := a.confirm(*yes, "drop the uncommitted changes in "+u.String()); err != nil {
			return err
		}
		if err := c.Reset(ctx, u); err != nil {
			return err
		}
		return a.done(head, "Dropped the uncommitted changes in %s.", quote(u.String()))
	})
}

func (a *app) hardReset(ctx context.Context, c *client.Client, u client.URI, head wire.Ref, ref string, yes bool) error {
	to, err := c.Resolve(ctx, u.At(ref))
	if err != nil {
		return err
	}
	move := fmt.Sprintf("%s from %s to %s", u, display.ShortID(head.CommitID), display.ShortID(to.ID))
	if err := a.confirm(yes, "move "+move); err != nil {
		return err
	}
	if err := c.HardReset(ctx, u, to.ID); err != nil {
		return err
	}
	return a.done(wire.Ref{ID: head.ID, CommitID: to.ID}, "Moved %s.", escape(move))
}
