package text

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"

	"varve.example/varve/internal/table/sheet"
)

// cells is what the text formats share: a cell is its text.
type cells struct {
	*Decoded
	columns []sheet.Column
}

func (c *cells) Columns() []sheet.Column                { return c.columns }
func (*cells) Text(_ int, cell []byte) []byte           { return cell }
func (*cells) Parse(_ int, text []byte) ([]byte, error) { return text, nil }

// CSV is a file of separated values.
type CSV struct {
	cells
	dialect
	// header is the line of the columns' names, or 0 if it has none.
	header int64
	// least is the fewest fields that a row may have.
	least int
	// quotes says for each column whether its cells are quoted even where they need not be.
	quotes       []bool
	quotedHeader bool
	// Titles is how many lines of text are above its header.
	Titles int
}

// OpenCSV opens a file whose name suggests a separator. It may leave a copy in the folder temp.
func OpenCSV(path string, separator byte, o Options, temp string) (*CSV, error) {
	d, err := Decode(path, o.Encoding, temp)
	if err != nil {
		return nil, err
	}
	r, err := d.sniff(separator, o)
	if err != nil {
		return nil, err
	}
	f := &CSV{cells: cells{Decoded: d}, dialect: r.dialect, Titles: r.header}
	if r.sample == nil {
		return f, nil
	}
	header, rows := r.sample[r.header], r.sample[r.header:]
	if o.HeaderLine != NoHeader {
		f.header, f.quotedHeader, rows = header.line, !slices.Contains(header.quoted, false), rows[1:]
	}
	for i, name := range header.cells {
		c := sheet.Column{Name: strings.TrimSpace(string(name))}
		if f.header == 0 {
			c.Name = fmt.Sprint("column", i+1)
		}
		bare, needless, empty := false, false, true
		for _, row := range rows {
			if i < len(row.cells) && row.cells[i] != nil {
				bare, needless, empty = bare || !row.quoted[i], needless || !f.needsQuotes(row.cells[i]), false
			}
		}
		if c.Filler = c.Name == "" && empty; !c.Filler {
			f.least = i + 1
		}
		f.columns, f.quotes = append(f.columns, c), append(f.quotes, !bare && (needless || empty && f.quotedHeader))
	}
	return f, nil
}

// Separator returns the one that it was found to have.
func (f *CSV) Separator() byte { return f.separator }

// Rows implements sheet.File.
func (f *CSV) Rows() (sheet.Reader, error) { return f.rows(func(*record) {}) }

// csvReader tells aside of each record that is no row.
type csvReader struct {
	*CSV
	in    *os.File
	scan  *scanner
	aside func(*record)
	row   sheet.Row
}

func (f *CSV) rows(aside func(*record)) (*csvReader, error) {
	in, err := f.Open()
	if err != nil {
		return nil, err
	}
	return &csvReader{f, in, newScanner(in, f.dialect, 128<<10), aside, sheet.Row{Cells: make([][]byte, len(f.columns))}}, nil
}

func (r *csvReader) Close() error { return r.in.Close() }

func (r *csvReader) Next() (*sheet.Row, error) {
	rec, err := r.scan.next()
	for ; err == nil && (rec.line <= r.header || rec.blank()); rec, err = r.scan.next() {
		r.aside(rec)
	}
	if err != nil {
		return nil, err
	}
	ragged := len(rec.fields) < r.least
	for i := len(r.columns); i < len(rec.fields); i++ {
		ragged = ragged || len(bytes.TrimSpace(r.cell(rec, i))) > 0
	}
	if ragged {
		return nil, raggedError{sheet.Bad("line %d is ragged: the table has %d columns, and that row %d", rec.line, r.least, len(rec.fields))}
	}
	for i := range r.row.Cells {
		r.row.Cells[i] = r.cell(rec, i)
	}
	r.row.Line = rec.line
	return &r.row, nil
}

// Blank returns a file of the same format as f with other columns, for a sheet.Pick. It is nil if f is not text.
func Blank(f sheet.File, name string) sheet.File {
	own := cells{columns: []sheet.Column{{Name: name}}}
	switch f.(type) {
	case *CSV:
		return &CSV{cells: own, quotes: []bool{false}}
	case *JSONL:
		return &JSONL{cells: own}
	}
	return nil
}
