package ingest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/table/parquet"
	"varve.example/varve/internal/table/sheet"
	"varve.example/varve/internal/wire"
)

type request = wire.IngestRequest

// run returns the report and the table of some bytes.
func run(t testing.TB, data string, job Job) (*Result, string, error) {
	temp := t.TempDir()
	job.Local = filepath.Join(temp, "source")
	check.OK(t, os.WriteFile(job.Local, []byte(data), 0o600))
	made, err := job.Run(t.Context(), temp)
	if err != nil || job.Preview {
		return made, "", err
	}
	return made, string(check.Value(os.ReadFile(made.Local))(t)), nil
}

func convert(t testing.TB, data, from, to string) string {
	t.Helper()
	made, table, err := run(t, data, Job{IngestRequest: request{Source: from, Path: to}})
	check.OK(t, err)
	check.Equal(t, made.Misfits, []wire.Misfit{})
	return table
}

func misfitsOf(made *Result) (all string) {
	for _, m := range made.Misfits {
		all += fmt.Sprintf("%d: %s\n", m.Line, m.Reason)
	}
	return all
}

func TestSources(t *testing.T) {
	for _, c := range []struct{ name, data, recipe, want, misfits, warning string }{
		{name: "a.csv", data: "id,note\n007,\n1,\"\"\n2,\"a\nb\"\n", want: "id,note\n007,\n1,\"\"\n2,\"a\nb\"\n"},
		{name: "a.csv", data: "Bericht\r\n\r\nTag;Betrag;Ort\r\n31.12.2025;1.234,50;K\xf6ln\r\n01.01.2026;-2,5;\"A;B\"\r\n3;x\r\n",
			want: "Tag,Betrag,Ort\n2025-12-31,1234.50,Köln\n2026-01-01,-2.5,\"A;B\"\n", misfits: "6: the header has 3 fields, and this row 2\n", warning: `left out: "Bericht"`},
		{name: "a.csv", data: "day,n\n01/02/2026,1\n", want: "day,n\n01/02/2026,1\n", warning: "field dates settles"},
		{name: "a.csv", data: "day,n\n01/02/2026,1\n", recipe: "dates: day-first", want: "day,n\n2026-02-01,1\n"},
		{name: "a.csv", data: "a,A,,\n1,2,3,\n", want: "a,A_2,unnamed\n1,2,3\n", warning: `named "A_2"`},
		{name: "a.csv", data: "a,b\n(3),x\n-1,y\n2,3\n", want: "a,b\n(3),x\n-1,y\n2,3\n", warning: `"a" stays text, as it has values such as "(3)"`},
		{name: "a.jsonl", data: "{\"a\":1},\n{\"a\":2},\n", want: "a\n1\n2\n"},
		{name: "a.csv", data: "a,b\n", want: "a,b\n"},
		{name: "a.txt", data: "a\tb\n1\tx, y\n", want: "a,b\n1,\"x, y\"\n"},
		{name: "a.dat", data: "1~2\n", recipe: "{separator: '~', header_line: 0}", want: "column1,column2\n1,2\n"},
		{name: "a.jsonl", data: "{\"a\":\n{\"a\":1}\n\n{\"b\":[1, 2],\"a\":null}\n5\n{\"a\":1,\"a\":2}\n", want: "a,b\n1,\n,\"[1,2]\"\n",
			misfits: "1: it is not valid JSON: unexpected end of JSON input\n5: it is not a JSON object\n6: it has the member \"a\" twice\n"},
		{name: "a.jsonl", data: `{"a":[{"b":1}]}`, want: "a\n\"[{\"\"b\"\":1}]\"\n"},
		{name: "a.jsonl", data: "[\n{\"a\":1}\n]", want: "a\n1\n"},
		{name: "a.json", data: "{\"a\":1}\n{\"a\":\n{\"b\":\"]}\\\"\"}\n", want: "a,b\n1,\n,\"]}\"\"\"\n", misfits: "2: it is not valid JSON: unexpected end of JSON input\n"},
		{name: "a.json", data: "{\n \"a\": 1\n}\n{\n \"a\": 2\n}", want: "a\n1\n2\n"},
		{name: "a.json", data: "[{\"a\":1},\n{\"a\":tru},\n{\"a\":NaN},]", want: "a\n1\nNaN\n", misfits: "2: it is not valid JSON: invalid character '}' in literal true (expecting 'e')\n"},
		{name: "a.json", data: `{"n":2,"hits":{"list":[{"a":1}]},"more":[{"b":2}]}`, want: "a\n1\n", warning: `only the member "hits.list" is read, and not "more", "n"`},
		{name: "a.json", data: `{"n":2,"hits":{"list":[{"a":1}]},"more":[{"b":2}]}`, recipe: "sheet: more", want: "b\n2\n"},
		{name: "a.json", data: `{"a":1,"b":[2]}`, want: "a,b\n1,[2]\n"},
		{name: "download", data: `[["x","y"],[1,true],["a"]]`, want: "x,y\n1,true\na,\n"},
		{name: "a.json", data: `[[1,2]]`, want: "column1,column2\n1,2\n"},
		{name: "a.json", data: `[{"a":1},{"a":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + `}]`, want: "a\n1\n", misfits: "1: it is nested more than 100 deep\n"},
	} {
		made, table, err := run(t, c.data, Job{IngestRequest: request{Source: c.name, Path: "b.csv", RecipeText: c.recipe}})
		if err != nil {
			t.Errorf("%.80q: %v", c.data, err)
		} else if warnings := strings.Join(made.Warnings, "\n"); table != c.want || misfitsOf(made) != c.misfits || !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
			t.Errorf("%.80q gives\n%s%s%s", c.data, table, misfitsOf(made), warnings)
		}
	}
}

const typed = `id,code,price,big,ratio,day,at,utc,text
1,007,4.10,12345678901234567890.5,1.5e-9,2024-02-29,2026-03-01 12:30,2026-03-01T00:00:01.5Z,=1+1
-2,8,-3,-1,-nan,1999-12-31,2026-03-02,2026-03-01T23:59+00:00,2026
,,,,,,,,x
`

func TestParquetHasTheTypesThatSQLWouldGive(t *testing.T) {
	stored := convert(t, typed, "a.csv", "b.parquet")
	local := filepath.Join(t.TempDir(), "b")
	check.OK(t, os.WriteFile(local, []byte(stored), 0o600))
	var types []string
	for _, c := range check.Value(parquet.Open(local))(t).Columns() {
		types = append(types, c.Type)
	}
	check.Equal(t, strings.Join(types, "|"), "int64|string|decimal(18,2)|decimal(38,1)|double|date|timestamp(us)|timestamp(us, UTC)|string")
	check.Equal(t, convert(t, stored, "named.csv", "c.csv"), `id,code,price,big,ratio,day,at,utc,text
1,007,4.10,12345678901234567890.5,1.5e-9,2024-02-29,2026-03-01T12:30:00,2026-03-01T00:00:01.5Z,=1+1
-2,8,-3.00,-1.0,NaN,1999-12-31,2026-03-02T00:00:00,2026-03-01T23:59:00Z,2026
,,,,,,,,x
`)
	check.Equal(t, convert(t, stored, "b.parquet", "c.parquet"), stored)
}

func TestValuesComeBackFromEachFormat(t *testing.T) {
	const records = `{"n":1,"s":"007","b":true,"day":"2026-03-01","t":"=SUM(A1:A9)"}
{"n":-20,"s":"true","b":null,"day":null,"t":" <&>\"\u0001_x0041_\r\n😀"}
{"n":null,"s":"","b":false,"day":"1850-01-01","t":null}
`
	for _, via := range []string{"b.json", "b.jsonl", "b.json.gz", "b.xlsx", "b.parquet"} {
		table := convert(t, records, "a.jsonl", via)
		check.Equal(t, convert(t, records, "a.jsonl", via), table)
		check.Equal(t, via+convert(t, table, via, "c.jsonl"), via+records)
	}
	check.Equal(t, convert(t, "a\n", "a.csv", "b.json"), "[]\n")
	check.Equal(t, convert(t, "a,b\n1.50,inf\n", "a.csv", "b.json"), "[\n{\"a\":1.50,\"b\":\"inf\"}\n]\n")
	zipped := check.Value(gzip.NewReader(strings.NewReader(convert(t, "a,b\n1,x\ty\n", "a.csv", "b.tsv.gz"))))(t)
	check.Equal(t, string(check.Value(io.ReadAll(zipped))(t)), "a\tb\n1\t\"x\ty\"\n")
}

// openpyxl has written the first of these workbooks, and XlsxWriter the second.
func TestWorkbooksOfOtherPrograms(t *testing.T) {
	data := string(check.Value(os.ReadFile("testdata/titled.xlsx"))(t))
	made, table, err := run(t, data, Job{IngestRequest: request{Source: "a.xlsx", Path: "b.jsonl"}})
	check.OK(t, err)
	check.Equal(t, table, `{"id":1,"zip":"00501","day":"2026-03-01","at":"2026-03-01T12:30:05","t":"08:15:00","price":4.1,"ok":true,"note":"a\nb","f":null}
{"id":2,"zip":"12345","day":"1900-01-05","at":"2026-03-02T00:00:00","t":"30:00:00","price":0.3,"ok":false,"note":"007","f":null}
`)
	check.Equal(t, []int{int(made.SkippedCount), len(made.Warnings)}, []int{2, 4}) // of the other sheets, two titles and a formula
	_, table, err = run(t, data, Job{IngestRequest: request{Source: "a.xlsx", Path: "b.csv", Sheet: "other", RecipeText: "header_line: 0"}})
	check.OK(t, err)
	check.Equal(t, table, "column1\nx\n")
	_, _, err = run(t, data, Job{IngestRequest: request{Source: "a.xlsx", Path: "b.csv", Sheet: "Costs"}})
	check.Kind(t, err, fault.Invalid, `no sheet "Costs"; there are "Cover", "Sales 2026", "Other"`)
	check.Equal(t, convert(t, string(check.Value(os.ReadFile("testdata/from1904.xlsx"))(t)), "a.xlsx", "b.csv"),
		"name,2025,name_2,unnamed\nabcd,3,2020-02-29,_x0041_ \x01\n0.25,#DIV/0!,,\n")
}

const (
	report  = "Crime in 'São Paulo',\n2004,+1,200\n\nCrime in 'Utah',\n2004,+7\n2005,+8.5\n2006,+9\n2007,+10\n?\n"
	someIn  = "Crime in 'São Paulo',\n2004,+1,200\n"
	someOut = "state,year,rate\nSão Paulo,2004,\"1,200\"\n"
)

func TestAReportGivesTheSameRowsHoweverItWasSaved(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	check.Value(io.WriteString(w, report))(t)
	check.OK(t, w.Close())
	windows := strings.ReplaceAll(report, "\n", "\r\n")
	for _, data := range []string{
		report, "\ufeff" + windows, strings.ReplaceAll(report, "\n", "\r"), strings.TrimSuffix(report, "\n"), zipped.String(),
		check.Value(charmap.Windows1252.NewEncoder().String(windows))(t), check.Value(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows))(t),
	} {
		q := request{Source: "a.txt", Path: "b.csv", ExampleIn: strings.ReplaceAll(someIn, "\n", "\r\n"), ExampleOut: "\ufeffstate\tyear\trate\r\nSão Paulo\t2004\t1,200\r\n"}
		made, table, err := run(t, data, Job{IngestRequest: q})
		check.OK(t, err)
		check.Equal(t, table+misfitsOf(made), someOut+"Utah,2004,7\nUtah,2005,8.5\nUtah,2006,9\nUtah,2007,10\n9: it fits no line of the recipe\n")

		again, same, err := run(t, data, Job{IngestRequest: request{Source: "a.txt", Path: "b.csv", Recipe: "r.yaml"}, Saved: made.Recipe})
		check.OK(t, err)
		check.Equal(t, []string{same, again.Recipe}, []string{table, made.Recipe})
	}
}

func TestAnExampleAsASpreadsheetSavesIt(t *testing.T) {
	_, table, err := run(t, "a 1\nb 2\n", Job{IngestRequest: request{Source: "a.txt", Path: "b.csv", ExampleOut: "sep=;\nk;v;\na;1;\n"}})
	check.OK(t, err)
	check.Equal(t, table, "k,v\na,1\nb,2\n")
}

func TestAReportIsBoundedAndCountsAll(t *testing.T) {
	data := "a,b\n" + strings.Repeat(strings.Repeat("é", 1000)+",1\nodd\n2,2\n3,3\n", 200)
	made, _, err := run(t, data, Job{IngestRequest: request{Source: "a.csv", Misfits: 7}, Preview: true})
	check.OK(t, err)
	check.Equal(t, []int{len(made.Rows), int(made.RowCount), len(made.Misfits), int(made.MisfitCount)}, []int{shownRows, 600, 7, 200})
	check.Equal(t, *made.Rows[0][0], strings.Repeat("é", shownBytes/2)+"…")
	check.Equal(t, made.Local, "")
}

func TestBadInput(t *testing.T) {
	book, wide := convert(t, typed, "a.csv", "b.xlsx"), ""
	for i := range sheet.MaxColumns + 1 {
		wide += fmt.Sprintf("{\"%d\":1}\n", i)
	}
	for _, c := range []struct {
		data string
		q    request
		want string
	}{
		{"", request{Source: "a.csv"}, "a.csv: it has neither rows nor a header"},
		{"[]", request{Source: "a.json"}, "neither rows nor a header"},
		{"[{}]", request{Source: "a.json"}, "neither rows nor a header"},
		{"[1, 2]", request{Source: "a.json"}, "no line fits; the first is line 1: it is not a JSON object"},
		{"[{\"a\":1},\n{\"a\":", request{Source: "a.json"}, "what starts in line 2 is never closed"},
		{"[{\"a\":1}\n{\"a\":2}]", request{Source: "a.json"}, "line 2 has '{', where it needs a comma or ]"},
		{`{"a":[{}]}`, request{Source: "a.json", Sheet: "b"}, `no object with the member "b"; those with records are: "a"`},
		{wide, request{Source: "a.jsonl"}, "more than 20000 columns"},
		{"a,b\n1,\"x\n2,y\n", request{Source: "a.csv"}, "line 2 opens a quote that is never closed"},
		{"a,b;c\n1,2;3\n", request{Source: "a.csv"}, "declare its separator in the recipe"},
		{"a,b\n", request{Source: "a.csv", Sheet: "x"}, "only a workbook or a JSON object has sheets"},
		{report, request{Source: "a.txt"}, "give an example"},
		{string(check.Noise(1, 5000)), request{Source: "a.bin"}, "a.bin: "},
		{book[:len(book)/2], request{Source: "a.xlsx"}, "no workbook, or has been cut short"},
		{"a,b\n", request{Source: "a.parquet"}, "a.parquet: "},
		{"\xd0\xcf\x11\xe0\xa1", request{Source: "a.xls"}, "save it as .xlsx"},
		{"a,b\n1," + strings.Repeat("x", 40_000), request{Source: "a.csv", Path: "b.xlsx"}, "b.xlsx: a cell of a workbook holds 32767 characters, and B2"},
		{"a,b\n", request{Source: "a.csv", Path: "b.parquet.gz"}, "leave the .gz out"},
		{"a,b\n", request{Source: "a.csv", RecipeText: "\nformat: xml"}, `line 2: its format is "xml"`},
		{"a,b\n", request{Source: "a.csv", RecipeText: "encoding: klingon"}, `"klingon" is unknown`},
		{"a,b\n", request{Source: "a.csv", RecipeText: "{columns: a, lines: [{is: first, match: '{b}'}]}"}, "{b} is not a column"},
		{report, request{Source: "a.txt", ExampleIn: someIn}, "not the rows that they become"},
		{report, request{Source: "a.txt", ExampleOut: "state,year\nOhio,2004\n"}, `"Ohio", is in no line`},
		{report, request{Source: "a.txt", ExampleOut: "state,year\nUtah,2004\nUtah,2005\nUtah\n"}, "the example's rows: line 4 is ragged"},
		{book, request{Source: "a.xlsx", ExampleOut: someOut}, "not text that can be read"},
	} {
		if c.q.Path == "" {
			c.q.Path = "b.csv"
		}
		_, _, err := run(t, c.data, Job{IngestRequest: c.q})
		if kind := fault.KindOf(err); err == nil || kind != fault.Invalid && kind != fault.TooLarge || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q gave %v, and not %s", c.data, err, c.want)
		}
	}
}
