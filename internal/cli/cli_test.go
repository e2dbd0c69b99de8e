package cli

// The commands are tested as a user runs them, by the scripts of cmd/varve.

import (
	"strings"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/wire"
)

func TestResolutionsFile(t *testing.T) {
	want := map[string]string{"{a} b": "source", "day=1/b": "dest"}
	for _, text := range []string{
		"\ufeff{a} b=source\r\n\r\n  \nday=1/b=dest \r\n",
		"\ufeff\r\n" + `{"{a} b": "source", "day=1/b": "dest"}` + "\r\n",
	} {
		check.Equal(t, check.Value(parseResolutions(text))(t), want)
	}
	for _, text := range []string{"source", "=dest", "a=source\na=dest", `{"a": "mine"}`, `{"a": 1}`, `{"a": "dest"`} {
		if _, err := parseResolutions(text); err == nil {
			t.Errorf("accepted %q", text)
		}
	}
}

func TestGraph(t *testing.T) {
	// Each commit is a letter, and then its parents.
	for log, want := range map[string]string{
		"abc bde cf ef df f": `
* a
├─╮
* │ b
├─│─╮
│ * │ c
│ │ * e
* │ │ d
├─┴─╯
* f`,
		// c has a false date, and so comes after its parent.
		"abc bd d cd": `
* a
├─╮
* │ b
* │ d
  * c`,
	} {
		var g graph
		rows := []string{""}
		for word := range strings.FieldsSeq(log) {
			rows = append(rows, g.add(wire.Commit{ID: word[:1], Parents: strings.Split(word[1:], "")}, word[:1])...)
		}
		check.Equal(t, strings.Join(rows, "\n"), want)
	}
}

func TestPolicyFile(t *testing.T) {
	want := []wire.Statement{{Effect: "allow", Action: []string{"fs:*"}, Resource: "a/b"}}
	const yaml = "statement:\n- {effect: allow, action: ['fs:*'], resource: a/b}\n"
	for _, text := range []string{
		"---\n" + yaml,
		"\ufeff{\n\t" + `"id": "p", "creation_date": 1, "statement": [{"effect": "allow", "action": ["fs:*"], "resource": "a\/b"}]}`,
	} {
		check.Equal(t, check.Value(parseStatements([]byte(text)))(t), want)
	}
	for _, text := range []string{"", "[]", "words", `{"statement": []}`, `{"statement": [`, `{"statement": [{"action": "fs:*"}]}`, yaml + yaml, yaml + "---\n" + yaml} {
		if _, err := parseStatements([]byte(text)); err == nil {
			t.Errorf("accepted %q", text)
		}
	}
}
