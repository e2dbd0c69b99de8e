package chart

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"varve.example/varve/internal/query"
	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/wire"
)

// table is the rows that a request is about. Its connection is in a transaction, so all statements see one version.
type table struct {
	conn   *query.Conn
	caller query.Caller
	ref    string
	// source gives the rows. It is the user's own if isQuery is set.
	source  sqltext.Statement
	isQuery bool

	rows      int64
	width     int // its columns, of which only the first may be in columns
	columns   []*column
	estimated bool
	notes     []string
}

// open reads the summaries of a table's columns. The caller must close its connection.
func (r Repo) open(ctx context.Context, ref string, q wire.ChartRequest) (_ *table, err error) {
	t := &table{caller: r.Caller, ref: ref, isQuery: q.SQL != ""}
	switch {
	case t.isQuery == (q.Path != ""):
		return nil, invalid("give either a table's path or a query")
	case t.isQuery:
		t.source, err = sqltext.Only(q.SQL, sqltext.Dialect{})
		if err == nil && (!parse.IsQuery(t.source.Tokens) || !query.OnlyReads(t.source)) {
			err = invalid("a chart is made of one query that only reads, such as a SELECT")
		}
	default:
		t.source.Tokens, err = sqltext.Unplaced("SELECT * FROM")
		t.source.Tokens = append(t.source.Tokens, sqltext.Token{Kind: sqltext.String, Text: q.Path})
	}
	if err != nil {
		return nil, err
	}
	t.conn = r.Engine.Connect(sqltext.Dialect{})
	if err = t.begin(ctx, r.Name); err == nil {
		err = t.describe(ctx)
	}
	if err == nil {
		err = t.profile(ctx)
	}
	if err != nil {
		t.conn.Close()
		return nil, err
	}
	return t, nil
}

func (t *table) begin(ctx context.Context, repository string) error {
	if err := t.conn.Use(ctx, t.caller, repository+"/"+t.ref); err != nil {
		return err
	}
	begin, err := sqltext.Unplaced("BEGIN READ ONLY")
	if err == nil {
		_, err = t.conn.Exec(ctx, t.caller, sqltext.Statement{Tokens: begin}, nil)
	}
	return err
}

// run runs a query of src, which is the table. Once those are known, its columns are called c0, c1 and so on.
func (t *table) run(ctx context.Context, sql string) (*result, error) {
	head := "WITH src AS"
	if t.width > 0 {
		head = "WITH src(" + list(make([]struct{}, t.width), func(i int, _ struct{}) string { return fmt.Sprint("c", i) }) + ") AS"
	}
	if !t.isQuery { // each use reads only its own columns from the files
		head += " NOT MATERIALIZED"
	}
	all, err := sqltext.Unplaced(head + " (SELECT * FROM (?)) SELECT * FROM (" + sql + ")")
	if err != nil {
		return nil, err
	}
	at, out := slices.IndexFunc(all, func(t sqltext.Token) bool { return t.Kind == sqltext.Param }), &result{}
	done, err := t.conn.Exec(ctx, t.caller, sqltext.Statement{Text: t.source.Text, Tokens: slices.Concat(all[:at], t.source.Tokens, all[at+1:])}, out)
	for _, warning := range done.Warnings {
		t.note("%s", warning)
	}
	return out, err
}

func (t *table) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(t.notes, text) {
		t.notes = append(t.notes, text)
	}
}

// list returns SQL for each item, with commas between.
func list[T any](items []T, sql func(int, T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = sql(i, item)
	}
	return strings.Join(parts, ", ")
}

// double returns a number as SQL.
func double(v float64) string { return "(" + strconv.FormatFloat(v, 'e', -1, 64) + ")" }

// shuffled is SQL for a number that orders rows at random, and the same way each time.
const shuffled = "hash(row_number() OVER ())"

// thinned returns a clause that leaves about so many rows, if the table has more.
func (t *table) thinned(rows int64) string {
	if t.rows <= rows {
		return ""
	}
	return fmt.Sprintf(" QUALIFY %s %% %d < %d", shuffled, t.rows, rows)
}

// result is a query.Sink for a query that bounds its own rows.
type result struct {
	columns []wire.SQLColumn
	rows    []row
}

func (r *result) Columns(columns []wire.SQLColumn) error {
	r.columns = columns
	return nil
}

func (r *result) Row(cells [][]byte) error {
	own := make(row, len(cells))
	for i, cell := range cells {
		if cell != nil {
			own[i] = new(string(cell))
		}
	}
	r.rows = append(r.rows, own)
	return nil
}

// row has nil for a null.
type row []*string

func (r row) text(i int) string {
	if r[i] == nil {
		return ""
	}
	return *r[i]
}

// number is NaN for a null, and for all that is not finite.
func (r row) number(i int) float64 {
	if v, err := strconv.ParseFloat(r.text(i), 64); err == nil && !math.IsInf(v, 0) {
		return v
	}
	return math.NaN()
}

func (r row) integer(i int) int64 {
	n, _ := strconv.ParseInt(r.text(i), 10, 64) // 0 for a null
	return n
}
