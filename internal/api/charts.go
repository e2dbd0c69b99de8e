package api

import (
	"context"

	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

func (a *api) chartRoutes() {
	reads(a, op{"POST", refPath + "/tables/charts", "drawCharts", "Choose and draw charts of a table or of a query's result", 200}, drawCharts)
	reads(a, op{"POST", refPath + "/tables/summary", "summarizeColumns", "Summarize the columns of a table or of a query's result", 200}, summarizeColumns)
}

// charted is posted although it only reads, since a query may be too long for a URL.
type charted struct {
	AtRef
	Body wire.ChartRequest
}

func drawCharts(ctx context.Context, r *service.Reader, in *charted) (*reply[*wire.Charts], error) {
	charts, err := r.Charts(ctx, in.Ref, in.Body)
	return replyWith(charts), err
}

func summarizeColumns(ctx context.Context, r *service.Reader, in *charted) (*reply[*wire.Charts], error) {
	summary, err := r.Summarize(ctx, in.Ref, in.Body)
	return replyWith(summary), err
}
