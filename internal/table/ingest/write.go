package ingest

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"

	"varve.example/varve/internal/table/parquet"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/sheet"
	"varve.example/varve/internal/table/text"
	"varve.example/varve/internal/xlsx"
)

// write makes the table in the format that a name says, and returns its path in the folder temp.
func (f *found) write(name, temp string) (string, error) {
	if len(f.columns) == 0 {
		return "", sheet.Bad("it would have no columns")
	}
	file, err := os.CreateTemp(temp, "table")
	if err != nil {
		return "", err
	}
	buffered := bufio.NewWriterSize(file, 256<<10)
	if isGzipped(name) {
		zipped := gzip.NewWriter(buffered)
		err = cmp.Or(f.writeAs(formatOf(name), zipped), zipped.Close())
	} else {
		err = f.writeAs(formatOf(name), buffered)
	}
	return file.Name(), cmp.Or(err, buffered.Flush(), file.Close())
}

func (f *found) writeAs(format string, to io.Writer) error {
	switch format {
	case rows.CSV:
		return f.writeCSV(to, ',')
	case rows.TSV:
		return f.writeCSV(to, '\t')
	case xlsxFormat:
		return f.writeWorkbook(to)
	case rows.Parquet:
		return f.writeParquet(to)
	}
	return f.writeJSON(to, format == jsonFormat)
}

// each visits the rows as they are to be written.
func (f *found) each(visit func([]cell) error) error {
	var row []cell
	return f.spool.each(func(read []cell) error {
		row = f.settled(row[:0], read)
		return visit(row)
	})
}

func (f *found) writeCSV(to io.Writer, separator byte) error {
	values := make([][]byte, len(f.columns))
	for i, c := range f.columns {
		values[i] = []byte(c.Name)
	}
	line := text.AppendCSV(nil, values, separator)
	if _, err := to.Write(line); err != nil {
		return err
	}
	return f.each(func(row []cell) error {
		for i, c := range row {
			values[i] = c.text
		}
		line = text.AppendCSV(line[:0], values, separator)
		_, err := to.Write(line)
		return err
	})
}

// appendJSON makes a string of what JSON has no other spelling for, such as NaN.
func (c cell) appendJSON(to []byte) []byte {
	switch {
	case c.kind == null:
		return append(to, "null"...)
	case c.kind == boolean, c.kind == number && c.text[len(c.text)-1] <= '9':
		return append(to, c.text...)
	case c.kind == nested:
		if compact := bytes.NewBuffer(to); json.Compact(compact, c.text) == nil {
			return compact.Bytes()
		}
	}
	return text.AppendQuoted(to, c.text)
}

// writeJSON writes an object with all columns on each line, and with inArray brackets and commas around those.
func (f *found) writeJSON(to io.Writer, inArray bool) error {
	names := make([][]byte, len(f.columns))
	for i, c := range f.columns {
		names[i] = append(text.AppendQuoted(nil, []byte(c.Name)), ':')
	}
	var line []byte
	start, between, end := "", "\n", "\n"
	if inArray {
		start, between, end = "[\n", ",\n", "\n]\n"
	}
	err := f.each(func(row []cell) error {
		line, start = append(append(line[:0], start...), '{'), between
		for i, c := range row {
			line = append(c.appendJSON(append(line, names[i]...)), ',')
		}
		line[len(line)-1] = '}'
		_, err := to.Write(line)
		return err
	})
	if f.rows == 0 {
		end = map[bool]string{true: "[]\n"}[inArray]
	}
	_, endErr := io.WriteString(to, end)
	return cmp.Or(err, endErr)
}

func (f *found) writeWorkbook(to io.Writer) error {
	kinds := [...]xlsx.Kind{words: xlsx.IsText, number: xlsx.IsNumber, boolean: xlsx.IsBool, moment: xlsx.IsTime, nested: xlsx.IsText}
	w, cells := xlsx.NewWriter(to, f.names()), make([]xlsx.Cell, len(f.columns))
	err := f.each(func(row []cell) error {
		for i, c := range row {
			cells[i] = xlsx.Cell{Kind: kinds[c.kind], Value: string(c.text)}
		}
		return w.Write(cells)
	})
	return cmp.Or(err, w.Close())
}

func (f *found) writeParquet(to io.Writer) error {
	columns, values := make([]sheet.Column, len(f.columns)), make([][]byte, len(f.columns))
	for i, c := range f.columns {
		columns[i] = c.Column
	}
	w, err := parquet.CreateTyped(to, columns)
	if err != nil {
		return err
	}
	err = f.each(func(row []cell) error {
		for i, c := range row {
			if values[i] = c.text; c.kind != null && columns[i].Type == text.JSON {
				values[i] = c.appendJSON(nil)
			}
		}
		return w.WriteText(values)
	})
	return cmp.Or(err, w.Finish())
}
