package cli

import (
	"context"
	"fmt"
	"os"
	"path"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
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

// atHead returns a pin at the commit that its ref names now.
func (a *app) atHead(ctx context.Context, c *client.Client, pin workcopy.Pin) (workcopy.Pin, error) {
	head, err := c.Resolve(ctx, pin.URI())
	if pin.Commit = head.ID; err != nil {
		return pin, err
	}
	if dirty, _ := c.HasChanges(ctx, pin.URI()); dirty { // the copy is right whether or not that can be told
		a.note("%s has uncommitted changes on the server, which are not part of a working copy.", quote(pin.Ref))
	}
	return pin, nil
}

// brought is the result of the commands that bring a copy to a commit.
type brought struct {
	workcopy.Pin
	workcopy.Outcome
	Downloaded int64 `json:"downloaded_bytes"`
}

func (a *app) bring(ctx context.Context, w *workcopy.Copy, to workcopy.Pin, way workcopy.Way) error {
	var out workcopy.Outcome
	err := a.transferring(w, func() (err error) {
		out, err = w.Bring(ctx, to, way)
		return err
	})
	if err != nil {
		advice := "move it away, or add --keep to have it count as your change, or --force to discard it"
		if w.Unsettled() == nil {
			advice = "commit it, which merges it, or " + advice
		}
		return a.explainWay(err, advice)
	}
	if out.Files == 0 && (to.Path != "" || to.Include != nil) {
		a.note("warning: the commit has no files in that folder, or none that fit")
	}
	a.nameExceptions(out)
	err = a.done(brought{to, out, w.Moved()}, "%s has %s: %s, %s downloaded.", quote(w.Dir), escape(to.String()), describeOutcome(out), display.Bytes(w.Moved()))
	if err == nil && out.Skipped != nil {
		err = fmt.Errorf("the copy lacks %s, as named above; the rest is done, and --include can leave those out", count(len(out.Skipped), "object"))
	}
	return err
}

func wayFlags(cmd *cobra.Command) func() workcopy.Way {
	force := cmd.Flags().Bool("force", false, "discard the changes to the commit's files, and anything else that is in the way")
	keep := cmd.Flags().Bool("keep", false, "leave the files that are in the way, as your changes to the new commit")
	cmd.MarkFlagsMutuallyExclusive("force", "keep")
	return func() workcopy.Way {
		switch {
		case *force:
			return workcopy.Force
		case *keep:
			return workcopy.Keep
		}
		return workcopy.Refuse
	}
}

// bringing completes a command that brings a working copy to the pin that choose makes of its own.
func (a *app) bringing(cmd *cobra.Command, dir func(args []string) string, choose func(context.Context, *client.Client, *workcopy.Copy, []string) (workcopy.Pin, error)) *cobra.Command {
	way := wayFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return inCopy(dir(args), func(w *workcopy.Copy) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			to, err := choose(cmd.Context(), c, w, args)
			if err != nil {
				return err
			}
			return a.bring(cmd.Context(), w, to, way())
		})
	}
	return cmd
}

func namedOrHere(args []string) string { return append(args, "")[0] }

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
