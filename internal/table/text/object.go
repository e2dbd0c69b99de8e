package text

import (
	"bytes"
	"encoding/json"
	"regexp"
	"unicode/utf8"

	"varve.example/varve/internal/table/sheet"
)

// member is one of an object's, in the line that has it: its name lies at [from:named],
// and its value at [start:stop].
type member struct{ from, named, start, stop int }

var errNesting = sheet.Over("is nested more than %d deep", sheet.MaxNesting)

// members appends those of the object that a line is. Its error goes on from "line N".
func members(all []member, line []byte) ([]member, error) {
	i := skipSpace(line, 0)
	if i == len(line) || line[i] != '{' {
		return nil, sheet.Bad("is not a JSON object; JSON Lines has one on each line")
	}
	if !valid(line) {
		return nil, sheet.Bad("is not valid JSON: %w", json.Unmarshal(line, new(json.RawMessage)))
	}
	for i = skipSpace(line, i+1); line[i] != '}'; {
		m := member{from: i, named: skipString(line, i)}
		m.start = skipSpace(line, skipSpace(line, m.named)+1)
		if m.stop = skipValue(line, m.start); m.stop < 0 {
			return nil, errNesting
		}
		if all, i = append(all, m), skipSpace(line, m.stop); line[i] == ',' {
			i = skipSpace(line, i+1)
		}
	}
	return all, nil
}

var stringOrNaN = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\b(?:NaN|Infinity)\b`)

// valid is json.Valid, but allows NaN and Infinity, which Python writes.
func valid(text []byte) bool {
	return json.Valid(text) || (bytes.Contains(text, []byte("NaN")) || bytes.Contains(text, []byte("Infinity"))) &&
		json.Valid(stringOrNaN.ReplaceAllFunc(text, func(token []byte) []byte {
			if token[0] == '"' {
				return token
			}
			return []byte("0 ")
		}))
}

// These take valid JSON, and return where something that starts at i ends.

func skipSpace(b []byte, i int) int {
	for i < len(b) && b[i] <= ' ' {
		i++
	}
	return i
}

func skipString(b []byte, i int) int {
	for i++; b[i] != '"'; i++ {
		if b[i] == '\\' {
			i++
		}
	}
	return i + 1
}

// skipValue returns -1 for one that is nested too deep.
func skipValue(b []byte, i int) int {
	for depth := 0; ; i++ {
		switch c := b[i]; {
		case depth == 0 && (c == ',' || c == '}' || c == ']' || c <= ' '):
			return i
		case c == '"':
			i = skipString(b, i) - 1
		case c == '{' || c == '[':
			if depth++; depth > sheet.MaxNesting {
				return -1
			}
		case c == '}' || c == ']':
			depth--
		}
	}
}

// unquote returns what a JSON string says, unless that would lose half of a surrogate pair.
func unquote(quoted []byte) (_ []byte, ok bool) {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], true
	}
	var s string
	_ = json.Unmarshal(quoted, &s) // it is valid
	return []byte(s), !bytes.ContainsRune([]byte(s), utf8.RuneError)
}

func marshal(v any) []byte {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	_ = e.Encode(v) // it came from JSON
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}

// looksLikeJSON is valid, which it spares for most text.
func looksLikeJSON(text []byte) bool {
	i := skipSpace(text, 0)
	return i < len(text) && bytes.IndexByte([]byte(`{["-0123456789tfnNI`), text[i]) >= 0 && valid(text)
}

// cellOf returns a value as text, whatever its spacing, its escapes and the order of its
// members. A string is bare, unless that would make it another value.
func cellOf(value []byte) []byte {
	switch value[0] {
	case 'n':
		return nil
	case '"':
		text, ok := unquote(value)
		if !ok {
			return value
		}
		if looksLikeJSON(text) {
			return marshal(string(text))
		}
		return text
	case '{', '[':
		var v any
		d := json.NewDecoder(bytes.NewReader(value))
		d.UseNumber()
		err := d.Decode(&v)
		if tidy := marshal(v); !bytes.ContainsRune(tidy, utf8.RuneError) && err == nil {
			return tidy
		}
	}
	return value
}

// valueOf undoes cellOf.
func valueOf(cell []byte) []byte {
	switch {
	case cell == nil:
		return []byte("null")
	case looksLikeJSON(cell) && !bytes.ContainsAny(cell, "\r\n"):
		return cell
	}
	return marshal(string(cell))
}
