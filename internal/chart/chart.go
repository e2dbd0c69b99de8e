// Package chart summarizes the columns of a table or of a query's result, chooses the charts that say
// most about them, and has package plot draw those. DuckDB reads the rows, as the caller's own SQL;
// only aggregates and a small sample reach the server.
package chart

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/wire"
)

// Repo is a repository as a caller's SQL sees it.
type Repo struct {
	Engine *query.Engine
	Caller query.Caller
	Name   string
}

func invalid(format string, args ...any) error { return fault.New(fault.Invalid, format, args...) }

// Summarize returns the rows and the columns of a request's path or query.
func (r Repo) Summarize(ctx context.Context, ref string, q wire.ChartRequest) (*wire.Charts, error) {
	t, err := r.open(ctx, ref, q)
	if err != nil {
		return nil, err
	}
	defer t.conn.Close()
	return t.summary(nil), nil
}

// Charts answers a request. A table that has nothing to show gets no charts, and no error.
func (r Repo) Charts(ctx context.Context, ref string, q wire.ChartRequest) (*wire.Charts, error) {
	if err := check(q); err != nil {
		return nil, err
	}
	q.Limit = cmp.Or(q.Limit, wire.DefaultCharts)
	t, err := r.open(ctx, ref, q)
	if err != nil {
		return nil, err
	}
	defer t.conn.Close()
	var charts []wire.Chart
	if q.Against == "" {
		charts, err = t.charts(ctx, q)
	} else {
		charts, err = r.compare(ctx, t, q)
	}
	if err != nil {
		return nil, err
	}
	return t.summary(charts), nil
}

func check(q wire.ChartRequest) error {
	switch {
	case q.Kind != "" && !slices.Contains(wire.ChartKinds, q.Kind):
		return invalid("%.40q is no kind of chart; there are %s", q.Kind, strings.Join(wire.ChartKinds, ", "))
	case q.Aggregate != "" && !slices.Contains(wire.ChartAggregates, q.Aggregate):
		return invalid("%.40q is no aggregate; there are %s", q.Aggregate, strings.Join(wire.ChartAggregates, ", "))
	case q.Limit < 0 || q.Limit > wire.MaxCharts:
		return invalid("a request may ask for 1 to %d charts", wire.MaxCharts)
	case q.Against != "" && (q.Y+q.Series+q.Aggregate != "" || q.Kind != "" && q.Kind != wire.HistogramChart && q.Kind != wire.BarChart):
		return invalid("two versions are compared one column at a time, as a histogram or a bar chart: give no more than that kind and x")
	}
	return nil
}

func (t *table) charts(ctx context.Context, q wire.ChartRequest) ([]wire.Chart, error) {
	w, err := t.wishOf(q)
	if err != nil || t.rows == 0 {
		return nil, err
	}
	columns := t.shortlist(w)
	if err := t.sample(ctx, columns); err != nil {
		return nil, err
	}
	chosen, err := choose(w, columns)
	if err != nil {
		return nil, err
	}
	return t.draw(ctx, chosen)
}
