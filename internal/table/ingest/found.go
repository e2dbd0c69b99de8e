package ingest

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"varve.example/varve/internal/table/sheet"
	"varve.example/varve/internal/wire"
)

const (
	// A report has so many of the first rows, or fewer if they have more cells than that, and so many bytes of each cell.
	shownRows, shownCells, shownBytes = 50, 50_000, 300
	defaultMisfits, maxMisfits        = 100, 100_000
	maxWarnings                       = 20
)

// found is what has been read of a source.
type found struct {
	columns []*column
	// semicolons means that those separate its cells, which tells of its numbers.
	semicolons bool
	spool      *spool // nil in a preview
	first      [][]cell
	rows       int64

	misfits              []wire.Misfit
	listed               int
	misfitCount, skipped int64
	lastMisfit           int64
	warnings             []string
}

func newFound(job *Job, temp string) (f *found, err error) {
	f = &found{listed: min(cmp.Or(max(job.Misfits, 0), defaultMisfits), maxMisfits)}
	if !job.Preview {
		f.spool, err = newSpool(temp)
	}
	return f, err
}

// widen makes room for so many columns.
func (f *found) widen(width int) error {
	if width > sheet.MaxColumns {
		return sheet.Over("it has more than %d columns", sheet.MaxColumns)
	}
	for len(f.columns) < width {
		f.columns = append(f.columns, &column{place: len(f.columns)})
	}
	return nil
}

// name names the first columns. One that ends up with neither a name nor a value is left out.
func (f *found) name(names []string) error {
	err := f.widen(len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		f.columns[i].Name = names[i]
	}
	return err
}

// add takes a row, which may lack its last cells.
func (f *found) add(row []cell) error {
	if err := f.widen(len(row)); err != nil {
		return err
	}
	for i, c := range row {
		f.columns[i].observe(c)
	}
	if f.rows++; f.rows <= shownRows {
		kept := slices.Clone(row)
		for i := range kept {
			kept[i].text = clip(kept[i].text)
		}
		f.first = append(f.first, kept)
	}
	return f.spool.add(row)
}

// clip returns a copy of the start of some text.
func clip(text []byte) []byte {
	if len(text) <= shownBytes {
		return bytes.Clone(text)
	}
	return append(bytes.ToValidUTF8(text[:shownBytes], nil), "…"...)
}

// misfit notes a line that is in no row. One that is split into pieces counts once.
func (f *found) misfit(line int64, text []byte, reason string) {
	if line == f.lastMisfit {
		return
	}
	f.lastMisfit = line
	f.misfitRecord(line, text, reason)
}

// misfitRecord notes something that need not have its line to itself.
func (f *found) misfitRecord(line int64, text []byte, reason string) {
	if f.misfitCount++; len(f.misfits) < f.listed {
		f.misfits = append(f.misfits, wire.Misfit{Line: line, Text: string(clip(text)), Reason: reason})
	}
}

// title notes a line above the header.
func (f *found) title(line int64, text []byte) {
	f.skipped++
	f.warn("line %d is above the header, and is left out: %.100q", line, text)
}

func (f *found) warn(format string, args ...any) {
	if len(f.warnings) < maxWarnings {
		f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
	} else if len(f.warnings) == maxWarnings {
		f.warnings = append(f.warnings, "there are more warnings than these")
	}
}

// listOf names the first few.
func listOf(names []string) string {
	const most = 10
	quoted := make([]string, min(len(names), most))
	for i := range quoted {
		quoted[i] = fmt.Sprintf("%.80q", names[i])
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

// report describes the table, once its columns are settled.
func (f *found) report() wire.Ingested {
	slices.SortStableFunc(f.misfits, func(a, b wire.Misfit) int { return cmp.Compare(a.Line, b.Line) })
	out := wire.Ingested{
		Columns: f.names(), Rows: [][]*string{}, RowCount: f.rows, Warnings: f.warnings,
		Misfits: append([]wire.Misfit{}, f.misfits...), MisfitCount: f.misfitCount, SkippedCount: f.skipped,
	}
	for _, row := range f.first[:min(len(f.first), shownCells/max(len(f.columns), 1))] {
		shown := make([]*string, len(f.columns))
		for i, c := range f.settled(nil, row) {
			if c.kind != null {
				shown[i] = new(string(c.text))
			}
		}
		out.Rows = append(out.Rows, shown)
	}
	return out
}
