package check

import (
	"runtime/metrics"
	"slices"
	"testing"

	"varve.example/varve/internal/fault"
)

// Format is a stored format, as Fuzz tests it.
type Format[V any] struct {
	Decode func([]byte) (V, error)
	Encode func(V) []byte
	Seeds  []V          // each must come back from its encoding as it is
	Bad    []string     // each must be refused
	Kinds  []fault.Kind // of Decode's errors, if not just Damaged
	Spare  int          // what Decode may allocate beyond what Bounded allows
}

type format interface {
	seed(*testing.F)
	try(T, []byte)
}

// Fuzz gives every input to each of some Formats. Decode must stay Bounded, and
// either refuse the input or return a value that survives a round trip.
func Fuzz(f *testing.F, formats ...format) {
	for _, format := range formats {
		format.seed(f)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, format := range formats {
			format.try(t, data)
		}
	})
}

func (x Format[V]) seed(f *testing.F) {
	for _, v := range x.Seeds {
		data := x.Encode(v)
		Equal(f, Value(x.Decode(data))(f), v)
		f.Add(data)
	}
	for _, data := range x.Bad {
		f.Add([]byte(data))
	}
}

func (x Format[V]) try(t T, data []byte) {
	var v V
	var err error
	Bounded(t, len(data), x.Spare, func() { v, err = x.Decode(data) })
	if x.Kinds == nil {
		x.Kinds = []fault.Kind{fault.Damaged}
	}
	switch {
	case err == nil && slices.Contains(x.Bad, string(data)):
		t.Fatalf("%q passes for the %T %+[2]v", data, v)
	case err == nil:
		Equal(t, Value(x.Decode(x.Encode(v)))(t), v)
	case !slices.Contains(x.Kinds, fault.KindOf(err)):
		t.Fatalf("decode a %T: got error %v of kind %d, want one of %v", v, err, fault.KindOf(err), x.Kinds)
	}
}

// Bounded fails the test if decode allocates out of proportion to the size of its
// input, by more than spare bytes. It counts what other goroutines allocate too.
func Bounded(t T, size, spare int, decode func()) {
	t.Helper()
	before := allocated()
	decode()
	if used := allocated() - before; used > uint64(4<<20+512*size+spare) {
		t.Fatalf("decoding %d bytes allocated %d", size, used)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// Must is Value for a Format's functions, which have no test at hand. It panics.
func Must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}
