package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
)

func (a *app) fsckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fsck REPO",
		Short: "Look for damage in a repository",
		Long: `Check a repository's refs, commits, trees, manifests and packs, and name the files and
commits that are hurt. It exits with 1 if there is damage. Uploading a hurt file again
heals it in every commit.`,
		Example: "  varve fsck lake\n  varve fsck lake --data",
	}
	data := cmd.Flags().Bool("data", false, "read and check every byte too")
	return a.withURI(cmd, repoOnly, nil, func(ctx context.Context, c *client.Client, u client.URI) error {
		found, err := c.Check(ctx, u.Repo, *data, a.showProgress)
		if a.ticker(""); err != nil {
			return err
		}
		if a.json {
			err = a.printJSON(found)
		} else {
			a.showChecked(found)
		}
		a.warn(found.Strangers, found.Warnings)
		switch {
		case slices.ContainsFunc(found.Hurt.First, func(h wire.Hurt) bool { return h.Path == "" }):
			return fmt.Errorf("%s is damaged; to mend a tree, restore the object that is named from a replica of the store", u.Repo)
		case found.Hurt.Count > 0:
			return fmt.Errorf("%s is damaged; uploading a hurt file again heals it", u.Repo)
		case !found.Sound:
			return fmt.Errorf("%s is damaged", u.Repo)
		}
		return err
	})
}

func (a *app) showChecked(c wire.Checked) {
	for _, problem := range c.Problems.First {
		a.line("%s %s", a.paint(red, "damage:"), escape(problem))
	}
	for _, h := range c.Hurt.First {
		what := "a tree"
		if h.Path != "" {
			what = quote(h.Path)
		}
		a.line("%s %s\n  %s", a.paint(red, "hurt:"), what, escape(h.Problem))
		a.showPlaces("at", h.Refs, quote)
		a.showPlaces("in commits", h.Commits, display.ShortID)
	}
	if more := c.Problems.Count + c.Hurt.Count - int64(len(c.Problems.First)+len(c.Hurt.First)); more > 0 {
		a.line("and %d more", more)
	}
	verdict := "."
	if c.Sound {
		verdict = ": no damage."
	}
	a.line("Checked %s, %s and %s, and read %s%s", count(c.Commits, "commit"), count(c.Versions, "file version"), count(c.Packs, "pack"), display.Bytes(c.ReadBytes), verdict)
}

func (a *app) showPlaces(lead string, places wire.Some[string], show func(string) string) {
	var words []string
	showSome(func(format string, args ...any) {
		words = append(words, strings.TrimSpace(fmt.Sprintf(format, args...)))
	}, places, few, show)
	if words != nil {
		a.line("  %s %s", lead, strings.Join(words, ", "))
	}
}
