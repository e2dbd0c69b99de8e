package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/workcopy"
)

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

func wayFlags(cmd *cobra.Command) func() workcopy.Way {
	force := cmd.Flags().Bool("force", false, "discard the changes to the commit's files, and anything else that is in the way")
	keep := cmd.Flags().Bool("keep", false, "leave the files that are in the way, as your changes to the new commit")
	notBoth(cmd, "force", "keep")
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

func describeOutcome(o workcopy.Outcome) string {
	return fmt.Sprintf("%s written, %d removed", count(o.Written, "file"), o.Removed)
}

// noteFollowed tells what a copy has done to match a commit that was just made.
func (a *app) noteFollowed(o workcopy.Outcome) {
	if a.nameExceptions(o); o.Written+o.Removed > 0 {
		a.note("To match the new commit: %s.", describeOutcome(o))
	}
}

func (a *app) nameExceptions(o workcopy.Outcome) {
	for _, s := range o.Skipped {
		a.note("Not written: %s: %s.", quote(s.Path), escape(s.Reason))
	}
	for _, path := range o.Restored {
		a.note("Restored %s, which was deleted here but has changed in the commit.", quote(path))
	}
	for _, path := range slices.Compact(o.Kept) {
		a.note("Kept your %s, which a commit will put in place of what is there now.", quote(path))
	}
}

// explainWay names all work that has stopped a command.
func (a *app) explainWay(err error, advice string) error {
	way, is := errors.AsType[*workcopy.InTheWay](err)
	if !is {
		return err
	}
	for _, path := range way.Paths {
		a.note("in the way  %s", quote(path))
	}
	return fmt.Errorf("%w; %s", err, advice)
}
