package main

// A program written against a release keeps working in every later one. So testdata/interfaces has a snapshot of the
// OpenAPI document and of the command line, to which 'make docs' adds what is new, and from which nothing may go.

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/server/servertest"
)

// surface is what a program may rely on, one fact to a line. Demands are what it must do, by the fact that makes them apply.
type surface struct {
	facts   map[string]bool
	demands map[string]string
}

// breaks returns what would stop a program that was written against old.
func (s surface) breaks(old surface) (found []string) {
	for fact := range old.facts {
		if !s.facts[fact] {
			found = append(found, "removed: "+fact)
		}
	}
	for demand, of := range s.demands {
		if _, was := old.demands[demand]; !was && old.facts[of] {
			found = append(found, "now required: "+demand)
		}
	}
	slices.Sort(found)
	return found
}

func holdToSnapshot(t *testing.T, name string, now []byte, read func([]byte) surface) {
	file := "testdata/interfaces/" + name
	old := read(check.Value(os.ReadFile(file))(t))
	if found := read(now).breaks(old); found != nil {
		t.Fatalf("programs written against a release would break:\n%s", strings.Join(found, "\n"))
	}
	if *update {
		check.OK(t, os.WriteFile(file, now, 0o644))
	} else if !maps.Equal(old.facts, read(now).facts) {
		t.Fatalf("%s lacks what is new; run 'make docs'", file)
	}
}

// needs marks the line of a flag that its command demands.
const needs = " needs --"

var variableInUsage = regexp.MustCompile(`\[\$\w+\]`)

func TestNoCommandOrFlagIsRemoved(t *testing.T) {
	var lines []string
	for _, cmd := range allCommands() {
		path := cmd.CommandPath()
		lines = append(lines, path)
		for _, alias := range cmd.Aliases {
			lines = append(lines, path+", also as "+alias)
		}
		for n := 0; n <= 3 && !cmd.HasSubCommands(); n++ {
			if cmd.ValidateArgs(slices.Repeat([]string{"word"}, n)) == nil {
				lines = append(lines, fmt.Sprintf("%s, with arguments: %d", path, n))
			}
		}
		eachOwnFlag(cmd, func(f *pflag.Flag) {
			name := path + " --" + f.Name
			lines = append(lines, strings.TrimSpace(name+" "+f.Value.Type()))
			if f.Annotations[cobra.BashCompOneRequiredFlag] != nil {
				lines = append(lines, path+needs+f.Name)
			}
			variable := strings.Trim(variableInUsage.FindString(f.Usage), "[]")
			for fact, holds := range map[string]bool{
				"also as -" + f.Shorthand:  f.Shorthand != "",
				"also as " + variable:      variable != "",
				"by default " + f.DefValue: hasDefault(f),
			} {
				if holds {
					lines = append(lines, name+", "+fact)
				}
			}
		})
	}
	slices.Sort(lines)
	holdToSnapshot(t, "commands.txt", []byte(strings.Join(lines, "\n")+"\n"), func(text []byte) surface {
		s := surface{map[string]bool{}, map[string]string{}}
		for line := range strings.Lines(string(text)) {
			line = strings.TrimSpace(line)
			if command, _, is := strings.Cut(line, needs); is {
				s.demands[line] = command
			} else {
				s.facts[line] = true
			}
		}
		return s
	})
}

func TestNoRouteOrFieldIsRemoved(t *testing.T) {
	t.Parallel()
	reply, err := http.Get(servertest.Start(t).URL + "/openapi.json")
	check.OK(t, err)
	defer reply.Body.Close()
	var doc any
	check.OK(t, json.Unmarshal(check.Value(io.ReadAll(reply.Body))(t), &doc))
	holdToSnapshot(t, "openapi.json", append(check.Value(json.MarshalIndent(doc, "", " "))(t), '\n'), func(text []byte) surface { return readOpenAPI(t, text) })
}

type schema struct {
	Ref                  string `json:"$ref"`
	Type                 any
	Enum                 []any
	Required             []string
	Properties           map[string]*schema
	Items                *schema
	AdditionalProperties json.RawMessage
}

type body struct {
	Required bool
	Content  map[string]struct{ Schema *schema }
}

type openAPI struct {
	surface
	Components struct{ Schemas map[string]*schema }
	Paths      map[string]map[string]struct {
		OperationID string
		Parameters  []struct {
			Name, In string
			Required bool
			Schema   *schema
		}
		RequestBody body
		Responses   map[string]body
	}
}

func readOpenAPI(t *testing.T, text []byte) surface {
	doc := openAPI{surface: surface{map[string]bool{}, map[string]string{}}}
	check.OK(t, json.Unmarshal(text, &doc))
	for path, methods := range doc.Paths {
		for method, op := range methods {
			route := strings.ToUpper(method) + " " + path
			doc.facts[route], doc.facts[route+" is named "+op.OperationID] = true, true
			for _, p := range op.Parameters {
				at := route + " " + p.In + " " + p.Name
				if doc.add(at, p.Schema, true, nil); p.Required {
					doc.demands[at] = route
				}
			}
			if op.RequestBody.Required {
				doc.demands[route+" body"] = route
			}
			for kind, content := range op.RequestBody.Content {
				doc.add(route+" body "+kind+" ", content.Schema, true, nil)
			}
			for status, reply := range op.Responses {
				doc.facts[route+" "+status] = true
				for kind, content := range reply.Content {
					doc.add(route+" "+status+" "+kind+" ", content.Schema, false, nil)
				}
			}
		}
	}
	return doc.surface
}

// add notes a value and all in it. within has the schemas that it is in, as some contain themselves.
func (doc *openAPI) add(at string, s *schema, isSent bool, within []string) {
	if doc.facts[at] = true; s == nil || slices.Contains(within, s.Ref) {
		return
	}
	if s.Ref != "" {
		s, within = doc.Components.Schemas[strings.TrimPrefix(s.Ref, "#/components/schemas/")], append(slices.Clip(within), s.Ref)
	}
	doc.facts[fmt.Sprint(at, " is ", s.Type)] = true
	for _, value := range s.Enum {
		doc.facts[fmt.Sprint(at, " may be ", value)] = true
	}
	for _, name := range s.Required {
		if isSent {
			doc.demands[at+"."+name] = at
		} else {
			doc.facts[at+"."+name+" is always there"] = true
		}
	}
	for name, field := range s.Properties {
		doc.add(at+"."+name, field, isSent, within)
	}
	if s.Items != nil {
		doc.add(at+"[]", s.Items, isSent, within)
	}
	if values := new(schema); json.Unmarshal(s.AdditionalProperties, values) == nil {
		doc.add(at+".*", values, isSent, within)
	}
}

func TestWhatCountsAsABreak(t *testing.T) {
	const old = `{"components": {"schemas": {"Tag": {"type": "object", "required": ["id"], "properties": {"id": {"type": "string"}, "note": {"type": "string"}}}}},
		"paths": {"/tags": {"post": {"parameters": [{"name": "force", "in": "query"}],
			"requestBody": {"content": {"json": {"schema": {"$ref": "#/components/schemas/Tag"}}}},
			"responses": {"201": {"content": {"json": {"schema": {"$ref": "#/components/schemas/Tag"}}}}}}}}}`
	for _, change := range []struct{ from, to, want string }{
		{`"note": {`, `"more": {}, "note": {`, ""},
		{`"paths": {`, `"paths": {"/new": {"get": {"parameters": [{"name": "id", "required": true}]}}, `, ""},
		{`"note"`, `"remark"`, "removed: POST /tags 201 json .note"},
		{`"note": {"type": "string"`, `"note": {"type": "integer"`, "removed: POST /tags 201 json .note is string"},
		{`["id"]`, `[]`, "removed: POST /tags 201 json .id is always there"},
		{`["id"]`, `["id", "note"]`, "now required: POST /tags body json .note"},
		{`"in": "query"`, `"in": "query", "required": true`, "now required: POST /tags query force"},
		{`"post"`, `"put"`, "removed: POST /tags"},
	} {
		found := readOpenAPI(t, []byte(strings.Replace(old, change.from, change.to, 1))).breaks(readOpenAPI(t, []byte(old)))
		check.Equal(t, append(found, "")[0], change.want)
	}
}
