package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/sharedcache"
	"varve.example/varve/internal/workcopy"
)

// orInCopy lets a command take the top of a working copy in place of its URI, or a path in one, or nothing within one.
// run gets that path as it is from the top.
func orInCopy(cmd *cobra.Command, run func(ctx context.Context, top, under string) error) *cobra.Command {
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
		top, err := workcopy.Find(namedOrHere(args))
		switch {
		case err != nil || len(args) > 1 || slices.Contains(args, "") || startsWithURI(args):
			return withURI(cmd, args)
		case len(args) == 0:
			return run(cmd.Context(), top, "")
		}
		under, _ := pathIn(top, args[0]) // which it was found from
		return run(cmd.Context(), top, under)
	}
	return cmd
}

// pathIn returns a file's path from the top of a working copy, with any slash that it ends in, if it lies there.
func pathIn(top, path string) (below string, inside bool) {
	absolute, err := filepath.Abs(path)
	if err == nil {
		below, err = filepath.Rel(top, absolute)
	}
	if err != nil || !filepath.IsLocal(below) || below == "." {
		return "", err == nil && below == "."
	}
	return filepath.ToSlash(below) + path[len(strings.TrimSuffix(path, "/")):], true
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

// withChanges opens a working copy with its changes. It tells of what those pass over.
func (a *app) withChanges(ctx context.Context, top string, run func(*workcopy.Copy, workcopy.Status) error) error {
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
