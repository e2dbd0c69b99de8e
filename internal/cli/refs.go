package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
)

// refKind is what differs between the commands for branches and for tags.
type refKind struct {
	client.RefKind
	shape
	noun, sample string
	lostWith     string // what else a deletion takes
	verbs        string // the last of its commands
}

var (
	branches = refKind{client.Branch, branchOnly, "branch", "varve://lake/etl", " and its uncommitted changes", ", delete and protect"}
	tags     = refKind{client.Tag, tagOnly, "tag", "varve://lake/v1", "", " and delete"}
)

func (a *app) refCommand(k refKind, more ...*cobra.Command) *cobra.Command {
	create := a.refCreateCommand(k)
	return group(&cobra.Command{
		Use:     k.noun,
		Short:   fmt.Sprintf("Create, list%s %s", k.verbs, k.RefKind),
		Example: create.Example,
	}, append([]*cobra.Command{create, a.refListCommand(k), a.refDeleteCommand(k)}, more...)...)
}

func (a *app) refCreateCommand(k refKind) *cobra.Command {
	var from string
	var override wire.Override
	cmd := &cobra.Command{
		Use:     fmt.Sprintf("create %s", k.shape),
		Short:   fmt.Sprintf("Create a %s at a commit", k.noun),
		Example: fmt.Sprintf("  varve %s create %s --from main", k.noun, k.sample),
	}
	overrideFlag(cmd, &override, "its hooks")
	check := a.refFlag(cmd, &from, "from", "the `REF` of the commit (default: the repository's default branch)")
	return a.withURI(cmd, k.shape, check, func(ctx context.Context, c *client.Client, u client.URI) error {
		if from == "" {
			r, err := c.Repo(ctx, u.Repo)
			if err != nil {
				return err
			}
			from = r.DefaultBranch
		}
		ref, err := c.CreateRef(ctx, k.RefKind, u, from, override)
		if err != nil {
			return a.made(u, wire.Commit{}, err) // a protected branch has checks to pass
		}
		a.warnUncommitted(ctx, c, u.At(from), "the new "+k.noun+" does not have")
		return a.result(ref, "Created the %s %s at %s", k.noun, quote(u.String()), a.paint(yellow, display.ShortID(ref.CommitID)))
	})
}

func (a *app) refListCommand(k refKind) *cobra.Command {
	return a.withURI(&cobra.Command{
		Use:     "list varve://REPO",
		Aliases: []string{"ls"},
		Short:   fmt.Sprintf("List %s", k.RefKind),
		Example: fmt.Sprintf("  varve %s list varve://lake", k.noun),
	}, repoOnly, nil, func(ctx context.Context, c *client.Client, u client.URI) error { return a.listRefs(ctx, c, k, u) })
}

func (a *app) listRefs(ctx context.Context, c *client.Client, k refKind, u client.URI) error {
	return listOr(a.console, c.Refs(ctx, k.RefKind, u.Repo, ""), func(r wire.Ref) {
		a.line("%-24s  %s", quote(r.ID), a.paint(yellow, display.ShortID(r.CommitID)))
	}, fmt.Sprintf("No %s in %s.", k.RefKind, u))
}

func (a *app) refDeleteCommand(k refKind) *cobra.Command {
	cmd := &cobra.Command{
		Use:     fmt.Sprintf("delete %s", k.shape),
		Short:   "Delete a " + k.noun + k.lostWith,
		Example: fmt.Sprintf("  varve %s delete %s --yes", k.noun, k.sample),
	}
	var override wire.Override
	overrideFlag(cmd, &override, "its hooks")
	yes := yesFlag(cmd)
	return a.withURI(cmd, k.shape, nil, func(ctx context.Context, c *client.Client, u client.URI) error {
		ref, err := c.Ref(ctx, k.RefKind, u)
		if err != nil {
			return err
		}
		if err := a.confirm(*yes, fmt.Sprintf("delete the %s %s%s", k.noun, u, k.lostWith)); err != nil {
			return err
		}
		if err := c.DeleteRef(ctx, k.RefKind, u, override); err != nil {
			return err
		}
		return a.done(ref, "Deleted the %s %s, which was at %s.", k.noun, quote(u.String()), display.ShortID(ref.CommitID))
	})
}
