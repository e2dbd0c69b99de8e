package chart

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"time"

	"varve.example/varve/internal/plot"
	"varve.example/varve/internal/wire"
)

const (
	// maxColumns is how many are summarized.
	maxColumns = 500
	// maxTallied is how many cells are counted by value. A larger table is sampled for that.
	maxTallied = 2_000_000
)

// describe finds the table's size and its columns.
func (t *table) describe(ctx context.Context) error {
	out, err := t.run(ctx, `SELECT * FROM (SELECT count(*) AS "rows of the source" FROM src) LEFT JOIN (SELECT * FROM src LIMIT 0) ON true`)
	if err != nil {
		return err
	}
	t.rows, t.width = out.rows[0].integer(0), len(out.columns)-1
	if t.width > maxColumns {
		t.note("Only the first %d of %d columns are looked at.", maxColumns, t.width)
	}
	for i, c := range out.columns[1:][:min(t.width, maxColumns)] {
		t.columns = append(t.columns, newColumn(i, c))
	}
	return nil
}

// profile fills in the columns' summaries.
func (t *table) profile(ctx context.Context) error {
	if t.rows == 0 {
		return nil
	}
	thinned := t.thinned(maxTallied / int64(len(t.columns)))
	t.estimated = thinned != ""
	out, err := t.run(ctx, fmt.Sprintf(`
		SELECT present, guess, first, last, lo, hi, mean, whole, kinds, once, most, tallied, left(top, %d)
		FROM (SELECT unnest([%s], recursive := true) FROM src) totals
		LEFT JOIN (
			SELECT k, count(*) AS kinds, count_if(n = 1) AS once, max(n) AS most, sum(n) AS tallied, (min((-n, v)) FILTER (n > 1))[2] AS top
			FROM (
				SELECT k, v, count(*) AS n
				FROM (SELECT unnest(range(%d)) AS k, unnest([%s]) AS v FROM (SELECT * FROM src%s))
				WHERE v IS NOT NULL GROUP BY k, v
			) GROUP BY k
		) tallies USING (k) ORDER BY k`,
		maxText, list(t.columns, t.totals), len(t.columns), list(t.columns, tallied), thinned))
	if err != nil {
		return err
	}
	for i, r := range out.rows {
		t.columns[i].read(r, t)
	}
	return nil
}

// totals is SQL for what one pass over all rows tells of a column, in constant memory.
func (t *table) totals(k int, c *column) string {
	guess, ends, amounts := "0", "first: '', last: ''", "lo: NULL, hi: NULL, mean: NULL, whole: NULL"
	if t.estimated {
		guess = "approx_count_distinct(" + c.sql() + ")"
	}
	if value := c.sql(); c.class != opaque {
		if c.Type == "DOUBLE" || c.Type == "FLOAT" {
			value = fmt.Sprintf("CASE WHEN NOT isnan(%s) THEN %[1]s END", value)
		}
		ends = fmt.Sprintf("first: left(CAST(min(%s) AS VARCHAR), %d), last: left(CAST(max(%[1]s) AS VARCHAR), %[2]d)", value, maxText)
	}
	if c.isContinuous() {
		amounts = fmt.Sprintf("lo: min(%s), hi: max(%[1]s), mean: avg(%[1]s), whole: bool_and(%[1]s = floor(%[1]s))", c.asNumber())
	}
	return fmt.Sprintf("{k: %d, present: count(%s), guess: %s, %s, %s}", k, c.sql(), guess, ends, amounts)
}

// tallied is SQL for the text by which a column's values are counted.
func tallied(_ int, c *column) string {
	if c.class == opaque {
		return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN CAST(hash(%[1]s) AS VARCHAR) END", c.sql())
	}
	return "CAST(" + c.sql() + " AS VARCHAR)"
}

var padding = regexp.MustCompile(`(\.\d*[1-9])0+$|\.0+$`)

func (c *column) read(r row, t *table) {
	c.present, c.Min, c.Max = r.integer(0), r.text(2), r.text(3)
	c.lo, c.hi, c.mean, c.whole = r.number(4), r.number(5), r.number(6), r.text(7) == "true"
	c.Nulls, c.Distinct = t.rows-c.present, r.integer(8)
	if once := r.integer(9); t.estimated && (once > 0 || c.Distinct == 0) { // or else the sample is likely to have met every value
		c.Distinct = min(max(c.Distinct, r.integer(1)), c.present)
		if once == r.integer(11) && r.number(1) > 0.6*float64(c.present) {
			c.Distinct = c.present
		}
	}
	if r.integer(10) > 1 && c.class != opaque {
		c.Top, c.commonest = r.text(12), r.number(10)/r.number(11)
	}
	if c.class == numbers {
		for _, text := range []*string{&c.Min, &c.Max, &c.Top} {
			*text = padding.ReplaceAllString(*text, "$1")
		}
		if !math.IsNaN(c.mean) {
			c.Mean = plot.Number(c.mean)
		}
	}
	first, firstErr := time.Parse("2006-01", c.Min)
	last, lastErr := time.Parse("2006-01", c.Max)
	if c.Type == "VARCHAR" && firstErr == nil && lastErr == nil { // as strftime gives months
		c.class, c.lo, c.hi = times, float64(first.Unix()), float64(last.Unix())
	}
}

func (t *table) summary(charts []wire.Chart) *wire.Charts {
	out := &wire.Charts{Rows: t.rows, Estimated: t.estimated, Charts: append([]wire.Chart{}, charts...), Notes: append([]string{}, t.notes...)}
	for _, c := range t.columns {
		out.Columns = append(out.Columns, c.ColumnSummary)
	}
	return out
}
