package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
)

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
