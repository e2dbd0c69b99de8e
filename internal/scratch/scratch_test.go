package scratch

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
)

func TestAMapIsTheSameInMemoryAndOnDisk(t *testing.T) {
	for _, memory := range []int{0, 1, 2000} {
		rng, model := rand.New(rand.NewPCG(1, 1)), map[string][]byte{}
		m := Space{FS: vfs.NewMem(), Dir: "scratch", Memory: memory}.New()
		for range 2000 {
			key := []byte{byte(rng.IntN(3)) + 253, byte(rng.IntN(200))}
			check.Equal(t, check.Value(m.Get(key))(t), model[string(key)])
			model[string(key)] = check.Noise(key[1], rng.IntN(3))
			m.Set(key, model[string(key)])
		}
		got := map[string][]byte{}
		var order []string
		for _, table := range []byte{253, 254, 255} {
			for row, err := range m.Scan(table) {
				check.OK(t, err)
				key := append([]byte{table}, row.Key...)
				got[string(key)], order = row.Value, append(order, string(key))
				m.Set(append(key, 0), nil) // which this scan must not see
			}
		}
		check.Equal(t, got, model)
		check.Equal(t, order, slices.Sorted(maps.Keys(model)))
		m.Close()
	}
}

func TestCleanRemovesOnlyTheMapsOfTheDead(t *testing.T) {
	s := Space{FS: vfs.NewMem(), Dir: "scratch", Memory: 1}
	m := s.New()
	m.Set([]byte("a"), nil)
	for _, name := range []string{digest.NewToken().String(), "theirs"} {
		check.OK(t, s.FS.MkdirAll("scratch/"+name, 0o700))
	}
	check.OK(t, s.Clean())
	check.Equal(t, len(check.Value(s.FS.List("scratch"))(t)), 2)
	check.Equal(t, check.Value(m.Has([]byte("a")))(t), true)
	m.Close()
	check.Equal(t, check.Value(s.FS.List("scratch"))(t), []string{"theirs"})
}
