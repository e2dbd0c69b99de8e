package query

import (
	"context"
	"fmt"
	"io"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

// Scan is one table, for queries of Varve's own whose results are cached. They see the columns and types
// that a user's would. The caller must Close it.
type Scan struct {
	// Files and Bytes are its size, and Fingerprint is as package table has it.
	Files       int
	Bytes       int64
	Fingerprint digest.ID

	r     *run
	at    *place
	spec  *table.Spec
	files []*table.File
	rel   *relation // nil until it is needed
}

// Scan finds a table's files, which the view must permit. It reads none but a Delta log.
func (e *Engine) Scan(ctx context.Context, v *table.View, spec *table.Spec) (_ *Scan, err error) {
	s := &Scan{r: &run{Conn: &Conn{e: e}}, at: &place{View: v}, spec: spec}
	if s.files, err = s.r.tableWork().Files(ctx, v, spec, v.Tree()); err == nil {
		s.Fingerprint, err = s.r.work.Fingerprint(ctx, v, spec, s.files)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	for _, f := range s.files {
		s.Files, s.Bytes = s.Files+1, s.Bytes+f.Object.Size
	}
	return s, nil
}

// Close gives back the worker and the files.
func (s *Scan) Close() { s.r.release() }

// Cached returns the answer to a question, which answer writes unless that is known for a table with this fingerprint.
func (s *Scan) Cached(ctx context.Context, question string, answer func(io.Writer) error) ([]byte, error) {
	return s.r.work.Derived(ctx, digest.Of(append(s.Fingerprint[:], question...)), answer)
}

// Columns fetches the files, and returns the table's columns and how many rows it has.
func (s *Scan) Columns(ctx context.Context) (columns []wire.SQLColumn, rows int64, err error) {
	if s.rel == nil {
		if s.rel, err = s.r.relate(ctx, s.at, s.spec, s.files); err != nil {
			return nil, 0, err
		}
	}
	for _, c := range s.rel.columns {
		columns = append(columns, wire.SQLColumn{Name: c.name, Type: c.typ})
	}
	for _, f := range s.rel.files {
		rows += f.Survey.Rows
	}
	return columns, rows, nil
}

// Select runs a query that gives few rows, as text. It has the table as t, whose columns are c0, c1 and so on.
// The query is not guarded, and so must have no user's text.
func (s *Scan) Select(ctx context.Context, query string) ([][]*string, error) {
	columns, _, err := s.Columns(ctx)
	if err != nil {
		return nil, err
	}
	head := fmt.Sprintf("WITH t(%s) AS NOT MATERIALIZED", numbered("c", len(columns)))
	return s.r.exec(ctx, sqltext.Build("%s (%s) %s", head, s.rel.query(nil), query))
}
