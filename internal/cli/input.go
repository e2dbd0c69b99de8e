package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"varve.example/varve/internal/display"
)

// readFile returns the bytes of a file, or for "-" those of standard input.
func (a *app) readFile(name string) ([]byte, error) {
	if name == "-" {
		return io.ReadAll(a.in())
	}
	return os.ReadFile(name)
}

// readText returns the text of a flag, or for "-" that of standard input.
func (a *app) readText(text string, most int64) (string, error) {
	if text != "-" {
		return text, nil
	}
	data, err := io.ReadAll(io.LimitReader(a.in(), most+1))
	if int64(len(data)) > most {
		return "", fmt.Errorf("standard input has more than %s", display.Bytes(most))
	}
	return strings.TrimPrefix(string(data), "\uFEFF"), err
}
