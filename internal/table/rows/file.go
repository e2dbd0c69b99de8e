// Package rows compares and merges versions of a table row by row, whatever its format and
// however its rows are spread over files. It runs in a worker process, on local copies.
//
// All versions are read in step, and rows on which they agree are dropped at once. Only the
// rest are sorted by key, on disk if they are many.
package rows

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"path"
	"strings"

	"varve.example/varve/internal/table/parquet"
	"varve.example/varve/internal/table/sheet"
	"varve.example/varve/internal/table/text"
)

// The formats.
const (
	CSV     = "csv"
	TSV     = "tsv"
	JSONL   = "jsonl"
	Parquet = "parquet"
)

var formats = map[string]string{".csv": CSV, ".tsv": TSV, ".tab": TSV, ".jsonl": JSONL, ".ndjson": JSONL, ".parquet": Parquet, ".parq": Parquet, ".pq": Parquet}

// FormatOf returns the format that a file's name says, or nothing. A .json file is JSON Lines
// only if it is named as Spark names those.
func FormatOf(name string) string {
	name = strings.TrimSuffix(strings.ToLower(path.Base(name)), ".gz")
	if strings.HasPrefix(name, "part-") && path.Ext(name) == ".json" {
		return JSONL
	}
	return formats[path.Ext(name)]
}

// Table is how a table is to be read.
type Table struct {
	Path string
	text.Options
	text.Habits
	// Others means that it has more files than are given, which are equal in all versions.
	Others bool
}

// Source is a version of a file.
type Source struct {
	Path, Format string
	// Local is the path of its copy. Equal versions have the same.
	Local     string
	Partition []Pair
	// Rename has the names of columns that the file knows by others.
	Rename map[string]string
}

// Pair is a column and its value in all of a file's rows.
type Pair struct {
	Name, Value string
	Null        bool
}

// file is an open Source, as one version has it.
type file struct {
	Source
	sheet.File
	side, number int
	// slots is by the position of a column in a row.
	slots []slot
	// stray names its columns that are no part of the table.
	stray []string
	// lastLine is known once it has been read.
	lastLine, rows int64
}

// slot is where a file has a column.
type slot struct {
	own      int    // or -1
	fixed    []byte // its value if it is a partition's
	present  bool
	asText   bool // the file's cells are not text, and the table's are
	spelling *text.Spelling
}

func (f *file) isCSV() bool { return f.Format == CSV || f.Format == TSV }

func (f *file) sameFormat(o *file) bool { return f.Format == o.Format || f.isCSV() && o.isCSV() }

// at says where a row is.
func (f *file) at(line int64) string { return f.row(line) + " of " + f.Path }

func (f *file) row(line int64) string {
	if f.Format == Parquet {
		return fmt.Sprint("row ", line)
	}
	return fmt.Sprint("line ", line)
}

// Open opens a file's copy. It may leave another in the folder temp.
func Open(s Source, t Table, temp string) (f sheet.File, err error) {
	defer sheet.Guard(&err)
	switch s.Format {
	case Parquet:
		return parquet.Open(s.Local)
	case JSONL:
		return text.OpenJSONL(s.Local, t.Options, temp)
	case TSV:
		return text.OpenCSV(s.Local, '\t', t.Options, temp)
	}
	return text.OpenCSV(s.Local, ',', t.Options, temp)
}

// cell returns a row's cell as the table has it.
func (f *file) cell(s *slot, row *sheet.Row) []byte {
	if s.own < 0 {
		return s.fixed
	}
	cell := row.Cells[s.own]
	switch {
	case cell == nil:
	case s.asText:
		cell = notNull(f.Text(s.own, cell))
	case s.spelling != nil:
		cell, _ = s.spelling.Plain(cell)
	}
	return cell
}

func notNull(cell []byte) []byte {
	if cell == nil {
		return []byte{}
	}
	return cell
}

// rewriteFile returns the path of a new file like f, in the folder temp. write gives it its rows, and finishes it.
func rewriteFile(f sheet.File, temp string, picks []sheet.Pick, others sheet.Versions, write func(sheet.Rewriter) error) (_ string, err error) {
	defer sheet.Guard(&err)
	to, err := os.CreateTemp(temp, "rewritten")
	if err != nil {
		return "", err
	}
	defer func() { err = cmp.Or(err, to.Close()) }()
	buffered := bufio.NewWriterSize(to, 256<<10)
	w, err := f.Rewrite(buffered, picks, others)
	if err != nil {
		return "", err
	}
	return to.Name(), cmp.Or(write(w), w.Close(), buffered.Flush())
}
