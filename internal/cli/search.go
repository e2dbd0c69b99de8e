package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
)

const maxSearchWait = 50 * time.Second

func (a *app) searchCommand() *cobra.Command {
	var q client.SearchQuery
	cmd := &cobra.Command{
		Use:   "search QUERY...",
		Short: "Find repositories, paths, tables, columns, commits and metadata in all history",
		Long: `Find repositories, paths, tables, columns, commit messages, authors, branches, tags and
metadata in all history, the best first, and say in which versions each lives.

Every word must match: as a word, its start or a part of it, whatever its case and
accents. Words in "double quotes" must follow each other.`,
		Example: `  varve search customer
  varve search price --kind column --repo lake
  varve search backfill --author ana --since 2026-03-01
  varve search --rebuild`,
	}
	f := cmd.Flags()
	f.StringSliceVar(&q.Repos, "repo", nil, "only in the repository `NAME`; repeatable")
	f.StringSliceVar(&q.Kinds, "kind", nil, "only this `KIND`: "+strings.Join(wire.HitKinds(), ", ")+"; repeatable")
	_ = cmd.RegisterFlagCompletionFunc("repo", a.completeWith(completeRepoName))                                            // it exists
	_ = cmd.RegisterFlagCompletionFunc("kind", cobra.FixedCompletions(wire.HitKinds(), cobra.ShellCompDirectiveNoFileComp)) // likewise
	nameFlag(cmd, func(name string) { q.Author = name }, "author", "only what the user `NAME` committed", users.complete(a))
	timeFlag(cmd, func(t time.Time) { q.Since = t }, "since", "only what was committed from `TIME` on")
	timeFlag(cmd, func(t time.Time) { q.Until = t }, "until", "only what was committed up to `TIME`")
	f.IntVarP(&q.Limit, "max-count", "n", 20, "list `N` hits at most")
	f.DurationVar(&q.Wait, "wait", 2*time.Second, "wait this `DURATION` at most for the index to take in the latest commits")
	rebuild := f.Bool("rebuild", false, "discard the server's index, and start on a new one")
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		q.Text = strings.Join(args, " ")
		switch {
		case *rebuild && (len(args) > 0 || q.Repos != nil):
			return usagef("--rebuild is for the whole index, and takes no query or repository")
		case !*rebuild && strings.TrimSpace(q.Text) == "":
			return usagef("say what to search for")
		}
		return checkSearch(&q)
	}
	return a.withClient(cmd, 0, 1000, func(ctx context.Context, c *client.Client, _ []string) error {
		if !*rebuild {
			return a.search(ctx, c, q)
		}
		if err := c.RebuildSearch(ctx); err != nil {
			return err
		}
		return a.done(map[string]bool{"rebuilding": true}, "The index is being built again. Searches say so until it is whole.")
	})
}

func checkSearch(q *client.SearchQuery) error {
	switch {
	case q.Limit < 1:
		return usagef("-n must be 1 or more")
	case q.Wait < 0 || q.Wait > maxSearchWait:
		return usagef("--wait must be from 0s to %s", maxSearchWait)
	case !q.Until.IsZero() && q.Until.Before(q.Since):
		return usagef("--until is earlier than --since")
	}
	for _, kind := range q.Kinds {
		if !slices.Contains(wire.HitKinds(), kind) {
			return usagef("invalid --kind %s: use %s", quote(kind), strings.Join(wire.HitKinds(), ", "))
		}
	}
	for i, name := range q.Repos {
		u, err := repoOnly.parse(name)
		if err != nil {
			return err
		}
		q.Repos[i] = u.Repo
	}
	return nil
}

func (a *app) search(ctx context.Context, c *client.Client, q client.SearchQuery) error {
	var last wire.Hits
	if err := listOr(a.console, c.Search(ctx, q, &last), a.printHit, "Nothing matches."); err != nil {
		return err
	}
	switch {
	case last.Truncated:
		a.note("More match than a search can list. Add a word or a filter.")
	case last.Pagination.HasMore && !a.json:
		a.note("More match. Raise -n, or add a word or a filter.")
	}
	if last.Indexing {
		a.note("The index is still taking in commits, so some hits may be missing. Try again, or raise --wait.")
	}
	return nil
}

// hitURI returns an address at which a hit can be read.
func hitURI(h wire.Hit) client.URI {
	u := client.URI{Repo: h.Repository, Path: h.Path}
	refs := slices.Concat(h.Branches, h.Tags)
	switch {
	case h.Kind == wire.HitBranch || h.Kind == wire.HitTag:
		u.Ref = h.Matches[0]
	case h.Path != "" && len(refs) > 0:
		u.Ref = refs[0]
	case h.Version != nil && h.Kind != wire.HitAuthor:
		if u.Ref = display.ShortID(h.Version.CommitID); h.Version.Change == wire.HitRemoved {
			u.Ref += "~1"
		}
	}
	return u
}

func (a *app) printHit(h wire.Hit) {
	const indent = "            "
	head := quote(hitURI(h).String())
	if len(h.Matches) > 0 && h.Kind != wire.HitBranch && h.Kind != wire.HitTag {
		head += "  " + escape(strings.Join(h.Matches, ", "))
	}
	if h.Deleted {
		head += "  " + a.paint(red, "(deleted)")
	}
	a.line("%s  %s", a.paint(yellow, fmt.Sprintf("%-10s", quote(h.Kind))), head)
	versions := h.History
	if v := h.Version; v != nil && !slices.ContainsFunc(versions, func(o wire.Version) bool { return o.CommitID == v.CommitID }) {
		versions = append(versions, *v)
		slices.SortStableFunc(versions, func(x, y wire.Version) int { return x.Time.Compare(y.Time) })
	}
	for _, v := range versions {
		line := fmt.Sprintf("%-7s %s %s", cmp.Or(quote(v.Change), "commit"), quote(display.ShortID(v.CommitID)), timestamp(v.Time.Unix()))
		if v.Author != "" {
			line += " by " + quote(v.Author)
		}
		if v.Subject != "" && !slices.Contains(h.Matches, v.Subject) {
			line += ": " + escape(v.Subject)
		}
		a.line(indent+"%s", line)
	}
	if refs := slices.Concat(someRefs("on", h.Branches, h.BranchCount), someRefs("tagged", h.Tags, h.TagCount)); len(refs) > 0 {
		a.line(indent+"%s", strings.Join(refs, "; "))
	}
	if h.RelativeCount > 0 {
		a.line(indent+"also in %s", relativesOf(h))
	}
}

func relativesOf(h wire.Hit) string {
	names := make([]string, len(h.Relatives))
	for i, r := range h.Relatives {
		if names[i] = quote(r.Repository); r.Deleted {
			names[i] += " (deleted there)"
		}
	}
	all := strings.Join(names, ", ")
	if h.RelativeCount > len(names) {
		all += fmt.Sprintf(" and %d more", h.RelativeCount-len(names))
	}
	return all
}

func someRefs(label string, names []string, total int) []string {
	if len(names) == 0 {
		return nil
	}
	if label += " " + quoteAll(names); total > len(names) {
		label += fmt.Sprintf(" and %d more", total-len(names))
	}
	return []string{label}
}
