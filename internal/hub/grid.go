package hub

import (
	"encoding/hex"
	"errors"
	"unicode/utf8"

	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/wire"
)

// A grid shows no more than this. An export has all.
const (
	maxGridColumns = 200
	maxGridCell    = 500 // characters
)

// grid is a page of rows. It is a query.Sink.
type grid struct {
	Head []wire.SQLColumn
	Rows [][]*string
	// Skipped counts the rows before the first, and Hidden the columns after the last.
	Skipped, Hidden int
	More            bool
	Warnings        []string

	skip int // rows that are still to be passed over
	// drain means that the statement must run to its end although the page is full.
	drain bool
}

func (g *grid) Columns(columns []wire.SQLColumn) error {
	g.Head = columns[:min(len(columns), maxGridColumns)]
	g.Hidden = len(columns) - len(g.Head)
	return nil
}

func (g *grid) Row(cells [][]byte) error {
	if g.skip > 0 {
		g.skip--
		return nil
	}
	if g.More = len(g.Rows) == pageSize; g.More && g.drain {
		return nil
	} else if g.More {
		return loop.ErrEnough
	}
	row := make([]*string, len(g.Head))
	for i, c := range g.Head {
		if cell := cells[i]; cell != nil {
			row[i] = new(cellText(c, cell[:min(len(cell), utf8.UTFMax*maxGridCell+1)]))
		}
	}
	g.Rows = append(g.Rows, row)
	return nil
}

// Number returns that of a row of the page, from 1.
func (g *grid) Number(i int) int { return g.Skipped + i + 1 }

// Last returns the number of the last row.
func (g *grid) Last() int { return g.Skipped + len(g.Rows) }

func cellText(c wire.SQLColumn, cell []byte) string {
	if c.Type == "BLOB" {
		return "0x" + hex.EncodeToString(cell)
	}
	return string(cell)
}

// gridOf shows rows that are at hand.
func gridOf(columns []wire.SQLColumn, rows [][]*string) *grid {
	g := &grid{}
	_ = g.Columns(columns) // which cannot fail
	for _, row := range rows {
		g.Rows = append(g.Rows, row[:min(len(row), len(g.Head))])
	}
	return g
}

// fill runs a query that only reads, until the page is full.
func (v *visit) fill(g *grid, sql string) error {
	done, err := v.repo.Query(v.ctx, v.Ref, sql, g)
	if g.Warnings = done.Warnings; errors.Is(err, loop.ErrEnough) {
		return nil
	}
	return err
}
