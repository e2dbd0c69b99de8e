package chart

import (
	"fmt"
	"math"

	"varve.example/varve/internal/plot"
)

// bins cut a column's range at round values. They are numbered from 0.
type bins struct {
	axis plot.Axis
	// A time falls into a period. A number falls into a step, of its logarithm if the axis says so.
	period plot.Period
	step   float64
	// first is how many periods or steps come before bin 0.
	first float64
	count int
}

// slack keeps 0.3 in the bin that starts there, although 0.3 / 0.1 is under 3.
const slack = 1e-9

// binsOf returns about so many, or fewer.
func binsOf(c *column, most float64) bins {
	b, from, to := bins{axis: c.axis()}, c.from, c.to
	if math.IsNaN(from + to) {
		from, to = 0, 0
	}
	var last float64
	switch {
	case c.class == times:
		finest := map[plot.Unit]float64{plot.Dates: plot.Day}[b.axis.Unit]
		b.period = plot.PeriodOf(max((to-from)/min(most, 1.1*float64(max(c.Distinct, 1))), finest))
		b.first, last = b.period.Index(from), b.period.Index(to)
	case b.axis.Log:
		from, to = math.Log10(from), math.Log10(to)
		b.step = plot.Step((to - from) / most)
	case c.whole && math.Abs(from) < 1e12:
		b.step = plot.Step(max((to-from)/most, 1))
	default:
		from, to = plot.Widened(from, to)
		b.step = plot.Step((to - from) / most)
	}
	if b.step > 0 {
		b.first, last = math.Floor(from/b.step+slack), math.Floor(to/b.step+slack)
	}
	b.count = int(last-b.first) + 1
	return b
}

// histogramBins has more of them for more rows.
func histogramBins(c *column) bins {
	most := min(max(4*math.Cbrt(float64(c.present)), 10), 50)
	if c.class == numbers && !c.whole { // narrower ones than the steps between values would make a comb
		most = min(most, max(float64(c.Distinct), 10))
	}
	return binsOf(c, most)
}

// of is SQL for the bin of a value. It is -1 or count for one that is outside them all.
func (b bins) of(value string) string {
	var index string
	switch {
	case b.period.Months > 0:
		index = fmt.Sprintf("(year(%s) * 12 + month(%[1]s) - 1) / %s", "make_timestamp(CAST(floor("+value+") AS BIGINT) * 1000000)", double(b.period.Months))
	case b.period.Seconds > 0:
		index = fmt.Sprintf("(%s - %d) / %s", value, plot.Monday, double(b.period.Seconds))
	case b.axis.Log:
		index = fmt.Sprintf("log10(greatest(%s, 1e-300)) / %s + %s", value, double(b.step), double(slack))
	default:
		index = fmt.Sprintf("%s / %s + %s", value, double(b.step), double(slack))
	}
	return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN CAST(least(greatest(floor(%s) - %s, -1), %d) AS INTEGER) END", value, index, double(b.first), b.count)
}

// start is the least value of a bin.
func (b bins) start(i int) float64 {
	index := b.first + float64(i)
	switch {
	case b.step == 0:
		return b.period.Start(index)
	case b.axis.Log:
		return math.Pow(10, index*b.step)
	}
	return index * b.step
}

// drawn returns the bins' edges, and a name for each.
func (b bins) drawn() (edges []float64, names []string) {
	single := b.step == 1 && !b.axis.Log && b.axis.Unit != plot.Numbers
	write := b.axis.Format
	if b.step > 0 && !b.axis.Log && b.axis.Unit != plot.Years {
		write = func(v float64) string { return plot.Stepped(v, b.step) }
	}
	for i := range b.count + 1 {
		edges, names = append(edges, b.start(i)), append(names, write(b.start(i)))
		switch {
		case single: // each stands over its number
			edges[i] -= 0.5
		case b.step == 0:
			names[i] = b.period.Name + " from " + names[i]
		default:
			names[i] += " to under " + write(b.start(i+1))
		}
	}
	return edges, names[:b.count]
}
