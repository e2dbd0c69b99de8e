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
)

// sampleRows is how many rows decide the ranking, the scales and which categories are shown.
const sampleRows = 2000

// observed is what the sample shows of a column. Its lists by row are in one order for all columns.
type observed struct {
	// values and ranks have NaN for a row without a number. Ranks go from 0 to 1.
	values, ranks []float64
	// levels has the different values as text, the commonest first, and level each row's place in that, or -1.
	levels []string
	level  []int
	// from and to leave out values so far from the rest that they would squeeze those into a corner.
	from, to float64
	// log is set if they span so many powers of ten that the same would happen without outliers.
	log bool
	// even is set if most of the steps from each to the next are of about one size.
	even bool
}

func (t *table) sample(ctx context.Context, columns []*column) error {
	if len(columns) == 0 || t.rows == 0 {
		return nil
	}
	cells := list(columns, func(_ int, c *column) string { return c.asText() + ", " + c.asNumber() })
	out, err := t.run(ctx, fmt.Sprintf("SELECT %s FROM (SELECT %s FROM src ORDER BY %s LIMIT %d)",
		cells, list(columns, func(_ int, c *column) string { return c.sql() }), shuffled, sampleRows))
	if err != nil {
		return err
	}
	for i, c := range columns {
		c.observeLevels(out.rows, 2*i)
		c.observeValues(out.rows, 2*i+1)
	}
	return nil
}

func (c *column) observeLevels(rows []row, at int) {
	counts := map[string]int{}
	for _, r := range rows {
		if r[at] != nil {
			counts[*r[at]]++
		}
	}
	c.levels = slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
	places := map[string]int{}
	for i, text := range c.levels {
		places[text] = i
	}
	c.level = make([]int, len(rows))
	for i, r := range rows {
		if c.level[i] = -1; r[at] != nil {
			c.level[i] = places[*r[at]]
		}
	}
}

func (c *column) observeValues(rows []row, at int) {
	for _, r := range rows {
		c.values = append(c.values, r.number(at))
	}
	c.ranks = ranksOf(c.values)
	sorted := slices.DeleteFunc(slices.Sorted(slices.Values(c.values)), math.IsNaN)
	c.from, c.to, c.even = c.lo, c.hi, isEven(sorted)
	n := len(sorted)
	if n < 12 {
		return
	}
	tail := max(n/100, 1)
	low, median, high := sorted[tail], sorted[n/2], sorted[n-1-tail]
	if c.log = c.class == numbers && c.lo > 1e-290 && high > 12*median && high > 100*low; c.log || low == high {
		return
	}
	spread := high - low
	if c.lo < low-spread {
		first, _ := slices.BinarySearch(sorted, low-spread/2)
		c.from = sorted[first]
	}
	if c.hi > high+spread {
		past, _ := slices.BinarySearch(sorted, math.Nextafter(high+spread/2, math.Inf(1)))
		c.to = sorted[past-1]
	}
}

// isEven allows for months of different lengths, and for weekends.
func isEven(sorted []float64) bool {
	var steps []float64
	for i := 1; i < len(sorted); i++ {
		if step := sorted[i] - sorted[i-1]; step > 0 {
			steps = append(steps, step)
		}
	}
	slices.Sort(steps)
	return len(steps) > 0 && steps[len(steps)*2/3] <= 1.2*steps[len(steps)/8]
}

// top returns the commonest values, at most so many. Numbers and times are then in their own order.
func (c *column) top(count int) []string {
	top := slices.Clone(c.levels[:min(len(c.levels), count)])
	if c.isContinuous() {
		slices.SortFunc(top, inOrder)
	}
	return top
}

// inOrder compares two numbers, or two times, that are given as text.
func inOrder(a, b string) int {
	x, _ := strconv.ParseFloat(a, 64) // 0 for a time
	y, _ := strconv.ParseFloat(b, 64)
	return cmp.Or(cmp.Compare(x, y), strings.Compare(a, b))
}
