package chart_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/plot/plottest"
	"varve.example/varve/internal/wire"
)

const sales = `day,shop,item,price
2026-01-01,north,tea,1
2026-01-01,north,tea,2
2026-01-01,south,jam,3
2026-01-02,north,jam,6
2026-01-04,south,jam,5
2026-01-04,,tea,
`

func TestMarksHaveTheRightValues(t *testing.T) {
	x := start(t)
	x.Put("sales.csv", sales)
	for q, want := range map[wire.ChartRequest][]string{
		{Kind: "bar", X: "shop"}:                                               {"north: 3", "south: 2"},
		{Kind: "bar", X: "shop", Y: "price"}:                                   {"south: 4", "north: 3"},
		{Kind: "bar", X: "shop", Y: "price", Aggregate: "sum"}:                 {"north: 9", "south: 8"},
		{Kind: "histogram", X: "price"}:                                        {"1: 1", "2: 1", "3: 1", "5: 1", "6: 1"},
		{Kind: "histogram", X: "day"}:                                          {"day from 2026-01-01: 3", "day from 2026-01-02: 1", "day from 2026-01-04: 2"},
		{Kind: "line", X: "day"}:                                               {"2026-01-01: 3", "2026-01-02: 1", "2026-01-03: 0", "2026-01-04: 2"},
		{Kind: "line", X: "day", Y: "price", Aggregate: "max", Series: "item"}: {"jam · 2026-01-01: 3", "jam · 2026-01-02: 6", "jam · 2026-01-04: 5", "tea · 2026-01-01: 2"},
		{Kind: "scatter", X: "day", Y: "price"}:                                {"2026-01-01, 1", "2026-01-01, 2", "2026-01-01, 3", "2026-01-02, 6", "2026-01-04, 5"},
		{Kind: "box", X: "item", Y: "price"}:                                   {"jam: median 5; half are from 4 to 5.5", "tea: median 1.5; half are from 1.25 to 1.75"},
		{Kind: "heatmap", X: "shop", Y: "item"}:                                {"jam, north: 1", "tea, north: 2", "jam, south: 2", "tea, south: 0"},
	} {
		q.Path = "sales.csv"
		check.Equal(t, slices.Compact(x.best(q).Tips), want)
	}
}

func TestOutliersAreCountedAndSkewGetsALogScale(t *testing.T) {
	x := start(t)
	f := x.best(wire.ChartRequest{SQL: "SELECT if(i = 7, 1e9, i / 10) AS v FROM range(1000) t(i)"})
	check.Equal(t, f.Texts[1], "999 of 1,000 rows · mean 1,000,050 · 1 outlier not shown")
	f = x.best(wire.ChartRequest{SQL: "SELECT pow(10, i / 100) AS v FROM range(600) t(i)"})
	check.Equal(t, f.Texts[len(f.Texts)-1], "v (log scale)")
}

func TestAHistogramCountsEveryRowOnce(t *testing.T) {
	x := start(t)
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.OneOf(rapid.Float64Range(-1e3, 1e3), rapid.Float64Range(-1e280, 1e280)), 1, 11).Draw(t, "values")
		var texts []string
		for _, v := range values {
			texts = append(texts, strconv.FormatFloat(v, 'e', -1, 64))
		}
		found := check.Value(x.ask(wire.ChartRequest{SQL: "SELECT unnest([" + strings.Join(texts, ", ") + "]) AS v", Kind: wire.HistogramChart, X: "v"}))(t)
		rows := 0
		for _, tip := range plottest.Read(t, found.Charts[0].SVG).Tips {
			rows += check.Value(strconv.Atoi(tip[strings.LastIndex(tip, " ")+1:]))(t)
		}
		check.Equal(t, rows, len(values))
	})
}

// oddColumns is SQL for columns of the row i.
var oddColumns = []string{
	"i", "i % 3", "NULL", "NULL::DOUBLE", "7", "i % 2 = 0", "i * 1e-310", "-i * 1e306", "i * 1e280", "1e15 + i", "1 + i * 1e-15", "9223372036854775807 - i",
	"170141183460469231731687303715884105727 - i", "(i / 7)::DECIMAL(38, 30)", "pow(-2, i)", "pow(10, 3 * i - 150)", "(i / 3)::FLOAT",
	"['nan', 'inf', '-inf', '1', '2.5', NULL][i % 6 + 1]::DOUBLE", "'nan'::DOUBLE",
	"DATE '2020-02-27' + i::INT", "DATE '2020-01-01'", "['infinity', '-infinity', '0001-01-01', '9999-12-31', '5877641-01-01'][i % 5 + 1]::DATE",
	"TIMESTAMP '1969-12-31 23:59:59.99999' + to_microseconds(i)", "TIMESTAMP_NS '2026-01-01'", "TIMESTAMPTZ '2026-01-01' + to_hours(i * i)",
	"['infinity', '2026-01-01', '2026-01-02'][i % 3 + 1]::TIMESTAMPTZ", "TIME '12:00' + to_minutes(i % 4)", "to_days(i % 5)",
	"['2026-01', '2026-01 or so', '2026-02'][i % 3 + 1]", "['', ' ', chr(0), '(other)', '''', '\\', '<a>'][i % 7 + 1]", "repeat('é', 5000) || i % 2", "'v' || i",
	"md5(i::VARCHAR)::UUID", "'ab'::BLOB", "[i]", "{a: i}", "to_json(i)", "['a', 'b'][i % 2 + 1]::ENUM('a', 'b')",
}

func oddTable(t *rapid.T) string {
	column := rapid.SampledFrom(oddColumns)
	return fmt.Sprintf("SELECT %s AS a, %s AS b, %s AS c FROM range(%d) t(i)",
		column.Draw(t, "a"), column.Draw(t, "b"), column.Draw(t, "c"), rapid.SampledFrom([]int{100, 13, 2, 1}).Draw(t, "rows"))
}

// A refusal must be this package's own, and never one of the SQL that it writes.
func vetAnswer(t check.T, found wire.Charts, err error, mayRefuse bool) {
	t.Helper()
	if err != nil && mayRefuse && !strings.Contains(err.Error(), "cannot be drawn") {
		check.Kind(t, err, fault.Invalid, " needs ")
	} else if !mayRefuse {
		check.OK(t, err)
	}
	for _, c := range found.Charts {
		if f := plottest.Read(t, c.SVG); c.Score < 0 || c.Score > 1 || strings.Contains(f.Texts[1]+c.Reason, "NaN") {
			t.Fatalf("%s has the score %v, the reason %q and the caption %q", c.Title, c.Score, c.Reason, f.Texts[1])
		}
	}
}

func TestOddValuesAreDrawnOrRefused(t *testing.T) {
	x := start(t)
	rapid.Check(t, func(t *rapid.T) {
		q := wire.ChartRequest{SQL: oddTable(t), Limit: wire.MaxCharts}
		found, err := x.ask(q)
		vetAnswer(t, found, err, false)
		if q.Kind, q.X = rapid.SampledFrom(wire.ChartKinds).Draw(t, "kind"), "a"; q.Kind != wire.HistogramChart {
			q.Y = "b"
		}
		if q.Kind == wire.LineChart || q.Kind == wire.ScatterChart {
			q.Series = "c"
		}
		found, err = x.ask(q)
		vetAnswer(t, found, err, true)
	})
}

func TestUsersTextStaysText(t *testing.T) {
	x := start(t)
	const name, cell, path = `<a href="x">'; --`, `</text><script>&`, `it's "<b>".csv`
	long := strings.Repeat("n", 100_000)
	x.Put(path, `"`+strings.ReplaceAll(name, `"`, `""`)+`",`+long+"\n"+cell+",1\n"+cell+",4\nb,2\n")
	found := x.charts(wire.ChartRequest{Path: path, Kind: wire.BoxChart, X: name, Y: long})
	check.Equal(t, []any{found.Charts[0].Y, len(found.Charts[0].SVG) < 10_000, len(found.Charts[0].Reason) < 500}, []any{long, true, true})
	f := x.best(wire.ChartRequest{Path: path, Kind: wire.BarChart, X: name})
	check.Equal(t, f.Texts[:3], []string{"Rows by " + name, "3 rows", cell})
}
