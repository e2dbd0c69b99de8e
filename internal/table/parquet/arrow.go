package parquet

import (
	"bytes"
	"encoding/base64"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// arrowKey holds an Arrow schema, as a message in base64. It has what Parquet's types lack, such
// as time zones, and a copy of the other metadata, which is the one that pyarrow shows.
const arrowKey = "ARROW:schema"

// arrowSchema returns nil if the file has none that fits it.
func (t *table) arrowSchema() *arrow.Schema {
	text, _ := t.pairs().get(arrowKey)
	message, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil
	}
	r, err := ipc.NewReader(bytes.NewReader(message))
	if err != nil {
		return nil
	}
	defer r.Release()
	if r.Schema().NumFields() != len(t.columns) {
		return nil
	}
	return r.Schema()
}

func encodeArrow(fields []arrow.Field, ps pairs) (string, bool) {
	var keys, values []string
	for _, p := range ps {
		keys, values = append(keys, p.key), append(values, p.value)
	}
	meta := arrow.NewMetadata(keys, values)
	var stream bytes.Buffer
	if ipc.NewWriter(&stream, ipc.WithSchema(arrow.NewSchema(fields, &meta))).Close() != nil {
		return "", false
	}
	const endOfStream = 8
	return base64.StdEncoding.EncodeToString(stream.Bytes()[:stream.Len()-endOfStream]), true
}

// withArrow returns the merged metadata with an Arrow schema that describes the picks.
func (m merge) withArrow(merged pairs, rows int64) pairs {
	at := slices.IndexFunc(merged, func(p pair) bool { return p.key == arrowKey })
	if at < 0 {
		if !slices.ContainsFunc(m.picks, func(p pick) bool { return p.from != m.own && m.arrow[p.from] != nil }) {
			return merged
		}
		at, merged = len(merged), append(merged, pair{key: arrowKey})
	}
	fields, inner := entries(m, m.arrowFields, sameField), m.merged(m.arrowPairs, rows)
	for _, t := range []*table{m.own, m.other} {
		if text, ok := t.pairs().get(arrowKey); ok && text == merged[at].value && m.sameColumns(t) &&
			slices.EqualFunc(fields, m.arrowFields(t), sameField) && slices.Equal(inner, m.arrowPairs(t)) {
			return merged
		}
	}
	for i, p := range m.picks {
		if fields[i].Type == nil {
			fields[i] = p.root.arrowField()
		}
		fields[i].Name, fields[i].Nullable = p.Name, p.nullable()
	}
	var ok bool
	if merged[at].value, ok = encodeArrow(fields, inner); !ok {
		return slices.Delete(merged, at, at+1)
	}
	return merged
}

func sameField(a, b arrow.Field) bool {
	if a.Type == nil || b.Type == nil {
		return a.Type == b.Type
	}
	return a.Equal(b)
}

func (m merge) arrowFields(t *table) []arrow.Field {
	if m.arrow[t] == nil {
		return make([]arrow.Field, len(t.columns))
	}
	return m.arrow[t].Fields()
}

// arrowPairs returns the metadata that Arrow shows for a file.
func (m merge) arrowPairs(t *table) (ps pairs) {
	if m.arrow[t] == nil {
		return slices.DeleteFunc(t.pairs(), func(p pair) bool { return p.key == arrowKey })
	}
	meta := m.arrow[t].Metadata()
	for i, key := range meta.Keys() {
		ps = append(ps, pair{key, meta.Values()[i]})
	}
	return ps
}

// arrowField returns what Arrow reads a node as when it has no schema of its own.
func (n *node) arrowField() arrow.Field {
	children := make([]arrow.Field, len(n.children))
	for i, child := range n.children {
		children[i] = child.arrowField()
	}
	field := arrow.Field{Name: n.name, Nullable: n.optional}
	switch n.kind {
	case leafKind:
		field.Type = n.scalar.arrow
	case structKind:
		field.Type = arrow.StructOf(children...)
	case listKind:
		field.Type = arrow.ListOfField(children[0])
	case mapKind:
		typ := arrow.MapOf(children[0].Type, children[1].Type)
		typ.SetItemNullable(children[1].Nullable)
		field.Type = typ
	}
	return field
}
