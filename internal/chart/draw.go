package chart

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"varve.example/varve/internal/plot"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/wire"
)

// plan is how a chart is made.
type plan struct {
	title string
	// sql gives a mark in each row: a text, and then so many numbers. It bounds its own rows.
	sql     string
	numbers int
	// draw is given at least one mark.
	draw func(plot.Frame, []mark) string
}

const maxNumbers = 6

type mark struct {
	text string
	n    [maxNumbers]float64
}

// draw fetches the marks of all charts with one statement.
func (t *table) draw(ctx context.Context, ideas []*idea) (charts []wire.Chart, _ error) {
	if len(ideas) == 0 {
		return nil, nil
	}
	plans, parts := make([]plan, len(ideas)), make([]string, len(ideas))
	for k, i := range ideas {
		p := i.plan(i, t)
		plans[k], parts[k] = p, fmt.Sprintf("SELECT %d, *%s FROM (%s)", k, strings.Repeat(", NULL", maxNumbers-p.numbers), p.sql)
	}
	out, err := t.run(ctx, "SELECT * FROM ("+strings.Join(parts, " UNION ALL ")+") ORDER BY ALL")
	if err != nil {
		return nil, err
	}
	marks := make([][]mark, len(ideas))
	for _, r := range out.rows {
		m := mark{text: r.text(1)}
		for j := range m.n {
			m.n[j] = r.number(2 + j)
		}
		if k := r.integer(0); !slices.ContainsFunc(m.n[:plans[k].numbers], math.IsNaN) { // as a sum that has overflowed is
			marks[k] = append(marks[k], m)
		}
	}
	for k, i := range ideas {
		chart, frame := wire.Chart{Kind: i.name, X: i.x.Name, Title: plans[k].title, Reason: i.reason, Score: rounded(i.score)}, plot.Frame{Title: plans[k].title, X: i.x.axis(), Y: rowsAxis}
		if i.y != nil {
			chart.Y, frame.Y = i.y.Name, i.y.axis()
		}
		if i.series != nil {
			chart.Series = i.series.Name
		}
		if chart.SVG = plot.Empty(frame, "No row has values that can be drawn."); marks[k] != nil {
			chart.SVG = plans[k].draw(frame, marks[k])
		}
		charts = append(charts, chart)
	}
	return charts, nil
}

var rowsAxis = plot.Axis{Title: "rows", Unit: plot.Integers}

func rounded(score float64) float64 { return math.Round(score*1e6) / 1e6 }

func count[N int | int64 | float64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return plot.Number(float64(n)) + " " + noun
}

// caption says how many rows a chart stands for, and then whatever else is not empty.
func (t *table) caption(rows float64, more ...string) string {
	text := count(t.rows, "row")
	if rows < float64(t.rows) {
		text = plot.Number(rows) + " of " + text
	}
	return strings.Join(append([]string{text}, slices.DeleteFunc(more, func(s string) bool { return s == "" })...), " · ")
}

func outliers(n float64) string {
	if n == 0 {
		return ""
	}
	return count(n, "outlier") + " not shown"
}

// among is SQL for a value's place among some texts, from 0. For any other, and for a null, it is their number.
func among(c *column, texts []string) string {
	if len(texts) == 0 {
		return "0"
	}
	return fmt.Sprintf("coalesce(list_position([%s], %s) - 1, %d)", list(texts, func(_ int, text string) string { return sqltext.Literal(text) }), c.asText(), len(texts))
}

// The names of what has no text of its own.
const others, blank, null = "(other)", "(empty)", "(null)"

func shown(text string) string {
	if strings.TrimSpace(text) == "" {
		return blank
	}
	return text
}

// nameAmong undoes among.
func nameAmong(texts []string, place int) string {
	if place == len(texts) {
		return others
	}
	return shown(texts[place])
}

// measured returns SQL for what a bar or a point of a line stands for, the axis of that, and a condition on the rows.
func (i *idea) measured() (sql string, _ plot.Axis, where string) {
	if i.y == nil {
		return "count(*)", rowsAxis, "true"
	}
	a := plot.Axis{Title: i.aggregate + " of " + i.y.label}
	return i.aggregate + "(" + i.y.asNumber() + ")", a, i.y.asNumber() + " IS NOT NULL"
}

// colouring is the series of a chart.
type colouring struct {
	sql    string // for a row's place among them
	series []plot.Series
	note   string
}

func colouringBy(c *column) colouring {
	if c == nil {
		return colouring{sql: "0", series: []plot.Series{{}}}
	}
	texts := c.top(plot.Grey)
	if c.Distinct == plot.Grey+1 && c.Nulls == 0 && len(c.levels) == plot.Grey+1 { // grey is free
		texts = c.top(plot.Grey + 1)
	}
	slices.SortFunc(texts, inOrder)
	out := colouring{sql: among(c, texts), note: "coloured by " + c.label}
	for place := range len(texts) + 1 {
		out.series = append(out.series, plot.Series{Name: nameAmong(texts, place), Colour: min(place, plot.Grey)})
	}
	out.series[len(texts)].Colour = plot.Grey
	return out
}

func (c colouring) add(place, x, y float64) {
	s := &c.series[int(place)]
	s.X, s.Y = append(s.X, x), append(s.Y, y)
}

func (c colouring) used() []plot.Series {
	return slices.DeleteFunc(c.series, func(s plot.Series) bool { return s.X == nil })
}
