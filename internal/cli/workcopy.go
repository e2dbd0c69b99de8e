package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/sharedcache"
	"varve.example/varve/internal/workcopy"
)

// orInCopy lets a command take the top of a working copy in place of its URI, or nothing within one. A folder
// further down is refused, as it would seem to select some of the changes.
func orInCopy(cmd *cobra.Command, run func(ctx context.Context, dir string) error) *cobra.Command {
	withURI, arguments := cmd.RunE, cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return arguments(cmd, args)
		} else if _, err := workcopy.Find("."); err != nil {
			return fmt.Errorf("give a URI or a working copy's folder, as %w", err)
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return run(cmd.Context(), ".")
		} else if len(args) == 1 && isTop(args[0]) {
			return run(cmd.Context(), args[0])
		}
		return withURI(cmd, args)
	}
	return cmd
}

// isTop reports whether a text names the top folder of a working copy.
func isTop(dir string) bool {
	top, err := workcopy.Find(dir)
	absolute, absErr := filepath.Abs(dir)
	return dir != "" && err == nil && absErr == nil && absolute == top
}

// inCopy opens the working copy that a folder is in, or with no folder the one that the user is in.
// If that folder is its top, messages name it as it was typed.
func inCopy(dir string, run func(*workcopy.Copy) error) error {
	top, err := workcopy.Find(cmp.Or(dir, "."))
	if err != nil {
		return err
	}
	if isTop(dir) {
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

// withChanges opens the working copy that a folder is in, with its changes. It tells of what those pass over.
func (a *app) withChanges(ctx context.Context, dir string, run func(*workcopy.Copy, workcopy.Status) error) error {
	top, err := workcopy.Find(dir)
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
