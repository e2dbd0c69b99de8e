package parquet

import (
	"strconv"
	"strings"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"varve.example/varve/internal/table/sheet"
)

// column is a top-level field.
type column struct {
	sheet.Column
	field    schema.Node
	optional bool
	root     *node // never optional: a null is a nil cell
	leaves   []*node
	first    int // the file's number for leaves[0]
}

type kind int

const (
	leafKind kind = iota
	structKind
	listKind // has one child
	mapKind  // has two
)

// node is a field as its values have it, without the groups that only spell a list or a map.
type node struct {
	kind     kind
	name     string
	optional bool
	def      byte // the definition level from which it is not null
	rep      byte // of a list or map, the repetition level of its elements after the first
	from, to int  // its leaves, among the column's
	children []*node
	scalar   *scalar
}

func newColumn(field schema.Node, first int) *column {
	c := &column{field: field, first: first, optional: field.RepetitionType() == pq.Repetitions.Optional}
	if c.optional {
		c.root = c.value(field, 0, 0)
	} else {
		c.root = c.member(field, 0, 0)
	}
	c.Column = sheet.Column{Name: field.Name(), Type: c.root.spell(false), Shape: c.root.spell(true)}
	return c
}

func (c *column) flat() bool { return c.root.kind == leafKind }

// member returns the node for a field with its repetition, given its parent's levels.
func (c *column) member(field schema.Node, def, rep byte) *node {
	switch field.RepetitionType() {
	case pq.Repetitions.Optional:
		n := c.value(field, def+1, rep)
		n.optional = true
		return n
	case pq.Repetitions.Repeated:
		element := c.value(field, def+1, rep+1)
		return &node{
			kind: listKind, name: field.Name(), def: def, rep: rep + 1,
			from: element.from, to: element.to, children: []*node{element},
		}
	}
	return c.value(field, def, rep)
}

// value returns the node for a field without regard to its repetition, given its own levels.
func (c *column) value(field schema.Node, def, rep byte) *node {
	n := &node{name: field.Name(), def: def, from: len(c.leaves)}
	group, _ := field.(*schema.GroupNode)
	switch repeated := repeatedIn(group); {
	case group == nil:
		n.scalar = scalarOf(field.(*schema.PrimitiveNode))
		c.leaves = append(c.leaves, n)
	case repeated == nil:
		n.kind, n.children = structKind, c.members(group, def, rep)
	case isElement(repeated):
		n.kind, n.rep, n.children = listKind, rep+1, []*node{c.value(repeated, def+1, rep+1)}
	default:
		n.kind, n.rep, n.children = listKind, rep+1, c.members(repeated.(*schema.GroupNode), def+1, rep+1)
		if len(n.children) == 2 {
			n.kind = mapKind
		}
	}
	n.to = len(c.leaves)
	return n
}

func (c *column) members(group *schema.GroupNode, def, rep byte) []*node {
	members := make([]*node, group.NumFields())
	for i := range members {
		members[i] = c.member(group.Field(i), def, rep)
	}
	return members
}

// repeatedIn returns the repeated field of a list or a map, or nil for anything else.
func repeatedIn(group *schema.GroupNode) schema.Node {
	if group == nil || group.NumFields() != 1 || group.Field(0).RepetitionType() != pq.Repetitions.Repeated {
		return nil
	}
	switch group.LogicalType().(type) {
	case schema.ListLogicalType, schema.MapLogicalType:
		return group.Field(0)
	}
	return nil
}

// isElement reports whether the repeated field of a list is the element itself, and no wrapper.
// These are the backward-compatibility rules of the format's LogicalTypes.md.
func isElement(repeated schema.Node) bool {
	group, ok := repeated.(*schema.GroupNode)
	if !ok {
		return true
	}
	if _, inMap := group.Parent().LogicalType().(schema.MapLogicalType); inMap {
		return group.NumFields() > 2
	}
	return group.NumFields() > 1 || group.Field(0).RepetitionType() == pq.Repetitions.Repeated ||
		group.Name() == "array" || group.Name() == group.Parent().Name()+"_tuple"
}

func (n *node) depth() int {
	depth := 0
	for _, child := range n.children {
		depth = max(depth, 1+child.depth())
	}
	return depth
}

// spell returns the node's Type or, if exact, its Shape.
func (n *node) spell(exact bool) string {
	if n.kind == leafKind {
		if exact {
			return n.scalar.shape
		}
		return n.scalar.name
	}
	parts := make([]string, len(n.children))
	for i, child := range n.children {
		parts[i] = child.spell(exact)
		if exact && child.optional {
			parts[i] += "?"
		}
		if n.kind == structKind && exact {
			parts[i] = strconv.Quote(child.name) + ": " + parts[i]
		} else if n.kind == structKind {
			parts[i] = child.name + ": " + parts[i]
		}
	}
	return [...]string{structKind: "struct<", listKind: "list<", mapKind: "map<"}[n.kind] + strings.Join(parts, ", ") + ">"
}
