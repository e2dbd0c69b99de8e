package store

import (
	"bytes"
	"slices"
	"testing"

	"varve.example/varve/internal/check"
)

func TestTransfersWithoutMemoryGiveTheSameContents(t *testing.T) {
	f := setup(t)
	data := slices.Concat(check.Noise(1, minBulk+3*writeWindow+777), bytes.Repeat([]byte("compressible "), 300_000))
	roomy := f.write(data, Content{})
	check.Equal(t, f.transfers.used.Load(), 0)

	for _, size := range []int64{0, 2 * readWindow, 8 * readWindow} {
		f.transfers.size = size
		tight := f.another()
		check.Equal(t, tight.write(data, Content{}), roomy)
		edited := slices.Clone(data)
		edited[len(data)/2]++
		if grown := tight.growth(func() { tight.write(edited, roomy) }); grown > 1<<20 {
			t.Errorf("with %d bytes of memory, one changed byte has added %d", size, grown)
		}
		check.Equal(t, f.transfers.used.Load(), 0)
	}
}

func TestHalfOfTheMemoryIsKeptForNewcomers(t *testing.T) {
	b := &budget{size: 100}
	first, second, third := allowance{budget: b}, allowance{budget: b}, allowance{budget: b}
	check.Equal(t, []bool{first.reach(30), first.reach(50), first.reach(51), second.reach(50), third.reach(1), first.reach(40)}, []bool{true, true, false, true, false, true})
	first.release()
	check.Equal(t, third.reach(50), true)
}
