package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
)

var users = named[wire.User]{
	noun: "user", plural: "users", sample: "ada", lostWith: " and their keys",
	in:   (*client.Client).Users,
	name: func(u wire.User) string { return u.ID },
	row: func(u wire.User) string {
		return fmt.Sprintf("%-24s  %s  %s", quote(u.ID), timestamp(u.CreationDate), quote(u.FriendlyName))
	},
}

func (a *app) userCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "user",
		Short: "Manage users",
		Example: `  varve user create ada
  varve group add Developers ada
  varve key create --user ada`,
	}, a.userCreateCommand(), users.listCommand(a), a.userShowCommand(), a.userPoliciesCommand(), users.deleteCommand(a))
}

func (a *app) userCreateCommand() *cobra.Command {
	return a.withClient(&cobra.Command{
		Use:   "create NAME",
		Short: "Create a user",
		Long: `Create a user, who has no rights and no keys.

'varve group add' and 'varve policy attach' give rights, and 'varve key create' a key.`,
		Example: "  varve user create ada",
	}, 1, 1, func(ctx context.Context, c *client.Client, args []string) error {
		u, err := c.CreateUser(ctx, args[0])
		if err != nil {
			return err
		}
		return a.result(u, "Created the user %s", quote(u.ID))
	})
}

func (a *app) userShowCommand() *cobra.Command {
	return users.withName(a, &cobra.Command{
		Use:     "show NAME",
		Short:   "Describe a user, with their groups and the policies attached to them",
		Example: "  varve user show ada",
	}, func(ctx context.Context, c *client.Client, u wire.User) (err error) {
		shown := struct {
			wire.User
			Groups   []string `json:"groups"`
			Policies []string `json:"policies"`
		}{User: u}
		if shown.Groups, err = groups.names(c.GroupsOf(ctx, u.ID)); err != nil {
			return err
		}
		if shown.Policies, err = policies.names(c.PoliciesOf(ctx, client.User(u.ID), false)); err != nil {
			return err
		}
		if a.json {
			return a.printJSON(shown)
		}
		a.field("User", u.ID)
		a.field("Name", u.FriendlyName)
		a.field("Email", u.Email)
		a.field("Created", timestamp(u.CreationDate))
		a.field("Groups", shown.Groups...)
		a.field("Policies", shown.Policies...)
		return nil
	})
}

func (a *app) userPoliciesCommand() *cobra.Command {
	return a.withClient(&cobra.Command{
		Use:               "policies NAME",
		Short:             "List the policies that apply to a user, with those of their groups",
		Example:           "  varve user policies ada",
		ValidArgsFunction: firstThen(users.complete(a), cobra.NoFileCompletions),
	}, 1, 1, func(ctx context.Context, c *client.Client, args []string) error {
		return policies.print(a, c.PoliciesOf(ctx, client.User(args[0]), true), "No policy applies to "+args[0]+", who may therefore do nothing.")
	})
}
