package chart_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/plot/plottest"
	"varve.example/varve/internal/wire"
)

func table(header string, rows int, row func(i int) string) string {
	lines := []string{header}
	for i := range rows {
		lines = append(lines, row(i))
	}
	return strings.Join(lines, "\n") + "\n"
}

func TestColumnsAreRankedByHowFarTheyMoved(t *testing.T) {
	x := start(t)
	x.Put("t.csv", table("id,same,tag,size,gaps,old,code", 200, func(i int) string {
		return fmt.Sprintf("%d,%d,%c,%d,%d,x,%d", i, i%50, "ab"[i%2], i%100, i%10, i%7)
	}))
	x.commit()
	x.Put("t.csv", table("id,same,tag,size,gaps,code", 400, func(i int) string {
		gaps := fmt.Sprint(i % 10)
		if i < 40 {
			gaps = ""
		}
		return fmt.Sprintf("%d,%d,%c,%d,%s,c%d", i+1000, i%50, "aaab"[i%4], i%100+50, gaps, i%7)
	}))
	found := x.charts(wire.ChartRequest{Path: "t.csv", Against: "main@"})
	check.Equal(t, named(found), []string{"histogram size", "bar tag", "histogram gaps"})
	for i, want := range []string{"50% of the distribution moved; mean 49.5 → 99.5.", "25% of the distribution moved.", "10% of the distribution moved; missing 0% → 10%."} {
		check.Equal(t, found.Charts[i].Reason, want)
	}
	check.Equal(t, found.Notes, []string{`Only main@ has "old".`, `"code" was BIGINT and is VARCHAR.`})
	check.Equal(t, plottest.Read(t, found.Charts[1].SVG).Tips, []string{
		"main@ (200 rows) · a: 50%", "main@ (200 rows) · b: 50%", "main (400 rows) · a: 75%", "main (400 rows) · b: 25%",
	})
	check.Equal(t, strings.Contains(found.Charts[1].SVG, `class="f5"`), true)

	check.Equal(t, x.charts(wire.ChartRequest{Path: "t.csv", Against: "main"}).Charts, []wire.Chart{})
	check.Equal(t, x.charts(wire.ChartRequest{Path: "t.csv", Against: "main@", X: "same"}).Charts[0].Score, 0)
	check.Equal(t, named(x.charts(wire.ChartRequest{SQL: "SELECT size FROM t", Against: "main@"})), []string{"histogram size"})

	_, err := x.ask(wire.ChartRequest{Path: "t.csv", Against: "main~1"})
	check.Kind(t, err, fault.NotFound, "at main~1", "t.csv")
	x.Put("t.csv", "id,same,tag,size,gaps,old,code\n")
	check.Equal(t, x.charts(wire.ChartRequest{Path: "t.csv", Against: "main@"}).Notes, []string{"There are no rows at main to compare."})
}

func TestOddValuesAreCompared(t *testing.T) {
	x := start(t)
	x.Put("from.csv", "lo,hi\n0,13\n")
	x.commit()
	x.Put("from.csv", "lo,hi\n5,100\n")
	rapid.Check(t, func(t *rapid.T) {
		columns, _, _ := strings.Cut(oddTable(t), " FROM range")
		q := wire.ChartRequest{SQL: columns + " FROM (SELECT unnest(range(lo, hi)) AS i FROM 'from.csv')", Against: "main@", X: rapid.SampledFrom([]string{"", "a"}).Draw(t, "x")}
		found, err := x.ask(q)
		vetAnswer(t, found, err, q.X != "")
	})
}
