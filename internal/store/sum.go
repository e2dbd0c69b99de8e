package store

import (
	"context"
	"crypto/md5"
	"encoding/binary"
	"hash"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/codec"
)

// The Sum of a plain object is its MD5. For one that a cloud has joined, nobody has
// seen all the bytes in order, and it is
//
//	MD5 of its parts' MD5s | (uint count | uint size) for each run of parts of one size
//
// or nothing if that would pass maxSum.
const maxSum = 256

func sumOfParts(parts []Plain) string {
	all := md5.New()
	var runs codec.Writer
	for i, start := 0, 0; i < len(parts); i++ {
		if len(parts[i].Sum) != md5.Size || len(runs) > maxSum {
			return ""
		}
		if all.Write([]byte(parts[i].Sum)); i+1 == len(parts) || parts[i+1].Size != parts[i].Size {
			runs.Uint(int64(i + 1 - start))
			runs.Uint(parts[i].Size)
			start = i + 1
		}
	}
	return string(all.Sum(nil)) + string(runs)
}

// maxJoined is the most parts that a bucket joins. A Sum that lists more is damaged.
const maxJoined = 10_000

// partSummer hashes a stream as sumOfParts does.
type partSummer struct {
	runs        []byte
	all, part   hash.Hash
	count, size uint64 // of the current run: the parts after this one, and each one's size
	left        uint64 // of the current part
	begun       int    // parts
}

func (s *partSummer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if s.left == 0 && !s.next() {
			return 0, bucket.ErrChanged
		}
		n := min(uint64(len(rest)), s.left)
		s.part.Write(rest[:n])
		rest, s.left = rest[n:], s.left-n
	}
	return len(p), nil
}

// next ends the current part, and reports whether there is another.
func (s *partSummer) next() bool {
	if s.part != nil {
		s.all.Write(s.part.Sum(nil))
	}
	if s.begun++; s.begun > maxJoined {
		return false
	}
	if s.count == 0 {
		for _, field := range []*uint64{&s.count, &s.size} {
			var n int
			if *field, n = binary.Uvarint(s.runs); n <= 0 {
				return false
			}
			s.runs = s.runs[n:]
		}
	}
	s.count, s.left, s.part = s.count-1, s.size, md5.New()
	return true
}

// hasSum reports whether an object's bytes have a Sum.
func hasSum(ctx context.Context, b bucket.Bucket, o bucket.Object, sum string) (bool, error) {
	all := md5.New()
	if len(sum) <= md5.Size {
		if o.MD5 != nil {
			return string(o.MD5) == sum, nil
		}
		err := bucket.Copy(ctx, all, b, o, 0, o.Size)
		return string(all.Sum(nil)) == sum, err
	}
	parts := &partSummer{runs: []byte(sum[md5.Size:]), all: all}
	err := bucket.Copy(ctx, parts, b, o, 0, o.Size)
	for parts.next() { // the last may be empty
		continue
	}
	return string(all.Sum(nil)) == sum[:md5.Size], err
}

// verdict is whether an object had the right bytes under another pin than its own.
type verdict struct {
	pin   string
	sound bool
}

// repin returns an object as it is now, if its bytes are the same.
func (s Store) repin(ctx context.Context, p Plain, known verdict) (bucket.Object, error) {
	o, err := s.Objects().Stat(ctx, p.Name)
	if err == nil && o.Pin != known.pin {
		if known = (verdict{pin: o.Pin}); o.Size == p.Size {
			if known.sound, err = hasSum(ctx, s.Objects(), o, p.Sum); err != nil {
				return o, err
			}
		}
		s.repinned.Add(s.prefix()+p.Name, known, 300)
	}
	if err == nil && !known.sound {
		err = bucket.ErrChanged
	}
	return o, err
}
