package cli

import (
	"context"
	"iter"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
)

func (a *app) lsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ls [varve://REPO[/REF[/PATH]]]",
		Short: "List repositories, a repository's branches, or objects",
		Long: `List repositories, a repository's branches, or objects.

A path lists the object of that name and what is in the folder of that name.
Paths are shown in full, from the root of the ref.`,
		Example:           "  varve ls\n  varve ls varve://lake\n  varve ls -r varve://lake/main~1/raw",
		Args:              arguments(0, 1),
		ValidArgsFunction: a.complete(fullPath),
	}
	recursive := cmd.Flags().BoolP("recursive", "r", false, "list what is in folders too")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || args[0] == client.Scheme {
			return a.listRepos(cmd.Context())
		}
		u, err := client.ParseURI(args[0])
		if err != nil {
			return usagef("%q is not of the form varve://REPO[/REF[/PATH]]%s", args[0], refOrPath.hint(args[0], u))
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		if u.Ref == "" {
			return a.listRefs(cmd.Context(), c, branches, u)
		}
		pinned, err := c.PinIfClean(cmd.Context(), u)
		if err != nil {
			return err
		}
		return listOr(a.console, objectsAt(cmd.Context(), c, u, pinned.Ref, !*recursive), a.printObject, "No objects in "+u.String()+".")
	}
	return cmd
}

// objectsAt lists the object that u names and then its folder, as they are at
// ref. It is an error if a path names neither.
func objectsAt(ctx context.Context, c *client.Client, u client.URI, ref string, shallow bool) iter.Seq2[wire.ObjectStats, error] {
	return func(yield func(wire.ObjectStats, error) bool) {
		found := u.Path == ""
		missing := fault.New(fault.NotFound, "no object or folder is at %s; 'varve ls' of the folder above shows what there is", u)
		if !u.IsFolder() {
			switch o, err := c.Stat(ctx, u.At(ref)); fault.KindOf(err) {
			case fault.NotFound:
			case fault.Denied: // a grant on "raw/*" does not cover "raw"
				missing = err
			default:
				if found = true; !yield(o, err) || err != nil {
					return
				}
			}
		}
		for o, err := range c.List(ctx, u.At(ref).Folder(), client.ListQuery{Shallow: shallow}) {
			if found = true; !yield(o, err) {
				return
			}
		}
		if !found {
			yield(wire.ObjectStats{}, missing)
		}
	}
}

func (a *app) printObject(o wire.ObjectStats) {
	if o.PathType == wire.CommonPrefix {
		a.line("%-20s  %10s  %s", "-", "-", a.paint(blue, quote(o.Path)))
	} else {
		a.line("%-20s  %10s  %s", timestamp(o.Mtime), display.Bytes(o.SizeBytes), quote(o.Path))
	}
}
