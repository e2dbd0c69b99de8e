package kv

import (
	"slices"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
)

func FuzzSeal(f *testing.F) {
	seal := func(key, value []byte) []byte { return sealAll([]Pair{{key, append([]byte{}, value...)}})[0].Value }
	f.Add([]byte("Rlake"), seal([]byte("Rlake"), []byte("value")), uint(0))
	f.Add([]byte("e"), seal([]byte("e"), nil), uint(9))
	f.Add([]byte("f"), []byte("abc"), uint(50))
	f.Fuzz(func(t *testing.T, key, data []byte, bit uint) {
		if value, err := unseal(key, data); err != nil {
			check.Kind(t, err, fault.Damaged)
		} else {
			check.Equal(t, seal(key, value), data)
		}
		stored := seal(key, data)
		check.Equal(t, check.Value(unseal(key, stored))(t), append([]byte{}, data...))

		row := slices.Concat(key, stored)
		row[bit/8%uint(len(row))] ^= 1 << (bit % 8)
		_, err := unseal(row[:len(key)], row[len(key):])
		check.Kind(t, err, fault.Damaged)
	})
}
