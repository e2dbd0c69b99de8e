package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
)

func (a *app) purgeCommand() *cobra.Command {
	var r wire.PurgeRequest
	cmd := &cobra.Command{
		Use:   "purge varve://REPO/REF/PATH",
		Short: "Erase a path's contents from all history",
		Long: `Erase every version of a path, in all commits, branches, tags and uploads, whichever
ref is named. The bytes leave the store, the database and the caches. The path, its
sizes and its metadata stay, and reading it gives 410, unless the very same bytes are
uploaded again: delete them at their source too.

If other paths hold the same bytes, they are listed and nothing is erased, unless
--all-copies is given. That reaches into forks too.`,
		Example: "  varve purge varve://lake/main/people/ana.csv\n  varve purge -r varve://lake/main/people/2019/ --all-copies --yes",
	}
	cmd.Flags().BoolVarP(&r.Recursive, "recursive", "r", false, "erase everything in a folder")
	cmd.Flags().BoolVar(&r.AllCopies, "all-copies", false, "erase the same bytes at other paths and in forks too")
	cmd.Flags().BoolVarP(&r.DryRun, "dry-run", "n", false, "say what would be erased, and change nothing")
	cmd.Flags().BoolVar(&r.Force, "force", false, "allow it although the repository is read-only")
	yes := yesFlag(cmd)
	return a.withURI(cmd, fullPath, nil, func(ctx context.Context, c *client.Client, u client.URI) error {
		if r.Path = u.Path; r.Recursive && !strings.HasSuffix(r.Path, "/") {
			r.Path += "/"
		}
		although, err := a.noteDependents(ctx, c, u.WithPath(r.Path))
		if err != nil {
			return err
		}
		if !*yes && !r.DryRun {
			if err := a.confirmPurge(ctx, c, u.Repo, r, although); err != nil {
				return err
			}
		}
		done, err := c.Purge(ctx, u.Repo, r, a.showProgress)
		a.ticker("")
		if refusal, ok := errors.AsType[*client.Refusal](err); ok && refusal.Body.Copies != nil {
			return a.refuseCopies(*refusal.Body.Copies)
		}
		if err != nil {
			return err
		}
		return a.showPurged(done, r.AllCopies)
	})
}

// confirmPurge looks first, so that the question can say what is at stake.
func (a *app) confirmPurge(ctx context.Context, c *client.Client, repo string, r wire.PurgeRequest, although string) error {
	r.DryRun = true
	found, err := c.Purge(ctx, repo, r, a.showProgress)
	if a.ticker(""); err != nil {
		return err
	}
	action := fmt.Sprintf("erase %s of %s from all history", count(found.Versions, "version"), quote(r.Path))
	if found.Copies.Count > 0 {
		if !r.AllCopies {
			return a.refuseCopies(found.Copies)
		}
		a.noteCopies(found.Copies)
		action += ", and those too"
	}
	return a.confirm(false, action+although)
}

func placeName(p wire.Place) string {
	if p.Repository == "" {
		return "(in a fork that you may not list)"
	}
	return quote(p.Repository + ": " + p.Path)
}

func (a *app) noteCopies(copies wire.Some[wire.Place]) {
	a.note("The same bytes are at %s:", count(copies.Count, "other path"))
	showSome(a.note, copies, many, placeName)
}

func (a *app) refuseCopies(copies wire.Some[wire.Place]) error {
	a.noteCopies(copies)
	return errors.New("nothing was purged; add --all-copies to erase those too")
}

func (a *app) showPurged(p wire.Purged, allCopies bool) error {
	if a.json {
		return a.printJSON(p)
	}
	did := "Erased"
	if p.DryRun {
		did = "Would erase"
	}
	a.line("%s %s (%s) of %s:", did, count(p.Versions, "version"), display.Bytes(p.SizeBytes), count(p.Paths.Count, "path"))
	showSome(a.line, p.Paths, many, placeName)
	if p.Copies.Count > 0 {
		if !allCopies {
			did = "Would refuse without --all-copies, because of"
		}
		a.line("%s the same bytes at %s:", did, count(p.Copies.Count, "other path"))
		showSome(a.line, p.Copies, many, placeName)
	}
	if p.Uploads > 0 {
		a.line("That ends %s.", count(p.Uploads, "unfinished upload"))
	}
	if p.Sharers.Count > 0 {
		a.note("warning: some stretches of those bytes are also in other files, and stay there:")
		showSome(a.note, p.Sharers, many, placeName)
	}
	if p.Imported.Count > 0 {
		a.note("warning: imported files are not Varve's to delete; delete them where they lie:")
		showSome(a.note, p.Imported, many, quote)
	}
	if p.Caveat != "" {
		a.note("warning: %s", escape(p.Caveat))
	}
	return nil
}
