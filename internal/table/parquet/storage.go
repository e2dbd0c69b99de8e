package parquet

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// sample returns the row group that stands for how the file is stored, or -1 if it has none.
func (t *table) sample() int {
	for g, group := range t.meta.RowGroups {
		if group.NumRows > 0 {
			return g
		}
	}
	return len(t.meta.RowGroups) - 1
}

// storage returns a leaf's codec, and whether it has a dictionary in any row group.
func (t *table) storage(leaf int) (codec compress.Compression, dictionary bool) {
	if t.sample() < 0 {
		return compress.Codecs.Snappy, true // as most writers do
	}
	for _, group := range t.meta.RowGroups {
		m := group.Columns[leaf].MetaData
		dictionary = dictionary || m.GetDictionaryPageOffset() > 0
		for _, e := range m.Encodings {
			dictionary = dictionary || slices.Contains([]pq.Encoding{pq.Encodings.PlainDict, pq.Encodings.RLEDict}, pq.Encoding(e))
		}
	}
	return compress.Compression(t.meta.RowGroups[t.sample()].Columns[leaf].MetaData.Codec), dictionary
}

// properties returns the settings that store the picks, under root, as they were stored.
func properties(t *table, picks []pick, root *schema.GroupNode) (*pq.WriterProperties, error) {
	props := []pq.WriterProperty{pq.WithVersion(pq.V2_LATEST), pq.WithDataPageVersion(pq.DataPageV1)}
	if t.meta.FileMetaData.Version == 1 {
		props = append(props, pq.WithVersion(pq.V1_0))
	}
	// The footer need not say which version the pages have.
	err := t.pages(0, func(page file.Page) bool {
		if _, ok := page.(*file.DataPageV2); ok {
			props = append(props, pq.WithDataPageVersion(pq.DataPageV2))
		}
		_, more := page.(*file.DictionaryPage)
		return more
	})
	written, next := schema.NewSchema(root), 0
	for _, p := range picks {
		for i := range p.leaves {
			path := written.Column(next).Path()
			codec, dictionary := p.from.storage(p.first + i)
			props = append(props, pq.WithCompressionFor(path, codec), pq.WithDictionaryFor(path, dictionary),
				pq.WithDictionaryCostFallbackFor(path, false))
			next++
		}
	}
	return pq.NewWriterProperties(props...), err
}

// pages visits those of a leaf in the sample row group, while visit returns true.
func (t *table) pages(leaf int, visit func(file.Page) bool) error {
	group := t.sample()
	if group < 0 || leaf >= t.meta.Schema.NumColumns() {
		return nil
	}
	s, err := t.open()
	if err != nil {
		return err
	}
	defer func() { _ = s.Close() }() // only read
	s.limitPages(group, leaf)
	pages, err := s.file.RowGroup(group).GetColumnPageReader(leaf)
	if err == nil {
		for more := true; more; {
			more = pages.Next() && visit(pages.Page())
		}
		err = cmp.Or(pages.Err(), pages.Close())
	}
	if err != nil {
		return damaged(place(t.meta, group, leaf), err)
	}
	return nil
}

// categories returns the dictionary of a column that Arrow reads as one, or else nil. A pandas
// categorical has no other record of the order of its categories, or of the unused ones.
func (p pick) categories(described *arrow.Schema) (values arrow.Array, err error) {
	if described == nil || described.Field(p.index).Type.ID() != arrow.DICTIONARY || !p.flat() || p.root.scalar.width != 0 {
		return nil, nil
	}
	err = p.from.pages(p.first, func(page file.Page) bool {
		if _, ok := page.(*file.DictionaryPage); ok {
			b := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
			for data := slices.Clip(page.Data()); b.Len() < int(page.NumValues()); {
				end := 4 + int(le.Uint32(data))
				b.Append(data[4:end])
				data = data[end:]
			}
			values = b.NewArray()
		}
		return false
	})
	return values, err
}
