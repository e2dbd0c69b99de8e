package codec

import (
	"math"
	"testing"
	"time"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
)

// field is the format of a record that has one field.
func field[V any](read func(*Reader) V, write func(*Writer, V), seeds ...V) check.Format[V] {
	return check.Format[V]{
		Decode: func(data []byte) (V, error) {
			r := NewReader(data)
			v := read(r)
			return v, r.Done("a field")
		},
		Encode: func(v V) []byte {
			var w Writer
			write(&w, v)
			return w
		},
		Seeds: seeds,
		Bad:   []string{"", "\xff\xff\xff\xff\x07\x00", "\x80\x80\x80\x80\x80\x80\x80\x80\x80\x02"},
	}
}

func FuzzFields(f *testing.F) {
	check.Fuzz(f,
		field((*Reader).Byte, (*Writer).Byte, 0, 255),
		field((*Reader).Bool, (*Writer).Bool, false, true),
		field((*Reader).Uint, (*Writer).Uint, 0, 128, math.MaxInt64),
		field((*Reader).Int, (*Writer).Int, -1, math.MinInt64, math.MaxInt64),
		field((*Reader).Time, (*Writer).Time, time.Time{}, time.UnixMicro(1772366400123456).UTC()),
		field((*Reader).Bytes, (*Writer).Bytes, []byte{}, check.Noise(1, 200)),
		field((*Reader).Text, (*Writer).Text, "", "text"),
		field((*Reader).Texts, (*Writer).Texts, nil, []string{"b", "", "a"}),
		field((*Reader).Map, (*Writer).Map, nil, map[string]string{"": "a", "b": ""}),
		field((*Reader).ID, (*Writer).ID, digest.Of(nil)),
		field((*Reader).Token, (*Writer).Token, digest.Token{1, 15: 2}),
	)
}
