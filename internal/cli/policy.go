package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
)

var policies = named[wire.Policy]{
	noun: "policy", plural: "policies", sample: "sales-read", lostWith: " and its attachments",
	in:   (*client.Client).Policies,
	name: func(p wire.Policy) string { return p.ID },
	row: func(p wire.Policy) string {
		return fmt.Sprintf("%-24s  %s  %s", quote(p.ID), timestamp(p.CreationDate), count(len(p.Statement), "statement"))
	},
}

func (a *app) policyCommand() *cobra.Command {
	update := a.policyWriteCommand("update", "Replace a policy's statements", "Updated", (*client.Client).UpdatePolicy)
	update.ValidArgsFunction = firstThen(policies.complete(a), cobra.NoFileCompletions)
	return group(&cobra.Command{
		Use:     "policy",
		Short:   "Manage policies, and attach them to users and groups",
		Example: "  varve policy create sales-read --read lake/sales\n  varve policy attach sales-read --group analysts",
	}, a.policyWriteCommand("create", "Create a policy", "Created", (*client.Client).CreatePolicy), update,
		policies.listCommand(a), a.policyShowCommand(), policies.deleteCommand(a),
		a.attachmentCommand("attach", "Give a policy to users or groups", "Attached %s to the %s %s.", true),
		a.attachmentCommand("detach", "Take a policy from users or groups", "Detached %s from the %s %s.", false))
}

func (a *app) policyWriteCommand(verb, short, did string, send func(*client.Client, context.Context, wire.Policy) (wire.Policy, error)) *cobra.Command {
	cmd := &cobra.Command{
		Use:   verb + " NAME",
		Short: short,
		Long: short + `, from a file or from grants.

The file is JSON or YAML with a list named "statement", as 'varve policy show --json'
prints it. A grant holds at every ref. A FOLDER limits which objects can be read or
written. It hides no names from listings, and does not limit what a commit or a merge
takes. --write includes --read.`,
		Example: fmt.Sprintf(`  varve policy %[1]s sales-read --read lake/sales
  varve policy %[1]s etl --write lake --branch 'etl-*'
  varve policy %[1]s custom --file policy.yaml`, verb),
	}
	var g grants
	g.flags(cmd, a.completeWith(completeRepoName))
	file := cmd.Flags().StringP("file", "f", "", "read the statements from `FILE`; - is standard input")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case (*file == "") == (g.all == nil):
			return usagef("give either --file, or grants with --read or --write")
		case g.branches != nil && !slices.ContainsFunc(g.all, func(g grant) bool { return g.write }):
			return usagef("--branch limits only --write; what may be read may be read at every ref")
		}
		return nil
	}
	return a.withClient(cmd, 1, 1, func(ctx context.Context, c *client.Client, args []string) (err error) {
		p := wire.Policy{ID: args[0], Statement: g.statements()}
		if *file != "" {
			if p.Statement, err = a.readStatements(*file); err != nil {
				return err
			}
		}
		if p, err = send(c, ctx, p); err != nil {
			return err
		}
		g.warnOfRefs(ctx, a.console, c)
		return a.result(p, "%s the policy %s, with %s", did, quote(p.ID), count(len(p.Statement), "statement"))
	})
}

func (a *app) policyShowCommand() *cobra.Command {
	return policies.withName(a, &cobra.Command{
		Use:     "show NAME",
		Short:   "Print a policy's statements",
		Example: "  varve policy show FSReadAll\n  varve policy show FSReadAll --json > policy.json",
	}, func(_ context.Context, _ *client.Client, p wire.Policy) error {
		if a.json {
			return a.printJSON(p)
		}
		a.field("Policy", p.ID)
		a.field("Created", timestamp(p.CreationDate))
		for _, s := range p.Statement {
			a.line("\n%-5s %s\n   on %s", quote(s.Effect), quoteAll(s.Action), quote(s.Resource))
			for _, operator := range slices.Sorted(maps.Keys(s.Condition)) {
				for _, key := range slices.Sorted(maps.Keys(s.Condition[operator])) {
					a.line("   if %s %s %s", quote(key), quote(operator), quoteAll(s.Condition[operator][key]))
				}
			}
		}
		return nil
	})
}

func (a *app) attachmentCommand(verb, short, did string, attached bool) *cobra.Command {
	cmd := &cobra.Command{
		Use:               verb + " POLICY",
		Short:             short,
		Example:           fmt.Sprintf("  varve policy %s sales-read --group analysts --user ada", verb),
		ValidArgsFunction: firstThen(policies.complete(a), cobra.NoFileCompletions),
	}
	userNames, groupNames := []string{}, []string{}
	nameFlag(cmd, func(name string) { userNames = append(userNames, name) }, "user", "the `NAME` of a user; repeatable", users.complete(a))
	nameFlag(cmd, func(name string) { groupNames = append(groupNames, name) }, "group", "the `NAME` of a group; repeatable", groups.complete(a))
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if len(userNames)+len(groupNames) == 0 {
			return usagef("say whose policy it is, with --user or --group")
		}
		return nil
	}
	return a.withClient(cmd, 1, 1, func(ctx context.Context, c *client.Client, args []string) error {
		set := func(noun string, holder func(string) client.Holder, names []string) error {
			for _, name := range names {
				if err := c.SetAttached(ctx, holder(name), args[0], attached); err != nil {
					return err
				}
				if !a.json {
					a.note(did, quote(args[0]), noun, quote(name))
				}
			}
			return nil
		}
		if err := set(users.noun, client.User, userNames); err != nil {
			return err
		}
		if err := set(groups.noun, client.Group, groupNames); err != nil || !a.json {
			return err
		}
		return a.printJSON(map[string]any{"policy": args[0], "users": userNames, "groups": groupNames})
	})
}
