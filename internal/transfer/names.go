package transfer

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

var errBadName = errors.New(`its path has an empty, "." or ".." part, or a character that no file can have; copy it alone, to a name that you choose`)

// ErrFullMarker is why an object with bytes, whose name ends in a slash, has no place on a disk.
var ErrFullMarker = errors.New("it has a folder's name but is not empty; 'varve cat' reads it")

// MaxName is the most bytes of one element of a path that every usual file system takes. Some take
// more, so a NameChecker leaves that to the system.
const MaxName = 255

// localName returns a slash-separated name as a path within a folder. It refuses
// rather than cleans: two objects must never become one file.
func localName(name string) (string, error) {
	local, err := filepath.Localize(name)
	if err != nil || local == "." {
		return "", errBadName
	}
	return local, nil
}

// NameChecker decides which objects of a listing can be files. An object that
// has the name of a folder sorts before what is in that folder, and wins.
type NameChecker struct {
	// files holds the accepted names that the last one starts with. In bytewise
	// order, no other can start a later one.
	files []string
}

// Check returns a name as a local path. It must be given names in order. One
// that is empty or ends in a slash is a folder's.
func (c *NameChecker) Check(name string) (string, error) {
	if name == "" {
		return ".", nil
	}
	for len(c.files) > 0 && !strings.HasPrefix(name, c.files[len(c.files)-1]) {
		c.files = c.files[:len(c.files)-1]
	}
	for _, file := range c.files {
		if name[len(file)] == '/' {
			return "", fmt.Errorf("%s is an object too, and cannot be both a file and a folder; copy this one alone", file)
		}
	}
	trimmed, folder := strings.CutSuffix(name, "/")
	local, err := localName(trimmed)
	if err == nil && !folder {
		c.files = append(c.files, name)
	}
	return local, err
}
