package hub

import (
	"bufio"
	"cmp"
	"io"
	"net/http"
	"path"
	"strings"

	"varve.example/varve/internal/display"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/xlsx"
)

// exporter writes rows as a file. Neither kind lets a spreadsheet take a cell for a formula.
type exporter interface {
	query.Sink
	io.Closer
}

var exportFormats = map[string]struct {
	contentType string
	open        func(*bufio.Writer) exporter
}{
	"csv":  {"text/csv; charset=utf-8", func(to *bufio.Writer) exporter { return &csvExport{to: to} }},
	"xlsx": {xlsx.ContentType, func(to *bufio.Writer) exporter { return &sheetExport{to: to} }},
}

// exportResult sends all rows of the query in "q". The file is named after the table, if there is one.
func exportResult(v *visit) (any, error) {
	ending := v.Param("format")
	format, known := exportFormats[ending]
	if !known {
		return nil, fault.New(fault.Invalid, "invalid format %.40q: use csv or xlsx", ending)
	}
	name := strings.TrimSuffix(nameOf(v.Path), "/")
	name = cmp.Or(strings.TrimSuffix(name, path.Ext(name)), "result") + "." + ending
	header := http.Header{"Content-Type": {format.contentType}, "Content-Disposition": {attachment(name)}}
	return nil, httpio.Send(v.w, v.r, v.Log, http.StatusOK, header, -1, func(w io.Writer) error {
		const held = 1 << 20 // bytes, up to which an error still gets its page
		to := bufio.NewWriterSize(w, held)
		rows := format.open(to)
		if _, err := v.repo.Query(v.ctx, v.Ref, v.Param("q"), rows); err != nil {
			return err
		}
		if err := rows.Close(); err != nil {
			return err
		}
		return to.Flush()
	})
}

type csvExport struct {
	to      *bufio.Writer
	columns []wire.SQLColumn
}

func (e *csvExport) Columns(columns []wire.SQLColumn) error {
	names := make([][]byte, len(columns))
	for i, c := range columns {
		names[i] = []byte(c.Name)
	}
	_, _ = e.to.WriteString("\ufeff") // without which Excel does not take it for UTF-8; the writer keeps an error
	e.columns = make([]wire.SQLColumn, len(columns))
	err := e.Row(names)
	e.columns = columns
	return err
}

func (e *csvExport) Row(cells [][]byte) error {
	fields := make([]string, len(cells))
	for i, cell := range cells {
		if cell != nil {
			fields[i] = display.CSVField(display.Inert(cellText(e.columns[i], cell)))
		}
	}
	_, err := e.to.WriteString(strings.Join(fields, ",") + "\r\n")
	return err
}

func (*csvExport) Close() error { return nil }

type sheetExport struct {
	to      io.Writer
	columns []wire.SQLColumn
	*xlsx.Writer
}

func (e *sheetExport) Columns(columns []wire.SQLColumn) error {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	e.columns, e.Writer = columns, xlsx.NewWriter(e.to, names)
	return nil
}

func (e *sheetExport) Row(cells [][]byte) error {
	row := make([]xlsx.Cell, len(cells))
	for i, cell := range cells {
		switch c := e.columns[i]; {
		case cell == nil:
		case c.IsNumber():
			row[i] = xlsx.Number(string(cell))
		case c.Type == "BOOLEAN":
			row[i] = xlsx.Bool(string(cell) == "true")
		case c.Type == "DATE" || strings.HasPrefix(c.Type, "TIMESTAMP"):
			row[i] = xlsx.Time(string(cell))
		default:
			row[i] = xlsx.Text(cellText(c, cell))
		}
	}
	return e.Write(row)
}

func (e *sheetExport) Close() error {
	if e.Writer == nil {
		return fault.New(fault.Invalid, "the statement gives no rows")
	}
	return e.Writer.Close()
}
