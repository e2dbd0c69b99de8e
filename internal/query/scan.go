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

// Scan is one table, for queries of Varve's own whose results are cached. They see the columns and types that a user's would.
// It holds nothing between calls: whoever waits for another's result must not keep the worker that the other waits for.
type Scan struct {
	// Files and Bytes are its size, and Fingerprint is as package table has it.
	Files       int
	Bytes       int64
	Fingerprint digest.ID

	e            *Engine
	view         *table.View
	spec         *table.Spec
	files        []*table.File
	deltaColumns [][2]string
}

// Scan finds a table's files, which the view must permit. It reads none but a Delta log.
func (e *Engine) Scan(ctx context.Context, v *table.View, spec *table.Spec) (_ *Scan, err error) {
	s, work := &Scan{e: e, view: v, spec: spec}, e.tables.NewWork()
	defer work.Close()
	if s.files, err = work.Files(ctx, v, spec, v.Tree()); err != nil {
		return nil, err
	}
	for _, f := range s.files {
		s.Files, s.Bytes = s.Files+1, s.Bytes+f.Object.Size
	}
	s.deltaColumns = work.DeltaColumns[spec]
	s.Fingerprint, err = work.Fingerprint(ctx, v, spec, s.files)
	return s, err
}

// Cached returns the answer to a question. Unless that is known for a table with this fingerprint, answer writes it.
// admit may first refuse to have the files read.
func (s *Scan) Cached(ctx context.Context, question string, admit func() error, answer func(io.Writer, *Rows) error) ([]byte, error) {
	return s.e.tables.Derived(ctx, digest.Of(append(s.Fingerprint[:], question...)), func(to io.Writer) error {
		if err := admit(); err != nil {
			return err
		}
		r := &run{Conn: &Conn{e: s.e}}
		defer r.release()
		rows, err := s.open(ctx, r)
		if err != nil {
			return err
		}
		return answer(to, rows)
	})
}

// Rows is a table whose files have been fetched.
type Rows struct {
	Columns []wire.SQLColumn
	Count   int64

	r   *run
	rel *relation
}

func (s *Scan) open(ctx context.Context, r *run) (*Rows, error) {
	files := make([]*table.File, len(s.files))
	for i, f := range s.files {
		files[i] = new(*f) // which is given copies that go with r
	}
	r.tableWork().DeltaColumns[s.spec] = s.deltaColumns
	rel, err := r.relate(ctx, &place{View: s.view}, s.spec, files)
	if err != nil {
		return nil, err
	}
	rows := &Rows{r: r, rel: rel}
	for _, c := range rel.columns {
		rows.Columns = append(rows.Columns, wire.SQLColumn{Name: c.name, Type: c.typ})
	}
	for _, f := range rel.files {
		rows.Count += f.Survey.Rows
	}
	return rows, nil
}

// Select runs a query that gives few rows, as text. It has the table as t, whose columns are c0, c1 and so on.
// The query is not guarded, and so must have no user's text.
func (t *Rows) Select(ctx context.Context, query string) ([][]*string, error) {
	head := fmt.Sprintf("WITH t(%s) AS NOT MATERIALIZED", numbered("c", len(t.Columns)))
	return t.r.exec(ctx, sqltext.Build("%s (%s) %s", head, t.rel.query(nil), query))
}
