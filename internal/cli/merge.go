package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
)

func (a *app) mergeCommand() *cobra.Command {
	var body wire.Merge
	var branch client.URI
	cmd := &cobra.Command{
		Use:   "merge varve://REPO/SOURCE varve://REPO/DEST",
		Short: "Merge a ref into a branch",
		Long: `Merge the commit SOURCE into the branch DEST, all at once or not at all.

An object that the two changed in different ways is a conflict, unless it is a
Delta table or has a key ('varve table key'): those are merged inside. Unless a flag
decides every conflict, merge names them, changes nothing, and exits with 1. So it does
if the result fails a check ('varve check') or a hook.

DEST may be in a fork of SOURCE's repository, in its origin, or in another fork of that.`,
		Example: `  varve merge varve://lake/etl varve://lake/main
  varve merge varve://lake/etl main --dry-run
  varve merge varve://ana-lake/etl varve://lake/main
  varve merge varve://lake/etl main --resolve raw/users.csv=source --strategy dest-wins`,
		Args: arguments(2, 2),
	}
	noteFlags(cmd, &body.Note)
	overrideFlag(cmd, &body.Override, gates)
	allowEmptyFlag(cmd, &body.AllowEmpty)
	cmd.Flags().BoolVar(&body.SquashMerge, "squash", false, "leave SOURCE out of the new commit's parents")
	cmd.Flags().BoolVar(&body.DryRun, "dry-run", false, "say what would happen, and change nothing")
	readResolutions := a.resolutionFlags(cmd, &body.Resolution)
	check := func(source client.URI, args []string) (err error) {
		if branch, err = refAnywhere(source, args[1]); err != nil {
			return err
		}
		return readResolutions()
	}
	return a.withURI(cmd, refOnly, check, func(ctx context.Context, c *client.Client, source client.URI) error {
		result, err := c.Merge(ctx, branch, source.RefFrom(branch.Repo), body)
		if r, ok := errors.AsType[*client.Refusal](err); ok && r.Body.ConflictCount > len(r.Body.Conflicts) && r.Body.TableConflictCount == 0 {
			if all, err := allConflicts(ctx, c, branch, source, body.Resolutions); err != nil {
				a.complain(fmt.Errorf("list the rest of the conflicts: %w", err))
			} else if len(all) > 0 { // or else a branch has moved since
				r.Body.Conflicts, r.Body.ConflictCount = all, len(all)
			}
		}
		if a.warnUncommitted(ctx, c, source, "a merge does not take") && isNoChanges(err) {
			return fmt.Errorf("%w; commit them first", err)
		}
		if s := result.Summary; s != nil {
			return a.result(result, "Merging %s into %s would add %d, change %d and remove %s",
				quote(source.RefFrom(branch.Repo)), quote(branch.Ref), s.Added, s.Changed, count(s.Removed, "object"))
		}
		var commit wire.Commit
		if err == nil {
			commit, err = c.Made(ctx, branch, result.Reference)
		}
		return a.made(branch, commit, err)
	})
}

// allConflicts lists a merge's undecided conflicts, of which its error has only the first.
func allConflicts(ctx context.Context, c *client.Client, dest, source client.URI, decided map[string]string) (paths []string, err error) {
	if dest, err = c.Pin(ctx, dest); err != nil {
		return nil, err
	}
	if source, err = c.Pin(ctx, source); err != nil {
		return nil, err
	}
	for d, err := range c.Diff(ctx, client.ThreeDot, dest, source.RefFrom(dest.Repo)) {
		if err != nil {
			return nil, err
		}
		if d.Type == client.Conflicting && decided[d.Path] == "" {
			paths = append(paths, d.Path)
		}
	}
	return paths, nil
}
