package plot

import (
	"math"
	"strconv"
	"strings"
)

// Numbers outside these sizes are written with an exponent.
const tiny, huge = 1e-5, 1e15

// Number writes one for people: with its whole part in groups, and four digits that count unless that has more.
func Number(v float64) string {
	size := math.Abs(v)
	switch {
	case v == 0:
		return "0"
	case size < tiny || size >= huge || math.IsNaN(v):
		return exponential(v, 4)
	}
	return fixed(v, 3-int(math.Floor(math.Log10(size))))
}

// Percent writes a share, and never rounds some to none, nor most to all.
func Percent(share float64) string {
	switch {
	case share > 0 && share < 0.0005:
		return "<0.1%"
	case share < 1-1e-9 && share >= 0.9995:
		return ">99.9%"
	case share < 0.1 || share > 0.99:
		return fixed(share*100, 1) + "%"
	}
	return fixed(share*100, 0) + "%"
}

func exponential(v float64, digits int) string {
	return strings.NewReplacer("e+0", "e", "e+", "e", "e-0", "e-").Replace(strconv.FormatFloat(v, 'g', digits, 64))
}

// fixed writes at most so many decimals.
func fixed(v float64, decimals int) string {
	text := padded(v, decimals)
	if decimals > 0 {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text
}

// padded writes just so many.
func padded(v float64, decimals int) string {
	text := strconv.FormatFloat(math.Abs(v), 'f', max(decimals, 0), 64)
	for at := strings.IndexByte(text+".", '.') - 3; at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	if v < 0 && strings.Trim(text, "0.") != "" {
		return "-" + text
	}
	return text
}

// decimalsOf returns how many the multiples of a Step need.
func decimalsOf(step float64) int { return -int(math.Floor(math.Log10(step) + 1e-9)) }

// Stepped writes a multiple of a Step, with the digits that tell it from the next.
func Stepped(v, step float64) string {
	if size := math.Abs(v); size > step/2 && (size < tiny || size >= huge) {
		return exponential(v, min(decimalsOf(step)-decimalsOf(size)+1, 17))
	}
	return fixed(v, min(decimalsOf(step), 20))
}

// tickLabel is Stepped for an axis, whose labels all have the decimals and the suffix that suit the largest.
func tickLabel(v, step, largest float64) string {
	if v == 0 || largest < tiny || largest >= huge {
		return Stepped(v, step)
	}
	for i, suffix := range []string{"T", "B", "M", "k"} {
		if unit := math.Pow10(12 - 3*i); largest >= max(unit, 1e4) && step >= unit/10 {
			return fixed(v/unit, 1) + suffix
		}
	}
	return padded(v, decimalsOf(step))
}

// Step returns the least of 1, 2 and 5 times a power of ten that is not under a size.
func Step(size float64) float64 {
	power := math.Pow10(int(math.Floor(math.Log10(size))))
	for _, times := range []float64{1, 2, 5} {
		if times*power >= size*(1-1e-9) {
			return times * power
		}
	}
	return 10 * power
}
