package cli

import (
	"context"
	"sync"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/mount"
	"varve.example/varve/internal/sharedcache"
)

func (a *app) mountCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "mount varve://REPO/REF[/FOLDER] DIR",
		Short: "Show a commit as a read-only folder, which is fetched as it is read",
		Long: `Show the commit that a ref names now as a read-only folder, through FUSE. Files are
fetched as they are read, through the cache. It runs until it is interrupted or DIR is unmounted.`,
		Example: "  varve mount varve://lake/v1/images /mnt/images &",
		Args:    arguments(2, 2),
	}
	others := cmd.Flags().Bool("allow-other", false, "let other users read it, with your permissions")
	return a.withURI(cmd, refOrPath, func(_ client.URI, args []string) error { dir = args[1]; return nil }, func(ctx context.Context, c *client.Client, u client.URI) error {
		commit, err := c.Resolve(ctx, u)
		if err != nil {
			return err
		}
		return a.withCache(func(cache *sharedcache.Cache) error {
			var told sync.Mutex
			m := mount.Mount{Client: c, Cache: cache, From: u.At(commit.ID).Folder(), Time: commit.CommittedAt, AllowOther: *others, Failed: func(err error) {
				told.Lock()
				defer told.Unlock()
				a.complain(err)
			}}
			return m.Serve(ctx, dir, func() {
				told.Lock()
				defer told.Unlock()
				_ = a.done(map[string]string{"commit": commit.ID, "path": dir}, "Mounted %s at %s on %s", quote(u.String()), display.ShortID(commit.ID), quote(dir))
				_ = a.out.Flush() // it goes on whether or not anyone reads this
			})
		})
	})
}
