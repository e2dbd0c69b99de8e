package parquet

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/table/sheet"
)

var flatTexts = [][]string{
	{"bool", "boolean", "true", "false", "true", null},
	{"i8", "int8", "-128", "0", "127", null},
	{"i64", "int64", "-9223372036854775808", "1", "9223372036854775807", null},
	{"u32", "uint32", "0", "1", "4294967295", null},
	{"u64", "uint64", "0", "1", "18446744073709551615", null},
	{"f16", "float16", "0.1", "-0", "6e-8", null},
	{"f32", "float", "0.1", "1e-7", "-Infinity", null},
	{"f64", "double", "1", "1e+21", "0.00000015", null},
	{"zeros", "double", "0", "-0", "NaN", null},
	{"d9", "decimal(9,2)", "-0.05", "0.00", "9999999.99", null},
	{"d18", "decimal(18,0)", "-1", "128", "999999999999999999", null},
	{"d50", "decimal(50,3)", "-1.280", "0.001", strings.Repeat("9", 47) + ".000", null},
	{"date", "date", "1970-01-01", "0001-01-01", "10000-01-01", null},
	{"time", "time(ms)", "00:00:00", "12:00:00.5", "23:59:59.999", null},
	{"ms", "timestamp(ms)", "2026-03-01T12:00:00.5", "1969-12-31T23:59:59.999", "292278994-08-17T07:12:55.807", null},
	{"us", "timestamp(us, UTC)", "2026-03-01T12:00:00", "1336-03-23T12:26:40", "2286-11-20T17:46:40", null},
	{"ns", "timestamp(ns)", "1970-01-01T00:00:00.000000001", "1677-09-21T00:12:43.145224192", "2262-04-11T23:47:16.854775807", null},
	{"string", "string", "", "é\n", "0x00", null},
	{"binary", "binary", "0x", "0xff", "0x61", null},
	{"fixed", "binary(2)", "0x6162", "0x0000", "0xfffe", null},
	{"uuid", "uuid", "00000000-0000-0000-0000-000000000000", "0000abc0-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff", null},
	{"null", "null", null, null, null, null},
}

var nestedTexts = [][]string{
	{"list", "list<string>", `["a",null,""]`, `[]`, null, `["\"\\\n\u0001"]`},
	{"grid", "list<list<double>>", `[[1.5],[],null,["NaN",2]]`, `[null]`, `[[]]`, null},
	{"struct", "struct<a: int32, b: string>", `{"a":1,"b":"x"}`, `{"a":null,"b":""}`, null, `{"a":-1,"b":"y"}`},
	{"map", "map<string, string>", `{"k":"v","n":null}`, `{}`, null, `{"":""}`},
	{"pairs", "map<int32, binary>", `[[1,"0x01"],[2,null]]`, `[]`, null, null},
	{
		"deep", "list<struct<on: date, m: map<string, list<boolean>>>>",
		`[{"on":"2026-03-01","m":{"p":[true,null],"q":[]}},null]`, `[{"on":null,"m":null}]`, `[]`, null,
	},
}

func TestText(t *testing.T) {
	for name, want := range map[string][][]string{
		"flat": flatTexts, "flat_v2": flatTexts, "nested": nestedTexts, "nested_item": nestedTexts,
		"int96": {{"at", "timestamp(int96)", "2026-03-01T12:00:00.5", "1500-01-01T00:00:01", "9999-12-31T23:59:59.999999"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := texts(t, fixture(t, name))
			check.Equal(t, len(got), len(want))
			for i := range want {
				check.Equal(t, got[i], want[i])
			}
		})
	}
	check.Equal(t, string(appendQuoted(nil, []byte("é\xff\ufffd"))), "\"é\\udcff\ufffd\"")
}

func TestParse(t *testing.T) {
	for _, name := range []string{"flat", "flat_v2"} {
		f := fixture(t, name)
		for _, row := range cellsOf(t, f) {
			for i, cell := range row {
				if cell != nil {
					check.Equal(t, check.Value(f.Parse(i, f.Text(i, cell)))(t), cell)
				}
			}
		}
		refused := map[string][]string{
			"bool": {"", "1"}, "i8": {"128", "+1", "01", "1.0", ""}, "u64": {"-1"}, "f16": {"65520", "0.10001"},
			"f32": {"16777217"}, "f64": {"1.0", "9007199254740993", "Inf"}, "d9": {"1", "1.234", "10000000.00", "-0.00"},
			"date": {"2026-02-29", "999999999-01-01", ""}, "time": {"24:00:00", "12:00:00.0001"},
			"ms": {"2026-03-01T12:00:00.0005", "2026-03-01T12:00:00Z"}, "ns": {"1500-01-01T00:00:00"},
			"string": {"\xff"}, "binary": {"ff", "0xFF"}, "fixed": {"0x00"}, "uuid": {"00"}, "null": {"0"},
		}
		for i, c := range f.Columns() {
			for _, text := range refused[c.Name] {
				_, err := f.Parse(i, []byte(text))
				check.Kind(t, err, fault.Invalid, c.Type)
			}
		}
	}
	for _, text := range []string{"-0044-03-15T12:00:00", "1500-01-01T00:00:01.000000001", "2024-02-29T00:00:00"} {
		check.Value(fixture(t, "int96").Parse(0, []byte(text)))(t)
	}
	_, err := fixture(t, "nested").Parse(0, []byte("[]"))
	check.Kind(t, err, fault.Invalid)
}

func TestEveryHalf(t *testing.T) {
	half := float(2)
	for bits := range uint64(1 << 16) {
		if value := encodeInt(bits, 2); bits&^halfSign <= halfInf {
			check.Equal(t, half.parse(string(half.text(nil, value))), value)
		}
	}
}

func TestShape(t *testing.T) {
	converted := schema.ConvertedTypes
	shape := func(field schema.Node) string { return newColumn(field, 0).Shape }
	utc := check.Must(schema.NewPrimitiveNodeLogical(
		"b", optional, schema.NewTimestampLogicalType(true, schema.TimeUnitMicros), pq.Types.Int64, 0, 3))
	check.Equal(t, shape(leaf("a", required, pq.Types.Int64, converted.TimestampMicros)), shape(utc))
	check.Equal(t, shape(leaf("a", optional, pq.Types.Int32, converted.Int32)), shape(ints("a", required)))
	check.Equal(t, fixture(t, "nested_item").Columns(), fixture(t, "nested").Columns())
	check.Equal(t, cellsOf(t, fixture(t, "nested_item")), cellsOf(t, fixture(t, "nested")))

	seen := map[string]bool{}
	for _, field := range []schema.Node{
		leaf("a", required, pq.Types.Int32, converted.Decimal), leaf("a", required, pq.Types.Int64, converted.Decimal),
		group("s", required, converted.None, ints("a", required)), group("s", required, converted.None, ints("b", required)),
		group("s", required, converted.None, ints("a", optional)),
	} {
		check.Equal(t, seen[shape(field)], false)
		seen[shape(field)] = true
	}
}

func TestLegacyNesting(t *testing.T) {
	none, list := schema.ConvertedTypes.None, schema.ConvertedTypes.List
	chunk := levels{reps: []int16{0, 1, 0}, defs: []int16{1, 1, 0}, values: int32s(1, 2)}
	in := func(name string, fields ...schema.Node) schema.Node { return group(name, repeated, none, fields...) }
	oldMap := schema.ConvertedTypes.MapKeyValue
	for _, c := range []struct {
		field     schema.Node
		typ, text string
	}{
		{ints("l", repeated), "list<int32>", "[1,2]"},
		{group("l", required, list, ints("array", repeated)), "list<int32>", "[1,2]"},
		{group("l", required, list, in("bag", ints("x", required))), "list<int32>", "[1,2]"},
		{group("l", required, list, in("array", ints("x", required))), "list<struct<x: int32>>", `[{"x":1},{"x":2}]`},
		{group("l", required, list, in("l_tuple", ints("x", required))), "list<struct<x: int32>>", `[{"x":1},{"x":2}]`},
		{group("l", required, list, in("e", ints("x", required), ints("y", required))), "list<struct<x: int32, y: int32>>", `[{"x":1,"y":1},{"x":2,"y":2}]`},
		{group("l", required, oldMap, group("map", repeated, oldMap, ints("k", required), ints("v", required))), "map<int32, int32>", "[[1,1],[2,2]]"},
	} {
		chunks := []levels{chunk, chunk}[:len(newColumn(c.field, 0).leaves)]
		f := open(t, build(t, c.field, chunks...))
		check.Equal(t, texts(t, f), [][]string{{"l", c.typ, c.text, "[]"}})
		widened := rewrite(t, f, all(f, true), sheet.Versions{}, func(w sheet.Rewriter, row *sheet.Row) {
			if row == nil {
				row = &sheet.Row{Cells: [][]byte{nil}}
			}
			check.OK(t, w.Insert(row.Cells, nil))
		})
		check.Equal(t, widened.Columns(), f.Columns())
		check.Equal(t, texts(t, widened), [][]string{{"l", c.typ, c.text, "[]", null}})
	}
}

func TestDecimalsInByteArraysAreEqualByValue(t *testing.T) {
	values := []pq.ByteArray{{0, 0, 0x80}, {0, 0x80}, {0xff, 0xff, 0x80}}
	f := open(t, build(t, leaf("d", required, pq.Types.ByteArray, schema.ConvertedTypes.Decimal), levels{values: values}))
	check.Equal(t, texts(t, f), [][]string{{"d", "decimal(5,1)", "12.8", "12.8", "-12.8"}})
	for _, row := range cellsOf(t, f) {
		check.Equal(t, check.Value(f.Parse(0, f.Text(0, row[0])))(t), row[0])
	}
}

func TestRowsAcrossPagesAndGroups(t *testing.T) {
	columns := texts(t, fixture(t, "pages"))
	check.Equal(t, len(columns[0]), 2+3000)
	for i := range 3000 {
		want := []string{fmt.Sprint(i), fmt.Sprint("n", i%300), fmt.Sprintf("0x%x", fmt.Sprintf("%02d", i%100)),
			[]string{`[]`, `["t0"]`, `["t0","t1"]`, `["t0","t1","t2"]`}[i%4]}
		if i%7 == 0 {
			want[1] = null
		}
		check.Equal(t, []string{columns[0][2+i], columns[1][2+i], columns[2][2+i], columns[3][2+i]}, want)
	}
}

func TestCompressibleFileIsReadWithoutAllocating(t *testing.T) {
	r := check.Value(fixture(t, "constant").Rows())(t)
	var row *sheet.Row
	var err error
	check.Equal(t, testing.AllocsPerRun(1_000_000-1, func() { row, err = r.Next() }), 0)
	check.OK(t, err)
	check.Equal(t, row.Line, 1_000_000)
	_, err = r.Next()
	check.Is(t, err, io.EOF)
	check.OK(t, r.Close())
}

func BenchmarkNext(b *testing.B) {
	flat := fixture(b, "flat")
	var picks []sheet.Pick
	for _, i := range []int{2, 17, 17, 7, 15} { // int64, two strings, double, timestamp
		picks = append(picks, sheet.Pick{From: flat, Index: i, Own: -1})
	}
	f := rewrite(b, flat, picks, sheet.Versions{}, func(w sheet.Rewriter, row *sheet.Row) {
		for i := int64(0); row == nil && i < 1_000_000; i++ {
			name, city := fmt.Append(nil, "customer-", i*7919), fmt.Append(nil, "city-", i%100)
			if err := w.Insert([][]byte{encodeInt(i, 8), name, city, encodeInt(i*i, 8), encodeInt(i, 8)}, nil); err != nil {
				b.Fatal(err)
			}
		}
	})
	r := check.Value(f.Rows())(b)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := r.Next(); errors.Is(err, io.EOF) {
			check.OK(b, r.Close())
			r = check.Value(f.Rows())(b)
		} else if err != nil {
			b.Fatal(err)
		}
	}
	check.OK(b, r.Close())
}
