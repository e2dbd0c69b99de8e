package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
)

const listIt = "'varve ls' lists it"

func (a *app) catCommand() *cobra.Command {
	var uris []client.URI
	check := func(_ client.URI, args []string) (err error) {
		if a.json {
			return usagef("cat prints an object's own bytes, so it has no --json; 'varve stat --json' describes one")
		}
		uris, err = fullPath.parseAll(args)
		return err
	}
	return a.withURI(&cobra.Command{
		Use:     "cat varve://REPO/REF/PATH...",
		Short:   "Print objects",
		Example: "  varve cat varve://lake/main/raw/users.csv\n  varve cat 'varve://lake/main@{2026-03-01}/raw/users.csv' | head",
		Args:    arguments(1, many),
	}, fullPath, check, func(ctx context.Context, c *client.Client, _ client.URI) error {
		for _, u := range uris {
			if err := a.cat(ctx, c, u); err != nil {
				return err
			}
		}
		return nil
	})
}

func (a *app) cat(ctx context.Context, c *client.Client, u client.URI) error {
	d, err := c.Open(ctx, u, "")
	if err != nil {
		return c.ExplainMissing(ctx, u, err, listIt)
	}
	defer func() { _ = d.Close() }()
	_, err = io.Copy(a.rawOut, d)
	return err
}
