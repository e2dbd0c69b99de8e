package parquet

import (
	"errors"
	"fmt"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

// maxEmptyPages is how many may follow each other. The library reports one as the chunk's end.
const maxEmptyPages = 16

var (
	errFewer  = errors.New("it has fewer rows than its row group")
	errMore   = errors.New("it has more rows than its row group")
	errLevels = errors.New("its levels do not match its values")
)

// place names a column chunk in an error.
func place(meta *metadata.FileMetaData, group, leaf int) string {
	return fmt.Sprintf("column %.100q in row group %d", meta.Schema.Column(leaf).Path(), group+1)
}

// cursor reads one leaf in one row group.
type cursor struct {
	at         int            // the next level of the batch
	values     []pq.ByteArray // one for each level of the batch, nil where it has none
	defs, reps []int16        // zeros where the file has none
	maxDef     int16

	chunk     file.ColumnChunkReader
	decode    decoder
	canonical func([]byte) []byte
	spaced    []pq.ByteArray // holds values, if the batch has nulls
	unread    int64          // levels, by the footer
	err       error
}

func newCursor(chunk file.ColumnChunkReader, leaf *node, stated int64, batch int) cursor {
	batch = int(min(int64(batch), stated+1))
	return cursor{
		defs: make([]int16, batch), reps: make([]int16, batch), maxDef: chunk.Descriptor().MaxDefinitionLevel(),
		chunk: chunk, decode: newDecoder(chunk, batch), canonical: leaf.scalar.canonical, unread: stated,
	}
}

// more reports whether there is a level to take. If not, err may say why.
// It may overwrite the values taken before.
func (c *cursor) more() bool { return c.at < len(c.values) || c.fill() }

// take returns the value of the next level, or nil if it has none.
func (c *cursor) take() []byte {
	c.at++
	return c.values[c.at-1]
}

func (c *cursor) fill() bool {
	defer func() {
		if cause := recover(); cause != nil { // unlike sheet.Guard, this lets the reader name the place
			c.err = fmt.Errorf("%v", cause)
		}
	}()
	c.at, c.values = 0, nil
	var levels int
	var values []pq.ByteArray
	for i := 0; levels == 0 && c.err == nil && i <= maxEmptyPages; i++ {
		levels, values, c.err = c.decode(c.defs, c.reps)
	}
	if c.err != nil || levels == 0 {
		return false
	}
	if c.canonical != nil {
		for i, value := range values {
			values[i] = c.canonical(value)
		}
	}
	if len(values) < levels {
		values, c.err = c.space(values, levels)
	}
	c.values, c.unread = values, c.unread-int64(levels)
	return c.err == nil
}

// space puts each value at its level.
func (c *cursor) space(values []pq.ByteArray, levels int) ([]pq.ByteArray, error) {
	c.spaced = c.spaced[:0]
	for _, def := range c.defs[:levels] {
		switch {
		case def == c.maxDef && len(values) > 0:
			c.spaced, values = append(c.spaced, values[0]), values[1:]
		case 0 <= def && def < c.maxDef:
			c.spaced = append(c.spaced, nil)
		default:
			return nil, errLevels
		}
	}
	return c.spaced, nil
}
