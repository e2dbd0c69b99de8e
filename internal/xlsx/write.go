package xlsx

import (
	"archive/zip"
	"bufio"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"varve.example/varve/internal/fault"
)

const (
	schemas   = "http://schemas.openxmlformats.org/"
	mainSpace = schemas + "spreadsheetml/2006/main"
	relations = schemas + "officeDocument/2006/relationships"
	partType  = "application/vnd.openxmlformats-officedocument.spreadsheetml."
)

// The styles of cells, by their places in cellXfs. Those of text have quotePrefix, so that it stays text when it is edited.
const (
	textStyle = iota + 1
	headerStyle
	dateStyle
	timeStyle
)

// parts is all of a workbook but its sheet.
var parts = [][2]string{
	{"[Content_Types].xml", `<Types xmlns="` + schemas + `package/2006/content-types">` +
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/>` +
		`<Override PartName="/xl/workbook.xml" ContentType="` + partType + `sheet.main+xml"/><Override PartName="/xl/styles.xml" ContentType="` + partType + `styles+xml"/>` +
		`<Override PartName="/xl/worksheets/sheet1.xml" ContentType="` + partType + `worksheet+xml"/></Types>`},
	{"_rels/.rels", `<Relationships xmlns="` + schemas + `package/2006/relationships">` +
		`<Relationship Id="rId1" Type="` + relations + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`},
	{"xl/workbook.xml", `<workbook xmlns="` + mainSpace + `" xmlns:r="` + relations + `"><sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>`},
	{"xl/_rels/workbook.xml.rels", `<Relationships xmlns="` + schemas + `package/2006/relationships">` +
		`<Relationship Id="rId1" Type="` + relations + `/worksheet" Target="worksheets/sheet1.xml"/>` +
		`<Relationship Id="rId2" Type="` + relations + `/styles" Target="styles.xml"/></Relationships>`},
	{"xl/styles.xml", `<styleSheet xmlns="` + mainSpace + `">` +
		`<numFmts count="2"><numFmt numFmtId="164" formatCode="yyyy\-mm\-dd"/><numFmt numFmtId="165" formatCode="yyyy\-mm\-dd\ hh:mm:ss"/></numFmts>` +
		`<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>` +
		`<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>` +
		`<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>` +
		`<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs><cellXfs count="5">` +
		`<xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>` +
		`<xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0" quotePrefix="1"/>` +
		`<xf numFmtId="0" fontId="1" fillId="0" borderId="0" xfId="0" quotePrefix="1" applyFont="1"/>` +
		`<xf numFmtId="164" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>` +
		`<xf numFmtId="165" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/></cellXfs>` +
		`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`},
}

// Writer writes a workbook of one sheet. Equal rows give equal bytes.
// After an error it writes nothing more, so what it has written does not open as a shorter table.
type Writer struct {
	archive *zip.Writer
	sheet   *bufio.Writer
	columns int
	rows    int
	err     error
}

// NewWriter starts one with a row of the columns' names. If that fails, Write and Close say so.
func NewWriter(to io.Writer, columns []string) *Writer {
	w := &Writer{archive: zip.NewWriter(to), columns: len(columns)}
	if len(columns) > MaxColumns {
		w.err = fault.New(fault.TooLarge, "a workbook holds %d columns, and this table has %d", MaxColumns, len(columns))
	}
	for _, part := range parts {
		w.begin(part[0], part[1])
	}
	// The columns are wide enough for a time, which Excel would otherwise show as ####.
	w.begin("xl/worksheets/sheet1.xml", fmt.Sprintf(`<worksheet xmlns="%s"><cols><col min="1" max="%d" width="19" customWidth="1"/></cols><sheetData>`, mainSpace, max(len(columns), 1)))
	names := make([]Cell, len(columns))
	for i, name := range columns {
		names[i] = Text(name)
	}
	w.err = w.Write(names)
	return w
}

func (w *Writer) begin(name, text string) {
	var part io.Writer
	if w.err == nil {
		part, w.err = w.archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)})
	}
	if w.err == nil {
		_, w.err = io.WriteString(part, xml.Header+text)
		w.sheet = bufio.NewWriterSize(part, 64<<10)
	}
}

// Write adds a row, which has a cell for each column. It fails for more rows, or longer text, than a spreadsheet holds.
func (w *Writer) Write(cells []Cell) error {
	switch {
	case w.err != nil:
	case len(cells) != w.columns:
		w.err = fmt.Errorf("a row has %d cells for %d columns", len(cells), w.columns)
	case w.rows == MaxRows:
		w.err = fault.New(fault.TooLarge, "a workbook holds %d rows, and this table has more; use CSV or Parquet", MaxRows-1)
	default:
		w.rows++
		w.err = w.row(cells)
	}
	return w.err
}

func (w *Writer) row(cells []Cell) error {
	number := strconv.Itoa(w.rows)
	line := append(w.sheet.AvailableBuffer(), `<row r="`+number+`">`...)
	for i, c := range cells {
		if c.Kind == IsNull {
			continue
		}
		at := ColumnName(i) + number
		if attribute, value := stored(c); value != "" {
			line = append(line, `<c r="`+at+`"`+attribute+`><v>`+value+`</v></c>`...)
			continue
		}
		if len(c.Value) > MaxText && len(utf16.Encode([]rune(c.Value))) > MaxText {
			return fault.New(fault.TooLarge, "a cell of a workbook holds %d characters, and %s would have more; use CSV or Parquet", MaxText, at)
		}
		style := textStyle
		if w.rows == 1 {
			style = headerStyle
		}
		line = fmt.Appendf(line, `<c r="%s" s="%d" t="inlineStr"><is><t xml:space="preserve">%s</t></is></c>`, at, style, escape(c.Value))
	}
	_, err := w.sheet.Write(append(line, "</row>"...))
	return err
}

// stored returns how a sheet has a cell, or no value for one that must be text.
func stored(c Cell) (attribute, value string) {
	switch {
	case c.Kind == IsBool && c.Value == "true":
		return ` t="b"`, "1"
	case c.Kind == IsBool && c.Value == "false":
		return ` t="b"`, "0"
	case c.Kind == IsNumber && survives(c.Value):
		return "", c.Value
	case c.Kind != IsTime:
		return "", ""
	}
	layout, style := timeLayout, timeStyle
	if len(c.Value) == len(time.DateOnly) {
		layout, style = time.DateOnly, dateStyle
	}
	t, err := time.Parse(layout, strings.Replace(c.Value, " ", "T", 1))
	if err != nil || t.Before(firstDay) || t.Nanosecond()%int(time.Millisecond) != 0 {
		return "", ""
	}
	return fmt.Sprintf(` s="%d"`, style), strconv.FormatFloat(float64(t.UnixMilli()-epoch.UnixMilli())/millisPerDay, 'f', -1, 64)
}

var decimal = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

// survives reports whether a double gives back all digits of a number. Of a whole one, a spreadsheet shows only 15.
func survives(number string) bool {
	f, err := strconv.ParseFloat(number, 64)
	if err != nil || !decimal.MatchString(number) {
		return false
	}
	if !strings.ContainsAny(number, ".eE") {
		return len(strings.TrimPrefix(number, "-")) <= 15
	}
	significant := func(text string) string {
		mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
		return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
	}
	return significant(number) == significant(strconv.FormatFloat(f, 'e', -1, 64))
}

// Close completes the workbook. It does not close what that is written to.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	_, err := w.sheet.WriteString("</sheetData></worksheet>")
	return cmp.Or(err, w.sheet.Flush(), w.archive.Close())
}
