package sketch

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/sheet"
	"varve.example/varve/internal/table/text"
)

const (
	// minLine is the fewest bytes of a line that counts. Shorter ones, such as a closing brace, are in any file.
	minLine = 4
	// maxName is the most bytes of a column's name, and maxNames of all together, that a File has.
	maxName, maxNames = 256, 64 << 10
	// maxHead is how much of the start of a gzipped file is unpacked to find its columns.
	maxHead = 4 << 20
)

// Job asks for a File for each of some.
type Job struct {
	Files []Source
	// Gathered is a file that has the bytes of those without a local copy.
	Gathered string
}

// Source is a table's file, or without a Format any text.
type Source struct {
	rows.Source
	Table rows.Table
	// Partial means that its copy has only the start of a text, or the ends of a Parquet file.
	Partial bool
	// Offset and Size are its place in Gathered.
	Offset, Size int64
}

// File is what one has. It is empty if it cannot be read.
type File struct {
	Columns []string
	// Rows is an encoded Set: of a table's rows, or of the lines of any other text.
	Rows []byte
	// Pairs is another, of the values that are neighbours in a row.
	Pairs []byte
}

// Run may leave files in the folder temp.
func (job Job) Run(_ context.Context, temp string) ([]File, error) {
	all := make([]File, len(job.Files))
	gathered, err := os.ReadFile(cmp.Or(job.Gathered, os.DevNull))
	if err != nil {
		return nil, err
	}
	for i, source := range job.Files {
		if source.Local == "" {
			source.Local = filepath.Join(temp, "small")
			if err := overwrite(source.Local, gathered[source.Offset:][:source.Size]); err != nil {
				return nil, err
			}
		}
		if err := all[i].read(source, temp); err != nil && !isFilesFault(err) {
			return nil, err
		}
	}
	return all, nil
}

// overwrite never empties the file, after which ext4 would write it to the disk on closing.
func overwrite(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return cmp.Or(err, f.Truncate(int64(len(data))), f.Close())
}

func isFilesFault(err error) bool {
	return fault.KindOf(err) == fault.Invalid || fault.KindOf(err) == fault.TooLarge
}

func (out *File) read(s Source, temp string) error {
	if s.Partial && s.Format != rows.Parquet {
		if err := keepWholeLines(s.Local); err != nil {
			return err
		}
	}
	if s.Format != "" {
		if err := out.readTable(s, temp); s.Partial || s.Format == rows.Parquet || !isFilesFault(err) {
			return err
		}
	}
	return out.readLines(s, temp) // a table that is ragged still has those
}

// keepWholeLines makes a text of the start of one.
func keepWholeLines(path string) error {
	head, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if packed, err := gzip.NewReader(bytes.NewReader(head)); err == nil {
		head, _ = io.ReadAll(io.LimitReader(packed, maxHead)) // it breaks off, as it must
	}
	end := bytes.LastIndexAny(head, "\r\n") + 1
	if end > 0 && end < len(head) && end%2 == 1 && head[end] == 0 { // the rest of it, in UTF-16
		end++
	}
	return os.WriteFile(path, head[:end], 0o600)
}

func (out *File) readTable(s Source, temp string) error {
	f, err := rows.Open(s.Source, s.Table, temp)
	if err != nil {
		return err
	}
	size := 0
	for _, c := range f.Columns() {
		if size += len(c.Name); c.Name != "" && len(c.Name) <= maxName && size <= maxNames {
			out.Columns = append(out.Columns, c.Name)
		}
	}
	if s.Partial {
		return nil
	}
	h := hasher{File: f, isJSON: s.Format == rows.JSONL}
	if err = sheet.Each(f, h.add); err == nil {
		out.Rows, out.Pairs = h.rows.Set().Encode(), h.pairs.Set().Encode()
	}
	return err
}

func (out *File) readLines(s Source, temp string) error {
	decoded, err := text.Decode(s.Local, s.Table.Encoding, temp)
	if err != nil {
		return err
	}
	in, err := decoded.Open()
	if err != nil {
		return err
	}
	var set Builder
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, sheet.MaxRow)
	for lines.Scan() {
		if line := bytes.TrimSpace(lines.Bytes()); len(line) >= minLine {
			set.Add(xxh3.Hash(line))
		}
	}
	if out.Rows, err = set.Set().Encode(), lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		out.Rows, err = nil, nil
	}
	return cmp.Or(err, in.Close())
}
