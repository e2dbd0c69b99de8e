package cli

import (
	"context"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
)

func (a *app) repoCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "repo",
		Short:   "Create, fork, list, measure and delete repositories",
		Example: "  varve repo create lake",
	}, a.repoCreateCommand(), a.repoForkCommand(), a.repoListCommand(), a.repoStatsCommand(), a.repoDeleteCommand())
}

func (a *app) repoCreateCommand() *cobra.Command {
	var body wire.RepositoryCreation
	cmd := &cobra.Command{
		Use:     "create NAME",
		Short:   "Create a repository",
		Example: "  varve repo create lake\n  varve repo create varve://images --default-branch trunk\n  varve repo create events --layout plain --namespace s3://team-data/events",
	}
	choiceFlag(cmd, &body.Layout, "layout", "the `LAYOUT` of its data in the store: packed or plain (default: as the server is set)", "packed", "plain")
	cmd.Flags().StringVar(&body.StorageNamespace, "namespace", "", "keep its data under this `URL`, which the server must allow (default: in the server's store)")
	cmd.Flags().StringVar(&body.DefaultBranch, "default-branch", "", "the `NAME` of its first branch (default main)")
	return a.withURI(cmd, repoOnly, nil, func(ctx context.Context, c *client.Client, u client.URI) error {
		body.Name = u.Repo
		r, err := c.CreateRepo(ctx, body)
		if err != nil {
			return err
		}
		return a.result(r, "Created the repository %s, with the branch %s", r.ID, u.At(r.DefaultBranch))
	})
}

func (a *app) repoForkCommand() *cobra.Command {
	var fork client.URI
	cmd := &cobra.Command{
		Use:   "fork ORIGIN NAME",
		Short: "Create a repository that starts as another is, without copying data",
		Long: `Create a repository with all the commits, branches and tags of ORIGIN, but not its
uncommitted changes. It takes the permission to read all of ORIGIN. The fork has its own
permissions, and outlives ORIGIN. Merges, diffs and pull requests go both ways.`,
		Example: "  varve repo fork lake ana-lake\n  varve merge varve://lake/main varve://ana-lake/main\n  varve pr create varve://ana-lake/etl varve://lake/main",
		Args:    arguments(2, 2),
	}
	check := func(_ client.URI, args []string) (err error) {
		fork, err = repoOnly.parse(args[1])
		return err
	}
	return a.withURI(cmd, repoOnly, check, func(ctx context.Context, c *client.Client, u client.URI) error {
		r, err := c.Fork(ctx, u.Repo, fork.Repo)
		if err != nil {
			return err
		}
		return a.result(r, "Created the repository %s, a fork of %s", r.ID, r.ForkOf)
	})
}

func (a *app) repoListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List repositories",
		Example: "  varve repo list",
		Args:    arguments(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.listRepos(cmd.Context()) },
	}
}

func (a *app) listRepos(ctx context.Context) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	return listOr(a.console, c.Repos(ctx, ""), func(r wire.Repository) {
		var origin string
		if r.ForkOf != "" {
			origin = "  fork of " + quote(r.ForkOf)
		}
		if r.OriginDeleted {
			origin += " (deleted)"
		}
		a.line("%-24s  %s  %s%s", quote(r.ID), timestamp(r.CreationDate), quote(r.DefaultBranch), origin)
	}, "No repositories; 'varve repo create NAME' makes one.")
}

func (a *app) repoDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a repository and all its history",
		Example: "  varve repo delete scratch --yes",
	}
	yes := yesFlag(cmd)
	return a.withURI(cmd, repoOnly, nil, func(ctx context.Context, c *client.Client, u client.URI) error {
		r, err := c.Repo(ctx, u.Repo)
		if err != nil {
			return err
		}
		although, err := a.noteDependents(ctx, c, u)
		if err != nil {
			return err
		}
		if err := a.confirm(*yes, "delete the repository "+r.ID+" and all its history"+although); err != nil {
			return err
		}
		if err := c.DeleteRepo(ctx, r.ID); err != nil {
			return err
		}
		return a.done(r, "Deleted the repository %s.", r.ID)
	})
}

func (a *app) repoStatsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stats NAME",
		Short: "Show a repository's sizes, and what deleting each branch would free",
		Long: `Show a repository's sizes. The logical size is what plain copies would take: one of each
branch, and one of each other version of a file.`,
		Example: "  varve repo stats lake",
	}
	return a.withURI(cmd, repoOnly, nil, func(ctx context.Context, c *client.Client, u client.URI) error {
		s, err := c.Stats(ctx, u.Repo, a.showProgress)
		if a.ticker(""); err != nil {
			return err
		}
		if a.json {
			return a.printJSON(s)
		}
		saved := max(s.SavedBytes, 0)
		a.line("Logical size  %s\nStored size   %s", display.Bytes(s.LogicalBytes), display.Bytes(s.StoredBytes))
		a.line("Savings       %s (%.1f%%)", display.Bytes(saved), 100*float64(saved)/float64(max(s.LogicalBytes, 1)))
		if s.ImportedBytes > 0 {
			a.line("Imported      %s, outside the store", display.Bytes(s.ImportedBytes))
		}
		const columns = "%-24s  %10v  %10s  %14s"
		a.line("Commits       %d\n\n"+columns, s.Commits, "BRANCH", "FILES", "SIZE", "DELETING FREES")
		for _, b := range s.Branches.First {
			a.line(columns, quote(b.Name), b.Files, display.Bytes(b.SizeBytes), display.Bytes(b.FreesBytes))
		}
		if more := s.Branches.Count - int64(len(s.Branches.First)); more > 0 {
			a.line("and %d more", more)
		}
		return nil
	})
}
