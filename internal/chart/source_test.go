package chart_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/clienttest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
)

func (x fixture) summary(path, sql string) wire.Charts {
	x.t.Helper()
	return check.Value(x.Direct.Summary(x.t.Context(), clienttest.Main(path), sql))(x.t)
}

func TestSummary(t *testing.T) {
	x := start(t)
	x.Put("sales.csv", sales)
	check.Equal(t, x.summary("sales", ""), wire.Charts{Rows: 6, Charts: []wire.Chart{}, Notes: []string{}, Columns: []wire.ColumnSummary{
		{Name: "day", Type: "DATE", Distinct: 3, Min: "2026-01-01", Max: "2026-01-04", Top: "2026-01-01"},
		{Name: "shop", Type: "VARCHAR", Nulls: 1, Distinct: 2, Min: "north", Max: "south", Top: "north"},
		{Name: "item", Type: "VARCHAR", Distinct: 2, Min: "jam", Max: "tea", Top: "jam"},
		{Name: "price", Type: "BIGINT", Nulls: 1, Distinct: 5, Min: "1", Max: "6", Mean: "3.4"},
	}})
	check.Equal(t, x.summary("", "SELECT unnest(['nan', 'inf', '1', '2'])::DOUBLE AS v, NULL::INT AS w, [1] AS l").Columns, []wire.ColumnSummary{
		{Name: "v", Type: "DOUBLE", Distinct: 4, Min: "1", Max: "inf", Mean: "1.5"},
		{Name: "w", Type: "INTEGER", Nulls: 4},
		{Name: "l", Type: "INTEGER[]", Distinct: 1},
	})
}

func TestALargeTableIsSampledAndSaysSo(t *testing.T) {
	found := start(t).summary("", "SELECT i, least(i % 10, 4) AS few, i % 50000 AS many FROM range(700000) t(i)")
	check.Equal(t, []any{found.Estimated, found.Rows, found.Columns[0].Distinct, found.Columns[0].Max}, []any{true, int64(700000), int64(700000), "699999"})
	check.Equal(t, found.Columns[1], wire.ColumnSummary{Name: "few", Type: "BIGINT", Distinct: 5, Min: "0", Max: "4", Mean: "3", Top: "4"})
	check.Equal(t, math.Abs(float64(found.Columns[2].Distinct)/50000-1) < 0.25, true)
}

func TestAWideTableSaysWhatIsLeftOut(t *testing.T) {
	var columns []string
	for n := range 510 {
		columns = append(columns, fmt.Sprintf("i * i / %d AS v%[1]d", n+2))
	}
	found := start(t).charts(wire.ChartRequest{SQL: "SELECT " + strings.Join(columns, ", ") + " FROM range(30) t(i)"})
	check.Equal(t, []int{len(found.Columns), len(found.Charts)}, []int{500, wire.DefaultCharts})
	check.Equal(t, found.Notes, []string{
		"Only the first 500 of 510 columns are looked at.", "Charts are chosen from the first 40 columns that can be drawn; name any other to see it.",
	})
}

func TestAnyQueryThatReadsWillDo(t *testing.T) {
	x := start(t)
	x.Put("src.csv", sales)
	x.commit()
	for sql, rows := range map[string]int64{
		"SELECT * FROM src; -- the name that the rows have inside":           6,
		"WITH src AS (SELECT 1 AS c1, 2 AS c0) FROM src":                     1,
		"(SELECT price, price FROM src ORDER BY day LIMIT 2)":                2,
		"PIVOT src ON item IN ('tea', 'jam') USING sum(price) GROUP BY shop": 3,
		"PIVOT src ON item USING sum(price) GROUP BY shop":                   3,
		"SUMMARIZE src":              4,
		"VALUES (1), (2)":            2,
		"SELECT * FROM history(src)": 6,
		"SELECT * FROM log()":        2,
	} {
		check.Equal(t, []any{sql, x.charts(wire.ChartRequest{SQL: sql}).Rows}, []any{sql, rows})
	}
}

func TestAQueryNeverWrites(t *testing.T) {
	x := start(t)
	x.Put("sales.csv", sales)
	x.commit()
	before := x.Audited("rest")
	for _, sql := range []string{
		"DELETE FROM sales", "DELETE FROM sales RETURNING *", "DROP TABLE sales", "CREATE TABLE t AS SELECT 1 AS a", "CALL varve_branch('b')",
		"WITH w AS (SELECT 1) DELETE FROM sales RETURNING *", "WITH w AS (DELETE FROM sales RETURNING *) FROM w", "FROM (DELETE FROM sales RETURNING *)",
		"SELECT 1; DELETE FROM sales", "SELECT 1)) DELETE FROM sales WHERE 1 IN ((SELECT 1", "SELECT varve_branch('b')", "FROM dolt_branch('b')",
		"SELECT 1 AS a INTO t", "COMMIT", "SELECT ?", " ",
	} {
		if _, err := x.ask(wire.ChartRequest{SQL: sql}); err == nil || fault.KindOf(err) == fault.Internal {
			t.Errorf("%s gave %v", sql, err)
		}
	}
	check.Equal(t, x.Audited("rest"), before)
	check.Equal(t, x.Get("sales.csv"), sales)
}
