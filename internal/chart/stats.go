package chart

import (
	"math"
	"slices"
)

// The measures of a relation go from 0 to 1. They use ranks, so that outliers do not make or hide one, and are 0
// for what chance would often give: among hundreds of pairs of columns, some always look related.

// significant is how many standard deviations from chance a relation must be.
const significant = 3.5

// ranksOf gives equal values the mean of their ranks, and keeps NaN.
func ranksOf(values []float64) []float64 {
	sorted, ranks := slices.DeleteFunc(slices.Sorted(slices.Values(values)), math.IsNaN), slices.Clone(values)
	for i, v := range values {
		if !math.IsNaN(v) {
			first, _ := slices.BinarySearch(sorted, v)
			past, _ := slices.BinarySearch(sorted, math.Nextafter(v, math.Inf(1)))
			ranks[i] = float64(first+past) / 2 / float64(len(sorted))
		}
	}
	return ranks
}

// correlation is Pearson's, with its sign, of the rows that have both. Of ranks it is Spearman's.
func correlation(xs, ys []float64) float64 {
	var n, sx, sy, sxx, syy, sxy float64
	for i, x := range xs {
		if y := ys[i]; !math.IsNaN(x + y) {
			n, sx, sy, sxx, syy, sxy = n+1, sx+x, sy+y, sxx+x*x, syy+y*y, sxy+x*y
		}
	}
	spread := (n*sxx - sx*sx) * (n*syy - sy*sy)
	if n < 5 || spread < 1e-9 {
		return 0
	}
	r := min(max((n*sxy-sx*sy)/math.Sqrt(spread), -1), 1)
	if math.Abs(math.Atanh(r))*math.Sqrt(n-3) < significant { // Fisher's transformation
		return 0
	}
	return r
}

// beyondChance tests a χ² statistic, by the approximation of Wilson and Hilferty.
func beyondChance(chi2, freedom float64) bool {
	variance := 2 / (9 * freedom)
	return freedom > 0 && (math.Cbrt(chi2/freedom)-1+variance)/math.Sqrt(variance) > significant
}

// explained is the share of the variance of ranks that lies between groups, less what chance gives. Groups from count on are one.
func explained(groups []int, count int, ranks []float64) float64 {
	sizes, sums := make([]float64, count+1), make([]float64, count+1)
	var n, sum, squares, between, used float64
	for i, g := range groups {
		if y := ranks[i]; g >= 0 && !math.IsNaN(y) {
			sizes[min(g, count)]++
			sums[min(g, count)] += y
			n, sum, squares = n+1, sum+y, squares+y*y
		}
	}
	for g, size := range sizes {
		if size > 0 {
			between, used = between+sums[g]*sums[g]/size, used+1
		}
	}
	total := squares - sum*sum/n
	share := (between - sum*sum/n) / total
	if n <= used || total < 1e-9 || !beyondChance((n-1)*share, used-1) { // Kruskal and Wallis's test
		return 0
	}
	return min(max(1-(1-share)*(n-1)/(n-used), 0), 1)
}

// association is Cramér's V of two groupings. Groups from count on are one.
func association(xs, ys []int, count int) float64 {
	side := count + 1
	cells, rows, columns := make([]float64, side*side), make([]float64, side), make([]float64, side)
	var n, chi2 float64
	for i, x := range xs {
		if y := ys[i]; x >= 0 && y >= 0 {
			x, y = min(x, count), min(y, count)
			cells[y*side+x]++
			rows[y]++
			columns[x]++
			n++
		}
	}
	for i, seen := range cells {
		if expected := rows[i/side] * columns[i%side] / n; expected > 0 {
			chi2 += (seen - expected) * (seen - expected) / expected
		}
	}
	free := func(totals []float64) float64 {
		return float64(max(len(slices.DeleteFunc(totals, func(v float64) bool { return v == 0 }))-1, 0))
	}
	down, across := free(rows), free(columns)
	if !beyondChance(chi2, down*across) {
		return 0
	}
	return min(math.Sqrt((chi2-down*across)/n/min(down, across)), 1)
}

// stretches puts rows into so many groups of about one size, by their ranks.
func stretches(ranks []float64, count int) []int {
	groups := make([]int, len(ranks))
	for i, rank := range ranks {
		if groups[i] = -1; !math.IsNaN(rank) {
			groups[i] = int(rank * float64(count))
		}
	}
	return groups
}
