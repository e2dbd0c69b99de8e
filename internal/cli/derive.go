package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/pipeline"
	"varve.example/varve/internal/wire"
)

// maxQuery is the most bytes of a query that a step's record can hold.
const maxQuery = 512 << 10

func (a *app) deriveCommand() *cobra.Command {
	var note wire.Note
	cmd := &cobra.Command{
		Use:   "derive varve://REPO/BRANCH/PATH --sql QUERY",
		Short: "Commit a query's rows as a table, with how they were made",
		Long: `Commit the rows of a query as the table at PATH, with a record of the query and of the
versions that it has read. 'varve repro' rebuilds it when those change.

PATH ends in .parquet, .csv, .tsv or .jsonl, or else is a folder of Parquet files.
Uncommitted changes to the inputs go into the same commit. If nothing has changed
since the query last ran, it is skipped.`,
		Example: `  varve derive varve://lake/etl/revenue.parquet --sql "SELECT day, sum(price) AS total FROM sales GROUP BY day"
  varve derive varve://lake/etl/marts/daily --sql - < daily.sql`,
		Args: arguments(1, 1), ValidArgsFunction: a.complete(fullPath),
	}
	sql := cmd.Flags().String("sql", "", "the `QUERY`, or - for standard input")
	force := cmd.Flags().Bool("force", false, "run it even if nothing has changed, and replace files that no step has made")
	noteFlags(cmd, &note)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := topicOf(args)
		if err == nil && (strings.Trim(t.Path, "/") == "" || strings.TrimSpace(*sql) == "") {
			err = usagef("give the table's whole path, and its query with --sql")
		}
		if err == nil {
			*sql, err = a.readText(*sql, maxQuery)
		}
		if err != nil {
			return err
		}
		return a.withRunner(t, false, func(r *pipeline.Runner) error {
			r.Force = *force
			local, err := a.localChanges(cmd.Context(), r)
			if err != nil {
				return err
			}
			out, err := r.Derive(cmd.Context(), t.Path, strings.TrimSpace(*sql), local, note)
			return a.built(r, out, err, "Nothing has changed since it was last derived; --force runs it again.")
		})
	}
	return cmd
}
