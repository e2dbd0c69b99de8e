package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
)

// shape is which parts a command needs of a URI. Its value shows them.
type shape string

const (
	repoOnly   shape = "varve://REPO"
	refOnly    shape = "varve://REPO/REF"
	branchOnly shape = "varve://REPO/BRANCH"
	tagOnly    shape = "varve://REPO/TAG"
	refOrPath  shape = "varve://REPO/REF[/PATH]"
	fullPath   shape = "varve://REPO/REF/PATH"
)

func (s shape) parse(text string) (client.URI, error) {
	if s == repoOnly && !strings.Contains(text, "/") {
		text = client.Scheme + text
	}
	u, err := client.ParseURI(text)
	fits := err == nil && (u.Ref == "") == (s == repoOnly)
	if !fits || s != refOrPath && (u.Path != "") != (s == fullPath) {
		return u, usagef("%q is not of the form %s%s", text, s, s.hint(text, u))
	}
	return u, nil
}

// hint names a likely slip in a text that does not fit, of which u is what could be read.
func (s shape) hint(text string, u client.URI) string {
	switch {
	case strings.HasPrefix(text, "s3://"), strings.HasPrefix(text, "s3a://"):
		return "; write " + client.Scheme + " in place of the gateway's scheme"
	case text != "" && !strings.Contains(text, "://"):
		return "; start it with " + client.Scheme
	case u.Repo != "" && u.Ref == "":
		return "; add a ref, as in " + u.At("main").String()
	case u.Path != "" && (s == branchOnly || s == tagOnly):
		return "; a branch or a tag has no slash in its name"
	}
	return ""
}

func (s shape) parseAll(texts []string) (uris []client.URI, err error) {
	uris = make([]client.URI, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		uris[i], err = s.parse(texts[i])
	}
	return uris, err
}

func isURI(text string) bool {
	_, is := client.CutScheme(text)
	return is
}

func startsWithURI(args []string) bool { return len(args) > 0 && isURI(args[0]) }

// refIn reads a ref of u's repository, written bare or as a URI.
func refIn(u client.URI, text string) (string, error) {
	if !isURI(text) {
		if text == "" || strings.Contains(text, "/") {
			return "", usagef("%q is not a ref: give a branch, a tag or a commit id", text)
		}
		return text, nil
	}
	other, err := refOnly.parse(text)
	if err == nil && other.Repo != u.Repo {
		err = usagef("%s is not in the repository %s; refs of different repositories share no history", text, u.Repo)
	}
	return other.Ref, err
}

// action is the work of a command whose first argument is the URI u.
type action func(ctx context.Context, c *client.Client, u client.URI) error

// withURI completes cmd, whose first argument has the shape s. It calls check,
// if that is set, to read the rest of the command line before it connects.
func (a *app) withURI(cmd *cobra.Command, s shape, check func(u client.URI, args []string) error, run action) *cobra.Command {
	if cmd.Args == nil {
		cmd.Args = arguments(1, 1)
	}
	cmd.ValidArgsFunction = a.complete(s)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		u, err := s.parse(args[0])
		if err == nil && check != nil {
			err = check(u, args)
		}
		if err != nil {
			return err
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, u)
	}
	return cmd
}

// refFlag adds a flag whose value is a ref, and returns the check that leaves
// it bare.
func (a *app) refFlag(cmd *cobra.Command, ref *string, name, usage string) func(client.URI, []string) error {
	cmd.Flags().StringVar(ref, name, "", usage)
	_ = cmd.RegisterFlagCompletionFunc(name, a.complete(refOnly)) // fails only for a flag that does not exist
	return func(u client.URI, _ []string) (err error) {
		if cmd.Flags().Changed(name) {
			*ref, err = refIn(u, *ref)
		}
		return err
	}
}

// refAnywhere is refIn for a ref that may be of a relative of u's repository.
func refAnywhere(u client.URI, text string) (client.URI, error) {
	if isURI(text) {
		return refOnly.parse(text)
	}
	ref, err := refIn(u, text)
	return client.URI{Repo: u.Repo, Ref: ref}, err
}

// secondArgument is withURI's check for a command that takes an id.
func secondArgument(id *string) func(client.URI, []string) error {
	return func(_ client.URI, args []string) error {
		if *id = strings.TrimPrefix(args[1], "#"); *id == "" {
			return usagef("the id is empty")
		}
		return nil
	}
}

// withClient completes cmd, whose arguments are names.
func (a *app) withClient(cmd *cobra.Command, least, most int, run func(ctx context.Context, c *client.Client, args []string) error) *cobra.Command {
	cmd.Args = cobra.MatchAll(arguments(least, most), func(_ *cobra.Command, args []string) error {
		if slices.Contains(args, "") {
			return usagef("a name is empty")
		}
		return nil
	})
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.connect()
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, args)
	}
	return cmd
}
