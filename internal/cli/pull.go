package cli

import (
	"context"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/workcopy"
)

func (a *app) pullCommand() *cobra.Command {
	return a.bringing(&cobra.Command{
		Use:     "pull [DIR]",
		Short:   "Bring a working copy to the head of its branch",
		Long:    "Bring a working copy to the head of its branch. Your changes stay, and if one is in the\nway nothing is done: commit it, which merges it with the branch on the server.",
		Example: "  varve pull",
		Args:    arguments(0, 1),
	}, namedOrHere, func(ctx context.Context, c *client.Client, w *workcopy.Copy, _ []string) (workcopy.Pin, error) {
		pin, err := w.Pinned()
		if err != nil {
			return pin, err
		}
		return a.atHead(ctx, c, pin)
	})
}
