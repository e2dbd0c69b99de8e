package ingest

import (
	"bufio"
	"errors"
	"io"

	"varve.example/varve/internal/table/sheet"
	"varve.example/varve/internal/table/text"
)

// jsonScanner cuts JSON of any size into values. It goes by brackets and quotes, and leaves the rest to whoever
// takes a value, so that a faulty record spoils no other. It keeps its first error.
type jsonScanner struct {
	in   *bufio.Reader
	line int64
	held []byte
	err  error
}

// scanJSON gives a source to use.
func (s *source) scanJSON(use func(*jsonScanner)) error {
	d, err := s.decode()
	if err != nil {
		return inRecipe(err)
	}
	f, err := d.Open()
	if err != nil {
		return err
	}
	defer f.Close() //nolint:errcheck // it was only read
	j := &jsonScanner{in: bufio.NewReaderSize(f, 128<<10), line: 1}
	use(j)
	return j.err
}

func (j *jsonScanner) fail(err error) {
	if j.err == nil {
		j.err = err
	}
}

// peek returns the next byte that is no space, or 0 at the end and after an error.
func (j *jsonScanner) peek() byte {
	for j.err == nil {
		c, err := j.in.ReadByte()
		switch {
		case errors.Is(err, io.EOF):
			return 0
		case err != nil:
			j.err = err
		case c == '\n':
			j.line++
		case c > ' ':
			_ = j.in.UnreadByte() // which follows a read
			return c
		}
	}
	return 0
}

// take passes a byte, if that is next.
func (j *jsonScanner) take(c byte) bool {
	is := j.peek() == c
	if is {
		_, _ = j.in.ReadByte() // which has been seen
	}
	return is
}

func (j *jsonScanner) lacks(what string) {
	if c := j.peek(); c == 0 {
		j.fail(sheet.Bad("it is not valid JSON: it ends at line %d, where it needs %s; it may have been cut short", j.line, what))
	} else {
		j.fail(sheet.Bad("it is not valid JSON: line %d has %q, where it needs %s", j.line, c, what))
	}
}

// value passes the next. With keep it returns its text, which is valid until the next call.
func (j *jsonScanner) value(keep bool) []byte {
	if c := j.peek(); c == 0 || c == ',' || c == ':' || c == ']' || c == '}' {
		j.lacks("a value")
	}
	j.held = j.held[:0]
	for start, depth, quoted, escaped := j.line, 0, false, false; j.err == nil; {
		c, err := j.in.ReadByte()
		inside := quoted || depth > 0
		switch {
		case errors.Is(err, io.EOF) && inside:
			j.err = sheet.Bad("it is not valid JSON: what starts in line %d is never closed; it may have been cut short", start)
		case errors.Is(err, io.EOF):
			return j.held
		case err != nil:
			j.err = err
		case quoted:
			quoted, escaped = escaped || c != '"', !escaped && c == '\\'
		case depth == 0 && (c <= ' ' || c == ',' || c == ':' || c == ']' || c == '}'):
			_ = j.in.UnreadByte() // which follows a read
			return j.held
		case c == '"':
			quoted = true
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
		if c == '\n' {
			j.line++
		}
		if keep {
			if j.held = append(j.held, c); len(j.held) > sheet.MaxRow {
				j.fail(sheet.Over("the record at line %d has more than %d MiB", start, sheet.MaxRow>>20))
			}
		}
		if inside && !quoted && depth == 0 {
			break
		}
	}
	return j.held
}

// items visits the elements of the array, or the members of the object, that is next. visit must pass the value.
// A comma after the last is allowed.
func (j *jsonScanner) items(visit func(name string)) {
	end := byte(']')
	if j.take('{') {
		end = '}'
	} else {
		j.take('[')
	}
	for j.err == nil && !j.take(end) {
		var name string
		if end == '}' {
			name = j.name()
		}
		if visit(name); !j.take(',') && j.peek() != end {
			j.lacks("a comma or " + string(end))
		}
	}
}

func (j *jsonScanner) name() string {
	if j.peek() != '"' {
		j.lacks("a name in double quotes")
	}
	quoted := j.value(true)
	if !j.take(':') {
		j.lacks("a colon")
		return ""
	}
	return string(text.Unquote(quoted))
}
