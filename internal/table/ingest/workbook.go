package ingest

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/table/sheet"
	"varve.example/varve/internal/table/text"
	"varve.example/varve/internal/xlsx"
)

// topRows is how many of a sheet's first rows show where its header is.
const topRows = 100

var workbookKinds = [...]kind{xlsx.IsNull: null, xlsx.IsText: words, xlsx.IsNumber: number, xlsx.IsBool: boolean, xlsx.IsTime: moment}

func (s *source) readWorkbook() error {
	f, err := os.Open(s.Local)
	if err != nil {
		return err
	}
	defer f.Close() //nolint:errcheck // it was only read
	info, err := f.Stat()
	if err != nil {
		return err
	}
	book, err := xlsx.Open(f, info.Size(), sheet.Expanded(info.Size()))
	if err != nil {
		return err
	}
	chosen, err := s.chooseSheet(book)
	if err != nil {
		return err
	}
	return fault.About(s.readSheet(book, chosen), "the sheet %.80q", chosen.Name)
}

// chooseSheet returns the recipe's, or else the first that is shown and has a value.
func (s *source) chooseSheet(book *xlsx.Book) (xlsx.Sheet, error) {
	names := make([]string, len(book.Sheets))
	for i, own := range book.Sheets {
		names[i] = own.Name
	}
	at := slices.IndexFunc(book.Sheets, func(own xlsx.Sheet) bool {
		if s.recipe.Sheet != "" {
			return text.Fold(own.Name) == text.Fold(s.recipe.Sheet)
		}
		return !own.Hidden && book.Rows(own, func(*xlsx.Row) error { return loop.ErrEnough }) != nil // or damaged, which reading it reports
	})
	if at < 0 && s.recipe.Sheet != "" {
		return xlsx.Sheet{}, sheet.Bad("it has no sheet %.80q; there are %s", s.recipe.Sheet, listOf(names))
	}
	if at = max(at, 0); s.recipe.Sheet == "" && len(names) > 1 {
		s.warn("only the sheet %.80q is read, of %s", names[at], listOf(names))
	}
	return book.Sheets[at], nil
}

func filled(r *xlsx.Row) (n int) {
	for _, c := range r.Cells {
		if strings.TrimSpace(c.Value) != "" {
			n++
		}
	}
	return n
}

// findHeader returns the number of the first row that is no title. A title fills at most half of the table's
// width, and has one cell or an empty row below it.
func findHeader(book *xlsx.Book, chosen xlsx.Sheet) (int64, error) {
	var numbers []int64
	var widths []int
	err := book.Rows(chosen, func(r *xlsx.Row) error {
		if n := filled(r); n > 0 {
			numbers, widths = append(numbers, r.Number), append(widths, n)
		}
		if len(numbers) == topRows {
			return loop.ErrEnough
		}
		return nil
	})
	if err = loop.Outcome(err); err != nil || numbers == nil {
		return 0, err
	}
	header, widest := 0, slices.Max(widths)
	for i := 0; 2*widths[i] <= widest; i++ {
		if widths[i] == 1 && header == i || numbers[i+1] > numbers[i]+1 {
			header = i + 1
		}
	}
	return numbers[header], nil
}

func (s *source) readSheet(book *xlsx.Book, chosen xlsx.Sheet) (err error) {
	options, _ := s.recipe.Reading()
	header, named, uncalculated := options.HeaderLine, false, 0
	if header == 0 {
		if header, err = findHeader(book, chosen); header == 0 {
			return err
		}
	}
	var row []cell
	err = book.Rows(chosen, func(r *xlsx.Row) error {
		row, uncalculated = row[:0], uncalculated+r.Uncalculated
		for _, c := range r.Cells {
			row = append(row, cell{workbookKinds[c.Kind], []byte(c.Value)})
		}
		switch {
		case filled(r) == 0:
			return nil
		case r.Number < header:
			s.title(r.Number, []byte(strings.Join(strings.Fields(strings.Join(namesIn(row), " ")), " ")))
			return nil
		case r.Number == header:
			named = true
			return s.name(namesIn(row))
		}
		return s.add(row)
	})
	if uncalculated > 0 {
		s.warn("the workbook lacks the results of some formulas (%d), so those cells are null; open and save it in a spreadsheet", uncalculated)
	}
	if header == text.NoHeader {
		s.numberColumns()
	} else if !named {
		err = cmp.Or(err, sheet.Bad("row %d is declared to be its header, and is empty", header))
	}
	return err
}

func namesIn(header []cell) []string {
	names := make([]string, len(header))
	for i, c := range header {
		names[i] = string(bytes.TrimSpace(c.text))
	}
	return names
}

// numberColumns names those of a source without a header.
func (f *found) numberColumns() {
	for i, c := range f.columns {
		c.Name = fmt.Sprint("column", i+1)
	}
}
