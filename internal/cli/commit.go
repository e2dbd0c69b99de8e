package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/workcopy"
)

func (a *app) commitCommand() *cobra.Command {
	var body wire.CommitCreation
	cmd := &cobra.Command{
		Use:   "commit [varve://REPO/BRANCH | DIR] -m TEXT",
		Short: "Commit a branch's uncommitted changes, or a working copy's",
		Example: `  varve commit varve://lake/etl -m "Load March" --meta job=nightly
  varve commit varve://lake/etl -m "Load images" --path images/
  varve commit data -m "Relabel the cats"   # or within the working copy, without its folder`,
	}
	noteFlags(cmd, &body.Note)
	allowEmptyFlag(cmd, &body.AllowEmpty)
	cmd.Flags().StringArrayVar(&body.Prefixes, "path", nil, "commit only the paths that start with `PREFIX`; repeatable")
	timeFlag(cmd, func(t time.Time) { body.Date = new(t.Unix()) }, "date", "date the commit at `TIME`")
	check := func(client.URI, []string) error {
		switch {
		case strings.TrimSpace(body.Message) == "":
			return usagef("a commit needs a message; add -m TEXT")
		case slices.Contains(body.Prefixes, ""):
			return usagef("--path is empty; leave it out to commit everything")
		}
		return nil
	}
	var how wire.Resolution
	readResolutions := a.resolutionFlags(cmd, &how)
	a.withURI(cmd, branchOnly, check, func(ctx context.Context, c *client.Client, u client.URI) error {
		if slices.ContainsFunc([]string{"strategy", "resolve", "resolutions"}, cmd.Flags().Changed) {
			return usagef("only the commit of a working copy can have conflicts to decide")
		}
		commit, err := c.Commit(ctx, u, body)
		return a.made(u, commit, err)
	})
	return orInCopy(cmd, func(ctx context.Context, top, under string) error {
		if under != "" {
			return usagef("a working copy's commit takes all its changes, so give the top of it or nothing, not %s", quote(under))
		} else if body.Prefixes != nil || body.Date != nil {
			return usagef("--path and --date are not for a working copy")
		}
		if err := cmp.Or(check(client.URI{}, nil), readResolutions()); err != nil {
			return err
		}
		return a.copyCommit(ctx, top, wire.DraftCommit{Note: body.Note, Resolution: how, AllowEmpty: body.AllowEmpty})
	})
}

// made reports the outcome of a request for a commit on a branch.
func (a *app) made(branch client.URI, commit wire.Commit, err error) error {
	if r, ok := errors.AsType[*client.Refusal](err); ok {
		switch {
		case r.Body.ConflictCount > 0:
			return a.conflicts(r.Body)
		case r.Body.Checks != nil:
			return a.refusedByChecks(branch, r.Body)
		case strings.Contains(r.Body.Message, " hook aborted, run id "):
			return fmt.Errorf("%w; 'varve hook log' shows its output", err)
		case isNoChanges(err):
			return suggestAllowEmpty(err)
		}
	}
	if err != nil {
		return err
	}
	return a.result(commit, "%s", a.announcement(branch, commit))
}

// announcement is the line that tells of a new commit.
func (a *app) announcement(branch client.URI, commit wire.Commit) string {
	return fmt.Sprintf("[%s %s] %s", quote(branch.Ref), a.paint(yellow, display.ShortID(commit.ID)), subject(commit.Message))
}

// isNoChanges goes by words that the API keeps, as it has no code for that.
func isNoChanges(err error) bool {
	r, refused := errors.AsType[*client.Refusal](err)
	return refused && strings.HasSuffix(r.Body.Message, "no changes")
}

func suggestAllowEmpty(err error) error {
	return fmt.Errorf("%w; add --allow-empty to make a commit anyway", err)
}

func (a *app) copyCommit(ctx context.Context, top string, body wire.DraftCommit) error {
	return a.withChanges(ctx, top, func(w *workcopy.Copy, s workcopy.Status) error {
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
		a.noteFollowed(out.Outcome)
		return cmp.Or(a.made(branch, out.Commit, nil), a.explainWay(err, "move it away and run 'varve pull', or add --keep or --force to that"))
	})
}
