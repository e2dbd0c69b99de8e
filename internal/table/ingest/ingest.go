// Package ingest makes a table of a file: by a layout that it learns from an example, or by converting one format to
// another. It runs in a worker process.
//
// A source is read once, into a spool on disk, as its columns and their types are known only at its end. The table is
// written from that. The same source and recipe give the same bytes.
package ingest

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"path"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/sheet"
	"varve.example/varve/internal/table/text"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/xlsx"
)

// Job is one ingest. Of the paths in its request, it takes only the endings and the names for errors.
type Job struct {
	wire.IngestRequest
	// Local is the path of the source's copy.
	Local string
	// Saved is the text of the request's recipe. Without one, the recipe starts from what is Declared of the source.
	Saved    string
	Declared Recipe
	// Preview means that no table is written.
	Preview bool
}

// Result is its outcome.
type Result struct {
	wire.Ingested
	// Local is the path of the table.
	Local string
}

// formatOf returns the one that a file's name says, or nothing.
func formatOf(name string) string {
	return cmp.Or(rows.FormatOf(name), map[string]string{".json": jsonFormat, ".xlsx": xlsxFormat, ".xlsm": xlsxFormat}[path.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))])
}

func isGzipped(name string) bool { return strings.EqualFold(path.Ext(name), ".gz") }

// ContentType returns that of the table at a path, or why none can be written there.
func ContentType(name string) (string, error) {
	switch format := formatOf(name); {
	case format == "" || strings.HasSuffix(name, "/") || strings.EqualFold(path.Ext(name), ".xlsm"):
		return "", sheet.Bad("%.200q is of no format that can be written: end it in .csv, .tsv, .json, .jsonl, .xlsx or .parquet", name)
	case !isGzipped(name):
		return map[string]string{
			rows.CSV: "text/csv", rows.TSV: "text/tab-separated-values", jsonFormat: "application/json", rows.JSONL: "application/jsonl",
			xlsxFormat: xlsx.ContentType, rows.Parquet: "application/vnd.apache.parquet",
		}[format], nil
	case format == xlsxFormat || format == rows.Parquet:
		return "", sheet.Bad("%.200q is compressed inside; leave the .gz out", name)
	}
	return "application/gzip", nil
}

// Run leaves the table in the folder temp.
func (job Job) Run(_ context.Context, temp string) (_ *Result, err error) {
	defer sheet.Guard(&err)
	s := &source{Job: &job, temp: temp}
	if job.Path != "" {
		if _, err := ContentType(job.Path); err != nil {
			return nil, err
		}
	}
	recipe, err := s.settleRecipe()
	if err != nil {
		return nil, err
	}
	if s.found, err = newFound(&job, temp); err != nil {
		return nil, err
	}
	defer s.spool.close()
	if err := s.read(); err != nil {
		return nil, fault.About(err, "%s", job.Source)
	}
	if err := s.mustHaveTable(); err != nil {
		return nil, fault.About(err, "%s", job.Source)
	}
	// Text that was cut out of lines is to be as the example has it, in a format that has nothing but text.
	target := cmp.Or(formatOf(job.Path), rows.CSV)
	_, habits := s.recipe.Reading()
	s.settleColumns(habits, s.recipe.Lines != nil && (target == rows.CSV || target == rows.TSV))
	out := &Result{Ingested: s.report()}
	switch out.Recipe = recipe; {
	case job.Preview:
	case s.format == rows.Parquet && target == rows.Parquet: // which keeps the types that text cannot
		out.Local = job.Local
	default:
		out.Local, err = s.write(job.Path, temp)
	}
	return out, fault.About(err, "%s", job.Path)
}

// source is a file that is being read.
type source struct {
	*Job
	*found
	temp    string
	recipe  Recipe
	format  string // empty if a layout reads it
	decoded *text.Decoded
}

// settleRecipe returns its text, and reads it back from that, so that a later run does just the same.
func (s *source) settleRecipe() (saved string, err error) {
	if s.Recipe == "" {
		s.recipe = s.Declared
	}
	if err := cmp.Or(fault.About(s.recipe.overlay(s.Saved), "the recipe %s is wrong", s.Recipe), fault.About(s.recipe.overlay(s.RecipeText), "the recipe is wrong")); err != nil {
		return "", err
	}
	switch s.recipe.Sheet = cmp.Or(s.Sheet, s.recipe.Sheet); {
	case s.ReusesRecipe():
		return s.Saved, nil
	case s.ExampleOut != "":
		err = s.learn()
	case s.ExampleIn != "":
		err = sheet.Bad("the example has records, but not the rows that they become")
	}
	if err == nil {
		saved, err = s.recipe.text()
	}
	s.recipe = Recipe{}
	return saved, cmp.Or(err, fault.About(s.recipe.overlay(saved), "the recipe cannot be saved"))
}

// decode returns the source as text.
func (s *source) decode() (_ *text.Decoded, err error) {
	if s.decoded == nil {
		s.decoded, err = text.Decode(s.Local, s.recipe.Encoding, s.temp)
	}
	return s.decoded, err
}

func (s *source) read() (err error) {
	if s.recipe.Lines != nil {
		return s.readLines()
	}
	if s.format, err = s.findFormat(); err != nil {
		return err
	}
	if s.recipe.Sheet != "" && s.format != xlsxFormat && s.format != jsonFormat {
		return sheet.Bad("only a workbook or a JSON object has sheets, and this is %s", s.format)
	}
	switch s.format {
	case xlsxFormat:
		return s.readWorkbook()
	case rows.Parquet:
		return s.readParquet()
	case jsonFormat, rows.JSONL:
		return s.readJSON()
	}
	return s.readCSV()
}

// findFormat believes the recipe, then the first bytes of a file that is no text, then its name.
func (s *source) findFormat() (string, error) {
	f, err := os.Open(s.Local)
	if err != nil {
		return "", err
	}
	defer f.Close() //nolint:errcheck // it was only read
	start := make([]byte, 5)
	_, _ = f.ReadAt(start, 0) // its reader meets the same error
	switch named := formatOf(s.Source); {
	case s.recipe.Format != "":
		return s.recipe.Format, nil
	case bytes.HasPrefix(start, []byte("PK\x03\x04")):
		return xlsxFormat, nil
	case bytes.HasPrefix(start, []byte("PAR1\x15")):
		return rows.Parquet, nil
	case bytes.HasPrefix(start, []byte("\xd0\xcf\x11\xe0")):
		return "", sheet.Bad("it is an .xls workbook, or one with a password; save it as .xlsx, without")
	case named != "":
		return named, nil
	}
	if is, err := s.looksLikeJSON(); is || err != nil {
		return jsonFormat, err
	}
	return rows.CSV, nil
}

// mustHaveTable lets a preview show why no line fits.
func (s *source) mustHaveTable() error {
	switch {
	case s.rows == 0 && s.misfitCount > 0 && !s.Preview:
		return sheet.Bad("it gives no row, as no line fits; the first is line %d: %s", s.misfits[0].Line, s.misfits[0].Reason)
	case len(s.columns) == 0 && s.misfitCount == 0:
		return sheet.Bad("it has neither rows nor a header")
	}
	return nil
}
