package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
)

func (a *app) tableSummaryCommand() *cobra.Command {
	var sql string
	cmd := &cobra.Command{
		Use:     "summary varve://REPO/REF[/PATH]",
		Short:   "Show the type, the nulls and the range of each column of a table",
		Example: "  varve table summary varve://lake/main/trips.parquet",
	}
	return a.withURI(cmd, refOrPath, a.sourceFlag(cmd, &sql), func(ctx context.Context, c *client.Client, u client.URI) error {
		found, err := c.Summary(ctx, u, sql)
		if err != nil {
			return err
		}
		if a.printChartNotes(found); a.json {
			return a.printJSON(found)
		}
		out := &tableResult{say: a.line, columns: []wire.SQLColumn{
			{Name: "column"}, {Name: "type"}, {Name: "nulls", Type: "BIGINT"}, {Name: "distinct", Type: "BIGINT"},
			{Name: "min"}, {Name: "max"}, {Name: "mean", Type: "DOUBLE"}, {Name: "commonest"},
		}}
		for _, s := range found.Columns {
			out.add([]*string{&s.Name, &s.Type, new(strconv.FormatInt(s.Nulls, 10)), new(strconv.FormatInt(s.Distinct, 10)), &s.Min, &s.Max, &s.Mean, &s.Top})
		}
		out.end(true)
		if found.Estimated {
			a.note("%s; distinct and commonest are estimates.", count(found.Rows, "row"))
		} else {
			a.note("%s.", count(found.Rows, "row"))
		}
		return nil
	})
}
