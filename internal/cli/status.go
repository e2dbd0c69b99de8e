package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/workcopy"
)

func (a *app) statusCommand() *cobra.Command {
	return orInCopy(a.withURI(&cobra.Command{
		Use:     "status varve://REPO/BRANCH[/PATH]",
		Short:   "List a branch's uncommitted changes, or without a URI a working copy's",
		Example: "  varve status varve://lake/etl\n  varve status",
	}, refOrPath, nil, a.status), func(ctx context.Context) error { return a.copyStatus(ctx, "") })
}

func (a *app) status(ctx context.Context, c *client.Client, u client.URI) error {
	return listOr(a.console, c.Status(ctx, u), a.printDiff, "No uncommitted changes in "+u.String()+".")
}

func (a *app) copyStatus(ctx context.Context, under string) error {
	return a.withChanges(ctx, func(w *workcopy.Copy, s workcopy.Status) error {
		if err := w.Unsettled(); err != nil {
			if a.note("warning: %s", escape(err.Error())); w.Base().Commit == "" {
				return errors.New("the data has not been fetched yet")
			}
		}
		return listOr(a.console, listing(s.Under(under)), func(c workcopy.Change) { a.printDiff(wire.Diff{Type: c.Type, Path: c.Path}) }, "No changes since "+w.Base().String()+".")
	})
}
