package text

import (
	"bytes"
	"errors"
	"io"

	"varve.example/varve/internal/table/sheet"
)

// This file is for converting a file, where one faulty record must not stop the rest.

// Lines visits each line, without its end. That is valid during the call.
func (d *Decoded) Lines(visit func(number int64, line []byte) error) error {
	in, err := d.Open()
	if err != nil {
		return err
	}
	defer in.Close() //nolint:errcheck // it was only read
	for scan := newScanner(in, dialect{quote: Unquoted}, 128<<10); ; {
		rec, err := scan.next()
		if err == nil {
			err = visit(rec.line, rec.raw)
		}
		if err != nil {
			return ignoreEOF(err)
		}
	}
}

// raggedError is that of a row with too few or too many fields. Reading can go on after it.
type raggedError struct{ error }

func (e raggedError) Unwrap() error { return e.error }

// Salvage visits the rows, and apart from them the titles above the header and the rows that are ragged.
func (f *CSV) Salvage(row func(*sheet.Row) error, title func(line int64, text []byte), ragged func(line int64, text []byte, fields int)) error {
	r, err := f.rows(func(rec *record) {
		if rec.line < f.header && !rec.blank() {
			title(rec.line, rec.raw)
		}
	})
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // it was only read
	for {
		next, err := r.Next()
		if _, is := errors.AsType[raggedError](err); is {
			ragged(r.scan.rec.line, r.scan.rec.raw, len(r.scan.rec.fields))
			continue
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = row(next)
		}
		if err != nil {
			return err
		}
	}
}

// Member is one of a JSON object's, or without a name an element of an array. Its value is JSON.
type Member struct{ Name, Value []byte }

// Members appends those of an object or an array. Its error goes on from "line N".
func Members(all []Member, value []byte) ([]Member, error) {
	i := skipSpace(value, 0)
	if i == len(value) || value[i] != '[' || !valid(value) {
		found, err := members(make([]member, 0, 32), value)
		for _, m := range found {
			all = append(all, Member{nameOf(value, m), value[m.start:m.stop]})
		}
		return all, err
	}
	for i = skipSpace(value, i+1); value[i] != ']'; {
		stop := skipValue(value, i)
		if stop < 0 {
			return nil, errNesting
		}
		if all, i = append(all, Member{Value: value[i:stop]}), skipSpace(value, stop); value[i] == ',' {
			i = skipSpace(value, i+1)
		}
	}
	return all, nil
}

// Unquote returns what a valid JSON string says. One with half of a surrogate pair keeps its escapes.
func Unquote(quoted []byte) []byte {
	if text, ok := unquote(quoted); ok || bytes.Contains(quoted, []byte("\ufffd")) || bytes.Contains(bytes.ToLower(quoted), []byte(`\ufffd`)) {
		return text
	}
	return quoted[1 : len(quoted)-1]
}

// AppendQuoted adds text as a JSON string.
func AppendQuoted(to, text []byte) []byte {
	if bytes.ContainsFunc(text, func(c rune) bool { return c < ' ' || c == '"' || c == '\\' }) {
		return append(to, marshal(string(text))...)
	}
	return append(append(append(to, '"'), text...), '"')
}

// AppendCSV adds a line. It quotes each cell that could make the file's separator or its padding seem another.
func AppendCSV(line []byte, cells [][]byte, separator byte) []byte {
	d := dialect{separator, Doubled, true}
	for i, cell := range cells {
		if i > 0 {
			line = append(line, separator)
		}
		if len(cells) == 1 && cell == nil { // or it would pass for a blank line
			cell = []byte{}
		}
		line, _ = d.format(line, cell, bytes.ContainsAny(cell, separators[1:])) // which fails only without quotes
	}
	return append(line, '\n')
}

// Plain undoes Spell, but for dates that are in ISO 8601 already.
func (f Form) Plain(value []byte) []byte {
	if f.Layout != "" {
		value, _ = (&Spelling{layout: f.Layout}).Plain(value)
		return value
	}
	if f.Group != "" {
		value = bytes.ReplaceAll(value, []byte(f.Group), nil)
	}
	if f.Point == "," {
		value = bytes.Replace(value, []byte(","), []byte("."), 1)
	}
	return value
}
