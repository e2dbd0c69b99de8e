package ingest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/table/parquet"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/sheet"
	"varve.example/varve/internal/table/text"
)

// This file reads the formats for which SQL has a reader.

func (s *source) readCSV() error {
	options, _ := s.recipe.Reading()
	isNamed := s.recipe.Format != "" || s.recipe.Separator != "" || formatOf(s.Source) != ""
	f, err := text.OpenCSV(s.Local, map[string]byte{rows.CSV: ',', rows.TSV: '\t'}[s.format], options, s.temp)
	switch {
	case !isNamed && (fault.KindOf(err) == fault.Invalid || err == nil && len(f.Columns()) == 1):
		return errNoTable
	case err != nil:
		return inRecipe(err)
	}
	s.semicolons = f.Separator() == ';'
	if err := s.nameAfter(f); err != nil {
		return err
	}
	row := make([]cell, len(f.Columns()))
	err = f.Salvage(func(r *sheet.Row) error {
		for i, value := range r.Cells {
			if row[i] = (cell{untyped, value}); value == nil {
				row[i].kind = null
			}
		}
		return s.add(row)
	}, s.title, func(line int64, text []byte, fields int) {
		s.misfit(line, text, fmt.Sprintf("the header has %d fields, and this row %d", len(row), fields))
	})
	// Any text with commas would pass for a table, so one whose name does not say that it is must be regular.
	nameless := func(c *column) bool { return c.place > 0 && c.Name == "" && c.filled }
	if !isNamed && err == nil && (10*s.misfitCount > s.rows || s.skipped > s.rows || slices.ContainsFunc(s.columns, nameless)) {
		return errNoTable
	}
	return inRecipe(err)
}

var errNoTable = sheet.Bad("it does not look like a table; give an example of the rows that it is to become, or name its format in the recipe")

// inRecipe says where to declare what the reader of text asks for.
func inRecipe(err error) error {
	if fault.KindOf(err) != fault.Invalid || !strings.Contains(err.Error(), "declare ") {
		return err
	}
	return sheet.Bad("%s in the recipe", strings.Replace(err.Error(), "its key or ", "", 1))
}

func (s *source) nameAfter(f sheet.File) error {
	names := make([]string, len(f.Columns()))
	for i, c := range f.Columns() {
		names[i] = c.Name
	}
	return s.name(names)
}

// parquetKinds has a group for each of number, boolean, moment and nested.
var parquetKinds = regexp.MustCompile(`^(?:(u?int\d|decimal|float|double)|(boolean)|(date|timestamp)|(list<|struct<|map<|json))`)

func kindOf(parquetType string) kind {
	for i, group := range parquetKinds.FindStringSubmatch(parquetType) {
		if i > 0 && group != "" {
			return []kind{number, boolean, moment, nested}[i-1]
		}
	}
	return words
}

func (s *source) readParquet() error {
	f, err := parquet.Open(s.Local)
	if err == nil {
		err = s.nameAfter(f)
	}
	if err != nil {
		return err
	}
	columns := f.Columns()
	row, kinds := make([]cell, len(columns)), make([]kind, len(columns))
	for i, c := range columns {
		kinds[i] = kindOf(c.Type)
	}
	return sheet.Each(f, func(r *sheet.Row) error {
		for i, value := range r.Cells {
			if row[i] = (cell{}); value == nil {
				continue
			}
			if row[i] = (cell{kinds[i], f.Text(i, value)}); kinds[i] == moment && strings.HasSuffix(columns[i].Type, "UTC)") {
				row[i].text = append(row[i].text, 'Z')
			} else if !utf8.Valid(row[i].text) {
				return sheet.Bad("row %d has text that is not UTF-8 in the column %.80q", r.Line, columns[i].Name)
			}
		}
		return s.add(row)
	})
}
