package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
)

func (a *app) keyCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "key",
		Short:   "Create, list and delete access keys",
		Example: "  varve key create\n  varve key list --user ada",
	}, a.keyCreateCommand(), a.keyListCommand(), a.keyDeleteCommand())
}

// ownerFlag adds --user, and returns the way to learn whose keys are meant.
func (a *app) ownerFlag(cmd *cobra.Command) func(context.Context, *client.Client) (string, error) {
	var owner string
	nameFlag(cmd, func(name string) { owner = name }, "user", "the `NAME` of the keys' user (default: you)", users.complete(a))
	return func(ctx context.Context, c *client.Client) (string, error) {
		if owner != "" {
			return owner, nil
		}
		u, err := c.WhoAmI(ctx)
		return u.ID, err
	}
}

func (a *app) keyCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create",
		Short:   "Create an access key, and print its secret this once",
		Long:    "Create an access key, and print its secret this once, in the form of a config file.",
		Example: "  varve key create --user ada",
	}
	owner := a.ownerFlag(cmd)
	return a.withClient(cmd, 0, 0, func(ctx context.Context, c *client.Client, _ []string) error {
		user, err := owner(ctx, c)
		if err != nil {
			return err
		}
		key, err := c.CreateKey(ctx, user)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(key)
		}
		a.line("endpoint: %s\naccess_key_id: %s\nsecret_access_key: %s", quote(c.Settings().Endpoint), quote(key.AccessKeyID), quote(key.SecretAccessKey))
		a.note("This is a key of %s. Keep its secret now: it cannot be shown again.", quote(user))
		return nil
	})
}

func (a *app) keyListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List a user's access keys",
		Example: "  varve key list",
	}
	owner := a.ownerFlag(cmd)
	return a.withClient(cmd, 0, 0, func(ctx context.Context, c *client.Client, _ []string) error {
		user, err := owner(ctx, c)
		if err != nil {
			return err
		}
		return listOr(a.console, c.Keys(user).List(ctx, ""), func(key wire.Credentials) {
			mark := ""
			if key.AccessKeyID == c.Settings().AccessKeyID {
				mark = "  in use here"
			}
			a.line("%-24s  %s%s", quote(key.AccessKeyID), timestamp(key.CreationDate), mark)
		}, user+" has no keys; 'varve key create' makes one.")
	})
}

func (a *app) keyDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete ACCESS_KEY_ID",
		Short:   "Delete an access key, which stops working at once",
		Example: "  varve key delete VRVA4TQ7EXAMPLE --user ada --yes",
	}
	owner, yes := a.ownerFlag(cmd), yesFlag(cmd)
	cmd.ValidArgsFunction = firstThen(a.completeWith(func(ctx context.Context, c *client.Client, typed string) []string {
		user, err := owner(ctx, c)
		if err != nil {
			return nil
		}
		return offer(c.Keys(user).List(ctx, typed), func(key wire.Credentials) string { return key.AccessKeyID })
	}), cobra.NoFileCompletions)
	return a.withClient(cmd, 1, 1, func(ctx context.Context, c *client.Client, args []string) error {
		user, err := owner(ctx, c)
		if err != nil {
			return err
		}
		key, err := c.Keys(user).Get(ctx, args[0])
		if err != nil {
			return err
		}
		action := fmt.Sprintf("delete the key %s of %s", key.AccessKeyID, user)
		if key.AccessKeyID == c.Settings().AccessKeyID {
			action += " (the one in use here)"
		}
		if err := a.confirm(*yes, action); err != nil {
			return err
		}
		if err := c.Keys(user).Delete(ctx, key.AccessKeyID); err != nil {
			return err
		}
		return a.done(key, "Deleted the key %s of %s.", quote(key.AccessKeyID), quote(user))
	})
}
