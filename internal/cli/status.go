package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/workcopy"
)

func (a *app) statusCommand() *cobra.Command {
	var rows rowFlags
	cmd := &cobra.Command{
		Use:     "status [varve://REPO/BRANCH[/PATH] | PATH]",
		Short:   "List a branch's uncommitted changes, or a working copy's",
		Example: "  varve status varve://lake/etl --rows\n  varve status data   # or within the working copy, without its folder",
	}
	rows.add(cmd)
	a.withURI(cmd, refOrPath, func(client.URI, []string) error { return rows.check() }, func(ctx context.Context, c *client.Client, u client.URI) error {
		if rows.on {
			return a.diffRows(ctx, c, client.Comparison{Left: u, Right: u.Ref + "$", Kind: client.TwoDot}, rows)
		}
		return a.status(ctx, c, u)
	})
	return orInCopy(cmd, func(ctx context.Context, top, under string) error { return a.copyDiff(ctx, top, under, rows) })
}

// warnUncommitted tells of a commit that may have been forgotten, if u is at a branch, and reports whether it has. which ends the sentence.
func (a *app) warnUncommitted(ctx context.Context, c *client.Client, u client.URI, which string) bool {
	dirty, _ := c.HasChanges(ctx, u) // the command stands whether or not that can be told
	if dirty {
		a.note("warning: %s has uncommitted changes, which %s", quote(u.Ref), which)
	}
	return dirty
}

func (a *app) status(ctx context.Context, c *client.Client, u client.URI) error {
	return listOr(a.console, c.Status(ctx, u), a.printDiff, "No uncommitted changes in "+u.String()+".")
}

func (a *app) copyStatus(ctx context.Context, top, under string) error {
	return a.withChanges(ctx, top, func(w *workcopy.Copy, s workcopy.Status) error {
		if err := mustName(w, s, under); err != nil {
			return err
		}
		if err := w.Unsettled(); err != nil {
			if a.note("warning: %s", escape(err.Error())); w.Base().Commit == "" {
				return errors.New("the data has not been fetched yet")
			}
		}
		return listOr(a.console, listing(s.Under(under)), func(c workcopy.Change) { a.printDiff(wire.Diff{Type: c.Type, Path: c.Path}) }, "No changes since "+w.Base().String()+".")
	})
}

// mustName refuses a path that is and was nothing, such as a ref, as the answer would be that nothing has changed.
func mustName(w *workcopy.Copy, s workcopy.Status, under string) error {
	if _, err := os.Lstat(filepath.Join(w.Dir, under)); errors.Is(err, fs.ErrNotExist) && len(s.Under(under)) == 0 {
		return fmt.Errorf("the working copy has nothing at %s; to compare refs, give two", under)
	}
	return nil
}
