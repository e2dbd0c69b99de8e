// Package chunker cuts bytes where their content says so (FastCDC), so that an
// edit changes only the chunks around it. Its constants are part of the stored
// format: other cuts would give the same bytes another content id.
package chunker

// The sizes of chunks. Only the first and last of a stream are below Min.
const (
	Min    = 16 << 10
	normal = 56 << 10 // cuts are rare before it and likely after, for a mean near 64 KiB
	Max    = 256 << 10

	firstMin = 2 << 10
)

// A cut follows a byte at which the masked bits of the rolling hash are zero.
// They are its top bits, which depend on the last 64 bytes.
const (
	rareMask   = uint64(1<<18-1) << (64 - 18)
	likelyMask = uint64(1<<14-1) << (64 - 14)
	firstMask  = uint64(1<<11-1) << (64 - 11)
)

// gear is the first 256 outputs of SplitMix64 from the seed 0.
var gear = func() (table [256]uint64) {
	var state uint64
	for i := range table {
		state += 0x9e3779b97f4a7c15
		z := (state ^ state>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		table[i] = z ^ z>>31
	}
	return table
}()

// Cut returns the length of the chunk that data starts with. data must hold Max
// bytes or all the rest of the stream.
func Cut(data []byte) int {
	data = data[:min(len(data), Max)]
	n, h, found := scan(data[:min(len(data), normal)], Min, 0, rareMask)
	if !found {
		n, _, _ = scan(data, n, h, likelyMask)
	}
	return n
}

// CutFirst is Cut for the start of a stream. That chunk is made small, about
// 4 KiB, because it rarely survives: a few bytes inserted into a file shift the
// start of every later part of its multipart upload.
func CutFirst(data []byte) int {
	n, _, _ := scan(data[:min(len(data), Max)], firstMin, 0, firstMask)
	return n
}

// scan rolls h over data[i:] and returns the first cut, or else len(data).
func scan(data []byte, i int, h, mask uint64) (int, uint64, bool) {
	for ; i+4 <= len(data); i += 4 {
		b := data[i : i+4 : i+4]
		h1 := h<<1 + gear[b[0]]
		h2 := h1<<1 + gear[b[1]]
		h3 := h2<<1 + gear[b[2]]
		h = h3<<1 + gear[b[3]]
		switch {
		case h1&mask == 0:
			return i + 1, h1, true
		case h2&mask == 0:
			return i + 2, h2, true
		case h3&mask == 0:
			return i + 3, h3, true
		case h&mask == 0:
			return i + 4, h, true
		}
	}
	for ; i < len(data); i++ {
		if h = h<<1 + gear[data[i]]; h&mask == 0 {
			return i + 1, h, true
		}
	}
	return len(data), h, false
}
