// Package parquet reads and rewrites Parquet files as sheets. It works on levels and
// physical values, so that nothing passes through a type that cannot hold it.
//
// A flat cell is the physical value, little-endian, with one byte for a boolean.
// nested.go draws the others.
package parquet

import (
	"bytes"
	"encoding/binary"
	"os"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"varve.example/varve/internal/table/sheet"
)

var le = binary.LittleEndian

// table is a file's footer. It does not change after Open.
type table struct {
	path    string
	meta    *metadata.FileMetaData
	columns []*column
}

// Open reads the footer of a file and checks it against the limits. It leaves nothing open.
func Open(path string) (_ sheet.File, err error) {
	defer sheet.Guard(&err)
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // only read
	t := &table{path: path}
	if t.meta, err = readFooter(f); err != nil {
		return nil, err
	}
	root, first := t.meta.Schema.Root(), 0
	for i := range root.NumFields() {
		c := newColumn(root.Field(i), first)
		if c.root.depth() > sheet.MaxNesting {
			return nil, errNesting
		}
		t.columns = append(t.columns, c)
		first += len(c.leaves)
	}
	return t.withIndex(), nil
}

func (t *table) Columns() []sheet.Column {
	columns := make([]sheet.Column, len(t.columns))
	for i, c := range t.columns {
		columns[i] = c.Column
	}
	return columns
}

func (t *table) Text(column int, cell []byte) []byte {
	c := t.columns[column]
	if c.flat() {
		return c.root.scalar.appendText(make([]byte, 0, 32), cell)
	}
	if text, ok := c.json(cell); ok {
		return text
	}
	return appendHex(nil, cell)
}

func (t *table) Parse(column int, text []byte) ([]byte, error) {
	c := t.columns[column]
	if c.flat() {
		s := c.root.scalar
		if cell := s.parse(string(text)); cell != nil && s.fits(cell) && bytes.Equal(s.text(nil, cell), text) {
			return cell, nil
		}
	}
	return nil, sheet.Bad("%.100q is not a value of type %s", text, c.Type)
}
