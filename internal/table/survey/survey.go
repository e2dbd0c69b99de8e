// Package survey gets files ready for SQL. It checks and describes Parquet, and turns text
// into Parquet with a string for each cell. It runs in a worker process.
package survey

import (
	"bufio"
	"cmp"
	"context"
	"os"
	"regexp"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/table/parquet"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/sheet"
	"varve.example/varve/internal/table/split"
	"varve.example/varve/internal/table/text"
)

var wideDecimal = regexp.MustCompile(`decimal\((39|[4-9]\d|\d{3,}),`)

// Job asks for a File for each of some.
type Job struct {
	rows.Table
	Files []rows.Source
}

// File is what SQL needs to know of one.
type File struct {
	// Problem is why it cannot be read.
	Problem string
	Kind    fault.Kind

	Rows int64
	// Signature is equal for Parquet files with the same columns.
	Signature string
	Range     *parquet.Range
	// Wide has the positions of the columns with decimals of over 38 digits, which DuckDB reads as wrong floats.
	Wide []int

	// Columns is those of a text file, and Copy the path of its Parquet. That has them as c0, c1 and
	// so on, with JSON's values as JSON. A file without columns has no copy.
	Columns    []Column
	Copy       string
	Semicolons bool
}

// Column is one of a text file. It has no name if it is only there because lines end in a separator.
type Column struct {
	Name string
	text.Profile
	// Odd is the line of the first value that made it text, or 0.
	Odd int64
}

// Run leaves the copies in the folder temp.
func (job Job) Run(_ context.Context, temp string) ([]*File, error) {
	all := make([]*File, len(job.Files))
	for i, source := range job.Files {
		all[i] = &File{}
		if err := all[i].read(source, job.Table, temp); err != nil {
			if all[i] = (&File{Problem: err.Error(), Kind: fault.KindOf(err)}); all[i].Kind != fault.Invalid && all[i].Kind != fault.TooLarge {
				return nil, err
			}
		}
	}
	return all, nil
}

func (out *File) read(source rows.Source, t rows.Table, temp string) error {
	if info, err := os.Stat(source.Local); err != nil || info.Size() == 0 {
		return err
	}
	f, err := rows.Open(source, t, temp)
	switch {
	case err != nil || len(f.Columns()) == 0:
		return err
	case source.Format == rows.Parquet:
		out.Signature = split.Signature(f.Columns())
		out.Rows, out.Range = parquet.Survey(f)
		for i, c := range f.Columns() {
			if wideDecimal.MatchString(c.Type) {
				out.Wide = append(out.Wide, i)
			}
		}
		return nil
	}
	for _, name := range rows.Names(f) {
		out.Columns = append(out.Columns, Column{Name: name})
	}
	csv, isCSV := f.(*text.CSV)
	out.Semicolons = isCSV && csv.Separator() == ';'
	to, err := os.CreateTemp(temp, "copy")
	if err != nil {
		return err
	}
	out.Copy = to.Name()
	buffered := bufio.NewWriterSize(to, 256<<10)
	err = cmp.Or(out.convert(buffered, f, isCSV), buffered.Flush(), to.Close())
	for i, c := range f.Columns() {
		if c.Filler && !out.Columns[i].Values {
			out.Columns[i].Name = ""
		}
	}
	return err
}

func (out *File) convert(to *bufio.Writer, f sheet.File, isCSV bool) error {
	w, err := parquet.CreateText(to, len(out.Columns))
	if err != nil {
		return err
	}
	cells := make([][]byte, len(out.Columns))
	err = sheet.Each(f, func(row *sheet.Row) error {
		for i, cell := range row.Cells {
			if cells[i] = cell; isCSV {
				out.Columns[i].AddCell(cell)
			} else {
				cells[i] = out.Columns[i].AddJSON(cell)
			}
			if c := &out.Columns[i]; c.Odd == 0 && c.IsText() {
				c.Odd = row.Line
			}
		}
		out.Rows++
		return w.Write(cells)
	})
	return cmp.Or(err, w.Finish())
}
