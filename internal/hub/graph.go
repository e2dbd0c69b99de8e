package hub

import (
	"fmt"
	"slices"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/repo"
)

// The measures of the commit graph, in pixels. A row is as high as the style sheet makes it.
const (
	rowHeight = 60
	laneWidth = 16
	maxLanes  = 12 // further lines of history share the last
	colours   = 5
)

// graph draws a page of a log, a row at a time. Each line of history keeps its lane.
type graph struct {
	// lanes has the commit that each line leads to, or zero.
	lanes []digest.ID
	// drawn is needed because a commit with a false date can come after its parent.
	drawn []digest.ID
}

type stroke struct {
	Path   string
	Colour int
}

type graphRow struct {
	Strokes   []stroke
	X, Colour int // of the commit's dot
}

func laneX(lane int) int { return laneWidth/2 + laneWidth*min(lane, maxLanes-1) }

// curve leads from one lane at some height to another, half a row lower.
func curve(from, to, top, colour int) stroke {
	const half = rowHeight / 2
	return stroke{fmt.Sprintf("M%d %dC%[1]d %[3]d %[4]d %[3]d %[4]d %[5]d", laneX(from), top, top+half/2, laneX(to), top+half), colour % colours}
}

func (g *graph) add(c *repo.Commit) graphRow {
	own := slices.Index(g.lanes, c.ID)
	if own < 0 {
		own = g.freeLane()
	}
	row := graphRow{X: laneX(own), Colour: own % colours}
	for lane, id := range g.lanes {
		switch {
		case id == c.ID:
			row.Strokes, g.lanes[lane] = append(row.Strokes, curve(lane, own, 0, lane)), digest.ID{}
		case !id.IsZero():
			row.Strokes = append(row.Strokes, stroke{fmt.Sprintf("M%d 0v%d", laneX(lane), rowHeight), lane % colours})
		}
	}
	g.drawn = append(g.drawn, c.ID)
	for i, parent := range c.Parents {
		if slices.Contains(g.drawn, parent) {
			continue
		}
		lane := own
		if i > 0 {
			if lane = slices.Index(g.lanes, parent); lane < 0 {
				lane = g.freeLane()
			}
		}
		row.Strokes, g.lanes[lane] = append(row.Strokes, curve(own, lane, rowHeight/2, lane)), parent
	}
	return row
}

func (g *graph) freeLane() int {
	if !slices.Contains(g.lanes, digest.ID{}) {
		g.lanes = append(g.lanes, digest.ID{})
	}
	return slices.Index(g.lanes, digest.ID{})
}

func (g *graph) width() int { return laneWidth * min(len(g.lanes), maxLanes) }
