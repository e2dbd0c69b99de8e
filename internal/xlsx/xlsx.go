// Package xlsx reads and writes the cells of Excel workbooks as streams. It never writes a formula.
//
//	w := xlsx.NewWriter(out, []string{"name", "price", "sold", "note"})
//	err := w.Write([]xlsx.Cell{xlsx.Text("=1+1"), xlsx.Number("9.50"), xlsx.Bool(true), {}}) // the last is null
//	err = cmp.Or(err, w.Close())
package xlsx

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
)

// ContentType is that of a workbook.
const ContentType = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

// Excel's own limits.
const (
	MaxRows    = 1 << 20 // with the header
	MaxColumns = 1 << 14
	MaxText    = 1<<15 - 1 // units of UTF-16 in a cell
)

// Kind is the type of a cell.
type Kind byte

// The kinds.
const (
	IsNull Kind = iota
	IsText
	IsNumber
	IsBool
	IsTime
)

// Cell is a value as text. The zero Cell is null.
type Cell struct {
	Kind  Kind
	Value string
}

// Text returns a cell that stays text, whatever it looks like.
func Text(text string) Cell { return Cell{IsText, text} }

// Number returns one for a decimal number. It is written as text if a spreadsheet would change its digits, or it is no such number.
func Number(digits string) Cell { return Cell{IsNumber, digits} }

// Bool returns one that is true or false.
func Bool(is bool) Cell { return Cell{IsBool, strconv.FormatBool(is)} }

// Time returns one for a date, or a date and a time without a zone, in ISO 8601. It is written as text if a spreadsheet cannot hold it.
func Time(iso string) Cell { return Cell{IsTime, iso} }

// A date is a number of days since epoch. That holds from firstDay on, as Excel takes 1900 for a leap year.
var (
	epoch    = time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
	firstDay = time.Date(1900, time.March, 1, 0, 0, 0, 0, time.UTC)
)

const (
	millisPerDay = 24 * 60 * 60 * 1000
	clockLayout  = "15:04:05.999"
	timeLayout   = time.DateOnly + "T" + clockLayout
)

// A workbook spells a character that XML lacks as _xHHHH_, and so also the underscore of text that looks like that.
var escaped = regexp.MustCompile(`(?:_x[0-9A-Fa-f]{4}_)+`)

func escape(text string) string {
	var b strings.Builder
	for i, c := range text {
		switch {
		case c == '<', c == '>', c == '&':
			fmt.Fprintf(&b, "&#%d;", c)
		case c == '\r':
			b.WriteString("&#13;")
		case c < ' ' && c != '\n' && c != '\t', c == 0xfffe, c == 0xffff, c == '_' && looksEscaped(text[i:]):
			fmt.Fprintf(&b, "_x%04X_", c)
		default:
			b.WriteRune(c)
		}
	}
	return b.String()
}

// looksEscaped does not ask for the last underscore, which the next character's escape could supply.
func looksEscaped(text string) bool { return len(text) > 6 && escaped.MatchString(text[:6]+"_") }

func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escaped.ReplaceAllStringFunc(text, func(run string) string {
		var units []uint16
		for ; run != ""; run = run[7:] {
			unit, _ := strconv.ParseUint(run[2:6], 16, 16) // which the pattern has passed
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
}

// ColumnName returns the letters of a column, which counts from 0.
func ColumnName(column int) string {
	if column < 26 {
		return string(rune('A' + column))
	}
	return ColumnName(column/26-1) + ColumnName(column%26)
}
