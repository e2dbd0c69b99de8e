package xlsx

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
)

// withSheet returns a workbook as the writer's are, around some rows of XML.
func withSheet(rows string) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, part := range append(parts[:len(parts):len(parts)], [2]string{"xl/worksheets/sheet1.xml", "<x:worksheet xmlns:x='s'><x:sheetData>" + rows + "</x:sheetData></x:worksheet>"}) {
		check.Must(io.WriteString(check.Must(archive.Create(part[0])), part[1]))
	}
	check.Must(0, archive.Close())
	return out.Bytes()
}

func dump(data []byte, expanded int64) (all string, _ error) {
	b, err := Open(bytes.NewReader(data), int64(len(data)), expanded)
	if err != nil {
		return "", err
	}
	err = b.Rows(b.Sheets[0], func(r *Row) error {
		all += fmt.Sprintln(r.Number, r.Cells, r.Uncalculated)
		return nil
	})
	return all, err
}

const oddRows = `<row><c><v>4.0999999999999996</v></c><c r="D1" t="inlineStr"><is><r><t>東</t></r><rPh><t>ひがし</t></rPh></is></c><c t="b"><v>0</v></c></row>
<row r="5"><c s="3"/></row><row><c s="3"><v>46082</v></c><c s="3"><v>46082.5</v></c><c s="3"><v>-1</v></c><c><f>A1</f></c><c><v>12345678901234567891</v></c></row>`

func TestCellsWithoutReferencesAndOtherOddities(t *testing.T) {
	check.Equal(t, check.Value(dump(withSheet(oddRows), 1<<20))(t), `1 [{2 4.1} {0 } {0 } {1 東} {3 false}] 0
6 [{4 2026-03-01} {4 2026-03-01T12:00:00} {2 -1} {0 } {2 12345678901234567891}] 1
`)
}

func TestFormatsThatMakeDatesOfNumbers(t *testing.T) {
	for format, want := range map[string]style{
		"General": {}, `0.0 "days"`: {}, `#,##0.00\ \h;[Red]-0`: {}, "0.00E+00": {}, "00000": {digits: 5}, "[$-409]mmmm": {date: true},
		"DD.MM.YYYY": {date: true}, "h:mm AM/PM": {clock: true}, "m/d/yy h:mm": {date: true, clock: true}, "[h]:mm:ss": {clock: true, elapsed: true},
	} {
		check.Equal(t, fmt.Sprint(format, styleOf(format)), fmt.Sprint(format, want))
	}
}

func TestDamageIsNeverAShorterSheet(t *testing.T) {
	for rows, want := range map[string]string{
		`<row><c t="s"><v>0</v></c></row>`:     "cell A1 names a text that the workbook lacks",
		`<row><c r="ZZZZ1"><v>1</v></c></row>`: "beyond column XFD",
		`<row><c><v>1</v></c>`:                 "it is damaged",
	} {
		_, err := dump(withSheet(rows), 1<<20)
		check.Kind(t, err, fault.Invalid, want)
	}
	_, err := dump(withSheet(strings.Repeat(" ", 1<<20)), 1<<20)
	check.Kind(t, err, fault.TooLarge, "decompresses to more than 1 MiB")

	whole := withSheet(oddRows)
	want := check.Value(dump(whole, 1<<20))(t)
	for at := range whole {
		flipped := bytes.Clone(whole)
		flipped[at] ^= 4
		if got, err := dump(flipped, 1<<20); err == nil && got != want {
			t.Errorf("a bit of byte %d makes it\n%s", at, got)
		}
	}
}

func FuzzSheet(f *testing.F) {
	f.Add(oddRows)
	f.Fuzz(func(t *testing.T, rows string) {
		if _, err := dump(withSheet(rows), 1<<24); err != nil {
			check.Kind(t, err, fault.Invalid, "damaged")
		}
	})
}
