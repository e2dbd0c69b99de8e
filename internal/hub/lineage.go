package hub

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
)

const (
	lineageDepth = 10
	maxNodes     = 150

	// The measures of the drawing, in pixels.
	nodeWidth, nodeHeight = 210, 52
	gapX, gapY            = 64, 20
	nodeCharacters        = 24
)

type node struct {
	wire.Dataset
	Name, Where, URL string
	Stale, Chosen    bool
	X, Y             int

	column  int
	sources []*node
}

type arrow struct {
	wire.Edge
	Path string
}

// drawing is datasets in columns, each to the right of its sources.
type drawing struct {
	Nodes         []*node
	Arrows        []arrow
	Width, Height int
	Cut           bool
}

func showLineage(v *visit) (any, error) {
	if v.Title = "Lineage"; v.Path != "" {
		v.Title, v.Tab = "Lineage of "+v.Path, "files"
	}
	g, err := v.repo.Lineage(v.ctx, v.Ref, v.Path, lineageDepth, lineageDepth)
	if err != nil {
		return nil, err
	}
	steps, err := v.repo.Steps(v.ctx, v.Ref, v.Path)
	data := struct {
		*drawing
		Steps    []wire.StepState
		Stale    int
		Warnings []string
	}{drawing: draw(g), Warnings: g.Warnings}
	slices.SortStableFunc(steps, func(a, b wire.StepState) int { return rank(b.Stale) - rank(a.Stale) })
	for _, s := range steps {
		data.Stale += rank(s.Stale)
	}
	skip := min(v.skipped(), len(steps))
	data.Steps = steps[skip:min(skip+pageSize, len(steps))]
	v.pagedByCount(pageSize, skip+pageSize < len(steps))
	return data, err
}

func draw(g *wire.Lineage) *drawing {
	d, nodes := &drawing{}, map[wire.Dataset]*node{}
	at := func(set wire.Dataset) *node {
		if nodes[set] == nil {
			nodes[set] = newNode(set, g.Dataset)
			d.Nodes = append(d.Nodes, nodes[set])
		}
		return nodes[set]
	}
	for _, e := range slices.Concat(g.Upstream, g.Downstream) {
		if len(nodes) >= maxNodes {
			d.Cut = true
			break
		}
		if from, to := at(e.Source), at(e.Target); from != to && !slices.Contains(to.sources, from) {
			to.sources, to.Stale = append(to.sources, from), to.Stale || e.Stale
			d.Arrows = append(d.Arrows, arrow{Edge: e})
		}
	}
	d.arrange()
	for i, a := range d.Arrows {
		from, to := nodes[a.Source], nodes[a.Target]
		x, y, endX, endY := from.X+nodeWidth, from.Y+nodeHeight/2, to.X-2, to.Y+nodeHeight/2
		d.Arrows[i].Path = fmt.Sprintf("M%d %dC%d %[2]d %[4]d %[5]d %[6]d %[5]dm-6 -4l6 4l-6 4", x, y, x+gapX*2/3, endX-gapX*2/3, endY, endX)
	}
	return d
}

func newNode(set, here wire.Dataset) *node {
	n := &node{Dataset: set, Name: cmp.Or(nameOf(set.Path), set.Repository), Where: folderOf(set.Path), Chosen: set == here}
	switch {
	case set.Repository == "":
		n.Name, n.Where = nameOf(set.External), folderOf(set.External)
	case set.Repository != here.Repository || set.Ref != here.Ref:
		n.Where = set.Repository + "/" + display.ShortRef(set.Ref) + "/" + n.Where
		fallthrough
	default:
		n.URL = linkIn(set.Repository, "files", "ref", set.Ref, "path", set.Path)
	}
	n.Name, n.Where = clip(nodeCharacters, n.Name), clip(nodeCharacters, cmp.Or(strings.TrimSuffix(n.Where, "/"), set.Repository))
	return n
}

// arrange gives each node the column after that of its last source, and a row near its sources' to spare crossings.
func (d *drawing) arrange() {
	placed := map[*node]bool{}
	var place func(n *node)
	place = func(n *node) {
		placed[n] = true // first, which ends a cycle
		for _, source := range n.sources {
			if !placed[source] {
				place(source)
			}
			n.column = max(n.column, source.column+1)
		}
	}
	columns := map[int][]*node{}
	for _, n := range d.Nodes {
		if !placed[n] {
			place(n)
		}
	}
	for _, n := range d.Nodes { // one without sources goes just before its first use
		uses := slices.DeleteFunc(slices.Clone(d.Nodes), func(o *node) bool { return !slices.Contains(o.sources, n) })
		if len(n.sources) == 0 && len(uses) > 0 {
			n.column = slices.MinFunc(uses, func(a, b *node) int { return a.column - b.column }).column - 1
		}
		columns[n.column] = append(columns[n.column], n)
	}
	wanted := func(n *node) (y int) {
		for _, source := range n.sources {
			y += source.Y
		}
		if len(n.sources) == 0 && n.column > 0 {
			return d.Height
		}
		return y / max(len(n.sources), 1)
	}
	for column := range len(d.Nodes) {
		slices.SortStableFunc(columns[column], func(a, b *node) int { return wanted(a) - wanted(b) })
		y, height := 2, d.Height
		for _, n := range columns[column] {
			if len(n.sources) > 0 {
				y = max(y, wanted(n))
			}
			n.X, n.Y, y = 2+column*(nodeWidth+gapX), y, y+nodeHeight+gapY
			d.Width, height = n.X+nodeWidth+2, max(height, n.Y+nodeHeight+2)
		}
		d.Height = height
	}
}
