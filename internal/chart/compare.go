package chart

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"varve.example/varve/internal/display"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/plot"
	"varve.example/varve/internal/wire"
)

const (
	// maxCompared is how many cells of each version are compared. A larger table is sampled.
	maxCompared = 20_000_000
	// maxLevels is how many of a column's commonest values are, and shownLevels how many of those are drawn.
	maxLevels, shownLevels = 200, 8
)

// shift is a column in two versions, the earlier first.
type shift struct {
	of [2]*column
	// bins is nil if it is compared as categories.
	bins *bins
	// shares has the share of each version's rows by value or by bin, and nulls that of those with neither.
	shares [2]map[string]float64
	nulls  [2]float64
}

// compare draws the columns whose distributions differ most between two versions.
func (r Repo) compare(ctx context.Context, after *table, q wire.ChartRequest) ([]wire.Chart, error) {
	before, err := r.open(ctx, q.Against, q)
	if err != nil {
		return nil, fault.About(err, "at %.200s", q.Against)
	}
	defer before.conn.Close()
	versions := [2]*table{before, after}
	shifts, err := pair(versions, q)
	if err != nil || len(shifts) == 0 {
		return nil, err
	}
	for side, t := range versions {
		var columns []*column
		for _, s := range shifts {
			if s.bins != nil {
				columns = append(columns, s.of[side])
			}
		}
		if err := t.sample(ctx, columns); err != nil {
			return nil, err
		}
	}
	for _, s := range shifts {
		if s.bins != nil {
			*s.bins = histogramBins(s.pooled())
		}
	}
	for side, t := range versions {
		if err := t.tally(ctx, shifts, side); err != nil {
			return nil, err
		}
	}
	var charts []wire.Chart
	for _, s := range shifts {
		if chart := s.draw(versions); chart.Score > 0 || q.X != "" {
			charts = append(charts, chart)
		}
	}
	slices.SortStableFunc(charts, func(a, b wire.Chart) int { return cmp.Compare(b.Score, a.Score) })
	return charts[:min(len(charts), q.Limit)], nil
}

// pair returns the columns to compare, and notes those that only one version has.
func pair(versions [2]*table, q wire.ChartRequest) (shifts []*shift, _ error) {
	before, after := versions[0], versions[1]
	asked, err := after.find(q.X)
	if err == nil {
		_, err = before.find(q.X)
	}
	if err != nil {
		return nil, err
	}
	for side, t := range versions {
		if t.rows == 0 {
			after.note("There are no rows at %s to compare.", t.ref)
			return nil, nil
		}
		lone := slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return versions[1-side].named(c.Name) != nil })
		if len(lone) > 0 {
			after.note("Only %s has %.400s.", t.ref, list(lone, func(_ int, c *column) string { return strconv.Quote(c.label) }))
		}
	}
	for _, c := range after.columns {
		old := before.named(c.Name)
		if old == nil || old.class == opaque || c.class == opaque || asked != nil && c != asked {
			continue
		}
		s, either := &shift{of: [2]*column{old, c}}, func(is func(*column) bool) bool { return is(old) || is(c) }
		continuous := c.isContinuous() && old.class == c.class
		if continuous && q.Kind != wire.BarChart && (q.Kind != "" || !old.isCategory() || !c.isCategory()) {
			s.bins = &bins{}
		}
		constant := old.Distinct <= 1 && c.Distinct <= 1
		switch {
		case s.bins == nil && q.Kind == wire.HistogramChart && asked != nil:
			return nil, invalid("a histogram needs numbers or times in both versions, and %.80q was %.80s and is %.80s", c.Name, old.Type, c.Type)
		case s.bins == nil && q.Kind == wire.HistogramChart:
		case asked == nil && old.class != c.class && old.present > 0 && c.present > 0:
			after.note("%.80q was %.80s and is %.80s.", c.Name, old.Type, c.Type)
		case asked != nil, constant, old.Nulls*after.rows != c.Nulls*before.rows && !either((*column).isID), either((*column).isCategory),
			s.bins != nil && (either((*column).isMeasure) || c.isTimeline() && !c.isCounter()):
			shifts = append(shifts, s)
		}
	}
	return shifts, nil
}

func (t *table) named(name string) *column {
	if at := slices.IndexFunc(t.columns, func(c *column) bool { return strings.EqualFold(c.Name, name) }); at >= 0 {
		return t.columns[at]
	}
	return nil
}

// pooled returns a column whose bins suit both versions.
func (s *shift) pooled() *column {
	old, both := s.of[0], *s.of[1]
	if math.IsNaN(both.lo) {
		return old
	} else if !math.IsNaN(old.lo) {
		both.from, both.to, both.whole = min(both.from, old.from), max(both.to, old.to), both.whole && old.whole
		both.log, both.Distinct = (both.log || old.log) && both.from > 1e-290, max(both.Distinct, old.Distinct)
	}
	return &both
}

// tally fills in one version's shares, with one statement.
func (t *table) tally(ctx context.Context, shifts []*shift, side int) error {
	cells := list(shifts, func(_ int, s *shift) string {
		if s.bins == nil {
			return s.of[side].asText()
		}
		return "CAST(" + s.bins.of(s.of[side].asNumber()) + " AS VARCHAR)"
	})
	out, err := t.run(ctx, fmt.Sprintf(`
		SELECT k, v, count(*) / sum(count(*)) OVER (PARTITION BY k)
		FROM (SELECT unnest(range(%d)) AS k, unnest([%s]) AS v FROM (SELECT * FROM src%s)) GROUP BY k, v
		QUALIFY v IS NULL OR row_number() OVER (PARTITION BY k ORDER BY count(*) DESC, v) <= %d`,
		len(shifts), cells, t.thinned(maxCompared/int64(len(shifts))), maxLevels))
	if err != nil {
		return err
	}
	for _, s := range shifts {
		s.shares[side] = map[string]float64{}
	}
	for _, r := range out.rows {
		if s := shifts[r.integer(0)]; r[1] == nil {
			s.nulls[side] = r.number(2)
		} else {
			s.shares[side][*r[1]] = r.number(2)
		}
	}
	return nil
}

// keys returns the bins, or the values whose shares have changed most.
func (s *shift) keys() []string {
	both := maps.Clone(s.shares[0])
	maps.Copy(both, s.shares[1])
	keys := slices.SortedFunc(maps.Keys(both), inOrder)
	if s.bins != nil {
		return keys
	}
	change := func(key string) float64 { return math.Abs(s.shares[1][key] - s.shares[0][key]) }
	slices.SortStableFunc(keys, func(a, b string) int { return cmp.Or(cmp.Compare(change(b), change(a)), cmp.Compare(both[b], both[a])) })
	keys = keys[:min(len(keys), shownLevels)]
	slices.SortFunc(keys, func(a, b string) int {
		if s.of[1].isContinuous() {
			return inOrder(a, b)
		}
		return cmp.Or(cmp.Compare(s.shares[1][b], s.shares[1][a]), strings.Compare(a, b))
	})
	return keys
}

// draw scores a column by the total variation distance: the share of the rows that would have to change for the bars to be equal.
func (s *shift) draw(versions [2]*table) wire.Chart {
	old, now, keys := s.of[0], s.of[1], s.keys()
	moved, rest := math.Abs(s.nulls[1]-s.nulls[0]), [2]float64{1 - s.nulls[0], 1 - s.nulls[1]}
	for _, key := range keys {
		moved += math.Abs(s.shares[1][key] - s.shares[0][key])
		rest[0], rest[1] = rest[0]-s.shares[0][key], rest[1]-s.shares[1][key]
	}
	moved = math.Round((moved+math.Abs(rest[1]-rest[0]))/2*1e9) / 1e9
	chart := wire.Chart{Kind: wire.BarChart, X: now.Name, Title: "Change in " + now.label, Score: moved}
	facts := []string{plot.Percent(moved) + " of the distribution moved"}
	if s.bins != nil && old.Mean != now.Mean && old.Mean != "" && now.Mean != "" {
		facts = append(facts, "mean "+old.Mean+" → "+now.Mean)
	}
	if from, to := plot.Percent(s.nulls[0]), plot.Percent(s.nulls[1]); from != to {
		facts = append(facts, "missing "+from+" → "+to)
	}
	chart.Reason = strings.Join(facts, "; ") + "."
	f := plot.Frame{Title: chart.Title, Note: strings.Join(facts, " · "), Y: plot.Axis{Title: "share of rows", Unit: plot.Shares}}
	series := []plot.Series{{Colour: plot.Grey}, {}}
	for side, t := range versions {
		series[side].Name = fmt.Sprintf("%s (%s)", display.ShortRef(t.ref), count(t.rows, "row"))
	}
	if s.bins != nil {
		chart.Kind, chart.SVG = wire.HistogramChart, s.histogram(f, series)
		return chart
	}
	var names []string
	add := func(name string, before, after float64) {
		if max(before, after) > slack {
			names, series[0].Y, series[1].Y = append(names, name), append(series[0].Y, max(before, 0)), append(series[1].Y, max(after, 0))
		}
	}
	for _, key := range keys {
		add(shown(key), s.shares[0][key], s.shares[1][key])
	}
	add(others, rest[0], rest[1])
	add(null, s.nulls[0], s.nulls[1])
	chart.SVG = plot.Bars(f, names, series)
	return chart
}

func (s *shift) histogram(f plot.Frame, series []plot.Series) string {
	var outside float64
	for side, shares := range s.shares {
		for bin := range s.bins.count {
			series[side].Y = append(series[side].Y, shares[strconv.Itoa(bin)])
		}
		outside += shares["-1"] + shares[strconv.Itoa(s.bins.count)]
	}
	if f.X = s.bins.axis; outside > 0 {
		f.Note += " · outliers not shown"
	}
	edges, names := s.bins.drawn()
	return plot.Histogram(f, edges, names, series)
}
