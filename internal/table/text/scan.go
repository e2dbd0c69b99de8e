package text

import (
	"bytes"
	"errors"
	"io"

	"varve.example/varve/internal/table/sheet"
)

// The ways of quoting.
const (
	Doubled   = "double"    // "a ""b"""
	Backslash = "backslash" // "a \"b\"", as Spark writes
	Unquoted  = "none"
)

// dialect is how a file is cut into fields. With no separator, each line is one.
type dialect struct {
	separator byte
	quote     string
	padded    bool // spaces after a separator belong to it
}

// record is one line, or several if a quoted field has line breaks.
type record struct {
	raw, end []byte // end is its line end, if it has one
	line     int64
	fields   []field
}

// field lies at raw[from:to], with its padding and its quotes, and has its text at raw[start:stop].
type field struct {
	from, to, start, stop int
	quoted, escaped       bool
}

// scanner reads records. Each is valid until the next.
type scanner struct {
	dialect
	in    io.Reader
	buf   []byte
	at    int
	ended bool
	line  int64
	stops [256]bool
	rec   record
}

func newScanner(in io.Reader, d dialect, size int) *scanner {
	s := &scanner{dialect: d, in: in, buf: make([]byte, 0, size), line: 1}
	if s.stops['\r'], s.stops['\n'] = true, true; d.separator != 0 {
		s.stops[d.separator] = true
	}
	return s
}

var errMore = errors.New("the record may go on")

func (s *scanner) next() (*record, error) {
	for {
		if s.at == len(s.buf) && s.ended {
			return nil, io.EOF
		}
		err := s.parse(s.buf[s.at:])
		if size := len(s.rec.raw); size > sheet.MaxRow || errors.Is(err, errMore) && len(s.buf)-s.at > sheet.MaxRow+2 {
			return nil, sheet.Over("the row at line %d has more than %d MiB, or a quote that is never closed", s.line, sheet.MaxRow>>20)
		}
		if err == nil {
			return &s.rec, nil
		}
		if errors.Is(err, errMore) {
			err = s.fill()
		}
		if err != nil {
			return nil, err
		}
	}
}

func (s *scanner) fill() error {
	rest := s.buf[s.at:]
	if len(rest) > cap(s.buf)/2 {
		s.buf = make([]byte, 0, min(2*cap(s.buf), sheet.MaxRow+4096))
	}
	s.buf, s.at = append(s.buf[:0], rest...), 0
	n, err := io.ReadFull(s.in, s.buf[len(s.buf):cap(s.buf)])
	if s.buf, s.ended = s.buf[:len(s.buf)+n], err != nil; errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return ignoreEOF(err)
}

// parse takes the record that b starts with.
func (s *scanner) parse(b []byte) error {
	r, i, breaks, quotes := &s.rec, 0, 0, s.quote != Unquoted
	for r.fields = r.fields[:0]; ; i++ {
		f := field{from: i}
		for s.padded && i > 0 && i < len(b) && b[i] == ' ' {
			i++
		}
		if f.quoted = quotes && i < len(b) && b[i] == '"'; f.quoted {
			var err error
			if i, err = s.parseQuoted(b, i, &f, s.line+int64(breaks)); err != nil {
				return err
			}
			breaks += countBreaks(b[f.start:f.stop])
		} else {
			for f.start = i; i < len(b) && !s.stops[b[i]]; {
				i++
			}
			f.stop = i
		}
		if f.to = i; len(r.fields) > sheet.MaxColumns {
			return sheet.Over("line %d has more than %d columns", s.line, sheet.MaxColumns)
		}
		if r.fields = append(r.fields, f); i == len(b) || b[i] == '\r' || b[i] == '\n' {
			break
		}
	}
	if !s.ended && (i == len(b) || i == len(b)-1 && b[i] == '\r') {
		return errMore
	}
	end := min(i+1, len(b))
	if end < len(b) && b[i] == '\r' && b[end] == '\n' {
		end++
	}
	r.raw, r.end, r.line = b[:i], b[i:end], s.line
	s.at, s.line = s.at+end, s.line+1+int64(breaks)
	return nil
}

// parseQuoted returns where the field that has its quote at i ends.
func (s *scanner) parseQuoted(b []byte, i int, f *field, line int64) (int, error) {
	f.start = i + 1
	for i++; ; i++ {
		switch {
		case i >= len(b) && s.ended:
			return 0, sheet.Bad("line %d opens a quote that is never closed", line)
		case i >= len(b):
			return 0, errMore
		case b[i] == '\\' && s.quote == Backslash, b[i] == '"' && i+1 < len(b) && b[i+1] == '"' && s.quote == Doubled:
			f.escaped = true
			i++
		case b[i] == '"':
			for f.stop, i = i, i+1; i < len(b) && b[i] == ' ' && s.separator != ' '; {
				i++
			}
			if i < len(b) && !s.stops[b[i]] {
				return 0, sheet.Bad("line %d has text after a closing quote; if its quotes are just text, declare quote: none", line+int64(countBreaks(b[f.start:i])))
			}
			return i, nil
		}
	}
}

func countBreaks(b []byte) int {
	n := bytes.Count(b, []byte("\n"))
	if bytes.IndexByte(b, '\r') >= 0 {
		n += bytes.Count(b, []byte("\r")) - bytes.Count(b, []byte("\r\n"))
	}
	return n
}

// cell returns a field's value, which is null if it has not even quotes.
func (d dialect) cell(r *record, i int) []byte {
	if i >= len(r.fields) {
		return nil
	}
	f := &r.fields[i]
	text := r.raw[f.start:f.stop:f.stop]
	switch {
	case len(text) == 0 && !f.quoted:
		return nil
	case !f.escaped:
		return text
	case d.quote == Doubled:
		return bytes.ReplaceAll(text, []byte(`""`), []byte(`"`))
	}
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && (text[i+1] == '"' || text[i+1] == '\\') {
			i++
		}
		plain = append(plain, text[i])
	}
	return plain
}

// blank reports whether a record has nothing but separators and spaces.
func (r *record) blank() bool {
	for _, f := range r.fields {
		if f.quoted && len(r.fields) == 1 || f.stop > f.start && (r.raw[f.start] > ' ' || len(bytes.TrimSpace(r.raw[f.start:f.stop])) > 0) {
			return false
		}
	}
	return true
}

// needsQuotes reports whether a cell would not be read back without.
func (d dialect) needsQuotes(cell []byte) bool {
	return len(cell) == 0 || bytes.IndexByte(cell, d.separator) >= 0 || bytes.ContainsAny(cell, "\r\n\"") || d.padded && cell[0] == ' '
}

// format adds a cell to a line.
func (d dialect) format(line, cell []byte, quoted bool) ([]byte, error) {
	switch {
	case cell == nil, !quoted && !d.needsQuotes(cell):
		return append(line, cell...), nil
	case d.quote == Unquoted && (bytes.IndexByte(cell, d.separator) >= 0 || bytes.ContainsAny(cell, "\r\n")):
		return nil, sheet.Bad("it has no quotes, and so cannot hold %.80q", cell)
	case d.quote == Unquoted:
		return append(line, cell...), nil
	}
	line = append(line, '"')
	for _, c := range cell {
		if c == '"' && d.quote == Doubled {
			line = append(line, '"')
		} else if (c == '"' || c == '\\') && d.quote == Backslash {
			line = append(line, '\\')
		}
		line = append(line, c)
	}
	return append(line, '"'), nil
}
