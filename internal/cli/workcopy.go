package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/sharedcache"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/workcopy"
)

// orInCopy lets a command that takes a URI go without one in a working copy.
func orInCopy(cmd *cobra.Command, run func(context.Context) error) *cobra.Command {
	withURI, arguments := cmd.RunE, cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if _, err := workcopy.Find("."); err == nil && len(args) == 0 {
			return nil
		}
		return arguments(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return withURI(cmd, args)
		}
		return run(cmd.Context())
	}
	return cmd
}

// inCopy opens the working copy that a folder is in, or with no folder the one that the user is in.
// If that folder is its top, messages name it as it was typed.
func inCopy(dir string, run func(*workcopy.Copy) error) error {
	top, err := workcopy.Find(cmp.Or(dir, "."))
	if err != nil {
		return err
	}
	if absolute, err := filepath.Abs(dir); dir != "" && err == nil && absolute == top {
		top = filepath.Clean(dir)
	}
	return withCopy(top, run)
}

func withCopy(dir string, run func(*workcopy.Copy) error) error {
	w, err := workcopy.Open(dir)
	if err != nil {
		return err
	}
	defer w.Close()
	return run(w)
}

// withCache runs something with the user's cache. It does not fail for what cannot be kept there.
func (a *app) withCache(run func(*sharedcache.Cache) error) error {
	cache, err := sharedcache.FromEnvironment()
	if err != nil {
		return err
	}
	err = run(cache)
	if trouble := cache.Close(); trouble != nil {
		a.note("warning: the cache could not keep everything: %s", escape(trouble.Error()))
	}
	return err
}

// transferring connects a copy, and shows a bar while run goes on.
func (a *app) transferring(w *workcopy.Copy, run func() error) (err error) {
	if w.Client, err = a.connect(); err != nil {
		return err
	}
	a.noteInterrupted(w)
	return a.withCache(func(cache *sharedcache.Cache) error {
		bar := newProgress(a.console, a.errTerm)
		defer bar.stop()
		w.Cache, w.Progress = cache, bar
		return run()
	})
}

// withChanges opens the working copy that the user is in, with its changes. It tells of what those pass over.
func (a *app) withChanges(ctx context.Context, run func(*workcopy.Copy, workcopy.Status) error) error {
	top, err := workcopy.Find(".")
	if err != nil {
		return err
	}
	percent := debug.SetGCPercent(400) // most of what this takes stays in use
	w, s, err := workcopy.OpenWithStatus(ctx, top)
	if debug.SetGCPercent(percent); err != nil {
		return err
	}
	defer w.Close()
	a.noteInterrupted(w)
	a.noteOdd(s)
	return run(w, s)
}

func (a *app) noteOdd(s workcopy.Status) {
	for _, path := range s.Odd {
		a.note("Skipped %s: it is a link or a special file, which Varve does not keep.", quote(path))
	}
}

func (a *app) noteInterrupted(w *workcopy.Copy) {
	if len(w.Saved) > 0 {
		a.note("A step was cut short here. The files are now as they were before it.")
	}
	a.noteSaved(w)
}

func (a *app) noteSaved(w *workcopy.Copy) {
	const most = 10
	for _, s := range w.Saved[:min(len(w.Saved), most)] {
		a.note("Saved the uncommitted %s as %s.", quote(s.Path), quote(s.To))
	}
	if len(w.Saved) > most {
		a.note("Saved %d more in %s.", len(w.Saved)-most, workcopy.SavedFolder)
	}
	w.Saved = nil
}

func (a *app) copyStatus(ctx context.Context, under string) error {
	return a.withChanges(ctx, func(w *workcopy.Copy, s workcopy.Status) error {
		if err := w.Unsettled(); err != nil {
			if a.note("warning: %s", escape(err.Error())); w.Base().Commit == "" {
				return errors.New("the data has not been fetched yet")
			}
		}
		return listOr(a.console, listing(s.Under(under)), func(c workcopy.Change) { a.printDiff(wire.Diff{Type: c.Type, Path: c.Path}) }, "No changes since "+w.Base().String()+".")
	})
}

// copyDiff has the server look inside the changes, which it gets as a draft.
func (a *app) copyDiff(ctx context.Context, under string, rows rowFlags) error {
	if err := rows.check(); err != nil {
		return err
	} else if !rows.on {
		return a.copyStatus(ctx, under)
	}
	return a.withChanges(ctx, func(w *workcopy.Copy, s workcopy.Status) error {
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

func (a *app) copyCommit(ctx context.Context, body wire.DraftCommit) error {
	return a.withChanges(ctx, func(w *workcopy.Copy, s workcopy.Status) error {
		var out workcopy.Committed
		err := a.transferring(w, func() (err error) {
			out, err = w.Commit(ctx, s.Changes, body)
			return err
		})
		branch := w.Base().URI().WithPath("")
		switch r, refused := errors.AsType[*client.Refusal](err); {
		case errors.Is(err, workcopy.ErrNoChanges):
			return suggestAllowEmpty(err)
		case refused && r.Status == http.StatusForbidden && strings.Contains(r.Body.Message, "protected branch"):
			return fmt.Errorf("%w; 'varve switch --create NAME' starts one here, and nothing is sent twice", err)
		case out.ID == "":
			return a.made(branch, wire.Commit{}, err)
		case out.Already:
			a.note("No new commit was needed: %s had these changes, or its side has won over them.", quote(branch.Ref))
		default:
			a.note("Committed %s, with a transfer of %s.", count(len(s.Changes), "change"), display.Bytes(w.Moved()))
		}
		a.nameExceptions(out.Outcome)
		if out.Written+out.Removed > 0 {
			a.note("To match the new commit: %s.", describeOutcome(out.Outcome))
		}
		return cmp.Or(a.made(branch, out.Commit, nil), a.explainWay(err, "move it away and run 'varve pull', or add --keep or --force to that"))
	})
}

func describeOutcome(o workcopy.Outcome) string {
	return fmt.Sprintf("%s written, %d removed", count(o.Written, "file"), o.Removed)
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
