package parquet

import (
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

func float(width int) scalar {
	s := scalar{width: width, bare: true}
	// widen returns the float64 that has the same shortest digits.
	var widen func(bits uint64) float64
	var narrow func(float64) uint64
	switch width {
	case 2:
		s.name, s.arrow, widen, narrow = "float16", arrow.FixedWidthTypes.Float16, widenHalf, toHalf
	case 4:
		s.name, s.arrow = "float", arrow.PrimitiveTypes.Float32
		widen = func(bits uint64) float64 { return rounded(float64(math.Float32frombits(uint32(bits))), -1, 32) }
		narrow = func(f float64) uint64 { return uint64(math.Float32bits(float32(f))) }
	default:
		s.name, s.arrow, widen, narrow = "double", arrow.PrimitiveTypes.Float64, math.Float64frombits, math.Float64bits
	}
	s.text = func(dst, value []byte) []byte { return appendFloat(dst, widen(unsigned(value))) }
	s.parse = func(text string) []byte {
		f, _ := strconv.ParseFloat(text, max(32, 8*width))
		if math.IsNaN(f) {
			f = math.Float64frombits(0x7ff8 << 48) // the usual one, which Go's is not
		}
		return encodeInt(narrow(f), width)
	}
	return s
}

func appendFloat(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size == 0 || 1e-7 < size && size < 1e21:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	return append(dst, strings.Replace(strconv.FormatFloat(f, 'e', -1, 64), "e-0", "e-", 1)...)
}

func rounded(f float64, decimals, bits int) float64 {
	f, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'e', decimals, bits), 64)
	return f
}

// A half has a sign, 5 bits of exponent and 10 of fraction.
const halfSign, halfInf, halfNaN = 0x8000, 0x7c00, 0x7e00

func widenHalf(bits uint64) float64 {
	exponent, fraction := int(bits&halfInf>>10), float64(bits&0x3ff)
	f := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		f = math.Inf(1)
	case exponent == 31:
		return math.NaN()
	}
	if bits&halfSign != 0 {
		f = -f
	}
	for decimals := range 5 {
		if short := rounded(f, decimals, 64); toHalf(short) == bits {
			return short
		}
	}
	return f
}

func toHalf(f float64) uint64 {
	if math.IsNaN(f) {
		return halfNaN
	}
	size := min(math.Abs(f), 1<<16)
	exponent := max(math.Ilogb(size), -14)
	// The leading bit of the fraction, and a carry, add to the exponent.
	bits := uint64(exponent+14)<<10 + uint64(math.RoundToEven(math.Ldexp(size, 10-exponent)))
	if math.Signbit(f) {
		bits |= halfSign
	}
	return bits
}
