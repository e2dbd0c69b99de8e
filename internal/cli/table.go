package cli

import (
	"context"
	"encoding/csv"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
)

func (a *app) tableCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "table",
		Short:   "Make tables of files, declare their keys, draw them and find their joins",
		Example: "  varve table key varve://lake/main/customers.csv id",
	}, a.tableIngestCommand(), a.tableKeyCommand(), a.tableJoinsCommand(), a.tablePlotCommand(), a.tableSummaryCommand())
}

func (a *app) tableKeyCommand() *cobra.Command {
	var key []string
	cmd := &cobra.Command{
		Use:   "key varve://REPO/BRANCH/PATH COLUMN[,COLUMN...]",
		Short: "Declare a table's key, so that it is compared and merged row by row",
		Long: `Check that no row of a file, a folder or a Delta table lacks the key or repeats it, and
stage a declaration under _varve/tables/. Once that is committed, merge, revert and
cherry-pick combine the table cell by cell.`,
		Example: "  varve table key varve://lake/main/customers.csv id\n  varve table key varve://lake/main/sales region,order_id",
		Args:    arguments(2, 2),
	}
	check := func(_ client.URI, args []string) (err error) {
		key, err = parseKey(args[1])
		return err
	}
	return a.withURI(cmd, fullPath, check, func(ctx context.Context, c *client.Client, u client.URI) error {
		d, err := c.DeclareKey(ctx, u, key)
		if err != nil {
			return err
		}
		return a.result(d, "Staged %s: the key of %s is %s. Commit it to merge by rows.", quote(d.File), quote(d.Path), quoteAll(d.Key))
	})
}

// parseKey reads columns' names, of which one with a comma is quoted as in CSV.
func parseKey(text string) ([]string, error) {
	in := csv.NewReader(strings.NewReader(text))
	in.TrimLeadingSpace, in.LazyQuotes = true, true
	key, err := in.Read()
	if err != nil || slices.Contains(key, "") {
		return nil, usagef("%q is not a key: give the names of its columns, with commas between them", text)
	}
	return key, nil
}
