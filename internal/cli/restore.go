package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
)

func (a *app) restoreCommand() *cobra.Command {
	var from, message string
	var allowEmpty bool
	cmd := &cobra.Command{
		Use:   "restore varve://REPO/BRANCH[/PATH] --from REF",
		Short: "Make a commit that brings back objects as they were",
		Long:  "Make a commit after which a branch, or the object or folder at PATH, is as it is at REF.",
		Example: `  varve restore varve://lake/main --from v1
  varve restore varve://lake/main/raw/users.csv --from 'main@{2026-03-01}'`,
	}
	messageFlag(cmd, &message)
	allowEmptyFlag(cmd, &allowEmpty)
	check := a.refFlag(cmd, &from, "from", "the `REF` that has the objects")
	_ = cmd.MarkFlagRequired("from") // it exists
	return a.withURI(cmd, refOrPath, check, func(ctx context.Context, c *client.Client, u client.URI) error {
		commit, err := c.Restore(ctx, u, from, message, allowEmpty)
		if r, ok := errors.AsType[*client.Refusal](err); ok && len(r.Body.Conflicts) > 0 { // which no flag here can decide
			return fmt.Errorf("restore %s: %s has uncommitted changes, or was just changed; commit or reset them first", u, r.Body.Conflicts[0])
		}
		return a.made(u, commit, err)
	})
}
