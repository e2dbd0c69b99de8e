package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
)

func (a *app) revertCommand() *cobra.Command {
	return a.pickCommand(&cobra.Command{
		Use:   "revert varve://REPO/BRANCH COMMIT",
		Short: "Make a commit that undoes another",
		Long: `Make a commit on a branch that undoes what COMMIT changed.

In a conflict, source is the object as it was before COMMIT, and dest is the branch's.`,
		Example: "  varve revert varve://lake/main 3f2a9c\n  varve revert varve://lake/main main --parent-number 1   # undo the last merge",
	}, (*client.Client).Revert)
}

func (a *app) cherryPickCommand() *cobra.Command {
	return a.pickCommand(&cobra.Command{
		Use:   "cherry-pick varve://REPO/BRANCH COMMIT",
		Short: "Repeat a commit's change on a branch",
		Long: `Make a commit on a branch that repeats what COMMIT changed.

In a conflict, source is the object as COMMIT has it, and dest is the branch's.`,
		Example: "  varve cherry-pick varve://lake/main etl~1",
	}, (*client.Client).CherryPick)
}

func (a *app) pickCommand(cmd *cobra.Command, pick func(*client.Client, context.Context, client.URI, wire.Pick) (wire.Commit, error)) *cobra.Command {
	var body wire.Pick
	cmd.Args = arguments(2, 2)
	noteFlags(cmd, &body.CommitOverrides)
	overrideFlag(cmd, &body.Override, gates)
	allowEmptyFlag(cmd, &body.AllowEmpty)
	readResolutions := a.resolutionFlags(cmd, &body.Resolution)
	f := cmd.Flags()
	f.IntVar(&body.ParentNumber, "parent-number", 0, "compare a merge commit with its parent `N`; 1 is the branch that was merged into")
	f.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "parent" || name == "mainline" {
			name = "parent-number"
		}
		return pflag.NormalizedName(name)
	})
	check := func(u client.URI, args []string) (err error) {
		if f.Changed("parent-number") && body.ParentNumber < 1 {
			return usagef("--parent-number counts from 1")
		}
		if body.Ref, err = refIn(u, args[1]); err != nil {
			return err
		}
		return readResolutions()
	}
	return a.withURI(cmd, branchOnly, check, func(ctx context.Context, c *client.Client, u client.URI) error {
		picked, err := c.Resolve(ctx, u.At(body.Ref))
		if err != nil {
			return err
		}
		// The server would refuse these too, but in the API's words.
		switch what, n := fmt.Sprintf("%s %s on %s", cmd.Name(), body.Ref, u.Ref), len(picked.Parents); {
		case n > 1 && body.ParentNumber == 0:
			return fmt.Errorf("%s: it is a merge commit, so --parent-number must say which parent to compare it with; 1 is the branch that was merged into", what)
		case body.ParentNumber > n:
			return fmt.Errorf("%s: --parent-number is %d, but the commit has %s", what, body.ParentNumber, count(n, "parent"))
		}
		// By its id, the commit is the one that was just checked.
		if body.Ref = picked.ID; cmd.Name() == "revert" && body.CommitOverrides.Message == "" {
			body.CommitOverrides.Message = fmt.Sprintf("Revert \"%s\"\n\nThis undoes %s.", display.Subject(picked.Message), picked.ID)
		}
		commit, err := pick(c, ctx, u, body)
		return a.made(u, commit, err)
	})
}
