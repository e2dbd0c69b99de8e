package cli

import (
	"context"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/workcopy"
)

func (a *app) switchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "switch REF",
		Short:   "Bring the working copy to another branch, a tag or a commit",
		Example: "  varve switch v1\n  varve switch --create relabel",
		Args:    arguments(1, 1),
	}
	create := cmd.Flags().BoolP("create", "c", false, "first create the branch REF at the copy's commit")
	return a.bringing(cmd, func([]string) string { return "" }, func(ctx context.Context, c *client.Client, w *workcopy.Copy, args []string) (pin workcopy.Pin, err error) {
		if pin, err = w.Pinned(); err == nil {
			pin.Ref, err = refIn(pin.URI(), args[0])
		}
		if err == nil && *create {
			_, err = c.CreateRef(ctx, client.Branch, pin.URI(), pin.Commit, wire.Override{})
			if made, _ := c.Ref(ctx, client.Branch, pin.URI()); made.CommitID == pin.Commit { // by a try that was interrupted
				err = nil
			}
		}
		if err != nil {
			return pin, err
		}
		return a.atHead(ctx, c, pin)
	})
}
