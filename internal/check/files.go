package check

import (
	"bytes"
	"errors"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// FilesWith returns the files at or under a path that hold some bytes. It passes over
// those that are removed meanwhile.
func FilesWith(t T, files vfs.FS, path string, data []byte) (found []string) {
	t.Helper()
	f, err := files.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	OK(t, err)
	defer func() { OK(t, f.Close()) }()
	if !Value(f.Stat())(t).IsDir() {
		if bytes.Contains(Value(io.ReadAll(f))(t), data) {
			return []string{path}
		}
		return nil
	}
	names, _ := files.List(path)
	for _, name := range names {
		found = append(found, FilesWith(t, files, files.PathJoin(path, name), data)...)
	}
	return found
}
