package pack

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"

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
	if looksRandom(data[skip : len(data)-skip]) {
		return scratch, false
	}
	scratch = encoder().EncodeAll(data, scratch[:0])
	return scratch, len(scratch) <= len(data)-len(data)/8
}

// timesLog has n × log₂ n for each count that a sample can have.
var timesLog = sync.OnceValue(func() *[sampleSize + 2]float32 {
	var table [sampleSize + 2]float32
	for n := 1; n < len(table); n++ {
		table[n] = float32(float64(n) * math.Log2(float64(n)))
	}
	return &table
})

// looksRandom reports whether a sample has more than 7.5 bits of entropy in a byte.
func looksRandom(sample []byte) bool {
	var counts [256]uint16
	for _, b := range sample {
		counts[b]++
	}
	table := timesLog()
	bits := table[len(sample)]
	for _, n := range &counts {
		bits -= table[n]
	}
	return bits > 7.5*float32(len(sample))
}

var errChunk = errors.New("its bytes do not match their hash")

func (c *Chunk) mismatch() error {
	return fmt.Errorf("chunk at offset %d: %w", c.Offset, errChunk)
}

// Compressed reports whether Decode needs room for the chunk.
func (c *Chunk) Compressed() bool { return c.codec == zstandard }

// Decode returns the chunk's own bytes, checked against its id and its sum. They are stored
// itself, or else written to room if that is large enough.
func (c *Chunk) Decode(stored, room []byte) ([]byte, error) {
	data, err := c.DecodeQuickly(stored, room)
	if err == nil && c.hasSum() && digest.Of(data) != c.ID {
		return nil, c.mismatch()
	}
	return data, err
}

// DecodeQuickly is Decode, but checks a chunk that has a sum against only that. It misses
// one damage in 2⁶⁴, and is no proof against someone who forges packs.
func (c *Chunk) DecodeQuickly(stored, room []byte) (data []byte, err error) {
	if data = stored; c.Compressed() {
		data, err = decoder().DecodeAll(stored, room[:0])
	}
	if err != nil || len(data) != int(c.Size) || c.hasSum() && xxh3.Hash(data) != c.sum || !c.hasSum() && digest.Of(data) != c.ID {
		return nil, c.mismatch()
	}
	return data, nil
}
