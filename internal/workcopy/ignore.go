package workcopy

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"varve.example/varve/internal/glob"
)

// IgnoreFile lies at the top of a working copy, and has Git's syntax.
const IgnoreFile = ".varveignore"

// ignoring is a line of that.
type ignoring struct {
	pattern            string
	folders, exception bool
}

type ignorings []ignoring

var escaped = regexp.MustCompile(`\\.`)

func (c *Copy) readIgnorings() (all ignorings, _ error) {
	data, err := c.root.ReadFile(IgnoreFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for n, line := range strings.Split(strings.TrimPrefix(string(data), "\uFEFF"), "\n") {
		if line = strings.TrimRight(line, " \t\r"); line == "" || line[0] == '#' {
			continue
		}
		line, exception := strings.CutPrefix(line, "!")
		pattern := escaped.ReplaceAllStringFunc(anchored(line), func(pair string) string {
			if strings.ContainsAny(pair, "*?{") {
				return "[" + pair[1:] + "]"
			}
			return pair[1:]
		})
		if _, err := glob.Compile(pattern); err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", IgnoreFile, n+1, err)
		}
		all = append(all, ignoring{pattern, strings.HasSuffix(line, "/"), exception})
	}
	return all, err
}

// ignore goes by the last line that fits. A folder's path ends in a slash.
func (all ignorings) ignore(path string) bool {
	path, isFolder := strings.CutSuffix(path, "/")
	for _, line := range slices.Backward(all) {
		if (isFolder || !line.folders) && glob.Match(line.pattern, path) {
			return !line.exception
		}
	}
	return false
}

// Ignores reports whether a file or a folder is ignored, and not of the commit either.
func (c *Copy) Ignores(at string) (bool, error) {
	all, err := c.readIgnorings()
	if s, _ := c.stat(at); len(c.index.under(at)) > 0 {
		return false, err
	} else if s.Mode.IsDir() {
		at += "/"
	}
	for end := range len(at) {
		if (at[end] == '/' || end == len(at)-1) && all.ignore(at[:end+1]) {
			return true, err
		}
	}
	return false, err
}
