package chunker

import (
	"slices"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
)

func split(data []byte) (chunks [][]byte) {
	for cut := CutFirst; len(data) > 0; cut = Cut {
		n := cut(data)
		chunks, data = append(chunks, data[:n]), data[n:]
	}
	return chunks
}

// plainCut is the rule as docs/format.md states it.
func plainCut(data []byte) int {
	var h uint64
	for i := Min; i < min(len(data), Max); i++ {
		h = h<<1 + gear[data[i]]
		if i < normal && h>>(64-18) == 0 || i >= normal && h>>(64-14) == 0 {
			return i + 1
		}
	}
	return min(len(data), Max)
}

func TestCutsFollowTheStatedRule(t *testing.T) {
	check.Equal(t, gear[0], 0xe220a8397b1dcdaf) // SplitMix64's published first output
	data := slices.Concat(check.Noise(1, 8<<20), make([]byte, 1<<20), check.Noise(2, 20001))
	for len(data) > 0 {
		n := Cut(data)
		check.Equal(t, n, plainCut(data))
		data = data[n:]
	}
}

func TestAnInsertionChangesFewChunks(t *testing.T) {
	data := check.Noise(3, 32<<20)
	known := map[digest.ID]bool{}
	for _, c := range split(data) {
		known[digest.Of(c)] = true
	}
	if mean := len(data) / len(known); mean < 56<<10 || mean > 72<<10 {
		t.Errorf("chunks have %d bytes on average", mean)
	}
	for _, at := range []int{0, 5000, 17 << 20} {
		fresh := 0
		for _, c := range split(slices.Concat(data[:at], []byte("inserted"), data[at:])) {
			if !known[digest.Of(c)] {
				fresh++
			}
		}
		check.Equal(t, fresh, 1)
	}
}

func BenchmarkCut(b *testing.B) {
	data := check.Noise(1, 16<<20)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		split(data)
	}
}
