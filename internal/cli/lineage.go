package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
)

// lineage is what is recorded of a path, and what can be inferred.
type lineage struct {
	wire.Lineage
	Inferred []wire.Similar `json:"inferred"`
	Joins    []wire.Join    `json:"joins"`
}

func (a *app) lineageCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "lineage " + topicUsage,
		Short: "Show where data came from, and what depends on it",
		Long: `Show what a path was made from, at the versions that were read, and what is made from it
now, across repositories. Files that nobody has linked to it, but that share content with
it, are shown as inferred, and for a table the best joins. Only what you may read is shown.`,
		Example: `  varve lineage varve://lake/main/revenue.parquet
  varve lineage varve://lake/main --format dot | dot -Tsvg > lake.svg`,
		Args: arguments(0, 1), ValidArgsFunction: a.complete(refOrPath),
	}
	f := cmd.Flags()
	choiceFlag(cmd, &format, "format", "print a `tree`, json or dot", "tree", "json", "dot")
	up, down := f.Bool("upstream", false, "show only what it comes from"), f.Bool("downstream", false, "show only what comes from it")
	recorded := f.Bool("recorded", false, "show nothing that is inferred")
	depth := f.Int("depth", 100, "go `N` steps each way")
	notBoth(cmd, "upstream", "downstream")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := topicOf(args)
		if err == nil && (*depth < 1 || *depth > 100) {
			err = usagef("--depth must be from 1 to 100")
		}
		if err != nil {
			return err
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		g := lineage{Inferred: []wire.Similar{}, Joins: []wire.Join{}}
		above, below := *depth, *depth
		if *down {
			above = 0
		} else if *up {
			below = 0
		}
		if g.Lineage, err = c.Lineage(cmd.Context(), t.URI, above, below); err != nil {
			return err
		}
		if !*recorded && g.Path != "" {
			g.infer(cmd.Context(), c, t.URI, *up, *down)
		}
		if !*recorded && g.Path != "" && !*up && !*down && format != "dot" {
			g.suggestJoins(cmd.Context(), c, t.URI)
		}
		for _, text := range g.Warnings {
			a.note("warning: %s", escape(text))
		}
		switch {
		case a.json || format == "json":
			return a.printJSON(g)
		case format == "dot":
			a.printDot(g)
		default:
			a.printLineage(g)
		}
		return nil
	}
	return cmd
}

// infer adds what no edge links already. What is recorded is shown even if that fails.
func (g *lineage) infer(ctx context.Context, c *client.Client, u client.URI, up, down bool) {
	if strings.HasSuffix(g.Path, "/") {
		return
	}
	similar, err := c.Similar(ctx, u)
	if err != nil && fault.KindOf(err) != fault.NotFound {
		g.Warnings = append(g.Warnings, "nothing could be inferred: "+err.Error())
	}
	linked := map[[2]string]bool{}
	for _, e := range slices.Concat(g.Upstream, g.Downstream) {
		linked[[2]string{e.Source.Repository, e.Source.Path}], linked[[2]string{e.Target.Repository, e.Target.Path}] = true, true
	}
	for _, s := range similar {
		if earlier := isEarlier(s); !linked[[2]string{s.Repository, s.Path}] && (earlier && !down || !earlier && !up) {
			g.Inferred = append(g.Inferred, s)
		}
	}
}

// The best joins that it shows, and how long it waits for them.
const shownJoins, joinPatience = 3, 5 * time.Second

// suggestJoins adds none for what is no table.
func (g *lineage) suggestJoins(ctx context.Context, c *client.Client, u client.URI) {
	ctx, cancel := context.WithTimeout(ctx, joinPatience)
	defer cancel()
	report, err := c.Joins(ctx, u)
	if g.Joins = append(g.Joins, report.Joins[:min(len(report.Joins), shownJoins)]...); err != nil && ctx.Err() != nil {
		g.Warnings = append(g.Warnings, "no joins were found in time; 'varve table joins' waits for them")
	}
}

func isEarlier(s wire.Similar) bool { return !s.Time.After(s.OwnTime) }
