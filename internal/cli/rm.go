package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
)

func (a *app) rmCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rm varve://REPO/BRANCH/PATH...",
		Short:   "Delete objects from a branch",
		Example: "  varve rm varve://lake/etl/raw/old.csv\n  varve rm -r varve://lake/etl/tmp --yes",
		Args:    arguments(1, many),
	}
	recursive := cmd.Flags().BoolP("recursive", "r", false, "delete all that is in the folder of that name too")
	yes := yesFlag(cmd)
	var uris []client.URI
	check := func(_ client.URI, args []string) (err error) {
		uris, err = refOrPath.parseAll(args)
		if err == nil && !*recursive && slices.ContainsFunc(uris, func(u client.URI) bool { return u.Path == "" }) {
			return usagef("name an object, or add -r to delete all of a branch's")
		}
		return err
	}
	return a.withURI(cmd, refOrPath, check, func(ctx context.Context, c *client.Client, _ client.URI) error {
		remove := removeObject
		if *recursive {
			remove = removeFolder
			if err := a.confirm(*yes, "delete every object under "+strings.Join(cmd.Flags().Args(), " and ")); err != nil {
				return err
			}
		}
		return a.removeAll(ctx, c, uris, remove)
	})
}

// remover deletes what u names, and calls removed with the paths that are gone.
type remover func(ctx context.Context, c *client.Client, u client.URI, removed func(paths ...string)) error

// removeAll stops at the first failure, and reports what it deleted even then.
func (a *app) removeAll(ctx context.Context, c *client.Client, uris []client.URI, remove remover) (err error) {
	n, all := 0, array{console: a.console}
	for i := 0; err == nil && i < len(uris); i++ {
		err = remove(ctx, c, uris[i], func(paths ...string) {
			for _, path := range paths {
				if n++; a.json {
					_ = all.add(wire.Diff{Type: client.Removed, Path: path, PathType: wire.Object}) // Run reports it
				}
			}
		})
	}
	switch {
	case err != nil && n == 0:
	case a.json:
		all.close()
	default:
		a.note("Deleted %s.", count(n, "object"))
	}
	return err
}

func removeObject(ctx context.Context, c *client.Client, u client.URI, removed func(...string)) error {
	if err := c.Delete(ctx, u, client.AnyETag); err != nil {
		return c.ExplainMissing(ctx, u, err, "add -r to delete all that is in it")
	}
	removed(u.Path)
	return nil
}

func removeFolder(ctx context.Context, c *client.Client, u client.URI, removed func(...string)) error {
	var batch []string
	flush := func() error {
		err := c.DeleteAll(ctx, u, batch)
		if err == nil {
			removed(batch...)
		}
		batch = nil
		return err
	}
	for o, err := range objectsAt(ctx, c, u, u.Ref, false) {
		if err == nil && len(batch) == wire.MaxPage {
			err = flush()
		}
		if err != nil {
			return err
		}
		batch = append(batch, o.Path)
	}
	if batch == nil {
		return nil
	}
	return flush()
}
