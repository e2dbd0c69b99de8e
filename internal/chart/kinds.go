package chart

import (
	"fmt"
	"math"

	"varve.example/varve/internal/plot"
	"varve.example/varve/internal/wire"
)

// kind is a kind of chart.
type kind struct {
	name, noun string
	x, y       role
	// counts is set if it counts rows when it has no y, and the others if it takes series and an aggregate.
	counts, coloured, aggregates bool
	// rate returns a score, and the reason for it.
	rate func(*idea) (float64, string)
	plan func(*idea, *table) plan
}

// role is what a kind needs of x or of y. It takes a column that was asked for, and picks one that suits it.
type role struct {
	what         string
	takes, suits func(*column) bool
}

var (
	anyColumn = func(*column) bool { return true }
	measure   = role{"numbers", func(c *column) bool { return c.class == numbers }, (*column).isMeasure}
	category  = role{"categories", anyColumn, (*column).isCategory}
)

func continuous(suits func(*column) bool) role {
	return role{"numbers or times", (*column).isContinuous, suits}
}

var kinds = []*kind{
	{
		name: wire.HistogramChart, noun: "histogram", counts: true, rate: rateHistogram, plan: planHistogram,
		x: continuous(func(c *column) bool { return c.isMeasure() || c.isTimeline() && !c.isCounter() }),
	},
	{
		name: wire.BarChart, noun: "bar chart", counts: true, aggregates: true, rate: rateBars, plan: planBars,
		x: role{"categories", anyColumn, func(c *column) bool { return c.isCategory() || c.isLabel() }}, y: measure,
	},
	{
		name: wire.LineChart, noun: "line chart", counts: true, coloured: true, aggregates: true, rate: rateLines, plan: planLines,
		x: continuous((*column).isTimeline), y: measure,
	},
	{name: wire.ScatterChart, noun: "scatter chart", coloured: true, rate: rateScatter, plan: planScatter, x: continuous((*column).isMeasure), y: measure},
	{name: wire.BoxChart, noun: "box chart", rate: rateBoxes, plan: planBoxes, x: category, y: measure},
	{name: wire.HeatmapChart, noun: "heatmap", rate: rateHeatmap, plan: planHeatmap, x: category, y: category},
}

// related scores a relation of some strength. A strong one beats any chart of a single column.
func related(strength float64) float64 {
	switch {
	case strength < 0.25:
		return 0.2 + strength/4
	case strength > 0.995: // one column is likely to be worked out from the other
		return 0.45
	}
	return 0.35 + 0.55*strength
}

// filled is the share of the rows that have a value.
func (c *column) filled() float64 { return float64(c.present) / float64(c.present+c.Nulls) }

func rateHistogram(i *idea) (float64, string) {
	x := i.x
	score, reason := 0.4+0.2*x.filled()*(1-x.commonest), fmt.Sprintf("Its values go from %s to %s.", x.Min, x.Max)
	if x.present < 20 || x.isCategory() || x.class == times && x.isUnique() && x.present < 500 || x.isYear() && x.isUnique() {
		score /= 2.1
	}
	return score, reason
}

func rateBars(i *idea) (float64, string) {
	x := i.x
	switch {
	case i.y == nil && x.isUnique():
		return 0.01, "No value repeats."
	case i.y == nil:
		score := 0.42 + 0.1*x.filled() + 0.2*min(x.commonest-1/float64(x.Distinct), 0.5)
		if !x.isCategory() || x.commonest*float64(x.Distinct) < 1.001 { // all are as common
			score /= 2.1
		} else if x.commonest < 0.02 {
			score -= 0.15
		}
		return score, fmt.Sprintf("The commonest of %s is in %s of the rows that have one.", count(x.Distinct, "value"), plot.Percent(x.commonest))
	case x.isUnique() && !x.isContinuous() && x.Distinct <= 60:
		return 0.85 - 0.1*float64(x.index)/float64(x.index+1), fmt.Sprintf("Each %s has one row.", x.label)
	case x.isUnique() && !x.isContinuous() && !x.isID():
		return 0.42, fmt.Sprintf("Each %s has one row, and these have the most.", x.label)
	case x.isCategory() && x.present < 8*x.Distinct && x.Distinct <= 60: // too few rows for boxes
		return 0.6, fmt.Sprintf("Each %s has a few rows.", x.label)
	}
	score, reason := rateGroups(i)
	return score * 0.32, reason
}

func rateGroups(i *idea) (float64, string) {
	share := explained(i.x.level, plot.MaxRows, i.y.ranks)
	if share == 0 {
		return related(0), fmt.Sprintf("%s differs little by %s.", i.y.label, i.x.label)
	}
	return related(math.Sqrt(share)), fmt.Sprintf("%s accounts for %s of the variation in %s.", i.x.label, plot.Percent(share), i.y.label)
}

func rateBoxes(i *idea) (float64, string) {
	score, reason := rateGroups(i)
	if i.x.present < 8*i.x.Distinct || i.y.Distinct <= 5 || i.x.isContinuous() && i.x.Distinct > plot.MaxRows {
		score *= 0.2
	}
	return score, reason
}

func rateLines(i *idea) (float64, string) {
	x := i.x
	if i.y == nil {
		return 0.15, fmt.Sprintf("The rows go from %s to %s.", x.Min, x.Max)
	}
	groups := min(max(len(x.ranks)/8, 2), 48)
	trend, share := correlation(x.ranks, i.y.ranks), explained(stretches(x.ranks, groups), groups, i.y.ranks)
	score, reason := 0.45+0.5*max(math.Abs(trend), math.Sqrt(share)), "%s shows no clear pattern along %s."
	switch {
	case trend >= 0.3 && trend*trend > share/2:
		reason = "%s rises with %s."
	case trend <= -0.3 && trend*trend > share/2:
		reason = "%s falls with %s."
	case share >= 0.05:
		reason = "%s goes up and down with %s."
	case x.isSeries() || x.even && x.Distinct > 2 && x.present <= (plot.Grey+1)*x.Distinct && x.commonest*float64(x.Distinct) < 1.001:
		reason = "%s has a value for each %s."
	default:
		score = 0.29
	}
	if x.isSeries() {
		score = max(score, 0.88)
	}
	if !x.isTimeline() {
		score *= 0.6
	}
	return score, fmt.Sprintf(reason, i.y.label, x.label)
}

func rateScatter(i *idea) (float64, string) {
	r := correlation(i.x.ranks, i.y.ranks)
	score, reason := related(math.Abs(r)), fmt.Sprintf("%s shows no clear trend with %s.", i.y.label, i.x.label)
	if r != 0 {
		reason = fmt.Sprintf("%s %s with %s: their rank correlation is %.2f.", i.y.label, map[bool]string{true: "rises", false: "falls"}[r > 0], i.x.label, r)
	}
	if min(i.x.Distinct, i.y.Distinct) <= 5 || i.x.class == times { // stripes, or better as a line
		score *= 0.3
	}
	if i.x.index > i.y.index { // causes tend to come first
		score -= 0.001
	}
	return score, reason
}

func rateHeatmap(i *idea) (float64, string) {
	v := association(i.x.level, i.y.level, plot.MaxColumns)
	score, reason := related(v)*0.9, fmt.Sprintf("%s and %s show no clear association.", i.x.label, i.y.label)
	if v > 0 {
		reason = fmt.Sprintf("%s and %s go together: Cramér's V is %.2f.", i.x.label, i.y.label, v)
	}
	if i.x.Distinct > 2*plot.MaxColumns || i.y.Distinct > 2*plot.MaxRows {
		score *= 0.3
	}
	if i.x.Distinct > i.y.Distinct { // rows have more room than columns
		score -= 0.001
	}
	return score, reason
}
