package yamlfile

import (
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text returns a small file that someone has typed, however their editor saved it: with a byte order mark, in UTF-8, or else in Windows-1252.
func Text(data []byte) string {
	var unmarked transform.Transformer = transform.Nop
	if !utf8.Valid(data) {
		unmarked = charmap.Windows1252.NewDecoder()
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(unmarked), data) // decoders replace what is invalid
	return string(text)
}
