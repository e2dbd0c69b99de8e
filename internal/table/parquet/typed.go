package parquet

import (
	"fmt"
	"io"
	"strings"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"varve.example/varve/internal/table/sheet"
)

// TypedWriter writes rows whose values are given as text.
type TypedWriter struct {
	*Writer
	cells [][]byte
}

// CreateTyped is Create for columns whose types are among those that SQL gives to text.
func CreateTyped(to io.Writer, columns []sheet.Column) (_ *TypedWriter, err error) {
	defer sheet.Guard(&err)
	picks := make([]pick, len(columns))
	for i, c := range columns {
		logical, physical, width := stored(c.Type)
		picks[i].column = newColumn(schema.Must(schema.NewPrimitiveNodeLogical(c.Name, pq.Repetitions.Optional, logical, physical, width, -1)), i)
	}
	return &TypedWriter{create(to, picks), make([][]byte, len(picks))}, nil
}

func stored(sqlType string) (_ schema.LogicalType, _ pq.Type, width int) {
	var precision, scale int32
	if _, err := fmt.Sscanf(sqlType, "DECIMAL(%d,%d)", &precision, &scale); err == nil && precision <= 18 {
		return schema.NewDecimalLogicalType(precision, scale), pq.Types.Int64, -1
	} else if err == nil {
		return schema.NewDecimalLogicalType(precision, scale), pq.Types.FixedLenByteArray, 16
	}
	switch sqlType {
	case "BIGINT":
		return schema.NewIntLogicalType(64, true), pq.Types.Int64, -1
	case "DOUBLE":
		return schema.NoLogicalType{}, pq.Types.Double, -1
	case "BOOLEAN":
		return schema.NoLogicalType{}, pq.Types.Boolean, -1
	case "DATE":
		return schema.DateLogicalType{}, pq.Types.Int32, -1
	case "TIMESTAMP", "TIMESTAMP WITH TIME ZONE":
		return schema.NewTimestampLogicalTypeForce(sqlType != "TIMESTAMP", schema.TimeUnitMicros), pq.Types.Int64, -1
	case "JSON":
		return schema.JSONLogicalType{}, pq.Types.ByteArray, -1
	}
	return schema.StringLogicalType{}, pq.Types.ByteArray, -1
}

// WriteText adds a row. Its numbers must be plain and its times in ISO 8601, and each must fit its column's type.
func (w *TypedWriter) WriteText(values [][]byte) error {
	for i, value := range values {
		p := w.picks[i]
		if w.cells[i] = value; value == nil || p.root.scalar.textual {
			continue
		}
		if w.cells[i] = p.root.scalar.parse(p.inFull(string(value))); w.cells[i] == nil {
			return sheet.Bad("the column %.80q, of type %s, cannot hold %.80q", p.Name, p.Type, value)
		}
	}
	return w.Write(w.cells)
}

// inFull gives a value all the digits that its column's text has.
func (c *column) inFull(value string) string {
	switch typ := c.field.LogicalType().(type) {
	case schema.DecimalLogicalType:
		whole, fraction, _ := strings.Cut(value, ".")
		return whole + fraction + strings.Repeat("0", max(int(typ.Scale())-len(fraction), 0))
	case schema.TimestampLogicalType:
		const midnight = "0000-00-00T00:00:00"
		value, _, _ = strings.Cut(strings.TrimSuffix(strings.Replace(value, " ", "T", 1), "Z"), "+")
		return value + midnight[min(len(value), len(midnight)):]
	}
	if strings.EqualFold(value, "-nan") { // as C prints some
		return "NaN"
	}
	return value
}
