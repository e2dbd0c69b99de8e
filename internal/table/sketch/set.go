// Package sketch boils a file down to the names of its columns and a sample of the hashes of its rows,
// by which two files can be compared without reading either. Job runs in a worker process.
package sketch

import (
	"slices"

	"varve.example/varve/internal/codec"
)

const (
	// MaxHashes is the most that a Set keeps.
	MaxHashes = 1 << 17
	// Bits is how many a hash has.
	Bits = 40
)

// Set is the smallest of the distinct hashes of a file's pieces, in order. Every file keeps the smallest,
// so a piece that is in one file's sample is in that of any other which has it and samples as far.
type Set []uint64

// Builder makes a Set in bounded memory.
type Builder struct {
	hashes Set
	bound  uint64 // if set, no higher hash can be among the smallest
}

// Add takes the hash of a piece.
func (b *Builder) Add(hash uint64) {
	if hash >>= 64 - Bits; b.bound != 0 && hash >= b.bound {
		return
	}
	if b.hashes = append(b.hashes, hash); len(b.hashes) == 2*MaxHashes {
		b.Set()
	}
}

// Set returns what has been added so far.
func (b *Builder) Set() Set {
	slices.Sort(b.hashes)
	if b.hashes = slices.Compact(b.hashes); len(b.hashes) >= MaxHashes {
		b.hashes, b.bound = b.hashes[:MaxHashes], b.hashes[MaxHashes-1]
	}
	return b.hashes
}

// reach is the hash below which the set has all of its file's.
func (s Set) reach() uint64 {
	if len(s) < MaxHashes {
		return 1 << Bits
	}
	return s[len(s)-1] + 1
}

// Overlap returns how many hashes two sets share, and how many each has, as far as both reach.
func (s Set) Overlap(other Set) (shared, own, theirs int) {
	reach := min(s.reach(), other.reach())
	own, _ = slices.BinarySearch(s, reach)
	theirs, _ = slices.BinarySearch(other, reach)
	for i, j := 0, 0; i < own && j < theirs; {
		switch {
		case s[i] < other[j]:
			i++
		case s[i] > other[j]:
			j++
		default:
			shared, i, j = shared+1, i+1, j+1
		}
	}
	return shared, own, theirs
}

// Encode returns the count, and then each hash as a uint, less the one before it.
func (s Set) Encode() []byte {
	var w codec.Writer
	w.Uint(int64(len(s)))
	last := uint64(0)
	for _, hash := range s {
		w.Uint(int64(hash - last))
		last = hash
	}
	return w
}

// ReadSet undoes Encode.
func ReadSet(r *codec.Reader) Set {
	s, last := make(Set, r.Count()), uint64(0)
	for i := range s {
		last += uint64(r.Uint())
		s[i] = last
	}
	return s
}
