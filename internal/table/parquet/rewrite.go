package parquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"varve.example/varve/internal/table/sheet"
)

const (
	maxGroupSize = 128 << 20 // as stored, which is also how a row group is held until it is complete
	maxBatchSize = 1 << 20   // of cells, since a page can end only where a batch does
)

type rewriter struct {
	*reader
	merge     merge
	keyValues metadata.KeyValueMetadata // shared with out
	out       *file.Writer
	writing   file.BufferedRowGroupWriter // nil until a row group has a row
	sinks     []sink
	maxGroup  int64
	written   int64 // rows
	// The rows and bytes in the sinks.
	batchRows, batchBytes int
	check                 walk
}

func (t *table) Rewrite(w io.Writer, columns []sheet.Pick, others sheet.Versions) (_ sheet.Rewriter, err error) {
	defer sheet.Guard(&err)
	picks, err := newPicks(columns)
	if err != nil {
		return nil, err
	}
	r := &rewriter{merge: newMerge(t, picks, others), maxGroup: maxGroupSize}
	r.keyValues = r.merge.keyValues(0)
	for _, p := range picks {
		sinks := make([]sink, len(p.leaves))
		if sinks[0].categories, err = p.categories(r.merge.arrow[p.from]); err != nil {
			return nil, err
		}
		r.sinks = append(r.sinks, sinks...)
	}
	root := newSchema(t, picks)
	props, err := properties(t, picks, root)
	if err != nil {
		return nil, err
	}
	// The library would close w if it saw that it can.
	r.out, err = file.NewParquetWriterWithError(struct{ io.Writer }{w}, root,
		file.WithWriterProps(props), file.WithWriteMetadata(r.keyValues))
	if err != nil {
		return nil, err
	}
	if r.reader, err = t.rows(); err != nil {
		return nil, err
	}
	return r, nil
}

// Next ends the written row group where the read one ends. Rows inserted
// before the first row or after the last join the group next to them.
func (r *rewriter) Next() (*sheet.Row, error) {
	group := r.group
	row, err := r.reader.Next()
	if err == nil && r.group != group && row.Line > 1 {
		if err := r.endGroup(); err != nil {
			return nil, err
		}
	}
	return row, err
}

func (r *rewriter) Put(cells [][]byte, raw []byte) error { return r.Insert(cells, raw) }

func (r *rewriter) Insert(cells [][]byte, _ []byte) (err error) {
	defer sheet.Guard(&err)
	if len(cells) != len(r.merge.picks) {
		return fmt.Errorf("a row has %d cells for %d columns", len(cells), len(r.merge.picks))
	}
	if len(cells) == 0 {
		return nil // Parquet counts rows by their values
	}
	if r.writing == nil {
		if err := r.startGroup(); err != nil {
			return err
		}
	}
	sinks := r.sinks
	for i, p := range r.merge.picks {
		if !r.add(p, cells[i], sinks[:len(p.leaves)]) {
			return fmt.Errorf("column %q of type %s cannot hold the cell %.32x (null: %t)", p.Name, p.Type, cells[i], cells[i] == nil)
		}
		sinks = sinks[len(p.leaves):]
		r.batchBytes += len(cells[i])
	}
	r.written++
	if r.batchRows++; r.batchRows < batchSize(len(r.sinks)) && r.batchBytes < maxBatchSize {
		return nil
	}
	held, err := r.flush()
	if err == nil && held >= r.maxGroup {
		return r.endGroup()
	}
	return err
}

// add gives a cell to the sinks of its column, if the column can hold it.
func (r *rewriter) add(p pick, cell []byte, sinks []sink) bool {
	var own int16
	if p.nullable() {
		own = 1
	}
	switch {
	case cell == nil && p.nullable():
		for i := range sinks {
			sinks[i].add(0, 0, nil)
		}
	case cell != nil && p.flat() && p.root.scalar.fits(cell):
		sinks[0].add(0, own, cell)
	case !p.flat() && r.check.run(p.column, cell):
		for i, leaf := range p.leaves {
			for more := true; more; more = len(cell) > 0 && cell[0] != 0 {
				var e entry
				e, cell, _ = cutEntry(cell, leaf)
				sinks[i].add(int16(e.rep), int16(e.def)+own, e.value)
			}
		}
	default:
		return false
	}
	return true
}

func (r *rewriter) startGroup() error {
	group, err := r.out.AppendBufferedRowGroupChecked()
	if err != nil {
		return err
	}
	for i := range r.sinks {
		chunk, err := group.Column(i)
		if err != nil {
			return err
		}
		if err := r.sinks[i].start(chunk); err != nil {
			return err
		}
	}
	r.writing = group
	return nil
}

// flush empties the sinks into the row group, and returns how large that is.
func (r *rewriter) flush() (held int64, err error) {
	r.batchRows, r.batchBytes = 0, 0
	for i := range r.sinks {
		if err := r.sinks[i].flush(); err != nil {
			return 0, err
		}
		held += r.sinks[i].held()
	}
	return held, nil
}

func (r *rewriter) endGroup() (err error) {
	defer sheet.Guard(&err)
	group := r.writing
	if group == nil {
		return nil
	}
	r.writing = nil
	if _, err := r.flush(); err != nil {
		return err
	}
	return group.Close()
}

func (r *rewriter) Finish() (err error) {
	defer sheet.Guard(&err)
	if r.err != nil && !errors.Is(r.err, io.EOF) {
		return r.err
	}
	if err := r.endGroup(); err != nil {
		return err
	}
	// The library takes values that are not UTF-8 only at the start, when the rows were not counted.
	copy(r.keyValues, r.merge.keyValues(r.written))
	return r.out.Close()
}
