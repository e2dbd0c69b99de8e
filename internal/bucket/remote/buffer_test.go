package remote

import (
	"bytes"
	"context"
	"os"
	"slices"
	"testing"

	"varve.example/varve/internal/check"
)

func TestPartsBeyondTheMemoryWaitOnDisk(t *testing.T) {
	temp := t.TempDir()
	shared, part := newMemory(temp), check.Noise(1, PartSize)
	buffers := make([]*buffer, (fillingMemory+loadedMemory)/PartSize+1)
	held := 0
	for i := range buffers {
		b := &buffer{memory: shared}
		for piece := range slices.Chunk(part, 100_000) {
			check.OK(t, b.add(piece, min(4*(b.size+len(piece)), PartSize)))
		}
		buffers[i], held = b, held+cap(b.data)
	}
	check.Equal(t, held, fillingMemory)
	check.Equal(t, len(check.Value(os.ReadDir(temp))(t)), 0)

	last := buffers[len(buffers)-1]
	for _, b := range buffers[:len(buffers)-1] {
		check.Equal(t, bytes.Equal(check.Value(b.bytes(t.Context()))(t), part), true)
	}
	check.Equal(t, shared.loaded.TryAcquire(1), false)
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := last.bytes(impatient)
	check.Is(t, err, context.Canceled)
	for _, b := range buffers {
		b.close()
	}
	check.Equal(t, shared.filling.TryAcquire(fillingMemory) && shared.loaded.TryAcquire(loadedMemory), true)
}
