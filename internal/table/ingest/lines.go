package ingest

import (
	"bytes"
	"cmp"
	"os"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/table/extract"
	"varve.example/varve/internal/table/sheet"
	"varve.example/varve/internal/table/text"
)

const (
	// sampleBytes bounds the start of a file that helps to choose among layouts.
	sampleBytes = 1 << 20
	// exampleLines is how many of its first lines are the example's, if that has none, beside ten for each row.
	exampleLines = 200
)

// learn gives the recipe the layout of the example.
func (s *source) learn() error {
	ex, err := s.exampleRows()
	if err != nil {
		return fault.About(err, "the example's rows")
	}
	sample, err := s.start(extract.SampleLines, sampleBytes)
	if ex.Chosen = strings.TrimSpace(s.ExampleIn) != ""; ex.Chosen {
		ex.Lines = strings.Split(strings.TrimSuffix(plainText(s.ExampleIn), "\n"), "\n")
	} else if err == nil {
		ex.Lines, err = s.start(exampleLines+10*len(ex.Rows), extract.MaxExampleText)
	}
	if err != nil {
		return fault.About(err, "%s", s.Source)
	}
	layout, err := extract.Learn(ex, sample)
	if err == nil {
		s.recipe.Layout = *layout
	}
	return err
}

var plainText = strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace

// start returns the source's first lines.
func (s *source) start(lines, size int) (all []string, _ error) {
	d, err := s.decode()
	if err != nil {
		return nil, err
	}
	err = d.Lines(func(_ int64, line []byte) error {
		if size -= len(line) + 1; size < 0 || len(all) == lines {
			return loop.ErrEnough
		}
		all = append(all, string(line))
		return nil
	})
	return all, loop.Outcome(err)
}

// exampleRows reads them like any CSV, as they may have been pasted from a spreadsheet.
func (s *source) exampleRows() (ex extract.Example, _ error) {
	local, err := os.CreateTemp(s.temp, "example")
	if err != nil {
		return ex, err
	}
	typed, options := strings.TrimLeft(plainText(s.ExampleOut), "\n"), text.Options{HeaderLine: 1}
	if strings.HasPrefix(typed, "sep=") {
		options.HeaderLine = 2
	}
	_, err = local.WriteString(typed)
	if err = cmp.Or(err, local.Close()); err != nil {
		return ex, err
	}
	f, err := text.OpenCSV(local.Name(), ',', options, s.temp)
	if err != nil {
		return ex, err
	}
	columns := f.Columns()
	for len(columns) > 0 && columns[len(columns)-1].Filler { // as its lines end in a separator
		columns = columns[:len(columns)-1]
	}
	for _, c := range columns {
		ex.Columns = append(ex.Columns, c.Name)
	}
	err = sheet.Each(f, func(row *sheet.Row) error {
		cells := make([]string, len(columns))
		for i, cell := range row.Cells[:len(columns)] {
			cells[i] = string(bytes.TrimSpace(cell))
		}
		if ex.Rows = append(ex.Rows, cells); len(ex.Rows)*len(cells) > extract.MaxExampleCells { // which Learn refuses
			return loop.ErrEnough
		}
		return nil
	})
	return ex, err
}

// readLines applies the recipe's layout.
func (s *source) readLines() error {
	e, err := s.recipe.Compile()
	if err != nil {
		return fault.About(err, "the recipe is wrong")
	}
	d, err := s.decode()
	if err != nil {
		return err
	}
	var row []cell
	run := e.Start(extract.Output{
		Misfit: func(line int64, text, reason string) { s.misfit(line, []byte(text), reason) },
		Row: func(values []string) error {
			row = row[:0]
			for _, value := range values {
				if row = append(row, cell{}); value != "" {
					row[len(row)-1] = cell{untyped, []byte(value)}
				}
			}
			return s.add(row)
		},
	})
	if err := d.Lines(func(_ int64, line []byte) error { return run.Line(string(line)) }); err != nil {
		return err
	}
	err = run.End()
	s.skipped = run.Skipped
	return cmp.Or(err, s.name(e.Columns))
}
