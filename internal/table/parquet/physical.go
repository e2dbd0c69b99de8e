package parquet

import (
	"cmp"
	"math"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
)

// decoder reads levels from one page, and returns their number and the values that they have.
// The values may lie in the page's buffer, so they last until the chunk is next used.
type decoder func(defs, reps []int16) (levels int, values []pq.ByteArray, err error)

// encoder writes whole rows. It keeps none of its arguments.
type encoder func(defs, reps []int16, values []pq.ByteArray) error

// These are the library's ReadBatchInPage and WriteBatch. Its ReadBatch would copy every byte array.
type (
	readFunc[T any]  func(size int64, values []T, defs, reps []int16) (int64, int, error)
	writeFunc[T any] func(values []T, defs, reps []int16) (int64, error)
)

func newDecoder(chunk file.ColumnChunkReader, batch int) decoder {
	switch r := chunk.(type) {
	case *file.BooleanColumnChunkReader:
		return decodeFixed(r.ReadBatchInPage, batch, 1, func(b []byte, v bool) {
			if b[0] = 0; v {
				b[0] = 1
			}
		})
	case *file.Int32ColumnChunkReader:
		return decodeFixed(r.ReadBatchInPage, batch, 4, func(b []byte, v int32) { le.PutUint32(b, uint32(v)) })
	case *file.Int64ColumnChunkReader:
		return decodeFixed(r.ReadBatchInPage, batch, 8, func(b []byte, v int64) { le.PutUint64(b, uint64(v)) })
	case *file.Int96ColumnChunkReader:
		return decodeFixed(r.ReadBatchInPage, batch, 12, func(b []byte, v pq.Int96) { copy(b, v[:]) })
	case *file.Float32ColumnChunkReader:
		return decodeFixed(r.ReadBatchInPage, batch, 4, func(b []byte, v float32) { le.PutUint32(b, math.Float32bits(v)) })
	case *file.Float64ColumnChunkReader:
		return decodeFixed(r.ReadBatchInPage, batch, 8, func(b []byte, v float64) { le.PutUint64(b, math.Float64bits(v)) })
	case *file.FixedLenByteArrayColumnChunkReader:
		typed, values := make([]pq.FixedLenByteArray, batch), make([]pq.ByteArray, batch)
		return func(defs, reps []int16) (int, []pq.ByteArray, error) {
			clear(typed) // or BYTE_STREAM_SPLIT decodes into what they point at, such as an earlier page
			levels, n, err := r.ReadBatchInPage(int64(batch), typed, defs, reps)
			for i, v := range typed[:n] {
				values[i] = pq.ByteArray(v)
			}
			return int(levels), values[:n], err
		}
	}
	r, values := chunk.(*file.ByteArrayColumnChunkReader), make([]pq.ByteArray, batch)
	return func(defs, reps []int16) (int, []pq.ByteArray, error) {
		levels, n, err := r.ReadBatchInPage(int64(batch), values, defs, reps)
		for i, v := range values[:n] {
			if v == nil {
				values[i] = pq.ByteArray{}
			}
		}
		return int(levels), values[:n], err
	}
}

func decodeFixed[T any](read readFunc[T], batch, width int, put func([]byte, T)) decoder {
	typed, values, data := make([]T, batch), make([]pq.ByteArray, batch), make([]byte, batch*width)
	for i := range values {
		values[i], data = data[:width:width], data[width:]
	}
	return func(defs, reps []int16) (int, []pq.ByteArray, error) {
		levels, n, err := read(int64(batch), typed, defs, reps)
		for i, v := range typed[:n] {
			put(values[i], v)
		}
		return int(levels), values[:n], err
	}
}

func newEncoder(chunk file.ColumnChunkWriter) encoder {
	switch w := chunk.(type) {
	case *file.BooleanColumnChunkWriter:
		return encodeAs(w.WriteBatch, func(b []byte) bool { return b[0] != 0 })
	case *file.Int32ColumnChunkWriter:
		return encodeAs(w.WriteBatch, func(b []byte) int32 { return int32(le.Uint32(b)) })
	case *file.Int64ColumnChunkWriter:
		return encodeAs(w.WriteBatch, func(b []byte) int64 { return int64(le.Uint64(b)) })
	case *file.Int96ColumnChunkWriter:
		return encodeAs(w.WriteBatch, func(b []byte) pq.Int96 { return pq.Int96(b) })
	case *file.Float32ColumnChunkWriter:
		return encodeFloats(w.WriteBatch, w.FallbackToPlain, func(b []byte) float32 { return math.Float32frombits(le.Uint32(b)) })
	case *file.Float64ColumnChunkWriter:
		return encodeFloats(w.WriteBatch, w.FallbackToPlain, func(b []byte) float64 { return math.Float64frombits(le.Uint64(b)) })
	case *file.FixedLenByteArrayColumnChunkWriter:
		return encodeAs(w.WriteBatch, func(b []byte) pq.FixedLenByteArray { return b })
	}
	return encodeAs(chunk.(*file.ByteArrayColumnChunkWriter).WriteBatch, func(b []byte) pq.ByteArray { return b })
}

func encodeAs[T any](write writeFunc[T], get func([]byte) T) encoder {
	var typed []T
	return func(defs, reps []int16, values []pq.ByteArray) error {
		typed = typed[:0]
		for _, v := range values {
			typed = append(typed, get(v))
		}
		_, err := write(typed, defs, reps)
		return err
	}
}

// encodeFloats gives up the dictionary for a second kind of NaN, which the library would turn into the first.
func encodeFloats[T float32 | float64](write writeFunc[T], plain func(), get func([]byte) T) encoder {
	var nan uint64
	return encodeAs(write, func(b []byte) T {
		v := get(b)
		if math.IsNaN(float64(v)) {
			if nan = cmp.Or(nan, unsigned(b)); nan != unsigned(b) {
				plain()
			}
		}
		return v
	})
}

// batchSize is how many levels of each leaf are held at a time, so that wide files take bounded memory.
func batchSize(leaves int) int { return min(1024, 16+(1<<18)/max(1, leaves)) }
