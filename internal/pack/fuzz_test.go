package pack

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
)

func FuzzFooter(f *testing.F) {
	object, offset := build(f)
	read := func(footer []byte) ([]Chunk, error) {
		x, err := ReadFooter(storeToken, packToken, footer, offset)
		found := EndsWithFooter(storeToken, slices.Concat(object[:offset], footer), offset+int64(len(footer)))
		if err != nil {
			return nil, err
		}
		if !found && int(binary.LittleEndian.Uint32(footer[len(footer)-trailerSize:])) == len(footer) {
			return nil, errors.New("a sound footer is not found at the end of its object")
		}
		for _, c := range x.Chunks {
			if c.Offset < 0 || c.Stored < 0 || c.Offset+int64(c.Stored) > offset || c.Size > MaxChunkSize {
				return nil, fmt.Errorf("chunk %+v is out of bounds", c)
			}
		}
		return x.Chunks, nil
	}
	write := func(chunks []Chunk) []byte { return encodeFooter(storeToken, packToken, chunks) }
	chunks := check.Value(read(object[offset:]))(f)
	check.Equal(f, write(chunks), object[offset:])
	// A dropped chunk has the offset of the next.
	seeds := [][]Chunk{{}, chunks, {{Offset: offset}}, {{}, chunks[0], {Offset: chunks[1].Offset}, chunks[1], chunks[2], {Offset: offset}}}
	check.Fuzz(f,
		check.Format[[]Chunk]{Decode: read, Encode: write, Seeds: seeds},
		check.Format[[]Chunk]{ // behind a trailer that matches
			Decode: func(body []byte) ([]Chunk, error) {
				footer := binary.LittleEndian.AppendUint32(slices.Clip(body), uint32(len(body)+trailerSize))
				return read(append(binary.LittleEndian.AppendUint32(footer, crc32.Checksum(footer, castagnoli)), magic...))
			},
			Encode: func(chunks []Chunk) []byte {
				footer := write(chunks)
				return footer[:len(footer)-trailerSize]
			},
			Seeds: seeds,
		},
	)
}

// FuzzTail looks for a footer at the end of any object, as a collection does before it deletes one.
func FuzzTail(f *testing.F) {
	object, offset := build(f)
	f.Add(object)
	f.Add(object[offset:]) // without the chunks that it lists
	f.Add(slices.Concat(object, encodeFooter(storeToken, packToken, make([]Chunk, 3))))
	f.Add([]byte("\xff\xff\xff\xffsum." + magic))
	f.Fuzz(func(t *testing.T, object []byte) {
		var found bool
		size := int64(len(object))
		check.Bounded(t, len(object), 0, func() { found = EndsWithFooter(storeToken, object, size) })
		if found && (EndsWithFooter(digest.Token{3}, object, size) || EndsWithFooter(storeToken, object[:size-1], size-1)) {
			t.Fatal("the footer passes for another store's, or when it is cut short")
		}
	})
}

func FuzzChunk(f *testing.F) {
	object, offset := build(f)
	for _, c := range check.Value(ReadFooter(storeToken, packToken, object[offset:], offset))(f).Chunks {
		f.Add(object[c.Offset:][:c.Stored], c.Compressed())
	}
	f.Add(encoder().EncodeAll(make([]byte, 32*MaxChunkSize), nil), true)
	f.Fuzz(func(t *testing.T, stored []byte, compressed bool) {
		// The entry is made to fit whatever the bytes hold.
		c, want := Chunk{codec: raw}, stored
		var broken error
		if compressed {
			c.codec = zstandard
			check.Bounded(t, len(stored), 8*MaxChunkSize, func() { want, broken = decoder().DecodeAll(stored, nil) })
		}
		c.ID, c.Size = digest.Of(want), int32(len(want))
		got, err := c.Decode(stored, make([]byte, 64))
		if broken != nil {
			check.Is(t, err, errChunk)
			return
		}
		check.OK(t, err)
		check.Equal(t, string(got), string(want))
		c.ID[0]++
		_, err = c.Decode(stored, nil)
		check.Is(t, err, errChunk)

		if len(want) > 0 && len(want) <= MaxChunkSize {
			var out bytes.Buffer
			w := NewWriter(storeToken, packToken, &out)
			check.Value(w.Add(digest.Of(want), want, true))(t)
			footer, _, err := w.Finish()
			check.OK(t, err)
			check.Equal(t, check.Value(readAll(out.Bytes(), footer))(t), [][]byte{want})
		}
	})
}
