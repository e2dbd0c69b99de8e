package chart

import (
	"fmt"
	"strings"

	"varve.example/varve/internal/plot"
)

// How many points a line has before its rows are put into bins, how many bins those then are, and how many dots a scatter chart has.
const maxPoints, lineBins, maxDots = 400, 120, 800

func planHistogram(i *idea, t *table) plan {
	b := histogramBins(i.x)
	p := plan{title: "Distribution of " + i.x.label, numbers: 2}
	if i.x.class == times {
		p.title = fmt.Sprintf("Rows per %s, by %s", b.period.Name, i.x.label)
	}
	p.sql = fmt.Sprintf("SELECT '', %s AS bin, count(*) FROM (SELECT %s AS v FROM src) GROUP BY bin", b.of("v"), i.x.asNumber())
	p.draw = func(f plot.Frame, marks []mark) string {
		counts, rows, outside, mean := make([]float64, b.count), 0.0, 0.0, ""
		for _, m := range marks {
			if bin := int(m.n[0]); bin < 0 || bin == b.count {
				outside += m.n[1]
			} else {
				counts[bin], rows = m.n[1], rows+m.n[1]
			}
		}
		if i.x.isMeasure() {
			mean = "mean " + i.x.Mean
		}
		f.Note = t.caption(rows, mean, outliers(outside))
		edges, names := b.drawn()
		return plot.Histogram(f, edges, names, []plot.Series{{Y: counts}})
	}
	return p
}

func planLines(i *idea, t *table) plan {
	value, axis, where := i.measured()
	colours, b := colouringBy(i.series), binsOf(i.x, lineBins)
	// Means of a few rows each are mostly noise, so rows that share times go into bins sooner.
	exact := i.y != nil && (i.x.Distinct <= lineBins || i.x.Distinct <= maxPoints && i.x.present <= i.x.Distinct*int64(len(colours.series)))
	p, x, per := plan{title: "Rows by " + i.x.label, numbers: 4}, i.x.asNumber(), ""
	if i.y != nil {
		p.title = i.y.label + " by " + i.x.label
	}
	if !exact {
		if i.y != nil { // a mean needs several rows
			b = binsOf(i.x, min(max(float64(i.x.present)/float64(8*len(colours.series)), 30), lineBins))
		}
		if x, per = b.of(x), b.period.Name; b.step > 0 && !b.axis.Log {
			per = plot.Stepped(b.step, b.step) + " of " + i.x.label
		}
	}
	p.sql = fmt.Sprintf("SELECT '', %s AS series, %s AS x, %s, count(*) FROM src WHERE %s GROUP BY series, x ORDER BY x, series LIMIT %d",
		colours.sql, x, value, where, 2*maxPoints*len(colours.series))
	p.draw = func(f plot.Frame, marks []mark) string {
		var rows, outside float64
		if !exact && (i.y == nil || i.aggregate == "sum") {
			marks = withZeros(marks, b.count)
		}
		for _, m := range marks {
			switch bin := int(m.n[1]); {
			case exact:
				colours.add(m.n[0], m.n[1], m.n[2])
			case bin < 0 || bin == b.count:
				outside += m.n[3]
				continue
			default:
				colours.add(m.n[0], b.start(bin), m.n[2])
			}
			rows += m.n[3]
		}
		if rows == 0 {
			return plot.Empty(f, "Only outliers have values.")
		}
		if !exact || rows > float64(len(marks)) {
			if f.Y = axis; per != "" {
				f.Y.Title += ", per " + per
			}
		}
		f.Note, f.Y.Log = t.caption(rows, colours.note, outliers(outside)), false
		return plot.Lines(f, colours.used())
	}
	return p
}

// withZeros adds to the marks of lines one for each bin in which a series has no rows.
func withZeros(marks []mark, bins int) (all []mark) {
	first := map[float64]int{} // by series, where its bins start
	for _, m := range marks {
		series, bin := m.n[0], int(m.n[1])
		if _, met := first[series]; !met {
			first[series] = len(all)
			for b := range bins {
				all = append(all, mark{n: [maxNumbers]float64{series, float64(b)}})
			}
		}
		if bin < 0 || bin == bins {
			all = append(all, m)
		} else {
			all[first[series]+bin] = m
		}
	}
	return all
}

func planScatter(i *idea, t *table) plan {
	colours := colouringBy(i.series)
	p := plan{title: i.y.label + " against " + i.x.label, numbers: 3}
	p.sql = fmt.Sprintf("SELECT '', * FROM (SELECT %s, %s AS x, %s AS y FROM src) WHERE x + y IS NOT NULL ORDER BY %s LIMIT %d",
		colours.sql, i.x.asNumber(), i.y.asNumber(), shuffled, maxDots)
	p.draw = func(f plot.Frame, marks []mark) string {
		var outside float64
		for _, m := range marks {
			if x, y := m.n[1], m.n[2]; x < i.x.from || x > i.x.to || y < i.y.from || y > i.y.to {
				outside++
			} else {
				colours.add(m.n[0], x, y)
			}
		}
		if f.Note = t.caption(float64(len(marks))-outside, colours.note, outliers(outside)); len(marks) == maxDots {
			f.Note = strings.Replace(f.Note, " of ", " sampled from ", 1)
		}
		if int(outside) == len(marks) {
			return plot.Empty(f, "Only outliers have values.")
		}
		return plot.Scatter(f, colours.used())
	}
	return p
}
