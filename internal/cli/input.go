package cli

import (
	"io"
	"os"
)

// readFile returns the bytes of a file, or for "-" those of standard input.
func (a *app) readFile(name string) ([]byte, error) {
	if name == "-" {
		return io.ReadAll(a.in())
	}
	return os.ReadFile(name)
}
