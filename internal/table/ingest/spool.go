package ingest

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
)

// spool holds rows on disk. A nil one drops them.
//
//	row:  uint32 size | its cells that are not null
//	cell: uvarint place | byte kind | uvarint size | text
type spool struct {
	file *os.File
	out  *bufio.Writer
	row  []byte
}

const spoolBuffer = 256 << 10

func newSpool(temp string) (*spool, error) {
	f, err := os.CreateTemp(temp, "spool")
	return &spool{file: f, out: bufio.NewWriterSize(f, spoolBuffer)}, err
}

func (s *spool) close() {
	if s != nil {
		_, _ = s.file.Close(), os.Remove(s.file.Name()) // it has been read, and the job's end removes it too
	}
}

func (s *spool) add(row []cell) error {
	if s == nil {
		return nil
	}
	s.row = append(s.row[:0], 0, 0, 0, 0)
	for i, c := range row {
		if c.kind != null {
			s.row = append(binary.AppendUvarint(s.row, uint64(i)), byte(c.kind))
			s.row = append(binary.AppendUvarint(s.row, uint64(len(c.text))), c.text...)
		}
	}
	binary.LittleEndian.PutUint32(s.row, uint32(len(s.row)-4))
	_, err := s.out.Write(s.row)
	return err
}

// each visits the rows, which are valid during the call.
func (s *spool) each(visit func([]cell) error) error {
	flushErr := s.out.Flush()
	if _, err := s.file.Seek(0, io.SeekStart); err != nil || flushErr != nil {
		return cmp.Or(flushErr, err)
	}
	var row []cell
	var head [4]byte
	for in := bufio.NewReaderSize(s.file, spoolBuffer); ; {
		_, err := io.ReadFull(in, head[:])
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			size := int(binary.LittleEndian.Uint32(head[:]))
			s.row = slices.Grow(s.row[:0], size)[:size]
			_, err = io.ReadFull(in, s.row)
		}
		if err == nil {
			row = cellsOf(row[:0], s.row)
			err = visit(row)
		}
		if err != nil {
			return err
		}
	}
}

func cellsOf(row []cell, data []byte) []cell {
	for len(data) > 0 {
		place, n := binary.Uvarint(data)
		size, m := binary.Uvarint(data[n+1:])
		start, end := n+1+m, n+1+m+int(size)
		row = append(append(row, make([]cell, int(place)-len(row))...), cell{kind(data[n]), data[start:end:end]})
		data = data[end:]
	}
	return row
}
