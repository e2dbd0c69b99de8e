package cli

import (
	"slices"
	"strings"

	"varve.example/varve/internal/wire"
)

// graph draws a log, a commit at a time. Each line of history keeps its column:
//
//	a merge             *
//	                    ├─╮
//	its second parent   │ *
//	its first           * │
//	                    ├─╯
//	where they parted   *
type graph struct {
	// lanes has, for each column, the commit that its line leads to, or "".
	lanes []string
	// drawn is needed because a commit with a false date can come after its parent.
	drawn map[string]bool
}

// add returns the rows for the next commit.
func (g *graph) add(c wire.Commit, label string) (rows []string) {
	var arriving []int
	for i, id := range g.lanes {
		if id == c.ID {
			arriving, g.lanes[i] = append(arriving, i), ""
		}
	}
	if arriving == nil {
		arriving = []int{g.freeLane(0)}
	}
	own := arriving[0]
	if len(arriving) > 1 {
		rows = append(rows, g.link(arriving, '┴', '╯'))
	}
	cells := g.cells()
	cells[2*own] = '*'
	rows = append(rows, strings.TrimRight(string(cells), " ")+" "+label)

	if g.drawn == nil {
		g.drawn = map[string]bool{}
	}
	g.drawn[c.ID] = true
	var leaving []int
	for _, parent := range c.Parents {
		if !g.drawn[parent] {
			lane := g.freeLane(own)
			leaving, g.lanes[lane] = append(leaving, lane), parent
		}
	}
	if len(leaving) > 1 {
		rows = append(rows, g.link(leaving, '┬', '╮'))
	}
	return rows
}

// freeLane returns the first unused column from one on.
func (g *graph) freeLane(from int) int {
	if i := slices.Index(g.lanes[from:], ""); i >= 0 {
		return from + i
	}
	g.lanes = append(g.lanes, "")
	return len(g.lanes) - 1
}

// cells returns a row in which every line goes straight on.
func (g *graph) cells() []rune {
	cells := slices.Repeat([]rune{' '}, 2*len(g.lanes))
	for i, id := range g.lanes {
		if id != "" {
			cells[2*i] = '│'
		}
	}
	return cells
}

// link returns a row that joins the first of lanes to the others.
func (g *graph) link(lanes []int, middle, end rune) string {
	cells, first, last := g.cells(), 2*lanes[0], 2*lanes[len(lanes)-1]
	for i := first; i < last; i++ {
		if cells[i] == ' ' { // it passes behind the lines that it crosses
			cells[i] = '─'
		}
	}
	for _, lane := range lanes {
		cells[2*lane] = middle
	}
	cells[first], cells[last] = '├', end
	return strings.TrimRight(string(cells), " ")
}
