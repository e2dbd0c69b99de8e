package cli

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/workcopy"
)

// here is the working copy that the user is in.
type here struct {
	workcopy.Pin
	top string
}

func (h here) at(ref string) string { return client.URI{Repo: h.Repository, Ref: ref}.String() }

// file returns the URI of a file at the copy's commit. A path that leads out of the copy stays as it is, to be refused.
func (h here) file(path string) string {
	below, inside := pathIn(h.top, path)
	if isURI(path) || !inside {
		return path
	}
	return h.URI().At(h.Commit).WithPath(h.Path + below).String()
}

func (h here) files(_ *cobra.Command, args []string) []string {
	full := slices.Clone(args)
	for i, path := range args {
		full[i] = h.file(path)
	}
	if slices.Equal(full, args) {
		return nil
	}
	return full
}

// table needs no file if --sql gives the rows.
func (h here) table(cmd *cobra.Command, args []string) []string {
	if len(args) == 0 && cmd.Flags().Changed("sql") {
		return h.commitFirst(cmd, args)
	}
	return h.files(cmd, args)
}

// refOrFile takes for a file what is one, or has a slash, which no ref has.
func (h here) refOrFile(cmd *cobra.Command, args []string) []string {
	if len(args) == 0 {
		return []string{h.file(h.top)}
	} else if _, err := os.Lstat(args[0]); err == nil || strings.Contains(args[0], "/") {
		return h.files(cmd, args)
	}
	return h.refs(cmd, args)
}

func (h here) twoRefs(cmd *cobra.Command, args []string) []string {
	if len(args) == 2 {
		return h.refs(cmd, args)
	} else if len(args) == 1 && strings.Index(args[0], "..") > 0 {
		if _, err := os.Lstat(args[0]); err != nil {
			return h.refs(cmd, args)
		}
	}
	return nil
}

// named completes a first argument that is a bare name.
func (h here) named(_ *cobra.Command, args []string) []string {
	if len(args) == 0 || args[0] == "" || strings.Contains(args[0], "://") {
		return nil
	}
	return append([]string{h.at(args[0])}, args[1:]...)
}

func (h here) refs(cmd *cobra.Command, args []string) []string { return h.named(cmd, h.headless(args)) }

// headless puts the copy's commit in the place of HEAD, also on either side of A..B and A...B.
func (h here) headless(refs []string) []string {
	refs = slices.Clone(refs)
	for i, ref := range refs {
		sides := strings.Split(ref, "..")
		for j, side := range sides {
			sides[j] = head.ReplaceAllString(side, "${1}"+h.Commit+"${2}")
		}
		refs[i] = strings.Join(sides, "..")
	}
	return refs
}

var head = regexp.MustCompile(`^(\.?)HEAD([~^]|$)`)

func (h here) intoBranch(cmd *cobra.Command, args []string) []string {
	if len(args) != 1 {
		return h.refs(cmd, args)
	} else if full := h.refs(cmd, args); full != nil {
		args = full
	}
	return []string{args[0], h.at(h.Ref)}
}

func (h here) commitFirst(_ *cobra.Command, args []string) []string {
	return before(args, h.at(h.Commit))
}

func (h here) branchFirst(_ *cobra.Command, args []string) []string {
	return before(h.headless(args), h.at(h.Ref))
}

func before(args []string, uri string) []string {
	if startsWithURI(args) {
		return nil
	}
	return append([]string{uri}, args...)
}

// repoFirst goes by the number of arguments, as a repository's name may be bare.
func (h here) repoFirst(cmd *cobra.Command, args []string) []string {
	if len(args) >= strings.Count(cmd.Use, " ") || startsWithURI(args) {
		return nil
	}
	return append([]string{h.at("")}, args...)
}

// reading warns that a command which reads the copy's commit does not see the changes to its files.
func (h here) reading(a *app, cmd *cobra.Command, work func() error) error {
	if w, s, err := workcopy.OpenWithStatus(cmd.Context(), h.top); err == nil { // the command stands whether or not that can be told
		a.noteInterrupted(w)
		if w.Close(); len(s.Changes) > 0 {
			a.note("warning: this goes by the working copy's commit, without its %s", count(len(s.Changes), "uncommitted change"))
		}
	}
	return work()
}

func (h here) querying(a *app, cmd *cobra.Command, work func() error) error {
	err := h.reading(a, cmd, work)
	if err != nil && strings.Contains(err.Error(), " is not a branch") {
		a.note("note: in a working copy SQL reads its commit. To change tables, name a branch: varve sql %s", quote(h.at(h.Ref)))
	}
	return err
}

// starting has a new ref start at the copy's commit.
func (h here) starting(a *app, cmd *cobra.Command, work func() error) error {
	from := cmd.Flag("from")
	if from.Changed {
		_ = from.Value.Set(h.headless([]string{from.Value.String()})[0]) // it takes any text
		return work()
	}
	_ = from.Value.Set(h.Commit)
	return h.reading(a, cmd, work)
}

// following pulls after a command that was to move the copy's branch.
func (h here) following(a *app, cmd *cobra.Command, work func() error) error {
	dryRun, _ := cmd.Flags().GetBool("dry-run") // which not all of them have
	if err := work(); err != nil || dryRun || cmd.Flags().NArg() > 1 {
		return err
	}
	err := withCopy(h.top, func(w *workcopy.Copy) error { return a.pullAfter(cmd.Context(), w, h.Pin) })
	if err != nil {
		return fmt.Errorf("the commit is made, but the working copy does not have it: %w", a.explainWay(err, "commit it, or move it away and run 'varve pull'"))
	}
	return nil
}

func (a *app) pullAfter(ctx context.Context, w *workcopy.Copy, pin workcopy.Pin) error {
	return a.transferring(w, func() (err error) {
		var out workcopy.Outcome
		if pin, err = a.atHead(ctx, w.Client, pin); err == nil {
			out, err = w.Bring(ctx, pin, workcopy.Refuse)
		}
		a.noteFollowed(out)
		return err
	})
}
