// Package checksum has the algorithms of S3's x-amz-checksum-* headers.
package checksum

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"strings"
)

// Algorithm is a kind of checksum. Sums are big-endian.
type Algorithm struct {
	Name string // as S3 spells it
	Size int    // of a sum, in bytes
	New  func() hash.Hash
	poly uint64 // a CRC's polynomial, bits reversed; 0 for other algorithms
}

const nvme = 0x9a6c9329ac4bc9b5

var (
	castagnoliTable = crc32.MakeTable(crc32.Castagnoli)
	nvmeTable       = crc64.MakeTable(nvme)
)

// All is the algorithms that Varve has.
var All = []*Algorithm{
	{"CRC32", crc32.Size, func() hash.Hash { return crc32.NewIEEE() }, crc32.IEEE},
	{"CRC32C", crc32.Size, func() hash.Hash { return crc32.New(castagnoliTable) }, crc32.Castagnoli},
	{"CRC64NVME", crc64.Size, func() hash.Hash { return crc64.New(nvmeTable) }, nvme},
	{"SHA1", sha1.Size, sha1.New, 0},
	{"SHA256", sha256.Size, sha256.New, 0},
	{"SHA512", sha512.Size, sha512.New, 0},
	{"MD5", md5.Size, md5.New, 0},
}

// Named returns the algorithm with this name, in any letter case, or nil.
func Named(name string) *Algorithm {
	for _, a := range All {
		if strings.EqualFold(a.Name, name) {
			return a
		}
	}
	return nil
}

// HeaderPrefix and an algorithm's name make the header of its sum.
const HeaderPrefix = "X-Amz-Checksum-"

// IsCRC reports whether Join can be used.
func (a *Algorithm) IsCRC() bool { return a.poly != 0 }

// Join returns the CRC of two stretches of bytes end to end, from the CRC of
// each and the length of the second. An empty first sum stands for no bytes.
//
// Appending n bytes multiplies the first CRC by x^(8n), modulo the polynomial.
// The initial and final inversions of these CRCs cancel out.
func (a *Algorithm) Join(first, second []byte, secondLength int64) []byte {
	one := uint64(1) << (8*a.Size - 1) // with reversed bits, the top one is x^0
	multiply := func(p, q uint64) (product uint64) {
		for bit := one; bit != 0; bit >>= 1 {
			if p&bit != 0 {
				product ^= q
			}
			q = q>>1 ^ a.poly*(q&1)
		}
		return product
	}
	var crc uint64
	for _, b := range first {
		crc = crc<<8 | uint64(b)
	}
	for power, n := one>>8, secondLength; n > 0; power, n = multiply(power, power), n>>1 {
		if n&1 != 0 {
			crc = multiply(crc, power)
		}
	}
	sum := make([]byte, a.Size)
	for i := range sum {
		sum[i] = second[i] ^ byte(crc>>(8*(a.Size-1-i)))
	}
	return sum
}
