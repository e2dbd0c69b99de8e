package store

import (
	"math/bits"
	"sync"
)

// buffers pools byte slices by the base-2 logarithm of their capacity.
var buffers [32]sync.Pool

// getBuffer returns n bytes with any contents, to be given back to putBuffer.
func getBuffer(n int) []byte {
	class := bits.Len(uint(max(n, 1) - 1))
	if buf, ok := buffers[class].Get().(*[]byte); ok {
		return (*buf)[:n]
	}
	return make([]byte, n, 1<<class)
}

func putBuffer(buf []byte) { buffers[bits.Len(uint(cap(buf)-1))].Put(&buf) }
