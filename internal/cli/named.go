package cli

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
)

// named is what the commands for users, groups and policies need to know of one
// of those kinds.
type named[T any] struct {
	noun, plural, sample string
	lostWith             string // what else a deletion takes
	in                   func(*client.Client) client.Collection[T]
	name                 func(T) string
	row                  func(T) string
}

func (k named[T]) complete(a *app) cobra.CompletionFunc {
	return a.completeWith(func(ctx context.Context, c *client.Client, typed string) []string {
		return offer(k.in(c).List(ctx, typed), k.name)
	})
}

// withName completes cmd, whose one argument names something of this kind.
func (k named[T]) withName(a *app, cmd *cobra.Command, run func(ctx context.Context, c *client.Client, item T) error) *cobra.Command {
	cmd.ValidArgsFunction = firstThen(k.complete(a), cobra.NoFileCompletions)
	return a.withClient(cmd, 1, 1, func(ctx context.Context, c *client.Client, args []string) error {
		item, err := k.in(c).Get(ctx, args[0])
		if err != nil {
			return err
		}
		return run(ctx, c, item)
	})
}

func (k named[T]) print(a *app, items iter.Seq2[T, error], none string) error {
	return listOr(a.console, items, func(item T) { a.line("%s", strings.TrimRight(k.row(item), " ")) }, none)
}

// names gathers the names in a listing.
func (k named[T]) names(items iter.Seq2[T, error]) ([]string, error) {
	all := []string{}
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, k.name(item))
	}
	return all, nil
}

func (k named[T]) listCommand(a *app) *cobra.Command {
	return a.withClient(&cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List " + k.plural,
		Example: fmt.Sprintf("  varve %s list", k.noun),
	}, 0, 0, func(ctx context.Context, c *client.Client, _ []string) error {
		return k.print(a, k.in(c).List(ctx, ""), "No "+k.plural+".")
	})
}

func (k named[T]) deleteCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a " + k.noun + k.lostWith,
		Example: fmt.Sprintf("  varve %s delete %s --yes", k.noun, k.sample),
	}
	yes := yesFlag(cmd)
	return k.withName(a, cmd, func(ctx context.Context, c *client.Client, item T) error {
		name := k.name(item)
		if err := a.confirm(*yes, fmt.Sprintf("delete the %s %s%s", k.noun, name, k.lostWith)); err != nil {
			return err
		}
		if err := k.in(c).Delete(ctx, name); err != nil {
			return err
		}
		return a.done(item, "Deleted the %s %s.", k.noun, quote(name))
	})
}
