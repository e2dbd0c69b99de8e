package cli

import (
	"context"
	"fmt"
	"os"
	"path"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/workcopy"
)

func (a *app) cloneCommand() *cobra.Command {
	var pin workcopy.Pin
	var dir string
	cmd := &cobra.Command{
		Use:   "clone varve://REPO/REF[/FOLDER] [DIR]",
		Short: "Make a working copy",
		Long: `Make the folder DIR a working copy of a ref's commit. In it, status, diff and commit
need no URI, and pull, switch and checkout touch only what differs.

Other files that are in DIR already stay, and count as changes. Run again, it goes on
where it was stopped. VARVE_CACHE names a cache, which several people can share.`,
		Example: `  varve clone varve://lake/main data
  varve clone varve://lake/main/images data --include '*.jpg' --sample 1%`,
		Args: arguments(1, 2),
	}
	cmd.Flags().StringArrayVar(&pin.Include, "include", nil, "take only the files and folders that fit this `GLOB`; repeatable")
	cmd.Flags().StringVar(&pin.Sample, "sample", "", "take a stable `SHARE` of the files, and of the rows of tables with a key, such as 1%")
	way := wayFlags(cmd)
	check := func(u client.URI, args []string) error {
		pin.Repository, pin.Ref, pin.Path = u.Repo, u.Ref, u.Folder().Path
		if dir = path.Base(u.Repo + "/" + u.Path); len(args) == 2 {
			dir = args[1]
		}
		if err := pin.Check(); err != nil {
			return usagef("%s", err)
		}
		return nil
	}
	return a.withURI(cmd, refOrPath, check, func(ctx context.Context, c *client.Client, u client.URI) (err error) {
		if pin, err = a.atHead(ctx, c, pin); err != nil {
			return err
		}
		if !u.IsFolder() {
			if _, notObject := c.Stat(ctx, u.At(pin.Commit)); notObject == nil {
				return fmt.Errorf("%s is a file, and a working copy is of a folder; use --include, or 'varve cp'", u)
			}
		}
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
		return withCopy(dir, func(w *workcopy.Copy) error {
			if was, err := w.Pinned(); err == nil && (was.Repository != pin.Repository || was.Path != pin.Path) {
				return fmt.Errorf("%s is a working copy of %s already; choose another folder", dir, was.URI())
			}
			return a.bring(ctx, w, pin, way())
		})
	})
}
