package xlsx

import (
	"encoding/xml"
	"fmt"
	"strconv"
	"strings"
)

// Row is one of a sheet's. Its cells go up to its last value, and are valid during a visit.
type Row struct {
	Number int64 // from 1
	Cells  []Cell
	// Uncalculated counts its formulas whose results the workbook lacks. They are null.
	Uncalculated int
}

// Rows visits those of a sheet that have a value or a formula. A formula gives its stored result, and an error its name as text.
func (b *Book) Rows(s Sheet, visit func(*Row) error) error {
	return b.read(s.part, b.expanded, func(d *xml.Decoder) error {
		var row Row
		return each(d, "row", func(start xml.StartElement) error {
			row = Row{Number: row.Number + 1, Cells: row.Cells[:0]}
			if number, err := strconv.ParseInt(attribute(start, "r"), 10, 32); err == nil {
				row.Number = number
			}
			if err := b.readRow(d, &row); err != nil || len(row.Cells)+row.Uncalculated == 0 {
				return err
			} else if err := visit(&row); err != nil {
				return visitError{err}
			}
			return nil
		})
	})
}

func attribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func (b *Book) readRow(d *xml.Decoder, row *Row) error {
	for column := -1; ; {
		token, err := d.Token()
		start, isStart := token.(xml.StartElement)
		switch _, isEnd := token.(xml.EndElement); {
		case isStart && start.Name.Local == "c":
			if column = columnOf(attribute(start, "r"), column+1); column >= MaxColumns {
				return fmt.Errorf("row %d has a cell beyond column %s", row.Number, ColumnName(MaxColumns-1))
			}
			err = b.readCell(d, start, row, column)
		case isStart:
			err = d.Skip()
		case isEnd:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// columnOf returns that of a reference such as AB12. A cell without one is the next.
func columnOf(reference string, next int) (column int) {
	for _, c := range []byte(reference) {
		if c |= 0x20; c < 'a' || c > 'z' || column > MaxColumns {
			break
		}
		column = 26*column + int(c-'a') + 1
	}
	if column == 0 {
		return next
	}
	return column - 1
}

func (b *Book) readCell(d *xml.Decoder, start xml.StartElement, row *Row, column int) error {
	value, formula, err := content(d)
	c := Text(value)
	switch kind := attribute(start, "t"); {
	case err != nil:
		return err
	case value == "" && kind != "inlineStr":
		if formula && kind != "str" {
			row.Uncalculated++
		}
		return nil
	case kind == "s":
		n, err := strconv.Atoi(strings.TrimSpace(value))
		if err != nil || n < 0 || n >= len(b.shared) {
			return fmt.Errorf("cell %s%d names a text that the workbook lacks", ColumnName(column), row.Number)
		}
		c = Text(b.shared[n])
	case kind == "b":
		c = Bool(isTrue(value))
	case kind == "d":
		c = Time(value)
	case kind == "n" || kind == "":
		var s style
		if n, _ := strconv.Atoi(attribute(start, "s")); n >= 0 && n < len(b.styles) { // the first, if it names none
			s = b.styles[n]
		}
		c = b.number(value, s)
	}
	for len(row.Cells) <= column {
		row.Cells = append(row.Cells, Cell{})
	}
	row.Cells[column] = c
	return nil
}
