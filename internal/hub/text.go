package hub

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"varve.example/varve/internal/service"
)

// A preview has the start of a file, up to these.
const (
	maxPreview      = 256 << 10 // bytes
	maxPreviewLines = 2000
)

// text is the start of a file, or all of it.
type text struct {
	Lines []string
	Cut   bool
}

// readStart returns a file's first bytes as text, and false if they are none.
func (v *visit) readStart(f *service.File) (_ string, isText bool, _ error) {
	var start bytes.Buffer
	if err := f.Read(v.ctx, &start, 0, min(f.Size, maxPreview)); err != nil {
		return "", false, err
	}
	decoded, isText := decode(start.Bytes(), f.Size > maxPreview)
	return decoded, isText, nil
}

// decode reads UTF-8, UTF-16 with its mark, or else Windows-1252. Data that was cut may end within a character.
func decode(data []byte, cut bool) (_ string, isText bool) {
	whole := data
	for n := 1; cut && n < utf8.UTFMax && n < len(data) && !utf8.Valid(whole); n++ {
		whole = data[:len(data)-n]
	}
	switch { // neither decoder fails: they replace what they cannot read
	case bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")):
		whole, _ = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(data)
	case !utf8.Valid(whole):
		whole, _ = charmap.Windows1252.NewDecoder().Bytes(data)
	}
	return lineEnds.Replace(strings.TrimPrefix(string(whole), "\ufeff")), !slices.Contains(whole, 0)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func linesOf(content string, limit int) *text {
	lines := strings.SplitN(strings.TrimSuffix(content, "\n"), "\n", limit+1)
	return &text{lines[:min(len(lines), limit)], len(lines) > limit}
}

// previewText gives b a file's Markdown or its lines, and neither if it is no text.
func (v *visit) previewText(b *browsed, f *service.File) error {
	content, isText, err := v.readStart(f)
	switch ext := extension(f.Path); {
	case err != nil || !isText || f.Size == 0:
	case (ext == ".md" || ext == ".markdown") && f.Size <= maxPreview && v.Param("as") != "text":
		b.Markdown, err = v.markdownIn(folderOf(f.Path), content)
	default:
		b.Text = linesOf(content, maxPreviewLines)
		b.Text.Cut = b.Text.Cut || f.Size > maxPreview
	}
	return err
}
