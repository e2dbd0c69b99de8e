package wire

// The kinds of chart.
const (
	HistogramChart = "histogram"
	BarChart       = "bar"
	LineChart      = "line"
	ScatterChart   = "scatter"
	BoxChart       = "box"
	HeatmapChart   = "heatmap"
)

// ChartKinds has them all.
var ChartKinds = []string{HistogramChart, BarChart, LineChart, ScatterChart, BoxChart, HeatmapChart}

// ChartAggregates has the ways in which a bar or a point of a line stands for several rows. The first is the default.
var ChartAggregates = []string{"mean", "sum", "min", "max"}

// How many charts a request gets if it does not say, and at most.
const (
	DefaultCharts = 6
	MaxCharts     = 24
)

// ChartRequest asks for charts of a table or of a query's result. What it leaves open is chosen from the data. Varve's own.
type ChartRequest struct {
	Path      string `json:"path,omitempty" doc:"A table's path, name or pattern, as in SQL."`
	SQL       string `json:"sql,omitempty" doc:"In place of path, one query that only reads."`
	Against   string `json:"against,omitempty" doc:"Another ref: chart the columns whose distribution has moved most since it."`
	Kind      string `json:"kind,omitempty" doc:"histogram, bar, line, scatter, box or heatmap."`
	X         string `json:"x,omitempty" doc:"The column that is counted, or by which y is shown."`
	Y         string `json:"y,omitempty" doc:"The column that is measured."`
	Series    string `json:"series,omitempty" doc:"The column whose values colour a line or a scatter chart."`
	Aggregate string `json:"aggregate,omitempty" doc:"Of y, in a bar or a line chart: mean (the default), sum, min or max."`
	Limit     int    `json:"limit,omitempty" doc:"How many charts: 6 by default, and 24 at most."`
}

// Chart is a drawing, and what to ask for to get it again.
type Chart struct {
	Kind   string  `json:"kind"`
	X      string  `json:"x"`
	Y      string  `json:"y,omitempty"`
	Series string  `json:"series,omitempty"`
	Title  string  `json:"title"`
	Reason string  `json:"reason" doc:"Why it was chosen, as a sentence."`
	Score  float64 `json:"score" doc:"From 0 to 1. It ranks; against another ref it is the share of the distribution that has moved."`
	SVG    string  `json:"svg" doc:"A whole document, without scripts, styles, ids or links."`
}

// ColumnSummary describes the values of a column. Its texts are for display, and empty if there is none.
type ColumnSummary struct {
	Name     string `json:"name"`
	Type     string `json:"type" doc:"As DuckDB spells it."`
	Nulls    int64  `json:"nulls"`
	Distinct int64  `json:"distinct"`
	Min      string `json:"min,omitempty"`
	Max      string `json:"max,omitempty"`
	Mean     string `json:"mean,omitempty"`
	Top      string `json:"top,omitempty" doc:"The commonest value, if it repeats."`
}

// Charts is a summary of some rows, and charts of them.
type Charts struct {
	Rows      int64           `json:"rows"`
	Columns   []ColumnSummary `json:"columns"`
	Estimated bool            `json:"estimated" doc:"Whether each column's distinct and top come from a sample."`
	Charts    []Chart         `json:"charts" doc:"The best first."`
	Notes     []string        `json:"notes" doc:"A sentence for each warning, and for each limit that has left something out."`
}
