// Package yamlfile reads and writes the YAML files by which people steer Varve, and says in which line one is wrong.
package yamlfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

var goTerms = regexp.MustCompile(`^yaml: (unmarshal errors:\n  )?| in type [\w.]+`)

var wrongKind = regexp.MustCompile("cannot unmarshal !!\\w+ (`.*` )?into (\\S+)")

// plain takes Go's terms out of an error of the library's.
func plain(err error) error {
	if err == nil {
		return nil
	}
	text := wrongKind.ReplaceAllStringFunc(goTerms.ReplaceAllString(err.Error(), ""), func(found string) string {
		wanted := "a mapping of names to values"
		switch into := wrongKind.FindStringSubmatch(found)[2]; {
		case strings.HasPrefix(into, "[]"):
			wanted = "a list"
		case into == "string":
			wanted = "a single value"
		case into == "bool":
			wanted = "true or false"
		case strings.HasPrefix(into, "int"):
			wanted = "a whole number"
		}
		return wanted + " is needed here"
	})
	return errors.New(strings.ReplaceAll(text, "\n  ", "; "))
}

// Decode reads a file of one document, or of none. With strict, a field that v lacks is an error.
func Decode(data []byte, v any, strict bool) error {
	in := yaml.NewDecoder(bytes.NewReader(data))
	in.KnownFields(strict)
	err := in.Decode(v)
	for err == nil { // what a second one says must not go unheeded
		var more yaml.Node
		if err = in.Decode(&more); err == nil && len(more.Content) > 0 && more.Content[0].Tag != "!!null" {
			return At(more.Content[0], "a file may have one document only")
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return plain(err)
}

// Encode returns a document that is indented as people write those.
func Encode(v any) ([]byte, error) {
	var text bytes.Buffer
	out := yaml.NewEncoder(&text)
	out.SetIndent(2)
	err := cmp.Or(out.Encode(v), out.Close())
	return text.Bytes(), err
}

// At returns an error about a node.
func At(node *yaml.Node, format string, args ...any) error {
	return AtLine(node.Line, format, args...)
}

// AtLine returns an error about a line.
func AtLine(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", max(line, 1), fmt.Errorf(format, args...))
}

// Fields decodes a mapping that may have only some fields, for an UnmarshalYAML method.
func Fields(node *yaml.Node, v any, known ...string) error {
	if node.Kind != yaml.MappingNode {
		return At(node, "a mapping with some of %s is needed here", strings.Join(known, ", "))
	}
	for i := 0; i < len(node.Content); i += 2 {
		if name := node.Content[i]; !slices.Contains(known, name.Value) && name.Tag != "!!merge" {
			return At(name, "%.80q is unknown here; use %s", name.Value, strings.Join(known, ", "))
		}
	}
	return node.Decode(v)
}

// Index returns where a mapping's Content has a field's value, which follows its name, or -1.
func Index(mapping *yaml.Node, name string) int {
	for i := 1; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i-1].Value == name {
			return i
		}
	}
	return -1
}

// Field returns the value of a mapping's field, or else the mapping itself.
func Field(mapping *yaml.Node, name string) *yaml.Node {
	if at := Index(mapping, name); at >= 0 {
		return mapping.Content[at]
	}
	return mapping
}

// Root returns what a file that Decode has read has at its top.
func Root(data []byte) *yaml.Node {
	var document yaml.Node
	if yaml.Unmarshal(data, &document) != nil || len(document.Content) == 0 {
		return &document
	}
	return document.Content[0]
}

// List is some texts. It may be written as one alone.
type List []string

// UnmarshalYAML takes each as it is written, so that 1.10 and null stay so.
func (l *List) UnmarshalYAML(node *yaml.Node) error {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	*l = List{}
	for _, item := range items {
		if item.Kind == yaml.AliasNode {
			item = item.Alias
		}
		if item.Kind != yaml.ScalarNode {
			return At(item, "a single value or a list of those is needed here")
		}
		*l = append(*l, item.Value)
	}
	return nil
}

// Into decodes part of a file. A part that is absent leaves v as it is.
func Into(node *yaml.Node, v any) error {
	if node.IsZero() {
		return nil
	}
	return plain(node.Decode(v))
}

// KeyLine returns the line that names a mapping's field, or else the mapping's own.
func KeyLine(mapping *yaml.Node, name string) int {
	if at := Index(mapping, name); at >= 0 {
		return mapping.Content[at-1].Line
	}
	return mapping.Line
}

// Object is a mapping of anything, as JSON can hold it. Keys and dates stay the text that they are.
type Object map[string]any

// UnmarshalYAML leaves aliases to the library, which bounds what they may grow to.
func (o *Object) UnmarshalYAML(node *yaml.Node) error {
	keepText(node, map[*yaml.Node]bool{})
	return node.Decode((*map[string]any)(o))
}

func keepText(node *yaml.Node, seen map[*yaml.Node]bool) {
	if node == nil || seen[node] {
		return
	}
	seen[node] = true
	if value := strings.ToLower(node.Value); node.Tag == "!!timestamp" || node.Tag == "!!float" && (strings.HasSuffix(value, ".inf") || value == ".nan") {
		node.Tag = "!!str"
	}
	keepText(node.Alias, seen)
	for i, child := range node.Content {
		if keepText(child, seen); node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode && child.Tag != "!!merge" {
			child.Tag = "!!str"
		}
	}
}
