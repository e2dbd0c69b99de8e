package parquet

import (
	"encoding/json"
	"slices"
	"strings"
)

var avro = description{
	list: "fields", complete: true, widen: widenAvro,
	valid: func(doc object) bool { return avroNames{}.resolve(decode[any](encode(doc)), "") },
}

var avroPrimitives = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}

// widenAvro adds null to a field's type. A default must be of the first type of a union.
func widenAvro(field object) {
	union := decode[[]json.RawMessage](field["type"])
	if union == nil {
		union = append(union, field["type"])
	}
	switch name := encode("null"); {
	case slices.ContainsFunc(union, func(t json.RawMessage) bool { return sameJSON(t, name) }):
	case field["default"] != nil:
		field["type"] = encode(append(union, name))
	default:
		field["type"], field["default"] = encode(slices.Insert(union, 0, name)), encode(nil)
	}
}

// avroNames is the named types that a schema has defined so far.
type avroNames map[string]bool

// resolve reports whether each name in a type is defined once, before it is used.
// Fields that were dropped, or come from two files, can break that.
func (names avroNames) resolve(typ any, space string) bool {
	full := func(name string) string {
		if space == "" || strings.Contains(name, ".") {
			return name
		}
		return space + "." + name
	}
	switch t := typ.(type) {
	case string:
		return slices.Contains(avroPrimitives, t) || names[full(t)]
	case []any:
		return !slices.ContainsFunc(t, func(member any) bool { return !names.resolve(member, space) })
	case map[string]any:
		switch t["type"] {
		case "array":
			return names.resolve(t["items"], space)
		case "map":
			return names.resolve(t["values"], space)
		case "record", "enum", "fixed":
			if own, ok := t["namespace"].(string); ok {
				space = own
			}
			name, _ := t["name"].(string)
			if name = full(name); names[name] {
				return false
			}
			names[name] = true
			fields, _ := t["fields"].([]any)
			return names.resolve(fields, name[:max(0, strings.LastIndex(name, "."))])
		}
		return names.resolve(t["type"], space) // a field, or a primitive with attributes
	}
	return false
}
