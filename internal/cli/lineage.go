package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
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
	cmd.MarkFlagsMutuallyExclusive("upstream", "downstream")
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

func datasetOf(s wire.Similar) wire.Dataset {
	return wire.Dataset{Repository: s.Repository, Ref: display.ShortID(s.CommitID), Path: s.Path}
}

func describeSimilar(s wire.Similar) string {
	when := "at the same time"
	if gap := s.Time.Sub(s.OwnTime); gap.Abs() >= time.Second {
		when = humanize.RelTime(s.Time, s.OwnTime, "earlier", "later")
	}
	if s.Method == wire.ByBytes {
		return "the same bytes, " + when
	}
	return fmt.Sprintf("%d%% of this file is in that one, and %d%% of that in this, %s", int(100*s.Share), int(100*s.OtherShare), when)
}

func (a *app) printLineage(g lineage) {
	a.line("%s", quote(g.String()))
	if len(g.Upstream) > 0 {
		a.line("Upstream:")
		a.printEdges(g.Dataset, g.Upstream, true)
	}
	if len(g.Downstream) > 0 {
		a.line("Downstream:")
		a.printEdges(g.Dataset, g.Downstream, false)
	}
	if len(g.Inferred) > 0 {
		a.line("Inferred from shared content:")
	}
	for _, s := range g.Inferred {
		a.line("  %s  %s", quote(datasetOf(s).String()), describeSimilar(s))
	}
	if len(g.Joins) > 0 {
		a.line("Can be joined with:")
	}
	for _, j := range g.Joins {
		a.printJoin(j)
	}
	if len(g.Upstream)+len(g.Downstream) == 0 {
		a.note("Nothing is recorded of where it came from, or of what depends on it.")
	}
}

// branch is a line of a drawn tree, and those beneath it.
type branch struct {
	text  string
	twigs []*branch
}

// printEdges draws a tree. Upstream, a step stands between what it has made and its inputs.
func (a *app) printEdges(top wire.Dataset, edges []wire.Edge, upstream bool) {
	way := []*branch{{}}
	ends := []wire.Dataset{top}
	for _, e := range edges {
		way, ends = way[:min(e.Depth, len(way))], ends[:min(e.Depth, len(ends))]
		parent, near, far := way[len(way)-1], e.Source, e.Target
		if upstream {
			near, far = far, near
		}
		name, step := quote(far.From(top)), e.How
		if e.Recipe != "" {
			step += ": " + abridge(e.Recipe)
		}
		if e.Earlier {
			step += ", changed since"
		}
		if e.Stale {
			step = a.paint(red, "stale") + ", " + step
		}
		if near != ends[len(ends)-1] { // it is only a part of that, or more
			parent = parent.twig(quote(near.From(top)))
		}
		if !upstream {
			name += "  (" + step + ")"
		} else if parent = parent.twig("(" + step + ")"); e.CommitID != "" {
			name += " at " + a.paint(yellow, escape(display.ShortID(e.CommitID)))
		}
		way, ends = append(way, parent.twig(name)), append(ends, far)
	}
	a.printTwigs(way[0], "")
}

// twig returns the last one if that has a text, and else adds one.
func (b *branch) twig(text string) *branch {
	if n := len(b.twigs); n == 0 || b.twigs[n-1].text != text {
		b.twigs = append(b.twigs, &branch{text: text})
	}
	return b.twigs[len(b.twigs)-1]
}

func (a *app) printTwigs(b *branch, indent string) {
	for i, twig := range b.twigs {
		joint, below := "├─ ", "│  "
		if i == len(b.twigs)-1 {
			joint, below = "└─ ", "   "
		}
		a.line("%s%s%s", indent, joint, twig.text)
		a.printTwigs(twig, indent+below)
	}
}

// dotText returns a string of Graphviz's, in which a backslash starts an escape and an ampersand an entity.
func dotText(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;").Replace(escape(text)) + `"`
}

func (a *app) printDot(g lineage) {
	name := func(d wire.Dataset) string { return dotText(d.From(g.Dataset)) }
	a.line("digraph lineage {\n  rankdir=LR;\n  node [shape=box];")
	if g.Path != "" {
		a.line("  %s [style=bold];", name(g.Dataset))
	}
	stale := map[wire.Dataset]bool{}
	for _, e := range slices.Concat(g.Upstream, g.Downstream) {
		a.line("  %s -> %s [label=%s, tooltip=%s];", name(e.Source), name(e.Target), dotText(e.How), dotText(cmp.Or(e.Recipe, e.How)))
		if e.Stale && !stale[e.Target] {
			stale[e.Target] = true
			a.line("  %s [color=red, xlabel=stale];", name(e.Target))
		}
	}
	for _, s := range g.Inferred {
		from, to := datasetOf(s), g.Dataset
		if !isEarlier(s) {
			from, to = to, from
		}
		a.line("  %s -> %s [label=\"inferred, %d%%\", style=dashed];", name(from), name(to), int(100*s.Share))
	}
	a.line("}")
}

// noteDependents lists what was made from a path, or from a repository, before that is destroyed. It returns words for the question.
func (a *app) noteDependents(ctx context.Context, c *client.Client, u client.URI) (string, error) {
	g, err := c.Dependents(ctx, u)
	if fault.KindOf(err) == fault.Denied { // it takes no permission to list
		a.note("warning: you may not see what depends on it")
		return "", nil
	} else if err != nil || len(g.Downstream)+g.Hidden == 0 {
		return "", err
	}
	a.note("These were made from it, and could no longer be rebuilt or reproduced:")
	for _, e := range g.Downstream {
		from := quote(e.Source.Path)
		if e.Earlier {
			from += ", in an earlier version"
		}
		a.note("%s%s  (%s, from %s)", strings.Repeat("  ", e.Depth), quote(e.Target.String()), e.How, from)
	}
	if g.Hidden > 0 {
		a.note("  and %d that you may not read", g.Hidden)
	}
	for _, text := range g.Warnings {
		a.note("warning: %s", escape(text))
	}
	return fmt.Sprintf(", although it has %s", count(len(g.Downstream)+g.Hidden, "dependent")), nil
}
