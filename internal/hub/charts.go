package hub

import (
	"html/template"
	"strings"

	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/wire"
)

func showColumns(v *visit) (any, error) {
	v.Title = "Columns of " + v.Path
	summary, err := v.repo.Summarize(v.ctx, v.Ref, wire.ChartRequest{Path: v.Path})
	if err != nil {
		return nil, err
	}
	found, isKey := &keyFinder{}, map[string]bool{}
	_, err = v.repo.Query(v.ctx, v.Ref, "DESCRIBE "+sqltext.Literal(v.Path), found)
	for _, column := range found.key {
		isKey[column] = true
	}
	return struct {
		*wire.Charts
		IsKey map[string]bool
	}{summary, isKey}, err
}

type gallery struct {
	*wire.Charts
	Kinds, Aggregates []string
}

// Drawing returns a chart's SVG, in which package plot has escaped all text.
func (*gallery) Drawing(c wire.Chart) template.HTML { return template.HTML(c.SVG) }

// showCharts draws a table, or the result of the query in "q".
func showCharts(v *visit) (any, error) {
	const underResult = 2 // charts
	q := wire.ChartRequest{
		Path: v.Path, SQL: v.Param("q"), Against: strings.TrimSpace(v.Param("against")),
		Kind: v.Param("kind"), X: v.Param("x"), Y: v.Param("y"), Series: v.Param("series"), Aggregate: v.Param("aggregate"),
	}
	if v.Title = "Charts of " + v.Path; q.SQL != "" {
		v.Title, v.Tab = "Charts of a query", "sql"
	}
	if v.isPart() {
		q.Limit = underResult
	}
	drawn, err := v.repo.Charts(v.ctx, v.Ref, q)
	if err != nil && !v.isPart() { // the form needs the columns, to choose again
		v.fail(err)
		drawn, err = v.repo.Summarize(v.ctx, v.Ref, wire.ChartRequest{Path: q.Path, SQL: q.SQL})
	}
	return &gallery{drawn, wire.ChartKinds, wire.ChartAggregates}, err
}
