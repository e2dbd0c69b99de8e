package pack

import (
	"bufio"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"varve.example/varve/internal/digest"
)

// Writer streams one pack.
type Writer struct {
	store, pack digest.Token
	out         *bufio.Writer
	size        int64
	chunks      []Chunk
	ordinals    map[digest.ID]int
	scratch     []byte
}

// NewWriter starts a pack at the beginning of out.
func NewWriter(store, pack digest.Token, out io.Writer) *Writer {
	return &Writer{store: store, pack: pack, out: bufio.NewWriterSize(out, 32<<10), ordinals: map[digest.ID]int{}}
}

// Add appends a chunk whose SHA-256 is id, unless the pack has it already, and
// returns its ordinal. With compress it is compressed if that pays.
func (w *Writer) Add(id digest.ID, data []byte, compress bool) (int, error) {
	if ordinal, ok := w.ordinals[id]; ok {
		return ordinal, nil
	}
	if len(data) == 0 || len(data) > MaxChunkSize {
		return 0, fmt.Errorf("pack: a chunk cannot have %d bytes", len(data))
	}
	c := Chunk{ID: id, Offset: w.size, Size: int32(len(data)), codec: raw}
	if c.hasSum() {
		c.sum = xxh3.Hash(data)
	}
	if compress {
		var pays bool
		if w.scratch, pays = shrink(data, w.scratch); pays {
			data, c.codec = w.scratch, zstandard
		}
	}
	if _, err := w.out.Write(data); err != nil {
		return 0, err
	}
	c.Stored = int32(len(data))
	w.size += int64(len(data))
	w.ordinals[id] = len(w.chunks)
	w.chunks = append(w.chunks, c)
	return len(w.chunks) - 1, nil
}

// Full reports whether the next chunk should go to another pack.
func (w *Writer) Full() bool {
	return w.size+2*MaxChunkSize > MaxSize || len(w.chunks) >= MaxChunks
}

// Finish writes the footer and returns where it lies.
func (w *Writer) Finish() (offset, length int64, err error) {
	footer := encodeFooter(w.store, w.pack, w.chunks)
	if _, err := w.out.Write(footer); err != nil {
		return 0, 0, err
	}
	return w.size, int64(len(footer)), w.out.Flush()
}

// Index returns the index of a finished pack.
func (w *Writer) Index() *Index { return &Index{Chunks: w.chunks} }

// Copy appends a chunk of another pack as it was stored there, under the next ordinal.
func (w *Writer) Copy(c Chunk, stored []byte) error {
	c.Offset, w.size = w.size, w.size+int64(len(stored))
	w.chunks = append(w.chunks, c)
	_, err := w.out.Write(stored)
	return err
}

// Drop gives the next ordinal to no chunk.
func (w *Writer) Drop() { w.chunks = append(w.chunks, Chunk{}) }
