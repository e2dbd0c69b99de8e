package cli

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
)

// A shell waits for its completions, so they are few and soon given up.
const (
	maxCompletions  = 500
	completionLimit = 2 * time.Second
)

// complete offers the next part of a URI of the shape s. After a first argument
// that names the repository, it offers bare refs too.
func (a *app) complete(s shape) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		directive := cobra.ShellCompDirectiveNoFileComp
		c, err := a.connect()
		if err != nil {
			return nil, directive
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionLimit)
		defer cancel()
		var words []string
		if isURI(typed) {
			words = completeURI(ctx, c, s, typed)
		} else if first, err := client.ParseURI(strings.Join(args[:min(len(args), 1)], "")); err == nil && s != fullPath {
			words = completeRef(ctx, c, refOnly, first.Repo, typed, "", "")
		}
		if words == nil && strings.HasPrefix(client.Scheme, typed) { //nolint:gocritic // what is typed may be the start of the scheme
			words = completeURI(ctx, c, s, client.Scheme)
		}
		for _, word := range words {
			if strings.HasSuffix(word, "/") {
				directive |= cobra.ShellCompDirectiveNoSpace
			}
		}
		return words, directive
	}
}

// completePlace leaves all but a URI to the shell's completion of files.
func (a *app) completePlace(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if !isURI(typed) {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return a.complete(fullPath)(cmd, args, typed)
}

func completeURI(ctx context.Context, c *client.Client, s shape, typed string) []string {
	rest, _ := client.CutScheme(typed)
	parts := strings.SplitN(rest, "/", 3)
	last := parts[len(parts)-1]
	before, after := strings.TrimSuffix(typed, last), "/"
	hasPath := s == refOrPath || s == fullPath
	switch {
	case len(parts) == 1:
		if s == repoOnly {
			after = ""
		}
		return offer(c.Repos(ctx, last), func(r wire.Repository) string { return before + r.ID + after })
	case len(parts) == 2 && s != repoOnly:
		if !hasPath {
			after = ""
		}
		return completeRef(ctx, c, s, parts[0], last, before, after)
	case len(parts) == 3 && hasPath:
		objects := c.List(ctx, client.URI{Repo: parts[0], Ref: parts[1], Path: last}, client.ListQuery{Shallow: true, Limit: maxCompletions})
		return offer(objects, func(o wire.ObjectStats) string { return before + o.Path })
	}
	return nil
}

func completeRef(ctx context.Context, c *client.Client, s shape, repo, prefix, before, after string) (words []string) {
	word := func(r wire.Ref) string { return before + r.ID + after }
	if s != tagOnly {
		words = offer(c.Refs(ctx, client.Branch, repo, prefix), word)
	}
	if s != branchOnly {
		words = append(words, offer(c.Refs(ctx, client.Tag, repo, prefix), word)...)
	}
	return words
}

// offer returns the words for a listing's first items. An error just ends them,
// as a prompt is no place for it.
func offer[T any](items iter.Seq2[T, error], word func(T) string) (words []string) {
	for item, err := range items {
		if err != nil || len(words) == maxCompletions {
			break
		}
		if w := word(item); isSafe(w) {
			words = append(words, w)
		}
	}
	return words
}

// completeWith offers what words finds on the server.
func (a *app) completeWith(words func(ctx context.Context, c *client.Client, typed string) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		c, err := a.connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionLimit)
		defer cancel()
		return words(ctx, c, typed), cobra.ShellCompDirectiveNoFileComp
	}
}

// firstThen completes the first argument in one way, and the rest in another.
func firstThen(first, rest cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return first(cmd, args, typed)
		}
		return rest(cmd, args, typed)
	}
}

func completeRepoName(ctx context.Context, c *client.Client, typed string) []string {
	return offer(c.Repos(ctx, typed), func(r wire.Repository) string { return r.ID })
}
