package query

import (
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/sqltext"
)

// DuckDB can open only the files of a statement's tables, but those it could also write. So no
// statement of a user's reaches it but as a query or an expression, and these functions are refused
// wherever they stand. A test holds the list against those that DuckDB has.
var (
	forbiddenStarts = []string{"read_", "duckdb_", "pragma_", "parquet_", "arrow_scan", "json_serialize", "json_execute", "enable_", "disable_"}
	forbidden       = []string{
		"query", "query_table", "glob", "sniff_csv", "checkpoint", "force_checkpoint", "truncate_duckdb_logs", "write_log", "which_secret",
		"seq_scan", "sql_auto_complete", "check_peg_parser", "test_all_types", "test_vector_types", "current_setting", "current_query", "getenv", "get_block_size", "pg_get_viewdef", "pg_get_constraintdef", "histogram_values",
	}
	// tableFunctions has those of DuckDB's that may stand in a FROM.
	tableFunctions = []string{"range", "generate_series", "unnest", "json_each", "json_tree", "repeat", "repeat_row", "pg_timezone_names", "icu_calendar_names"}
)

func isForbidden(function string) bool {
	name := strings.ToLower(function)
	return slices.Contains(forbidden, name) || slices.ContainsFunc(forbiddenStarts, func(start string) bool { return strings.HasPrefix(name, start) })
}

// guard checks what is about to reach DuckDB.
func (r *run) guard(ts tokens) error {
	for i, t := range ts {
		switch next := ts.At(i + 1); {
		case t.Is("SHOW") && next.Is("TABLES", "ALL", "DATABASES", "SCHEMAS"): // which would be DuckDB's own
			return r.s.Blame(t, unsupported("SHOW is a statement of its own; a query can read information_schema"))
		case t.Kind == sqltext.Code || next.Kind == sqltext.String || next.Kind == sqltext.Bytes || next.Is(",", ")") || !strings.HasPrefix(next.String(), "("):
		case isForbidden(t.Text):
			return r.s.Blame(t, fault.New(fault.Forbidden, "%.80s() is not allowed: SQL reads tables only, by their names or their paths in quotes", t.Text))
		case t.Is("AS", "MATERIALIZED") && ts.At(i+2).Is("INSERT", "UPDATE", "DELETE", "MERGE", "COPY"):
			return r.s.Blame(ts[i+2], unsupported("WITH takes queries only"))
		}
	}
	return nil
}

// declaredSQL reads SQL from a table's declaration, which anyone may have written.
func declaredSQL(text, what string) (tokens, error) {
	ts, err := sqltext.Unplaced(text)
	if err == nil && len(ts.Split()) != 1 {
		err = invalid("it must be one")
	}
	return ts, fault.About(err, "the declared %s", what)
}
