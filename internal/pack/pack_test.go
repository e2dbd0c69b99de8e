package pack

import (
	"bytes"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
)

var storeToken, packToken = digest.Token{1}, digest.Token{2}

var sample = [][]byte{[]byte("tiny"), bytes.Repeat([]byte("id,name,city\n"), 400), check.Noise(1, 700)}

func build(t check.T) (object []byte, footer int64) {
	var out bytes.Buffer
	w := NewWriter(storeToken, packToken, &out)
	for range 2 { // the second round adds nothing
		for i, data := range sample {
			check.Equal(t, check.Value(w.Add(digest.Of(data), data, true))(t), i)
		}
	}
	offset, length, err := w.Finish()
	check.OK(t, err)
	check.Equal(t, offset+length, int64(out.Len()))
	return out.Bytes(), offset
}

func readAll(object []byte, footer int64) (chunks [][]byte, err error) {
	x, err := ReadFooter(storeToken, packToken, object[footer:], footer)
	for i := 0; err == nil && i < len(x.Chunks); i++ {
		var data []byte
		c := x.Chunks[i]
		data, err = c.Decode(object[c.Offset:][:c.Stored], nil)
		chunks = append(chunks, data)
	}
	return chunks, err
}

func TestCompressesOnlyWhatPays(t *testing.T) {
	object, footer := build(t)
	x := check.Value(ReadFooter(storeToken, packToken, object[footer:], footer))(t)
	for i, data := range sample {
		check.Equal(t, x.Chunks[i].Compressed(), i == 1)
		ordinal, ok := x.Find(digest.Of(data))
		check.Equal(t, ok && ordinal == i, true)
	}
	_, ok := x.Find(digest.Of(nil))
	check.Equal(t, ok, false)
}

func TestAPackMayFollowAnotherInItsObject(t *testing.T) {
	object, footer := build(t)
	check.Equal(t, check.Value(readAll(append(make([]byte, 99), object...), 99+footer))(t), sample)
}

func TestNoFlippedBitGivesWrongBytes(t *testing.T) {
	object, footer := build(t)
	for bit := range 8 * len(object) {
		object[bit/8] ^= 1 << (bit % 8)
		if chunks, err := readAll(object, footer); err == nil {
			check.Equal(t, chunks, sample) // zstd ignores a few bits of its header
		}
		object[bit/8] ^= 1 << (bit % 8)
	}
	_, err := ReadFooter(storeToken, digest.Token{3}, object[footer:], footer)
	check.Kind(t, err, fault.Damaged, "another pack")
}

func TestDroppedChunksKeepTheirOrdinals(t *testing.T) {
	kept := Chunk{ID: digest.Of([]byte("kept")), Stored: 4, Size: 4, codec: raw}
	x := check.Value(ReadFooter(storeToken, packToken, encodeFooter(storeToken, packToken, []Chunk{{}, kept}), 4))(t)
	check.Equal(t, x.Chunks, []Chunk{{}, kept})
}

func TestALargeChunkIsCheckedByItsSumOrByBoth(t *testing.T) {
	for _, data := range [][]byte{check.Noise(1, 16<<10), bytes.Repeat(check.Noise(2, 100), 400)} {
		var out bytes.Buffer
		w := NewWriter(storeToken, packToken, &out)
		check.Value(w.Add(digest.Of(data), data, true))(t)
		footer, _, err := w.Finish()
		check.OK(t, err)
		c, stored := check.Value(ReadFooter(storeToken, packToken, out.Bytes()[footer:], footer))(t).Chunks[0], out.Bytes()[:footer]
		check.Equal(t, check.Value(c.DecodeQuickly(stored, nil))(t), data)
		for at := 0; at < len(stored); at += 7 {
			stored[at] ^= 1 << (at % 8)
			if got, err := c.DecodeQuickly(stored, nil); err == nil {
				check.Equal(t, got, data)
			}
			stored[at] ^= 1 << (at % 8)
		}
		c.ID[0]++
		_, err = c.Decode(stored, nil)
		check.Is(t, err, errChunk)
	}
}
