// Package pack is the format in which chunks are stored in the bucket:
//
//	chunk | chunk | ... | footer
//
//	footer: token of the store | token of the pack | uint count | entry...
//	        | length of the footer (4 bytes) | CRC-32C of all before it in the footer (4 bytes) | "VRVP"
//	entry:  codec (1 byte) | uint stored size | uint size | id (SHA-256 of the chunk's own bytes)
//	        | their XXH3 (8 bytes), if the size is 16 KiB or more
//
// Fixed-size numbers are little-endian. A chunk's place in the footer is its
// ordinal. Repacking keeps ordinals: the entry of a dropped chunk is its codec
// byte alone. Offsets count back from the footer, so several packs may lie end
// to end in one object.
package pack

import (
	"encoding/binary"
	"hash/crc32"
	"sync"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
)

// A pack takes no more chunks once it has reached one of these limits. The
// second bounds the footer, which is read whole to find one chunk.
const (
	MaxSize   = 64 << 20
	MaxChunks = 4096
	// MaxChunkSize is the largest chunk that a pack may hold.
	MaxChunkSize = 1 << 20
)

const (
	sumSize     = 8
	magic       = "VRVP"
	trailerSize = 4 + crc32.Size + len(magic)
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// The codecs.
const (
	dropped = iota
	raw
	zstandard
)

// Chunk is one entry of a footer.
type Chunk struct {
	ID     digest.ID
	Offset int64 // in the object
	Stored int32 // bytes in the object
	Size   int32 // bytes once decoded
	sum    uint64
	codec  byte
}

// hasSum reports whether the chunk is so large that its SHA-256 would be most of the cost of reading it.
func (c *Chunk) hasSum() bool { return c.Size >= 16<<10 }

// Dropped reports whether repacking has removed the chunk.
func (c *Chunk) Dropped() bool { return c.codec == dropped }

// Index is a decoded footer. It is safe for concurrent use.
type Index struct {
	Chunks []Chunk

	once     sync.Once
	ordinals map[uint64]int32
}

func short(id digest.ID) uint64 { return binary.LittleEndian.Uint64(id[:]) }

// Find returns the ordinal of the chunk with this id.
func (x *Index) Find(id digest.ID) (int, bool) {
	x.once.Do(func() {
		x.ordinals = make(map[uint64]int32, len(x.Chunks))
		for i := range x.Chunks {
			x.ordinals[short(x.Chunks[i].ID)] = int32(i)
		}
	})
	i, ok := x.ordinals[short(id)]
	return int(i), ok && x.Chunks[i].ID == id && !x.Chunks[i].Dropped()
}

// Present returns how many chunks are not dropped, and the bytes that they take.
func (x *Index) Present() (chunks, stored int64) {
	for i := range x.Chunks {
		if c := &x.Chunks[i]; !c.Dropped() {
			chunks, stored = chunks+1, stored+int64(c.Stored)
		}
	}
	return chunks, stored
}

// Footprint is the memory that x takes at most, in bytes.
func (x *Index) Footprint() int { return 256 + 88*len(x.Chunks) }

func encodeFooter(store, pack digest.Token, chunks []Chunk) []byte {
	var w codec.Writer
	w.Token(store)
	w.Token(pack)
	w.Uint(int64(len(chunks)))
	for _, c := range chunks {
		if w.Byte(c.codec); !c.Dropped() {
			w.Uint(int64(c.Stored))
			w.Uint(int64(c.Size))
			if w.ID(c.ID); c.hasSum() {
				w.Raw(binary.LittleEndian.AppendUint64(nil, c.sum))
			}
		}
	}
	w = binary.LittleEndian.AppendUint32(w, uint32(len(w)+trailerSize))
	w = binary.LittleEndian.AppendUint32(w, crc32.Checksum(w, castagnoli))
	return append(w, magic...)
}

// MaxFooter is the length of the longest footer.
const MaxFooter = 64 + MaxChunks*(1+2*binary.MaxVarintLen32+digest.Size+sumSize)

// EndsWithFooter reports whether tail, the last MaxFooter bytes of an object of some
// size or all of it, ends with a sound footer of a store's.
func EndsWithFooter(store digest.Token, tail []byte, size int64) bool {
	if len(tail) < trailerSize {
		return false
	}
	length := int64(binary.LittleEndian.Uint32(tail[len(tail)-trailerSize:]))
	if length > int64(len(tail)) {
		return false
	}
	footer := tail[int64(len(tail))-length:]
	r := codec.NewReader(footer)
	_, pack := r.Token(), r.Token()
	_, err := ReadFooter(store, pack, footer, size-length)
	return err == nil
}

// ReadFooter decodes and checks the footer of a pack, which was read at offset
// in its object.
func ReadFooter(store, pack digest.Token, footer []byte, offset int64) (*Index, error) {
	body := max(len(footer)-trailerSize, 0)
	r := codec.NewReader(footer[:body])
	if t := footer[body:]; len(t) < trailerSize || string(t[8:]) != magic ||
		binary.LittleEndian.Uint32(t[4:]) != crc32.Checksum(footer[:body+4], castagnoli) {
		r.Fail("its checksum does not match")
	}
	if r.Token() != store || r.Token() != pack {
		r.Fail("it is another pack's")
	}
	x := &Index{Chunks: make([]Chunk, r.Count())}
	for i := range x.Chunks {
		c := &x.Chunks[i]
		if c.codec = r.Byte(); c.Dropped() {
			continue
		}
		stored, size := r.Uint(), r.Uint()
		if c.codec > zstandard || size == 0 || stored > size || size > MaxChunkSize {
			r.Fail("it lists an impossible chunk")
		}
		if c.Stored, c.Size, c.ID = int32(stored), int32(size), r.ID(); c.hasSum() {
			if sum := r.Raw(sumSize); sum != nil {
				c.sum = binary.LittleEndian.Uint64(sum)
			}
		}
	}
	for i := len(x.Chunks) - 1; i >= 0; i-- {
		offset -= int64(x.Chunks[i].Stored)
		x.Chunks[i].Offset = offset
	}
	if offset < 0 {
		r.Fail("its chunks do not fit before it")
	}
	if err := r.Done("the footer of pack " + pack.String()); err != nil {
		return nil, err
	}
	return x, nil
}
