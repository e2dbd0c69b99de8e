package cli

import (
	"context"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/workcopy"
)

func (a *app) checkoutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "checkout [DIR]",
		Short:   "Fetch the data that " + workcopy.PinFile + " names, as after a checkout or a clone in Git",
		Example: "  git switch paper && varve checkout data\n  varve checkout data --git v1.0\n  varve checkout --force      # discard your changes",
		Args:    arguments(0, 1),
	}
	revision := cmd.Flags().String("git", "", "take the pin as this `REVISION` of Git's has it")
	return a.bringing(cmd, namedOrHere, func(ctx context.Context, _ *client.Client, w *workcopy.Copy, _ []string) (workcopy.Pin, error) {
		if *revision != "" {
			return w.PinnedIn(ctx, *revision)
		}
		return w.Pinned()
	})
}
