package journal

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
)

// A segment or checkpoint is one zstd stream of
//
//	frame | frame | ... | an empty frame | SHA-256 of all before it
//	frame: length (4 bytes, little-endian) | record
//
// The first record is the header, and each other one is a change:
//
//	header: "VRVJ" | uint number | token of the attempt
//	change: 1 | bytes key | value     the row has this value
//	        2 | bytes key             the row is absent
//	        3 | bytes lo | hi         the range is empty, but for later changes
const (
	magic     = "VRVJ"
	maxRecord = 64 << 20

	segmentDir    = "journal/segments/"
	checkpointDir = "journal/checkpoints/"
)

const (
	opPut = iota + 1
	opDelete
	opClear
)

func fileKey(dir string, number int64) string { return fmt.Sprintf("%s%016d", dir, number) }

// numbers returns the numbers of the files in dir, ascending. It passes over
// whatever else lies there.
func numbers(ctx context.Context, b bucket.Bucket, dir string) (all []int64, err error) {
	for o, err := range b.List(ctx, dir) {
		if err != nil {
			return nil, err
		}
		if n := numberOf(dir, o.Key); n > 0 {
			all = append(all, n)
		}
	}
	return all, nil
}

// numberOf undoes fileKey, or returns 0.
func numberOf(dir, key string) int64 {
	if n, _ := strconv.ParseInt(strings.TrimPrefix(key, dir), 10, 64); n > 0 && fileKey(dir, n) == key {
		return n
	}
	return 0
}

// Owns reports whether a key of the bucket is that of a segment or a checkpoint.
func Owns(key string) bool { return numberOf(segmentDir, key)+numberOf(checkpointDir, key) > 0 }

// file names a segment or checkpoint and holds its header.
type file struct {
	dir     string
	number  int64
	attempt digest.Token
}

// write creates the file, if it is absent, and returns its size before
// compression. A row with a nil value is absent.
func (f file) write(ctx context.Context, b bucket.Bucket, clears []kv.Range, rows iter.Seq2[kv.Pair, error]) (size int64, err error) {
	object, err := b.Create(ctx, fileKey(f.dir, f.number), bucket.IfAbsent)
	if err != nil {
		return 0, err
	}
	defer object.Abort()
	if size, err = f.encode(object, clears, rows); err != nil {
		return 0, err
	}
	return size, object.Commit()
}

// WriteRows writes rows in the format of a checkpoint, for a backup.
func WriteRows(w io.Writer, rows iter.Seq2[kv.Pair, error]) error {
	_, err := file{}.encode(w, nil, rows)
	return err
}

// ReadRows undoes WriteRows, a batch at a time. Damage, which it reports under
// name, may show only after some batches.
func ReadRows(r io.Reader, name string, apply func(*kv.Batch) error) error {
	return new(file).decode(r, name, apply)
}

func (f file) encode(w io.Writer, clears []kv.Range, rows iter.Seq2[kv.Pair, error]) (size int64, err error) {
	z, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(128<<10), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return 0, err
	}
	sum := sha256.New()
	out := bufio.NewWriter(io.MultiWriter(z, sum)) // keeps its first error for Flush
	var record codec.Writer
	emit := func() error {
		_, _ = out.Write(binary.LittleEndian.AppendUint32(out.AvailableBuffer(), uint32(len(record))))
		_, err := out.Write(record)
		size, record = size+4+int64(len(record)), record[:0]
		return err
	}
	change := func(op byte, key, rest []byte) error {
		record.Byte(op)
		record.Bytes(key)
		record.Raw(rest)
		return emit()
	}
	record.Raw([]byte(magic))
	record.Uint(f.number)
	record.Token(f.attempt)
	_ = emit()
	for _, r := range clears {
		_ = change(opClear, r.Lo, r.Hi)
	}
	for row, err := range rows {
		switch {
		case err != nil:
		case row.Value == nil:
			err = change(opDelete, row.Key, nil)
		default:
			err = change(opPut, row.Key, row.Value)
		}
		if err != nil {
			return 0, err
		}
	}
	_ = emit()
	if err := out.Flush(); err != nil {
		return 0, err
	}
	if _, err := z.Write(sum.Sum(nil)); err != nil {
		return 0, err
	}
	return size, z.Close()
}

// read checks a whole file, sets f.attempt, and hands the changes to apply, if
// that is not nil, a batch at a time. Damage may show only after some batches.
func (f *file) read(ctx context.Context, b bucket.Bucket, apply func(*kv.Batch) error) error {
	key := fileKey(f.dir, f.number)
	object, err := b.Open(ctx, key, 0, -1)
	if err != nil {
		return err
	}
	defer object.Close()
	return f.decode(object, key, apply)
}

func (f *file) decode(object io.Reader, name string, apply func(*kv.Batch) error) error {
	z, err := zstd.NewReader(object, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8<<20))
	if err != nil {
		return err
	}
	defer z.Close()
	damaged := func(err error) error {
		if fault.KindOf(err) == fault.Unavailable { // the bucket broke off, which says nothing of the file
			return err
		}
		return fault.New(fault.Damaged, "%s is damaged: %w", name, err)
	}
	sum := sha256.New()
	in := io.TeeReader(z, sum)

	r, err := readRecord(in)
	if err != nil || string(r.Raw(int64(len(magic)))) != magic || r.Uint() != f.number {
		return damaged(errors.Join(err, errors.New("its header is wrong")))
	}
	if f.attempt = r.Token(); r.Failed() {
		return damaged(r.Done("its header"))
	}
	for end := false; !end; {
		var batch kv.Batch
		if end, err = readBatch(in, &batch); err != nil {
			return damaged(err)
		}
		if apply != nil {
			if err := apply(&batch); err != nil {
				return err
			}
		}
	}
	if stored, err := io.ReadAll(io.LimitReader(z, sha256.Size+1)); err != nil || !bytes.Equal(stored, sum.Sum(nil)) {
		return damaged(cmp.Or(err, errors.New("its checksum does not match")))
	}
	return nil
}

// readBatch adds about a megabyte of changes to b, and reports the last frame.
func readBatch(in io.Reader, b *kv.Batch) (end bool, err error) {
	for size := 0; size < 1<<20; {
		r, err := readRecord(in)
		if err != nil || !r.More() {
			return true, err
		}
		size += r.Len()
		op, key, rest := r.Byte(), r.Bytes(), r.Rest()
		if len(key) == 0 {
			r.Fail("it has no key")
		}
		switch op {
		case opPut:
			b.Put(key, rest)
		case opDelete:
			b.Delete(key)
		case opClear:
			b.Clears = append(b.Clears, kv.Range{Lo: key, Hi: rest}) // they all precede the rows
		default:
			r.Fail("its kind is unknown")
		}
		if err := r.Done("a change"); err != nil {
			return true, err
		}
	}
	return false, nil
}

func readRecord(in io.Reader) (*codec.Reader, error) {
	var length uint32
	if err := binary.Read(in, binary.LittleEndian, &length); err != nil {
		return nil, err
	}
	if length > maxRecord {
		return nil, errors.New("a record is too long")
	}
	// The length is not checked yet, so memory grows with what arrives.
	var record []byte
	for have := 0; have < int(length); have = len(record) {
		more := min(int(length)-have, max(have, 1<<20))
		record = append(make([]byte, 0, have+more), record...)[:have+more]
		if _, err := io.ReadFull(in, record[have:]); err != nil {
			return nil, err
		}
	}
	return codec.NewReader(record), nil
}

func lastNumber(ctx context.Context, b bucket.Bucket, dir string) (int64, error) {
	all, err := numbers(ctx, b, dir)
	if len(all) == 0 {
		return 0, err
	}
	return all[len(all)-1], err
}
