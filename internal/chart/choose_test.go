package chart_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
)

func TestTheBestChartSuitsTheData(t *testing.T) {
	x := start(t)
	a, b, c := noise("a"), noise("b"), noise("c")
	for columns, want := range map[string]string{
		"i AS id, " + a + " AS size":                                                            "histogram size",
		"i AS id, ['a', 'a', 'b', 'c'][i % 4 + 1] AS tag":                                       "bar tag",
		c + " AS other, " + a + " AS cause, " + a + " + " + b + " / 2 AS effect":                "scatter cause effect",
		"DATE '2020-01-01' + i::INT AS day, " + a + " AS other, i + 900 * " + b + " AS total":   "line day total",
		"'g' || i % 3 AS grp, " + a + " AS other, i % 3 + 2 * " + b + " AS size":                "box grp size",
		"'g' || i % 3 AS p, 'h' || (i % 3 + (" + a + " < 0.1)::INT) AS q":                       "heatmap p q",
		"2000 + i // 100 AS year, 'g' || i % 2 AS grp, i // 100 + 9 * (i % 2) + " + a + " AS v": "line year v grp",
	} {
		check.Equal(t, []string{columns, named(x.charts(wire.ChartRequest{SQL: "SELECT " + columns + " FROM range(3000) t(i)"}))[0]}, []string{columns, want})
	}
	for sql, want := range map[string]string{
		"FROM (VALUES ('Oslo', 7), ('Lima', 3), ('Pune', 4)) t(city, n)":                                         "bar city n",
		"SELECT strftime(DATE '2020-01-01' + to_months(i), '%Y-%m') AS month, " + a + " AS v FROM range(9) t(i)": "line month v",
	} {
		check.Equal(t, named(x.charts(wire.ChartRequest{SQL: sql}))[0], want)
	}
}

func TestChanceMakesNoRelation(t *testing.T) {
	var columns []string
	for n := range 12 {
		columns = append(columns, fmt.Sprintf("%s AS v%d, 'g' || floor(3 * %s) AS g%[2]d", noise(fmt.Sprint("v", n)), n, noise(fmt.Sprint("g", n))))
	}
	found := start(t).charts(wire.ChartRequest{SQL: "SELECT " + strings.Join(columns, ", ") + " FROM range(200) t(i)", Limit: wire.MaxCharts})
	check.Equal(t, len(found.Charts), wire.MaxCharts)
	check.Equal(t, slices.ContainsFunc(found.Charts, func(c wire.Chart) bool { return c.Y != "" }), false)
}

func TestEventsAreNoSeries(t *testing.T) {
	sql := fmt.Sprintf("SELECT TIMESTAMP '2020-01-01' + to_seconds(1e7 * %s) AS opened, %s AS size FROM range(40) t(i)", noise("a"), noise("b"))
	check.Equal(t, named(start(t).charts(wire.ChartRequest{SQL: sql})), []string{"histogram size"})
}

func TestAChartCanBeAskedForAgain(t *testing.T) {
	x := start(t)
	sql := fmt.Sprintf("SELECT DATE '2020-01-01' + (i // 20)::INT AS day, 'g' || i %% 3 AS grp, %s + i %% 3 AS p, %[1]s + i / 900 AS q FROM range(3000) t(i)", noise("a"))
	found := x.charts(wire.ChartRequest{SQL: sql, Limit: wire.MaxCharts})
	check.Equal(t, len(found.Charts) > 4, true)
	check.Equal(t, slices.IsSortedFunc(found.Charts, func(a, b wire.Chart) int { return int((b.Score - a.Score) * 1e6) }), true)
	for _, c := range found.Charts {
		again := x.charts(wire.ChartRequest{SQL: sql, Kind: c.Kind, X: strings.ToUpper(c.X), Y: c.Y, Series: c.Series})
		check.Equal(t, again.Charts[0].SVG, c.SVG)
	}
}

func TestNothingToShowIsNoError(t *testing.T) {
	x := start(t)
	x.Put("empty.csv", "a,b\n")
	for _, q := range []wire.ChartRequest{
		{Path: "empty.csv"}, {Path: "empty.csv", Kind: wire.BarChart, X: "a"},
		{SQL: "SELECT NULL AS a, NULL::DOUBLE AS b, 7 AS c, 'x' AS d, [i] AS e, 'nan'::DOUBLE AS f FROM range(50) t(i)"},
	} {
		check.Equal(t, x.charts(q).Charts, []wire.Chart{})
	}
	f := x.best(wire.ChartRequest{SQL: "SELECT unnest(['nan', 'inf', NULL])::DOUBLE AS v", Kind: wire.HistogramChart, X: "v"})
	check.Equal(t, f.Texts, []string{"Distribution of v", "No row has values that can be drawn."})
}

func TestARefusalNamesItsCause(t *testing.T) {
	x := start(t)
	const sql = "SELECT i % 7 * 1.5 AS n, 'g' || i % 2 AS word, [i] AS list FROM range(30) t(i)"
	for want, q := range map[string]wire.ChartRequest{
		`"pie" is no kind`:                         {Kind: "pie"},
		`"median" is no aggregate`:                 {Aggregate: "median"},
		"1 to 24 charts":                           {Limit: 25},
		`no column "nn" at main; there are "n", `:  {X: "nn"},
		`"list" is a BIGINT[], which cannot`:       {X: "list"},
		`numbers or times as x, and "word" is VAR`: {Kind: wire.HistogramChart, X: "word"},
		`numbers as y, and "word" is VARCHAR`:      {Kind: wire.BoxChart, Y: "word"},
		"leave y out":                              {Kind: wire.HistogramChart, Y: "n"},
		"the same column":                          {Kind: wire.ScatterChart, X: "n", Y: "n"},
		"no columns suit a scatter chart":          {Kind: wire.ScatterChart},
		"only a line or a scatter chart has":       {Kind: wire.BarChart, Series: "word"},
		"one column at a time":                     {Against: "main", Y: "n"},
		"either a table's path or a query":         {Path: "t.csv"},
	} {
		q.SQL = sql
		_, err := x.ask(q)
		check.Kind(t, err, fault.Invalid, want)
	}
	_, err := x.ask(wire.ChartRequest{Path: "absent.csv"})
	check.Kind(t, err, fault.NotFound, "absent.csv")
	_, err = x.ask(wire.ChartRequest{SQL: "SELECT 1,\n  nope FROM range(3)"})
	check.Kind(t, err, fault.Invalid, "nope", "line 2, column 3")
}
