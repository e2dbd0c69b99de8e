package cli

import (
	"bytes"
	"encoding/json"
	"iter"
	"strings"

	"varve.example/varve/internal/display"
)

// marshal leaves <, > and & as they are, for the sake of grep.
func marshal(v any) ([]byte, error) {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	err := e.Encode(v)
	return bytes.TrimSpace(b.Bytes()), err
}

func (c *console) printJSON(v any) error {
	data, err := marshal(v)
	if err == nil {
		c.line("%s", data)
	}
	return err
}

// result prints v as JSON, or else a line.
func (c *console) result(v any, format string, args ...any) error {
	if c.json {
		return c.printJSON(v)
	}
	c.line(format, args...)
	return nil
}

// done prints v as JSON, or else a message: it is for a command with no result
// that a person would want to pipe.
func (c *console) done(v any, format string, args ...any) error {
	if c.json {
		return c.printJSON(v)
	}
	c.note(format, args...)
	return nil
}

// array prints a JSON array as its items come, one to a line. It prints nothing
// before the first, so a command that fails at once leaves stdout empty.
type array struct {
	*console
	open bool
}

func (a *array) add(v any) error {
	data, err := marshal(v)
	if err != nil {
		return err
	}
	return a.addEncoded(data)
}

func (a *array) addEncoded(data []byte) error {
	before := "[\n"
	if a.open {
		before = ",\n"
	}
	a.open = true
	_, err := a.out.Write(append([]byte(before), data...))
	return err
}

func (a *array) close() {
	if a.open {
		a.line("\n]")
	} else {
		a.line("[]")
	}
}

// list prints a listing as it comes, as JSON or with human, and returns its length.
// If the listing fails, its array stays open, so no parser takes it for whole.
func list[T any](c *console, items iter.Seq2[T, error], human func(T)) (n int, _ error) {
	all := array{console: c}
	for item, err := range items {
		switch {
		case err != nil:
		case c.json:
			err = all.add(item)
		default:
			human(item)
			_, err = c.out.Write(nil) // returns the error of any earlier write
		}
		if err != nil {
			return n, err
		}
		n++
	}
	if c.json {
		all.close()
	}
	return n, nil
}

// listOr is list, with a message for people if the listing is empty.
func listOr[T any](c *console, items iter.Seq2[T, error], human func(T), none string) error {
	n, err := list(c, items, human)
	if n == 0 && err == nil && !c.json {
		c.note("%s", escape(none))
	}
	return err
}

// listing makes one of items that are all at hand.
func listing[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// field prints a line of a description, unless its values are missing.
func (c *console) field(label string, values ...string) {
	if strings.Join(values, "") != "" {
		c.line("%-9s %s", label+":", quoteAll(values))
	}
}

// indented prints the lines of someone's text. The indent keeps them from passing for anything else.
func (c *console) indented(text string) {
	for line := range strings.Lines(text) {
		c.line("    %s", escape(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
	}
}

// record prints a line of CSV.
func (c *console) record(cells ...*string) {
	fields := make([]string, len(cells))
	for i, cell := range cells {
		if cell == nil {
			continue
		}
		text := display.Inert(*cell)
		if c.outTerm {
			text = escape(text)
		}
		fields[i] = display.CSVField(text)
	}
	c.line("%s", strings.Join(fields, ","))
}
