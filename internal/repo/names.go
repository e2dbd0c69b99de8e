package repo

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"varve.example/varve/internal/fault"
)

// Limits on names, in bytes.
const (
	MaxPath    = 1024
	maxRefName = 255
)

var (
	repoName   = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{2,62}$`)
	branchName = regexp.MustCompile(`^\w[-\w]*$`)
)

func checkRepoName(name string) error {
	if !repoName.MatchString(name) {
		return fmt.Errorf("%w %.80q: use 3 to 63 lower-case letters, digits and hyphens, not starting with a hyphen", ErrBadRepoName, name)
	}
	return nil
}

func checkBranchName(name string) error {
	if len(name) > maxRefName || !branchName.MatchString(name) {
		return fault.New(fault.Invalid, "invalid branch name %.80q: use up to %d ASCII letters, digits, underscores and hyphens, not starting with a hyphen", name, maxRefName)
	}
	return nil
}

// checkTagName follows Git's rules, and also refuses what starts a modifier, as
// a tag with that in its name could never be named again.
func checkTagName(name string) error {
	forbidden := func(c rune) bool {
		return unicode.IsControl(c) || strings.ContainsRune(modifiers+` /:?*[\`, c)
	}
	if name == "" || len(name) > maxRefName || !utf8.ValidString(name) || strings.ContainsFunc(name, forbidden) ||
		strings.Contains(name, "..") || strings.HasSuffix(name, ".") || strings.HasSuffix(name, ".lock") {
		return fault.New(fault.Invalid, `invalid tag name %.80q: it must have 1 to %d bytes, hold no space, ".." or any of ~ ^ @ $ / : ? * [ \, and not end in "." or ".lock"`, name, maxRefName)
	}
	return nil
}

// checkPath accepts any text, which is stored as it is given.
func checkPath(path string) error {
	switch {
	case path == "":
		return fault.New(fault.Invalid, "the path is empty")
	case len(path) > MaxPath:
		return fmt.Errorf("%w: %.40q... has %d bytes, and the limit is %d", ErrPathTooLong, path, len(path), MaxPath)
	case !utf8.ValidString(path):
		return fault.New(fault.Invalid, "the path %q is not valid UTF-8", path)
	}
	return nil
}
