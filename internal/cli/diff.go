package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/workcopy"
)

var diffColours = map[string]colour{client.Added: green, client.Removed: red, client.Changed: yellow, client.Conflicting: magenta}

func (a *app) printDiff(d wire.Diff) {
	a.line("%s", a.paint(diffColours[d.Type], fmt.Sprintf("%-8s  %s", d.Type, quote(d.Path))))
}

// comparison is what a diff's command line asks for.
type comparison struct {
	left     client.URI
	right    client.URI // without a ref for the uncommitted changes of left
	threeDot bool
	path     string
}

func (a *app) diffCommand() *cobra.Command {
	var d comparison
	var rows rowFlags
	cmd := &cobra.Command{
		Use:   "diff varve://REPO/A[/PATH] [B]",
		Short: "List what differs between two refs",
		Long: `List the objects that differ between the commits A and B, as changes from A to B.

With --three-dot, or written A...B, it lists what merging B into A would do, and
its conflicts. A branch alone lists its uncommitted changes. So does a working copy,
or a path in one, or within one no argument.
B may be in a fork of A's repository, its origin or a sibling.

With --rows it looks inside: at the columns, rows and cells of CSV, TSV, JSON Lines and
Parquet files, of folders of those and of Delta tables, and at the lines of text files.`,
		Example: `  varve diff varve://lake/main varve://lake/etl
  varve diff varve://lake/main...etl --path raw/
  varve diff varve://lake/v1..main
  varve diff varve://lake/main etl --rows --path customers.csv --key id`,
		Args: arguments(1, 2),
	}
	cmd.Flags().BoolVar(&d.threeDot, "three-dot", false, "list only what B changed since it parted from A")
	cmd.Flags().StringVar(&d.path, "path", "", "only the object or folder at `PATH`")
	rows.add(cmd)
	check := func(u client.URI, args []string) error { return cmp.Or(d.read(u, args), rows.check()) }
	a.withURI(cmd, refOrPath, check, func(ctx context.Context, c *client.Client, _ client.URI) error {
		kind := client.TwoDot
		if d.threeDot {
			kind = client.ThreeDot
		}
		if d.right.Ref != "" {
			defer a.warnUncommitted(ctx, c, d.right, "this does not compare")
		}
		if rows.on {
			return a.diffRows(ctx, c, client.Comparison{Left: d.left, Right: cmp.Or(d.right.RefFrom(d.left.Repo), d.left.Ref+"$"), Kind: kind}, rows)
		}
		if d.right.Ref == "" {
			err := a.status(ctx, c, d.left)
			if fault.KindOf(err) == fault.NotFound {
				return fmt.Errorf("%w; one argument must be a branch, or else give two refs to compare", err)
			}
			return err
		}
		left, err := c.Pin(ctx, d.left)
		if err != nil {
			return err
		}
		right, err := c.Pin(ctx, d.right)
		if err != nil {
			return err
		}
		return listOr(a.console, c.Diff(ctx, kind, left, right.RefFrom(left.Repo)), a.printDiff, "No differences.")
	})
	return orInCopy(cmd, func(ctx context.Context, top, under string) error {
		if under != "" && d.path != "" {
			return usagef("give a path or --path, not both")
		}
		return a.copyDiff(ctx, top, under+d.path, rows)
	})
}

func (d *comparison) read(u client.URI, args []string) (err error) {
	paths := []string{d.path, u.Path}
	d.right = client.URI{Repo: u.Repo}
	left, right, dots := strings.Cut(u.Ref, "..")
	switch {
	case dots && len(args) == 2:
		return usagef("%s names two refs already", args[0])
	case dots:
		right, three := strings.CutPrefix(right, ".")
		if d.right.Ref, d.threeDot = right, d.threeDot || three; left == "" || right == "" {
			return usagef("%q needs a ref on each side of its dots", u.Ref)
		}
	case len(args) == 2:
		second := args[1]
		if other, err := client.ParseURI(second); err == nil {
			paths, second = append(paths, other.Path), other.WithPath("").String()
		}
		d.right, err = refAnywhere(u, second)
	case d.threeDot:
		return usagef("--three-dot needs two refs")
	}
	d.left = client.URI{Repo: u.Repo, Ref: left, Path: cmp.Or(paths...)}
	for _, path := range paths {
		if path != "" && path != d.left.Path {
			return usagef("diff compares one path at two refs, not %q with %q", d.left.Path, path)
		}
	}
	return err
}

// copyDiff has the server look inside the changes, which it gets as a draft.
func (a *app) copyDiff(ctx context.Context, top, under string, rows rowFlags) error {
	if err := rows.check(); err != nil {
		return err
	} else if !rows.on {
		return a.copyStatus(ctx, top, under)
	}
	return a.withChanges(ctx, top, func(w *workcopy.Copy, s workcopy.Status) error {
		if err := mustName(w, s, under); err != nil {
			return err
		}
		var draft string
		err := a.transferring(w, func() (err error) {
			draft, err = w.Draft(ctx, s.Under(under))
			return err
		})
		if err != nil {
			return err
		}
		base := w.Base()
		return a.diffRows(ctx, w.Client, client.Comparison{Left: base.URI().At(base.Commit).WithPath(base.Path + under), Right: draft, Kind: client.TwoDot}, rows)
	})
}
