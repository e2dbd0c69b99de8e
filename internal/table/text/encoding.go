// Package text reads and rewrites tables that are text: CSV, TSV and JSON Lines, as people
// save them. It is the one reader of those.
package text

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/table/sheet"
)

const (
	utf8Name, legacyName = "utf-8", "windows-1252"
	bom                  = "\ufeff"
)

// Decoded is a file as UTF-8, and how it was saved.
type Decoded struct {
	path     string // of a file that has it, perhaps after a byte order mark
	encoding string
	marked   bool
	ascii    bool // so that its encoding is open
	gzipped  bool
}

// Decode reads a whole file, so that later reads meet no surprise. It may leave a copy in the
// folder temp. The encoding is found out if it is not named.
func Decode(path, named, temp string) (_ *Decoded, err error) {
	d := &Decoded{path: path}
	start, size, err := peek(path)
	if d.gzipped = bytes.HasPrefix(start, []byte("\x1f\x8b")); d.gzipped && err == nil {
		if err = d.convert(temp, func(w io.Writer, r io.Reader) error { return gunzip(w, r, size) }); err == nil {
			start, _, err = peek(d.path)
		}
	}
	if err == nil {
		err = mustBeText(start)
	}
	if err == nil {
		err = d.findEncoding(start, named)
	}
	if err == nil && d.encoding != utf8Name {
		err = d.convert(temp, d.transcode)
	}
	if err == nil {
		start, _, err = peek(d.path)
		d.marked = bytes.HasPrefix(start, []byte(bom))
	}
	return d, err
}

func peek(path string) (start []byte, size int64, _ error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer f.Close() //nolint:errcheck // it was only read
	start, err = io.ReadAll(io.LimitReader(f, 4096))
	size, seekErr := f.Seek(0, io.SeekEnd)
	return start, size, cmp.Or(err, seekErr)
}

func mustBeText(start []byte) error {
	for magic, kind := range map[string]string{
		"PK\x03\x04": "a zip archive or an Excel workbook", "\xd0\xcf\x11\xe0": "an Excel workbook", "PAR1\x15": "a Parquet file",
		"\x28\xb5\x2f\xfd": "compressed with zstd", "\x1f\x8b": "gzipped twice", "\xff\xfe\x00\x00": "in UTF-32", "\x00\x00\xfe\xff": "in UTF-32",
	} {
		if bytes.HasPrefix(start, []byte(magic)) {
			return sheet.Bad("it is %s, and not text that can be read", kind)
		}
	}
	return nil
}

// convert puts a new file in the place of the present one.
func (d *Decoded) convert(temp string, pour func(io.Writer, io.Reader) error) error {
	in, err := os.Open(d.path)
	if err != nil {
		return err
	}
	defer in.Close() //nolint:errcheck // it was only read
	out, err := os.CreateTemp(temp, "text")
	if err != nil {
		return err
	}
	d.path = out.Name()
	return cmp.Or(pour(out, in), out.Close())
}

func gunzip(w io.Writer, r io.Reader, size int64) error {
	limit := sheet.Expanded(size)
	in, err := gzip.NewReader(r)
	var n int64
	if err == nil {
		n, err = io.Copy(w, io.LimitReader(in, limit+1))
	}
	if _, own := errors.AsType[*os.PathError](err); err != nil && !own {
		return sheet.Bad("its gzip stream is damaged after %d bytes: %w", n, err)
	}
	if n > limit {
		return sheet.Over("it decompresses to more than %d bytes, the limit for a file of its size", limit)
	}
	return err
}

// CheckEncoding refuses a name that is no encoding's.
func CheckEncoding(name string) error {
	if found, err := htmlindex.Get(name); name != "" && (err != nil || found == encoding.Replacement) {
		return fault.New(fault.Invalid, "the encoding %.40q is unknown; use one such as utf-8, utf-16le, windows-1252 or shift_jis", name)
	}
	return nil
}

func (d *Decoded) findEncoding(start []byte, named string) error {
	var zeros [2]int
	for i, c := range start {
		if c == 0 {
			zeros[i%2]++
		}
	}
	switch half := len(start) / 2; {
	case bytes.HasPrefix(start, []byte("\xff\xfe")), zeros[1] > half/4 && zeros[0] < zeros[1]/8+1:
		named = "utf-16le"
	case bytes.HasPrefix(start, []byte("\xfe\xff")), zeros[0] > half/4 && zeros[1] < zeros[0]/8+1:
		named = "utf-16be"
	case bytes.HasPrefix(start, []byte(bom)):
		named = utf8Name
	}
	if named != "" {
		found, _ := htmlindex.Get(named) // which CheckEncoding has passed
		if d.encoding, _ = htmlindex.Name(found); d.encoding != utf8Name {
			return nil
		}
	}
	s, err := survey(d.path)
	switch {
	case err != nil:
		return err
	case s.invalid == 0:
		d.encoding, d.ascii = utf8Name, s.wide == 0 && named == ""
	case named != "":
		return sheet.Bad("line %d is not valid UTF-8", s.invalid)
	case s.wide > 0:
		return sheet.Bad("its encoding is ambiguous: line %d looks like UTF-8, and line %d is not; save it in one, or declare its encoding", s.wide, s.invalid)
	default:
		d.encoding = legacyName
	}
	return nil
}

// firstLines is the first with a character of UTF-8 beyond ASCII, and the first with bytes
// that are no character. Each is 0 if there is none.
type firstLines struct{ wide, invalid int }

func survey(path string) (s firstLines, _ error) {
	f, err := os.Open(path)
	if err != nil {
		return s, err
	}
	defer f.Close() //nolint:errcheck // it was only read
	in := bufio.NewReaderSize(f, 256<<10)
	for line := 1; s.wide == 0 || s.invalid == 0; {
		block, err := in.Peek(in.Size())
		if len(block) == 0 || err != nil && !errors.Is(err, io.EOF) {
			return s, ignoreEOF(err)
		}
		for cut := 1; cut < utf8.UTFMax && err == nil; cut++ { // before a character that may go on
			if at := len(block) - cut; block[at] >= 0xc0 {
				block = block[:at]
				break
			}
		}
		if !utf8.Valid(block) || s.wide == 0 && utf8.RuneCount(block) < len(block) {
			s.add(block, line)
		}
		line += bytes.Count(block, []byte("\n"))
		_, _ = in.Discard(len(block)) // which is buffered
	}
	return s, nil
}

func (s *firstLines) add(block []byte, line int) {
	for len(block) > 0 {
		c, size := utf8.DecodeRune(block)
		switch block = block[size:]; {
		case c == '\n':
			line++
		case size > 1:
			s.wide = cmp.Or(s.wide, line)
		case c == utf8.RuneError:
			s.invalid = cmp.Or(s.invalid, line)
		}
	}
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (d *Decoded) codec() encoding.Encoding {
	found, _ := htmlindex.Get(d.encoding) // which it has named
	return found
}

// transcode also encodes the text again. Only if that gives the same bytes has nothing been
// lost, and can a merge keep them.
func (d *Decoded) transcode(w io.Writer, r io.Reader) error {
	same := &matcher{}
	back := transform.NewWriter(same, d.codec().NewEncoder())
	_, err := io.Copy(io.MultiWriter(w, back), transform.NewReader(io.TeeReader(r, &same.original), d.codec().NewDecoder()))
	if _, own := errors.AsType[*os.PathError](err); own {
		return err
	}
	if err != nil || back.Close() != nil || same.original.Len() > 0 {
		return sheet.Bad("line %d is not valid %s; declare its encoding if it has another", same.lines+1, d.encoding)
	}
	return nil
}

// matcher takes only the bytes of original.
type matcher struct {
	original bytes.Buffer
	lines    int
}

func (m *matcher) Write(p []byte) (int, error) {
	want := m.original.Next(len(p))
	n := 0
	for n < len(want) && want[n] == p[n] {
		n++
	}
	if m.lines += bytes.Count(p[:n], []byte("\n")); n < len(p) {
		return n, io.ErrShortWrite
	}
	return n, nil
}

// Encoding returns the name of the one that it was read in.
func (d *Decoded) Encoding() string { return d.encoding }

// Open returns the text, without its byte order mark.
func (d *Decoded) Open() (*os.File, error) {
	f, err := os.Open(d.path)
	if err == nil && d.marked {
		_, err = f.Seek(int64(len(bom)), io.SeekStart)
	}
	return f, err
}

// output saves text as a file was saved. It keeps its first error.
type output struct {
	*bufio.Writer
	encoding string
	encoder  *encoding.Encoder // nil for UTF-8
	layers   []io.Closer       // outermost last
}

// create takes the encoding of other, if there is one, for a file that does not show its own.
func (d *Decoded) create(w io.Writer, other *Decoded) *output {
	like := d
	if d.ascii && other != nil && other.encoding == legacyName {
		like = other
	}
	o := &output{encoding: like.encoding}
	if d.gzipped {
		zipped := gzip.NewWriter(w)
		w, o.layers = zipped, append(o.layers, zipped)
	}
	if like.encoding != utf8Name {
		encoded := transform.NewWriter(w, like.codec().NewEncoder())
		w, o.layers, o.encoder = encoded, append(o.layers, encoded), like.codec().NewEncoder()
	}
	if o.Writer = bufio.NewWriterSize(w, 256<<10); d.marked {
		o.put([]byte(bom))
	}
	return o
}

func (o *output) put(text []byte) { _, _ = o.Write(text) }

// check refuses text that the file cannot hold.
func (o *output) check(text []byte) error {
	if o.encoder != nil {
		if _, err := o.encoder.Bytes(text); err != nil {
			return sheet.Bad("it is saved in %s, which cannot hold %.80q; save it in UTF-8", o.encoding, text)
		}
	}
	return nil
}

func (o *output) finish() error {
	err := o.Flush()
	for i := len(o.layers) - 1; i >= 0; i-- {
		err = cmp.Or(err, o.layers[i].Close())
	}
	return err
}
