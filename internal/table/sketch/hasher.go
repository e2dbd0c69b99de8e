package sketch

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/unicode/norm"

	"varve.example/varve/internal/table/sheet"
)

const (
	// minPair is the fewest bytes of two values that count as a pair. Small numbers and flags meet in any table.
	minPair = 8
	// maxExact is the number below which all whole ones are different floats.
	maxExact = 1 << 53
)

// hasher takes rows by their values alone, so neither the format nor the order and names of the columns count.
// A column that is added, dropped or spelled anew changes every row, but only the pairs that it is in.
type hasher struct {
	sheet.File
	isJSON      bool
	rows, pairs Builder
}

func (h *hasher) add(row *sheet.Row) error {
	var sum, last uint64
	lastSize := 0
	for i, cell := range row.Cells {
		value := h.value(i, cell)
		if len(value) == 0 {
			continue
		}
		hash := hashOf(value)
		if lastSize > 0 && lastSize+len(value) >= minPair {
			h.pairs.Add(last + hash)
		}
		sum, last, lastSize = sum+hash, hash, len(value)
	}
	if lastSize > 0 {
		h.rows.Add(sum)
	}
	return nil
}

func (h *hasher) value(column int, cell []byte) []byte {
	if cell == nil {
		return nil
	}
	value := h.Text(column, cell)
	if h.isJSON {
		value = bytes.TrimSuffix(bytes.TrimPrefix(value, []byte(`"`)), []byte(`"`))
	}
	return bytes.TrimSpace(value)
}

// hashOf is equal for the spellings that a number or an accent gets from being saved again. It need not
// know what 1,234 means: a wrong guess only keeps two values from matching.
func hashOf(value []byte) uint64 {
	if len(value) <= 32 && len(bytes.Trim(value, "0123456789.,+-eE")) == 0 && bytes.Count(value[1:], []byte("-")) < 2 {
		if n, err := strconv.ParseFloat(string(bytes.Replace(value, []byte(","), []byte("."), 1)), 64); err == nil && math.Abs(n) < maxExact {
			return xxh3.Hash(binary.BigEndian.AppendUint64(make([]byte, 0, 8), math.Float64bits(n)))
		}
	}
	return xxh3.Hash(norm.NFC.Bytes(value))
}
