package chart

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"varve.example/varve/internal/plot"
)

// maxExactBoxes is the most rows whose percentiles are exact, for which DuckDB holds them all.
const maxExactBoxes = 1_000_000

func planBars(i *idea, t *table) plan {
	value, axis, where := i.measured()
	p, best := plan{title: "Rows by " + i.x.label, numbers: 3}, "commonest"
	if i.y != nil {
		p.title, best = i.y.label+" by "+i.x.label, "highest"
	}
	p.sql = fmt.Sprintf("SELECT %s AS name, %s AS v, count(*), count(*) OVER () FROM src WHERE %s IS NOT NULL AND %s GROUP BY name ORDER BY v DESC, name LIMIT %d",
		i.x.asText(), value, i.x.sql(), where, plot.MaxRows)
	p.draw = func(f plot.Frame, marks []mark) string {
		slices.SortStableFunc(marks, func(a, b mark) int { return cmp.Compare(b.n[0], a.n[0]) })
		var part string
		if all := marks[0].n[2]; all > float64(len(marks)) {
			part = fmt.Sprintf("the %d %s of %s", len(marks), best, count(all, "value"))
		} else if i.x.isContinuous() {
			slices.SortFunc(marks, func(a, b mark) int { return inOrder(a.text, b.text) })
		}
		var names []string
		var values []float64
		var rows float64
		for _, m := range marks {
			names, values, rows = append(names, shown(m.text)), append(values, m.n[0]), rows+m.n[1]
		}
		if rows > float64(len(marks)) {
			f.Y = axis
		}
		f.Note, f.Y.Log = t.caption(rows, part), false
		return plot.Bars(f, names, []plot.Series{{Y: values}})
	}
	return p
}

func planBoxes(i *idea, t *table) plan {
	texts, quantiles := i.x.top(plot.MaxRows), "quantile_cont"
	if t.rows > maxExactBoxes {
		quantiles = "approx_quantile"
	}
	p := plan{title: "Spread of " + i.y.label + " by " + i.x.label, numbers: 6}
	p.sql = fmt.Sprintf(`SELECT name, q[1], q[2], q[3], q[4], q[5], n FROM (
		SELECT name, %s(v, [0.05, 0.25, 0.5, 0.75, 0.95]) AS q, count(*) AS n
		FROM (SELECT %s AS name, %s AS v FROM src WHERE %s < %d) WHERE v IS NOT NULL GROUP BY name)`,
		quantiles, i.x.asText(), i.y.asNumber(), among(i.x, texts), len(texts))
	p.draw = func(f plot.Frame, marks []mark) string {
		slices.SortStableFunc(marks, func(a, b mark) int {
			if i.x.isContinuous() {
				return inOrder(a.text, b.text)
			}
			return cmp.Compare(b.n[2], a.n[2])
		})
		var names []string
		var boxes []plot.Box
		var rows float64
		for _, m := range marks {
			names, boxes, rows = append(names, shown(m.text)), append(boxes, plot.Box(m.n[:])), rows+m.n[5]
		}
		f.Note = t.caption(rows, "median, middle half, and 5th to 95th percentile")
		return plot.Boxes(f, names, boxes)
	}
	return p
}

// fitted returns the commonest values, and leaves a place for the others if there are any.
func (c *column) fitted(places int) []string {
	if c.Distinct > int64(min(places, len(c.levels))) {
		places--
	}
	return c.top(places)
}

func planHeatmap(i *idea, t *table) plan {
	texts := [2][]string{i.x.fitted(plot.MaxColumns), i.y.fitted(plot.MaxRows)}
	p := plan{title: "Rows by " + i.x.label + " and " + i.y.label, numbers: 3}
	p.sql = fmt.Sprintf("SELECT '', %s AS x, %s AS y, count(*) FROM src WHERE %s IS NOT NULL AND %s IS NOT NULL GROUP BY x, y",
		among(i.x, texts[0]), among(i.y, texts[1]), i.x.sql(), i.y.sql())
	p.draw = func(f plot.Frame, marks []mark) string {
		var names [2][]string
		var used [2][]float64
		for side := range used {
			met := map[float64]bool{}
			for _, m := range marks {
				met[m.n[side]] = true
			}
			used[side] = slices.Sorted(maps.Keys(met))
			for _, place := range used[side] {
				names[side] = append(names[side], nameAmong(texts[side], int(place)))
			}
		}
		counts, rows := make([][]float64, len(used[1])), 0.0
		for y := range counts {
			counts[y] = make([]float64, len(used[0]))
		}
		for _, m := range marks {
			counts[slices.Index(used[1], m.n[1])][slices.Index(used[0], m.n[0])] = m.n[2]
			rows += m.n[2]
		}
		f.Note = t.caption(rows)
		return plot.Heatmap(f, names[0], names[1], counts)
	}
	return p
}
