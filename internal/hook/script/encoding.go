package script

import (
	"encoding/json"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"go.yaml.in/yaml/v3"

	"varve.example/varve/internal/yamlfile"
)

func marshalJSON(l *lua.LState) int {
	var text strings.Builder
	out := json.NewEncoder(&text)
	out.SetEscapeHTML(false)
	if options := l.OptTable(2, nil); options != nil {
		out.SetIndent(lua.LVAsString(options.RawGetString("prefix")), lua.LVAsString(options.RawGetString("indent")))
	}
	must(l, out.Encode(fromLua(l, l.CheckAny(1), 0)))
	return results(l, lua.LString(strings.TrimSuffix(text.String(), "\n")))
}

func unmarshalJSON(l *lua.LState) int {
	var value any
	if err := json.Unmarshal([]byte(l.CheckString(1)), &value); err != nil {
		l.RaiseError("json: %v", err)
	}
	return results(l, toLua(l, value, 0))
}

func marshalYAML(l *lua.LState) int {
	text, err := yamlfile.Encode(fromLua(l, l.CheckAny(1), 0))
	must(l, err)
	return results(l, lua.LString(text))
}

func unmarshalYAML(l *lua.LState) int {
	var document yaml.Node
	must(l, yaml.Unmarshal([]byte(l.CheckString(1)), &document))
	keepDates(&document)
	var value any
	must(l, document.Decode(&value))
	return results(l, toLua(l, value, 0))
}

// keepDates has them decoded as they are written, since Lua has no type for them.
func keepDates(node *yaml.Node) {
	if node.Tag == "!!timestamp" {
		node.Tag = "!!str"
	}
	for _, child := range node.Content {
		keepDates(child)
	}
}
