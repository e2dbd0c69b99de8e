package pack

import (
	"errors"
	"sync"

	"github.com/klauspost/compress"
	"github.com/klauspost/compress/zstd"

	"varve.example/varve/internal/digest"
)

const (
	minCompressed = 128     // smaller chunks cannot gain
	sampleSize    = 4 << 10 // of a larger chunk, what is looked at first
)

// The options are constant and valid, so neither constructor can fail. Chunks
// are checked by their ids, which makes zstd's own checksum needless.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(MaxChunkSize), zstd.WithAllLitEntropyCompression(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(MaxChunkSize))
		return d
	})
)

// shrink compresses data into scratch, and reports whether that saves an
// eighth. It spares the effort where a sample from the middle looks random, as
// it does in anything already compressed or encrypted.
func shrink(data, scratch []byte) ([]byte, bool) {
	if len(data) < minCompressed {
		return scratch, false
	}
	skip := max(len(data)-sampleSize, 0) / 2
	if sample := data[skip : len(data)-skip]; compress.ShannonEntropyBits(sample) > len(sample)*15/2 {
		return scratch, false
	}
	scratch = encoder().EncodeAll(data, scratch[:0])
	return scratch, len(scratch) <= len(data)-len(data)/8
}

var errChunk = errors.New("its bytes do not match their hash")

// Compressed reports whether Decode needs room for the chunk.
func (c *Chunk) Compressed() bool { return c.codec == zstandard }

// Decode returns the chunk's own bytes, checked against its id. They are stored
// itself, or else written to room if that is large enough.
func (c *Chunk) Decode(stored, room []byte) (data []byte, err error) {
	if data = stored; c.Compressed() {
		data, err = decoder().DecodeAll(stored, room[:0])
	}
	if err != nil || len(data) != int(c.Size) || digest.Of(data) != c.ID {
		return nil, errChunk
	}
	return data, nil
}
