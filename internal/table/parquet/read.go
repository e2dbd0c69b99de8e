package parquet

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"varve.example/varve/internal/table/sheet"
)

var errLargeRow = sheet.Over("a row is larger than %d MiB", sheet.MaxRow>>20)

// source is a table with its file open.
type source struct {
	*table
	file  *file.Reader
	props *pq.ReaderProperties
}

func (t *table) open() (source, error) {
	f, err := os.Open(t.path)
	if err != nil {
		return source{}, err
	}
	props := pq.NewReaderProperties(nil)
	props.BufferedStreamEnabled = true
	r, err := file.NewParquetReader(f, file.WithMetadata(t.meta), file.WithReadProps(props))
	if err != nil {
		return source{}, errors.Join(err, f.Close())
	}
	return source{t, r, props}, nil
}

// limitPages holds the pages of the chunk that is opened next to the sizes that Open has checked.
func (s source) limitPages(group, leaf int) {
	const slack = 1 << 20 // for writers that count loosely
	m := s.meta.RowGroups[group].Columns[leaf].MetaData
	s.props.MaxCompressedPageSize = m.TotalCompressedSize + slack
	s.props.MaxUncompressedPageSize = m.TotalUncompressedSize + slack
}

func (s source) Close() error { return s.file.Close() }

type reader struct {
	source
	group   int   // the one being read, or -1
	left    int64 // its rows
	cursors []cursor
	row     sheet.Row
	nested  []byte // holds the row's nested cells
	walk    walk
	err     error
}

func (t *table) Rows() (sheet.Reader, error) {
	r, err := t.rows()
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (t *table) rows() (*reader, error) {
	s, err := t.open()
	return &reader{source: s, group: -1, row: sheet.Row{Cells: make([][]byte, len(t.columns))}}, err
}

func (r *reader) Next() (*sheet.Row, error) {
	for r.err == nil && r.left == 0 {
		r.err = r.nextGroup()
	}
	if r.err == nil {
		r.err = r.readRow()
	}
	if r.err != nil {
		return nil, r.err
	}
	r.left--
	r.row.Line++
	return &r.row, nil
}

func (r *reader) nextGroup() (err error) {
	defer sheet.Guard(&err)
	for i := range r.cursors {
		c := &r.cursors[i]
		if c.more() || c.err != nil {
			return r.blame(i, errMore)
		}
		if c.unread > 0 { // the last row's list may have been cut short
			return r.blame(i, errors.New("it has fewer values than the footer says"))
		}
		if err := c.chunk.Close(); err != nil {
			return err
		}
	}
	r.cursors = r.cursors[:0]
	if r.group++; r.group == len(r.meta.RowGroups) {
		return io.EOF
	}
	group := r.file.RowGroup(r.group)
	r.left = group.NumRows()
	for _, c := range r.columns {
		for i, leaf := range c.leaves {
			if err := r.openChunk(group, c.first+i, leaf); err != nil {
				return damaged(place(r.meta, r.group, c.first+i), err)
			}
		}
	}
	return nil
}

func (r *reader) openChunk(group *file.RowGroupReader, index int, leaf *node) error {
	values := r.meta.RowGroups[r.group].Columns[index].MetaData.NumValues
	r.limitPages(r.group, index)
	chunk, err := group.Column(index)
	if err == nil {
		r.cursors = append(r.cursors, newCursor(chunk, leaf, values, batchSize(group.NumColumns())))
	}
	return err
}

// blame returns a cursor's own error, or else the given one.
func (r *reader) blame(leaf int, err error) error {
	return damaged(place(r.meta, r.group, leaf), cmp.Or(r.cursors[leaf].err, err))
}

func (r *reader) readRow() (err error) {
	size := 0
	r.nested = r.nested[:0]
	for i, c := range r.columns {
		var cell []byte
		if c.flat() {
			cur := &r.cursors[c.first]
			if !cur.more() {
				return r.blame(c.first, errFewer)
			}
			cell = cur.take()
		} else if cell, err = r.readNested(c); err != nil {
			return err
		}
		r.row.Cells[i] = cell
		size += len(cell)
	}
	if size > sheet.MaxRow {
		return errLargeRow
	}
	return nil
}

func (r *reader) readNested(c *column) ([]byte, error) {
	start, nulls := len(r.nested), 0
	for i, leaf := range c.leaves {
		cur := &r.cursors[c.first+i]
		if !cur.more() {
			return nil, r.blame(c.first+i, errFewer)
		}
		own := cur.maxDef - int16(leaf.def) // 1 if the column is optional
		if cur.reps[cur.at] == 0 && cur.defs[cur.at] < own {
			cur.take()
			nulls++
			continue
		}
		for more := true; more; more = cur.more() && cur.reps[cur.at] != 0 {
			e := entry{rep: byte(cur.reps[cur.at]), def: byte(cur.defs[cur.at] - own)}
			if e.value = cur.take(); len(r.nested)+len(e.value) > sheet.MaxRow {
				return nil, errLargeRow
			}
			r.nested = appendEntry(r.nested, leaf, e)
		}
		if cur.err != nil {
			return nil, r.blame(c.first+i, nil)
		}
	}
	if nulls == len(c.leaves) {
		return nil, nil
	}
	cell := slices.Clip(r.nested[start:])
	if nulls > 0 || !r.walk.run(c, cell) {
		return nil, r.blame(c.first, errors.New("its levels do not make a value of its type"))
	}
	return cell, nil
}
