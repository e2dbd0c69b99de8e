package workcopy

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"varve.example/varve/internal/transfer"
)

// traits is what a file system cannot tell apart.
type traits struct{ foldsCase, foldsAccents, lacksModes bool }

// probe finds those of the copy's.
func (c *Copy) probe() (t traits, _ error) {
	const name = tempFolder + "/probe-\u00e9"
	if err := errors.Join(c.root.RemoveAll(name), c.root.WriteFile(name, nil, 0o600)); err != nil {
		return t, err
	}
	exists := func(name string) bool { _, err := c.stat(name); return err == nil }
	runs := func(mode os.FileMode) bool {
		_ = c.root.Chmod(name, mode) // which some refuse
		s, _ := c.stat(name)
		return s.Mode&0o100 != 0
	}
	t = traits{exists(tempFolder + "/PROBE-\u00e9"), exists(norm.NFD.String(name)), runs(0o600) || !runs(0o700)}
	return t, c.root.Remove(name)
}

func (t traits) fold(path string) string {
	if t.foldsAccents {
		path = norm.NFD.String(path)
	}
	if t.foldsCase {
		path = cases.Fold().String(path)
	}
	return path
}

// isReserved reports whether a name is Varve's or Git's own, and so never data.
func isReserved(name string) bool {
	return strings.EqualFold(name, ".git") || strings.EqualFold(name, stateFolder) || strings.EqualFold(name, PinFile)
}

// namer decides which objects can be files. Of those that clash, the first in order wins.
type namer struct {
	traits
	order transfer.NameChecker
	taken map[string]string // each file and folder by its folded path, if the file system folds
}

// check must be given all entries, in order.
func (n *namer) check(e *entry) error {
	if e.isFolder() && e.size > 0 {
		return transfer.ErrFullMarker
	}
	if _, err := n.order.Check(e.path); err != nil {
		return err
	}
	var folded []string
	for start := 0; start < len(e.path); {
		name, _, _ := strings.Cut(e.path[start:], "/")
		if isReserved(name) || len(name) > transfer.MaxName {
			return fmt.Errorf("the name %.60s is too long, or is kept for Varve or Git", name)
		}
		own := e.path[:min(start+len(name)+1, len(e.path))]
		if start = len(own); n.foldsCase || n.foldsAccents {
			key := n.fold(strings.TrimSuffix(own, "/"))
			if other, taken := n.taken[key]; taken && other != own {
				return fmt.Errorf("this file system cannot tell %s from %s", own, other)
			}
			folded = append(folded, key, own)
		}
	}
	for i := 0; i < len(folded); i += 2 {
		n.taken[folded[i]] = folded[i+1]
	}
	return nil
}

// CheckPath returns why a path cannot be that of a file or a folder in any copy, or nil.
func CheckPath(path string) error {
	if err := (&namer{}).check(&entry{path: path}); err != nil || path == "" {
		return fmt.Errorf("%.200q cannot lie in a working copy: %w", path, cmp.Or(err, errors.New("it is the copy itself")))
	}
	return nil
}
