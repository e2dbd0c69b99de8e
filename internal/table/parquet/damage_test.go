package parquet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/table/sheet"
)

func refuses(t *testing.T, path string, kind fault.Kind, words ...string) {
	t.Helper()
	_, err := readAll(path)
	check.Kind(t, err, kind, words...)
}

// withFooter returns the path of a fixture's copy whose footer was edited.
func withFooter(t *testing.T, name string, edit func(*metadata.FileMetaData)) string {
	f := fixture(t, name)
	data := check.Value(os.ReadFile(f.path))(t)
	data = data[:len(data)-tailSize-f.meta.Size()]
	edit(f.meta)
	footer := check.Value(f.meta.Serialize(t.Context()))(t)
	return save(t, slices.Concat(data, footer, encodeInt(int64(len(footer)), 4), []byte(magic)))
}

func TestNotParquet(t *testing.T) {
	data := check.Value(os.ReadFile(fixture(t, "flat").path))(t)
	refuses(t, save(t, nil), fault.Invalid, "not Parquet")
	refuses(t, save(t, []byte("id,name\n1,one\n2,two\n")), fault.Invalid, "not Parquet")
	refuses(t, save(t, data[:len(data)-1]), fault.Invalid, "truncated")
	refuses(t, save(t, []byte("PAR1\xff\xff\xff\x7fPAR1")), fault.Invalid, "footer")
	refuses(t, save(t, []byte("PAR1\xff\xff\x02\x00\x00\x00PAR1")), fault.Invalid, "footer")
}

func TestEncrypted(t *testing.T) {
	for _, options := range [][]pq.EncryptOption{nil, {pq.WithPlaintextFooter()}} {
		var data bytes.Buffer
		props := pq.NewWriterProperties(pq.WithEncryptionProperties(pq.NewFileEncryptionProperties("0123456789abcdef", options...)))
		root := group("schema", required, schema.ConvertedTypes.None, ints("a", required))
		check.OK(t, file.NewParquetWriter(&data, root, file.WithWriterProps(props)).Close())
		refuses(t, save(t, data.Bytes()), fault.Invalid, "encrypted")
	}
}

func TestFooterThatLies(t *testing.T) {
	type meta = *metadata.FileMetaData
	for _, c := range []struct {
		edit  func(meta)
		kind  fault.Kind
		words []string
	}{
		{func(m meta) { m.RowGroups[1].NumRows++; m.NumRows++ }, fault.Invalid, []string{`"id" in row group 2`, "fewer rows"}},
		{func(m meta) { m.RowGroups[2].NumRows--; m.NumRows-- }, fault.Invalid, []string{"row group 3", "more rows"}},
		{func(m meta) { m.RowGroups[0].Columns[3].MetaData.NumValues++ }, fault.Invalid, []string{"tags.list.element", "fewer values"}},
		{func(m meta) { m.RowGroups[0].Columns[1].MetaData.TotalCompressedSize /= 2 }, fault.Invalid, []string{`"name" in row group 1`}},
		{func(m meta) { m.RowGroups = m.RowGroups[1:] }, fault.Invalid, []string{"3000 rows"}},
		{func(m meta) { m.RowGroups[0].Columns = m.RowGroups[0].Columns[1:] }, fault.Invalid, []string{"3 of 4 columns"}},
		{func(m meta) { m.RowGroups[0].Columns[0].MetaData.Codec = 3 }, fault.Invalid, []string{"LZO"}},
		{func(m meta) { m.SetFilePath("part-0") }, fault.Invalid, []string{"other files"}},
		{func(m meta) { *m.FileMetaData.Schema[0].NumChildren = 1<<31 - 1 }, fault.Invalid, []string{"more fields"}},
		{func(m meta) { m.RowGroups[1].Columns[0].MetaData.NumValues = 1<<63 - 1 }, fault.TooLarge, []string{"1073741824 values"}},
		{func(m meta) { m.RowGroups[1].Columns[0].MetaData.TotalUncompressedSize = 1 << 30 }, fault.TooLarge, []string{"1073741824 bytes"}},
	} {
		refuses(t, withFooter(t, "pages", c.edit), c.kind, c.words...)
	}
	understated := withFooter(t, "large_row", func(m meta) { m.RowGroups[0].Columns[0].MetaData.TotalUncompressedSize = 1 })
	refuses(t, understated, fault.Invalid, "page size")
}

func TestLeavesThatDisagree(t *testing.T) {
	pair := func(repetition pq.Repetition) schema.Node {
		return group("s", repetition, schema.ConvertedTypes.None, ints("a", required), ints("b", required))
	}
	one := levels{reps: []int16{0}, defs: []int16{1}, values: int32s(1)}
	two := levels{reps: []int16{0, 1}, defs: []int16{1, 1}, values: int32s(1, 2)}
	refuses(t, build(t, pair(optional), one, levels{defs: []int16{0}}), fault.Invalid, "levels")
	refuses(t, build(t, pair(repeated), one, two), fault.Invalid, "levels")
	refuses(t, build(t, pair(repeated), two, one), fault.Invalid, "levels")
}

func TestFlippedBytes(t *testing.T) {
	data := check.Value(os.ReadFile(fixture(t, "nested_item").path))(t)
	path := save(t, nil)
	for i := 0; i < len(data); i += 13 {
		data[i] ^= 0x55
		check.OK(t, os.WriteFile(path, data, 0o600))
		data[i] ^= 0x55
		if rows, err := readAll(path); err == nil {
			check.Equal(t, len(rows), 4)
		} else if fault.KindOf(err) != fault.TooLarge {
			check.Kind(t, err, fault.Invalid)
		}
	}
}

func TestLimits(t *testing.T) {
	none := schema.ConvertedTypes.None
	wide := func(n int) string {
		fields := make([]schema.Node, n)
		for i := range fields {
			fields[i] = ints(fmt.Sprint("c", i), required)
		}
		return build(t, group("s", required, none, fields...))
	}
	open(t, wide(sheet.MaxColumns))
	refuses(t, wide(sheet.MaxColumns+1), fault.TooLarge, "20000 columns")

	nest := func(n int, lists bool) string {
		field := ints("a", optional)
		for range n {
			if field = group("a", optional, none, field); lists {
				field = group("a", optional, schema.ConvertedTypes.List, group("list", repeated, none, field.(*schema.GroupNode).Field(0)))
			}
		}
		return build(t, field)
	}
	for _, lists := range []bool{false, true} {
		open(t, nest(sheet.MaxNesting, lists))
		refuses(t, nest(sheet.MaxNesting+1, lists), fault.TooLarge, "100 deep")
	}
	refuses(t, fixture(t, "large_row").path, fault.TooLarge, "64 MiB")
	refuses(t, fixture(t, "large_list").path, fault.TooLarge, "64 MiB")
}

// FuzzNestedCell checks that whatever passes for a cell is JSON, and comes back from a file as it is.
func FuzzNestedCell(f *testing.F) {
	nested := fixture(f, "nested")
	for _, row := range cellsOf(f, nested) {
		for _, cell := range row {
			f.Add(cell)
		}
	}
	f.Fuzz(func(t *testing.T, cell []byte) {
		for i, c := range nested.columns {
			text, ok := c.json(cell)
			if !ok {
				continue
			}
			check.Equal(t, json.Valid(text), true)
			written := rewrite(t, nested, all(nested, false)[i:i+1], sheet.Versions{}, func(w sheet.Rewriter, row *sheet.Row) {
				if row == nil {
					check.OK(t, w.Insert([][]byte{cell}, nil))
				}
			})
			check.Equal(t, cellsOf(t, written), [][][]byte{{cell}})
		}
	})
}
