package service

import (
	"context"

	"varve.example/varve/internal/chart"
	"varve.example/varve/internal/wire"
)

func (r *Reader) charting() chart.Repo {
	return chart.Repo{Engine: r.session.c.SQL, Caller: sqlCaller{s: r.session}, Name: r.Name}
}

// Charts summarizes a table or a query's result, and draws it. It needs the permissions that SQL would.
func (r *Reader) Charts(ctx context.Context, ref string, q wire.ChartRequest) (*wire.Charts, error) {
	if err := r.Exists(ctx); err != nil {
		return nil, err
	}
	return r.charting().Charts(ctx, ref, q)
}

// Summarize is Charts for the rows and the columns only.
func (r *Reader) Summarize(ctx context.Context, ref string, q wire.ChartRequest) (*wire.Charts, error) {
	if err := r.Exists(ctx); err != nil {
		return nil, err
	}
	return r.charting().Summarize(ctx, ref, q)
}
