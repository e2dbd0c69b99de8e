package cli

import (
	"bytes"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/export"
	"varve.example/varve/internal/wire"
)

func (a *app) exportCommand() *cobra.Command {
	var e export.Export
	cmd := &cobra.Command{
		Use:   "export varve://REPO/REF[/FOLDER] DEST",
		Short: "Write a commit out as plain files, and keep them up to date",
		Long: `Write a commit, or a folder in it, to DEST: a local folder, or s3://BUCKET/PREFIX,
gs://BUCKET/PREFIX or azblob://CONTAINER/PREFIX. A bucket is written from here, with
your own credentials, found as its service's SDK finds them.

Run again, with any ref, it transfers only what differs and removes the files that
it wrote and the ref lacks. It never deletes a file that it did not write or that
was edited since, and replaces one only with --force. A branch's uncommitted
changes are left out. An export that was stopped goes on when it is run again.

Its records are in DEST/.varve-export.`,
		Example: "  varve export varve://lake/v1 /srv/lake\n  varve export varve://lake/main/images ./images --dry-run\n  varve export varve://lake/v1 s3://published/lake",
		Args:    arguments(2, 2),
	}
	f := cmd.Flags()
	f.BoolVar(&e.Force, "force", false, "replace files that were edited, or that no export wrote")
	f.BoolVar(&e.DryRun, "dry-run", false, "list what would change, and change nothing")
	f.IntVarP(&e.Parallel, "parallel", "p", 16, "work on `N` files at a time")
	check := func(_ client.URI, args []string) error {
		if e.Dest = args[1]; e.Dest == "" || e.Dest == "-" {
			return usagef("DEST must be a folder or a bucket's URL; 'varve cat' prints objects")
		}
		return checkParallel(e.Parallel)
	}
	a.withURI(cmd, refOrPath, check, func(ctx context.Context, c *client.Client, u client.URI) error {
		e.Client, e.Source = c, u
		return a.export(ctx, &e)
	})
	cmd.ValidArgsFunction = firstThen(a.complete(refOrPath), cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
	return cmd
}

func (a *app) export(ctx context.Context, e *export.Export) error {
	// A bar would be drawn over the results.
	shared := e.DryRun || a.json && a.outTerm
	p := exportProgress{newProgress(a.console, a.errTerm && !shared), a, e.DryRun}
	e.Observer = p
	s, err := e.Run(ctx)
	p.stop()
	switch {
	case s.Commit == "":
	case a.json:
		p.openJSON()
		p.results.close()
		data, _ := marshal(s) // it holds only text and numbers
		a.line(",%s", bytes.TrimPrefix(data, []byte("{")))
	default:
		figures := fmt.Sprintf("%d added, %d changed, %d removed, %d unchanged (%s)", s.Added, s.Changed, s.Removed, s.Unchanged, display.Bytes(s.Bytes))
		verb := "Exported"
		if e.DryRun {
			verb = "Would export"
		}
		if err != nil {
			verb += " part of"
		}
		a.note("%s %s to %s: %s.", verb, quote(e.Source.At(display.ShortID(s.Commit)).String()), quote(e.Dest), figures)
	}
	return err
}

// exportProgress is the export.Observer.
type exportProgress struct {
	*progress
	app    *app
	dryRun bool
}

// openJSON starts the result, unless a change has. Its changes come first, as
// they are streamed.
func (p exportProgress) openJSON() {
	if !p.results.open {
		p.app.line(`{"changes":`)
	}
}

func (p exportProgress) Changed(d wire.Diff) {
	if d.Type != client.Removed {
		p.itemsDone.Add(1)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.app.json:
		p.openJSON()
		_ = p.results.add(d) // Run reports it
	case p.dryRun:
		p.app.printDiff(d)
	}
}

func (p exportProgress) Warned(message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.console.note("%s", escape(message))
}
