package text

import (
	"bytes"
	"context"
	"io"

	"github.com/rogpeppe/go-internal/diff"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/table/sheet"
)

// Compare asks for the unified diff of two files. One that does not exist has no path.
type Compare struct {
	Files, Names [2]string
	Limit        int64 // bytes of each, as UTF-8
}

var errBinary = sheet.Bad("it is not text")

// Run returns nothing for files that differ only in their encoding.
func (c Compare) Run(_ context.Context, temp string) (string, error) {
	var texts [2][]byte
	for side, path := range c.Files {
		if path == "" {
			continue
		}
		d, err := Decode(path, "", temp)
		if fault.KindOf(err) == fault.Invalid {
			return "", errBinary
		}
		if err != nil {
			return "", err
		}
		f, err := d.Open()
		if err != nil {
			return "", err
		}
		texts[side], err = io.ReadAll(io.LimitReader(f, c.Limit+1))
		switch _ = f.Close(); {
		case err != nil:
			return "", err
		case int64(len(texts[side])) > c.Limit:
			return "", sheet.Over("it has more than %d MiB", c.Limit>>20)
		case bytes.IndexByte(texts[side], 0) >= 0:
			return "", errBinary
		}
	}
	_, patch, _ := bytes.Cut(diff.Diff(c.Names[0], texts[0], c.Names[1], texts[1]), []byte("\n")) // past "diff old new"
	return string(patch), nil
}
