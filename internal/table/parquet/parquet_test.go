package parquet

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/table/sheet"
)

const (
	null = "∅"

	required, optional, repeated pq.Repetition = 0, 1, 2
)

func open(t testing.TB, path string) *table {
	t.Helper()
	return tableOf(check.Value(Open(path))(t))
}

func fixture(t testing.TB, name string) *table {
	t.Helper()
	return open(t, filepath.Join("testdata", name+".parquet"))
}

func save(t testing.TB, data []byte) string {
	path := filepath.Join(t.TempDir(), "file.parquet")
	check.OK(t, os.WriteFile(path, data, 0o600))
	return path
}

func readAll(path string) (rows [][][]byte, err error) {
	f, err := Open(path)
	if err != nil {
		return nil, err
	}
	r, err := tableOf(f).Rows()
	if err != nil {
		return nil, err
	}
	defer r.Close() //nolint:errcheck // only read
	for {
		row, err := r.Next()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		cells := make([][]byte, len(row.Cells))
		for i, cell := range row.Cells {
			cells[i] = bytes.Clone(cell)
		}
		rows = append(rows, cells)
	}
}

func cellsOf(t testing.TB, f *table) [][][]byte {
	t.Helper()
	return check.Value(readAll(f.path))(t)
}

// texts returns each column as its name, its type and the text of its cells.
func texts(t testing.TB, f *table) (columns [][]string) {
	t.Helper()
	rows := cellsOf(t, f)
	for i, c := range f.Columns() {
		column := []string{c.Name, c.Type}
		for _, row := range rows {
			if row[i] == nil {
				column = append(column, null)
			} else {
				column = append(column, string(f.Text(i, row[i])))
			}
		}
		columns = append(columns, column)
	}
	return columns
}

func group(name string, repetition pq.Repetition, converted schema.ConvertedType, fields ...schema.Node) *schema.GroupNode {
	return check.Must(schema.NewGroupNodeConverted(name, repetition, fields, converted, -1))
}

func leaf(name string, repetition pq.Repetition, typ pq.Type, converted schema.ConvertedType) schema.Node {
	return check.Must(schema.NewPrimitiveNodeConverted(name, repetition, typ, converted, 0, 5, 1, -1))
}

func ints(name string, repetition pq.Repetition) schema.Node {
	return schema.NewInt32Node(name, repetition, -1)
}

// levels is a column chunk.
type levels struct {
	reps, defs []int16
	values     []pq.ByteArray
}

func int32s(ns ...int64) (values []pq.ByteArray) {
	for _, n := range ns {
		values = append(values, encodeInt(n, 4))
	}
	return values
}

// build writes a file that pyarrow would not, and returns its path.
func build(t testing.TB, field schema.Node, chunks ...levels) string {
	var data bytes.Buffer
	w := file.NewParquetWriter(&data, group("schema", required, schema.ConvertedTypes.None, field))
	if len(chunks) > 0 {
		g := check.Value(w.AppendBufferedRowGroupChecked())(t)
		for i, c := range chunks {
			check.OK(t, newEncoder(check.Value(g.Column(i))(t))(c.defs, c.reps, c.values))
		}
	}
	check.OK(t, w.Close())
	return save(t, data.Bytes())
}

func all(f *table, nulls bool) (picks []sheet.Pick) {
	for i := range f.columns {
		picks = append(picks, sheet.Pick{From: f, Index: i, Own: i, Nulls: nulls})
	}
	return picks
}

// rewrite calls edit for each row, and with nil after the last. Without edit it keeps the rows.
func rewrite(t testing.TB, f *table, picks []sheet.Pick, others sheet.Versions, edit func(sheet.Rewriter, *sheet.Row)) *table {
	t.Helper()
	out := check.Value(os.Create(filepath.Join(t.TempDir(), "out.parquet")))(t)
	w := check.Value(f.Rewrite(out, picks, others))(t)
	for done := false; !done; {
		row, err := w.Next()
		if done = err != nil; done && !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
		if edit != nil {
			edit(w, row)
		} else if !done {
			check.OK(t, w.Put(row.Cells, nil))
		}
	}
	check.OK(t, w.Finish())
	check.OK(t, w.Close())
	check.OK(t, out.Close()) // which fails if Finish closed it
	return open(t, out.Name())
}
