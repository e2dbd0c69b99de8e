package query

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/query/engine"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/worker"
)

// run is one statement.
type run struct {
	*Conn
	caller Caller
	s      sqltext.Statement
	out    Sink
	grants map[string]*Grant
	done   wire.SQLDone
	// returned is what a write gives back once it has been made.
	returned *result
	// reads, if set, gathers the tables that it reads.
	reads *[]read
	database
}

// database is a statement's DuckDB. It is opened as late as can be, since it must be told all its files first.
type database struct {
	work *table.Work
	job  *worker.Job // set once it is open
	// files has the paths in repositories by those of their copies. allowed has the path by which each copy can be opened.
	files, allowed map[string]string
	setup          []tokens // to be run before all else
	serial         int
	// hints says, by column, why it is text.
	hints map[string]string
}

// own starts the names that Varve adds to a query.
const own = "__varve_"

func (r *run) tableWork() *table.Work {
	if r.work == nil {
		r.work, r.files, r.allowed, r.hints = r.e.tables.NewWork(), map[string]string{}, map[string]string{}, map[string]string{}
	}
	return r.work
}

// release gives back the worker and the files.
func (r *run) release() {
	if r.job != nil {
		_, _ = engine.Close.Call(context.Background(), r.job, struct{}{}) // or it has died
	}
	if r.work != nil {
		r.work.Close()
	}
	r.database = database{}
}

// newName returns one for a table or a file of the statement's own.
func (r *run) newName() string {
	r.serial++
	return fmt.Sprint(own, r.serial)
}

// tempFile returns a path in the worker's folder.
func (r *run) tempFile(ctx context.Context) (string, error) {
	job, err := r.tableWork().Job(ctx)
	if err != nil {
		return "", err
	}
	return filepath.Join(job.Temp(), r.newName()), nil
}

// allow returns the path by which the database can open a file's Parquet.
func (r *run) allow(f *table.File) (string, error) {
	if r.allowed[f.Parquet] == "" {
		path := f.Parquet
		if r.job != nil {
			path = filepath.Join(r.job.Temp(), r.newName())
			if err := os.Link(f.Parquet, path); err != nil {
				return "", err
			}
		}
		r.allowed[f.Parquet], r.files[path] = path, f.Path
	}
	return r.allowed[f.Parquet], nil
}

// exec runs SQL that gives few rows.
func (r *run) exec(ctx context.Context, sql tokens) ([][]*string, error) {
	if r.job == nil {
		job, err := r.tableWork().Job(ctx)
		if err != nil {
			return nil, err
		}
		r.job = job
		if _, err := engine.Open.Call(ctx, job, engine.Settings{Dir: r.e.tables.Dir, Files: slices.Collect(maps.Keys(r.files)), Memory: job.Limits().Memory, Disk: job.Limits().Disk, Serial: r.derivation != nil}); err != nil {
			return nil, err
		}
	}
	var result engine.Result
	steps := slices.Concat(r.setup, []tokens{sql})
	r.setup = nil
	for _, step := range steps {
		err := r.guard(step)
		if err != nil {
			return nil, err
		}
		if result, err = engine.Run.Call(ctx, r.job, engine.Statement{SQL: step.String()}); err != nil {
			return nil, fault.About(err, "run the statement")
		}
		if result.Failure != nil {
			return nil, r.explainFailure(result.Failure, step)
		}
	}
	return result.Rows, nil
}

// execf is exec for what sqltext.Build makes. It returns the first row, with nulls as empty strings.
func (r *run) execf(ctx context.Context, template string, parts ...any) (first []string, _ error) {
	rows, err := r.exec(ctx, sqltext.Build(template, parts...))
	if len(rows) > 0 {
		for _, cell := range rows[0] {
			first = append(first, *cmp.Or(cell, new(string)))
		}
	}
	return first, err
}

// describe returns a query's columns.
func (r *run) describe(ctx context.Context, query tokens) (columns []wire.SQLColumn, _ error) {
	rows, err := r.exec(ctx, sqltext.Build("DESCRIBE (%s)", query))
	for _, row := range rows {
		columns = append(columns, wire.SQLColumn{Name: *row[0], Type: *row[1]})
	}
	return columns, err
}

// columnsOf reads a list such as "name, size BIGINT". A column without a type is VARCHAR.
func columnsOf(list string) (columns []wire.SQLColumn) {
	for item := range strings.SplitSeq(list, ", ") {
		name, typ, _ := strings.Cut(item, " ")
		columns = append(columns, wire.SQLColumn{Name: name, Type: cmp.Or(typ, "VARCHAR")})
	}
	return columns
}

// addRow takes values that JSON can carry.
type addRow func(values ...any) error

// newTable returns the name of a table in the database with the rows that fill adds.
func (r *run) newTable(ctx context.Context, columns []wire.SQLColumn, fill func(addRow) error) (name string, err error) {
	path, err := r.tempFile(ctx)
	if err != nil {
		return "", err
	}
	f, err := os.Create(path)
	if err != nil {
		return "", err
	}
	w, line, size := bufio.NewWriter(f), []byte(nil), int64(0)
	err = fill(func(values ...any) error {
		line = append(line[:0], '{')
		for i, value := range values {
			encoded, err := json.Marshal(value)
			if err != nil {
				return err
			}
			line = fmt.Appendf(line, `"c%d":%s,`, i, encoded)
		}
		line = append(line[:len(line)-1], "}\n"...)
		if size += int64(len(line)); size > r.e.ResultSize {
			return r.tooLarge()
		}
		_, err := w.Write(line)
		return err
	})
	if err = cmp.Or(err, w.Flush(), f.Close()); err != nil {
		return "", err
	}
	var list, types []string
	for i, c := range columns {
		list, types = append(list, fmt.Sprintf("c%d AS %s", i, sqltext.Quote(c.Name))), append(types, fmt.Sprintf("c%d: %s", i, sqltext.Literal(c.Type)))
	}
	name = r.newName()
	r.later("CREATE TABLE %s AS SELECT %s FROM read_json(%s, format = 'newline_delimited', hive_partitioning = false, columns = {%s})",
		name, strings.Join(list, ", "), sqltext.Literal(r.relative(path)), strings.Join(types, ", "))
	return name, nil
}

// relative returns a path as DuckDB is given it for reading. That takes it for a pattern, and the data folder's name may have a * or a [.
func (r *run) relative(path string) string {
	return strings.TrimPrefix(path, r.e.tables.Dir+string(filepath.Separator))
}

// later has some SQL run before the next that is asked for.
func (r *run) later(template string, parts ...any) {
	r.setup = append(r.setup, sqltext.Build(template, parts...))
}
