package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
)

func (a *app) tablePlotCommand() *cobra.Command {
	var q wire.ChartRequest
	cmd := &cobra.Command{
		Use:   "plot varve://REPO/REF[/PATH] [-o FILE.svg]",
		Short: "Draw a table or a query's result, as SVG",
		Long: `Choose charts from the types and the statistics of a table's columns, and rank them.
What --kind, --x and --y leave open is chosen too. With --against, it draws the columns
whose distributions have moved most since that ref.

-o FILE.svg writes the best chart, -o - prints it, and -o FOLDER/ writes them all.
Without -o, it lists them.`,
		Example: `  varve table plot varve://lake/main/trips.parquet -o chart.svg
  varve table plot varve://lake/main/trips.parquet --kind scatter --x km --y minutes -o chart.svg
  varve table plot varve://lake/etl/trips.parquet --against main -o moved/
  varve table plot varve://lake/main --sql "SELECT day, count(*) AS trips FROM trips GROUP BY day"`,
	}
	f := cmd.Flags()
	output := f.StringP("output", "o", "", "write the best chart to this `FILE`, or all to a folder; - for standard output")
	choiceFlag(cmd, &q.Kind, "kind", "the `KIND` of chart: "+strings.Join(wire.ChartKinds, ", "), wire.ChartKinds...)
	f.StringVar(&q.X, "x", "", "the `COLUMN` that is counted, or by which y is shown")
	f.StringVar(&q.Y, "y", "", "the `COLUMN` that is measured")
	f.StringVar(&q.Series, "series", "", "the `COLUMN` whose values colour a line or a scatter chart")
	choiceFlag(cmd, &q.Aggregate, "aggregate", "the `FUNCTION` of y in a bar or a line chart: mean (the default), sum, min or max", wire.ChartAggregates...)
	f.IntVar(&q.Limit, "limit", wire.DefaultCharts, fmt.Sprintf("list or write this `NUMBER` of charts, %d at most", wire.MaxCharts))
	against, source := a.refFlag(cmd, &q.Against, "against", "compare with the version at this `REF`"), a.sourceFlag(cmd, &q.SQL)
	check := func(u client.URI, args []string) error {
		switch {
		case q.Limit < 1 || q.Limit > wire.MaxCharts:
			return usagef("--limit must be from 1 to %d", wire.MaxCharts)
		case *output == "-" && a.json:
			return usagef("-o - and --json both take standard output; the JSON has the SVG too")
		case *output == "-":
			q.Limit = 1
		case f.Changed("output") && !isFolder(*output):
			if q.Limit = 1; !strings.EqualFold(filepath.Ext(*output), ".svg") {
				return usagef("a chart is SVG, so give -o a name that ends in .svg, or a folder's that ends in /")
			}
		}
		if err := against(u, args); err != nil {
			return err
		}
		return source(u, args)
	}
	return a.withURI(cmd, refOrPath, check, func(ctx context.Context, c *client.Client, u client.URI) error {
		found, err := c.Charts(ctx, u, q)
		if err != nil {
			return err
		}
		a.printChartNotes(found)
		if len(found.Charts) == 0 && *output != "" {
			return fmt.Errorf("there is no chart to write: %s", whyNoChart(found, q))
		}
		files, err := saveCharts(found.Charts, *output)
		switch {
		case err != nil:
			return err
		case a.json:
			return a.printJSON(found)
		case *output == "-":
			a.line("%s", strings.TrimSuffix(found.Charts[0].SVG, "\n"))
		case len(found.Charts) == 0:
			a.note("No charts: %s.", whyNoChart(found, q))
		default:
			a.printCharts(found.Charts, files)
		}
		return nil
	})
}

// sourceFlag adds --sql, and returns the check that the rows come from either that or a path.
func (a *app) sourceFlag(cmd *cobra.Command, sql *string) func(client.URI, []string) error {
	cmd.Flags().StringVar(sql, "sql", "", "take the result of this `QUERY` in place of a table; - for standard input")
	return func(u client.URI, _ []string) (err error) {
		if *sql, err = a.readText(*sql, maxQuery); err == nil && (u.Path == "") == (*sql == "") {
			return usagef("give either a table, as %s, or %s and a query with --sql", fullPath, refOnly)
		}
		return err
	}
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() || path != "" && os.IsPathSeparator(path[len(path)-1])
}

// saveCharts returns each one's file. Those in a folder are named by rank and kind, since a column's name could lead out of it.
func saveCharts(charts []wire.Chart, output string) (files []string, _ error) {
	if output == "" || output == "-" {
		return nil, nil
	}
	for i, chart := range charts {
		file := output
		if isFolder(output) {
			file = filepath.Join(output, filepath.Base(fmt.Sprintf("%02d-%s.svg", i+1, chart.Kind)))
		}
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return nil, err
		}
		if err := os.WriteFile(file, []byte(chart.SVG), 0o666); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

func whyNoChart(found wire.Charts, q wire.ChartRequest) string {
	switch {
	case found.Rows == 0:
		return "there are no rows"
	case q.Against != "":
		return "no column that both versions have rows for has moved"
	}
	return "no column has amounts, times or categories that vary; name one with --x"
}

func (a *app) printCharts(charts []wire.Chart, files []string) {
	for i, c := range charts {
		how := "--kind " + quote(c.Kind)
		for _, flag := range [][2]string{{"x", c.X}, {"y", c.Y}, {"series", c.Series}} {
			if flag[1] != "" {
				how += fmt.Sprintf(" --%s %s", flag[0], quote(flag[1]))
			}
		}
		if files != nil {
			how = "in " + quote(files[i])
		}
		a.line("%s  %s  (%s)", a.paint(yellow, fmt.Sprintf("%.2f", c.Score)), escape(c.Title), how)
		a.line("      %s", escape(c.Reason))
	}
}

func (a *app) printChartNotes(found wire.Charts) {
	for _, text := range found.Notes {
		a.note("note: %s", escape(text))
	}
}
