package parquet

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// scalar is the type of a leaf.
type scalar struct {
	name, shape string
	width       int  // of a value, or 0 if that varies
	bare        bool // its text is a JSON number or boolean
	textual     bool // its values are their own text
	arrow       arrow.DataType
	text        func(dst, value []byte) []byte
	// parse returns nil if it fails. It may be lax, and overflow: Parse compares the text.
	parse func(text string) []byte
	// canonical, if set, picks one of the ways to write a value.
	canonical func(value []byte) []byte
}

func (s *scalar) fits(value []byte) bool { return s.width == 0 || len(value) == s.width }

func (s *scalar) appendText(dst, value []byte) []byte {
	if !s.fits(value) {
		return appendHex(dst, value)
	}
	return s.text(dst, value)
}

func scalarOf(leaf *schema.PrimitiveNode) *scalar {
	s := physical(leaf)
	width := s.width
	switch logical := leaf.LogicalType().(type) {
	case schema.StringLogicalType:
		s = textual("string")
	case schema.EnumLogicalType:
		s = textual("enum")
	case schema.JSONLogicalType:
		s = textual("json")
	case schema.IntLogicalType:
		s = integer(width, int(logical.BitWidth()), logical.IsSigned())
	case schema.DecimalLogicalType:
		if p, scale := logical.Precision(), logical.Scale(); 0 <= scale && scale <= p && p <= maxPrecision {
			s = decimal(leaf.PhysicalType(), width, p, scale)
		}
	case schema.Float16LogicalType:
		s = float(width)
	case schema.DateLogicalType:
		s = date()
	case schema.TimeLogicalType:
		s = timeOfDay(width, units[logical.TimeUnit()], logical.IsAdjustedToUTC())
	case schema.TimestampLogicalType:
		s = timestamp(units[logical.TimeUnit()], logical.IsAdjustedToUTC())
	case schema.UUIDLogicalType:
		s.name, s.text = "uuid", appendUUID
		s.parse = func(text string) []byte { return parseHex(strings.ReplaceAll(text, "-", "")) }
	case schema.NullLogicalType:
		s.name, s.arrow, s.parse = "null", arrow.Null, func(string) []byte { return nil }
	case schema.NoLogicalType, schema.UnknownLogicalType:
	default: // BSON, intervals and geometry, all shown as bytes
		name, parameters, found := strings.Cut(logical.String(), "(")
		if s.name = strings.ToLower(name); found {
			s.name += "(" + parameters
		}
	}
	s.width, s.shape = width, fmt.Sprintf("%s as %s/%d", s.name, leaf.PhysicalType(), width)
	return &s
}

// physical returns the type of a leaf that has no annotation.
func physical(leaf *schema.PrimitiveNode) scalar {
	switch leaf.PhysicalType() {
	case pq.Types.Boolean:
		return boolean()
	case pq.Types.Int32:
		return integer(4, 32, true)
	case pq.Types.Int64:
		return integer(8, 64, true)
	case pq.Types.Int96:
		return int96()
	case pq.Types.Float:
		return float(4)
	case pq.Types.Double:
		return float(8)
	case pq.Types.FixedLenByteArray:
		n := leaf.TypeLength()
		return scalar{
			name: fmt.Sprintf("binary(%d)", n), width: n, arrow: &arrow.FixedSizeBinaryType{ByteWidth: n},
			text: appendHex, parse: parseHex,
		}
	}
	return scalar{name: "binary", arrow: arrow.BinaryTypes.Binary, text: appendHex, parse: parseHex}
}

func boolean() scalar {
	return scalar{
		name: "boolean", width: 1, bare: true, arrow: arrow.FixedWidthTypes.Boolean,
		text: func(dst, value []byte) []byte { return strconv.AppendBool(dst, value[0] != 0) },
		parse: func(text string) []byte {
			if text == "true" {
				return []byte{1}
			}
			return []byte{0}
		},
	}
}

// textual leaves even bytes that are not UTF-8 as they are: in hex they would pass for another string.
func textual(name string) scalar {
	return scalar{
		name: name, textual: true, arrow: arrow.BinaryTypes.String,
		text: func(dst, value []byte) []byte { return append(dst, value...) },
		parse: func(text string) []byte {
			if !utf8.ValidString(text) {
				return nil
			}
			return append([]byte{}, text...)
		},
	}
}

func appendHex(dst, value []byte) []byte { return hex.AppendEncode(append(dst, "0x"...), value) }

func parseHex(text string) []byte {
	value, err := hex.AppendDecode([]byte{}, []byte(strings.TrimPrefix(text, "0x")))
	if err != nil {
		return nil
	}
	return value
}

func appendUUID(dst, v []byte) []byte {
	return fmt.Appendf(dst, "%x-%x-%x-%x-%x", v[:4], v[4:6], v[6:8], v[8:10], v[10:])
}
