package parquet

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	pq "github.com/apache/arrow-go/v18/parquet"
)

// maxPrecision is PostgreSQL's. A decimal that claims more is shown as its physical type.
const maxPrecision = 1000

var arrowIntegers = map[string]arrow.DataType{
	"int8": arrow.PrimitiveTypes.Int8, "uint8": arrow.PrimitiveTypes.Uint8,
	"int16": arrow.PrimitiveTypes.Int16, "uint16": arrow.PrimitiveTypes.Uint16,
	"int32": arrow.PrimitiveTypes.Int32, "uint32": arrow.PrimitiveTypes.Uint32,
	"int64": arrow.PrimitiveTypes.Int64, "uint64": arrow.PrimitiveTypes.Uint64,
}

// unsigned reads a value of up to 8 bytes.
func unsigned(value []byte) uint64 {
	var all [8]byte
	copy(all[:], value)
	return le.Uint64(all[:])
}

func signed(value []byte) int64 {
	spare := 64 - 8*len(value)
	return int64(unsigned(value)) << spare >> spare
}

func encodeInt[N int64 | uint64](n N, width int) []byte {
	return le.AppendUint64(nil, uint64(n))[:width]
}

func integer(width, bits int, hasSign bool) scalar {
	s := scalar{name: fmt.Sprint("int", bits), width: width, bare: true}
	if hasSign {
		s.text = func(dst, value []byte) []byte { return strconv.AppendInt(dst, signed(value), 10) }
		s.parse = func(text string) []byte {
			n, _ := strconv.ParseInt(text, 10, bits)
			return encodeInt(n, width)
		}
	} else {
		s.name = "u" + s.name
		s.text = func(dst, value []byte) []byte { return strconv.AppendUint(dst, unsigned(value), 10) }
		s.parse = func(text string) []byte {
			n, _ := strconv.ParseUint(text, 10, bits)
			return encodeInt(n, width)
		}
	}
	s.arrow = arrowIntegers[s.name]
	return s
}

// decimal is an integer that is scaled. In a byte array it is big-endian two's complement.
func decimal(typ pq.Type, width int, precision, scale int32) scalar {
	inInteger := typ == pq.Types.Int32 || typ == pq.Types.Int64
	s := scalar{name: fmt.Sprintf("decimal(%d,%d)", precision, scale), bare: true}
	s.arrow = &arrow.Decimal128Type{Precision: precision, Scale: scale}
	if precision > 38 {
		s.arrow = &arrow.Decimal256Type{Precision: precision, Scale: scale}
	}
	if typ == pq.Types.ByteArray {
		s.canonical = trimSign
	}
	s.text = func(dst, value []byte) []byte {
		if inInteger {
			return appendScaled(dst, strconv.FormatInt(signed(value), 10), int(scale))
		}
		n := new(big.Int).SetBytes(value)
		if len(value) > 0 && value[0] >= 0x80 {
			n.Sub(n, modulus(len(value)))
		}
		return appendScaled(dst, n.String(), int(scale))
	}
	s.parse = func(text string) []byte {
		digits := strings.Replace(text, ".", "", 1)
		if len(strings.TrimLeft(digits, "-0")) > int(precision) {
			return nil
		}
		n, ok := new(big.Int).SetString(digits, 10)
		switch {
		case !ok:
			return nil
		case inInteger:
			return encodeInt(n.Int64(), width)
		case width == 0:
			return trimSign(complement(n, n.BitLen()/8+1))
		}
		return complement(n, width)
	}
	return s
}

func modulus(width int) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(8*width)) }

func complement(n *big.Int, width int) []byte {
	return n.Mod(n, modulus(width)).FillBytes(make([]byte, width))
}

// trimSign drops leading bytes that only repeat the sign.
func trimSign(value []byte) []byte {
	if len(value) == 0 {
		return []byte{0}
	}
	for len(value) > 1 && int8(value[0]) == int8(value[1])>>7 {
		value = value[1:]
	}
	return value
}

func appendScaled(dst []byte, unscaled string, scale int) []byte {
	digits, negative := strings.CutPrefix(unscaled, "-")
	if negative {
		dst = append(dst, '-')
	}
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	point := len(digits) - scale
	if dst = append(dst, digits[:point]...); scale > 0 {
		dst = append(append(dst, '.'), digits[point:]...)
	}
	return dst
}
