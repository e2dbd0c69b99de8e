package parquet

import (
	"fmt"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"varve.example/varve/internal/table/sheet"
)

// pick is a column of a rewritten file.
type pick struct {
	*column // in from
	from    *table
	index   int
	widened bool // it is optional here, and is not in from
}

// oldName returns the one that it has in its file.
func (p pick) oldName() string { return p.from.columns[p.index].Name }

func (p pick) nullable() bool { return p.optional || p.widened }

func newPicks(columns []sheet.Pick) ([]pick, error) {
	picks := make([]pick, len(columns))
	for i, p := range columns {
		from := tableOf(p.From)
		if r, is := p.From.(*ranged); is && p.Index == len(r.columns) {
			return nil, errRange(r.name)
		}
		if from == nil {
			return nil, fmt.Errorf("column %d is not from a Parquet file", i+1)
		}
		c := from.columns[p.Index]
		if p.Name != "" {
			c = newColumn(copyField(c.field, p.Name, c.field.RepetitionType(), c.field.FieldID()), c.first)
		}
		picks[i] = pick{c, from, p.Index, p.Nulls && !c.optional}
	}
	return picks, nil
}

// newSchema returns a root with the picks' fields. It panics if the library refuses one.
func newSchema(name string, id int32, picks []pick) *schema.GroupNode {
	fields := make(schema.FieldList, len(picks))
	for i, p := range picks {
		f := p.field
		switch {
		case !p.widened:
			fields[i] = copyField(f, f.Name(), f.RepetitionType(), f.FieldID())
		case f.RepetitionType() == pq.Repetitions.Required:
			fields[i] = copyField(f, f.Name(), pq.Repetitions.Optional, f.FieldID())
		default: // a bare repeated field cannot be null, but the list that it stands for can
			element := copyField(f, "element", pq.Repetitions.Required, -1)
			list := schema.Must(schema.NewGroupNode("list", pq.Repetitions.Repeated, schema.FieldList{element}, -1))
			fields[i] = schema.Must(schema.NewGroupNodeLogical(
				f.Name(), pq.Repetitions.Optional, schema.FieldList{list}, schema.NewListLogicalType(), f.FieldID()))
		}
	}
	return schema.MustGroup(schema.NewGroupNode(name, pq.Repetitions.Required, fields, id))
}

// copyField copies deeply, because a group makes itself the parent of its fields.
func copyField(f schema.Node, name string, repetition pq.Repetition, id int32) schema.Node {
	logical := f.LogicalType()
	if leaf, ok := f.(*schema.PrimitiveNode); ok {
		typ, width := leaf.PhysicalType(), leaf.TypeLength()
		if d := leaf.DecimalMetadata(); !logical.IsApplicable(typ, int32(width)) { // converted types are checked less
			return schema.Must(schema.NewPrimitiveNodeConverted(
				name, repetition, typ, leaf.ConvertedType(), width, int(d.Precision), int(d.Scale), id))
		}
		return schema.Must(schema.NewPrimitiveNodeLogical(name, repetition, logical, typ, width, id))
	}
	group := f.(*schema.GroupNode)
	fields := make(schema.FieldList, group.NumFields())
	for i := range fields {
		child := group.Field(i)
		fields[i] = copyField(child, child.Name(), child.RepetitionType(), child.FieldID())
	}
	// The library would write the old mark of a map's pairs as if they were a map themselves.
	if logical.IsNone() || f.ConvertedType() == schema.ConvertedTypes.MapKeyValue && repeatedIn(group) == nil {
		logical = nil
	}
	return schema.Must(schema.NewGroupNodeLogical(name, repetition, fields, logical, id))
}
