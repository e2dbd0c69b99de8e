package client

import (
	"fmt"
	"strings"
)

// Scheme starts every URI that Varve writes.
const Scheme = "varve://"

// URI names a repository, a ref in it, or a path at that ref.
type URI struct {
	Repo, Ref, Path string
}

// CutScheme returns what follows varve:// or lakefs://, if text starts with either.
func CutScheme(text string) (rest string, ok bool) {
	if rest, ok = strings.CutPrefix(text, Scheme); ok {
		return rest, true
	}
	return strings.CutPrefix(text, "lakefs://")
}

// ParseURI reads varve://repo[/ref[/path]]. Nothing in it is decoded or cleaned:
// all that follows the slash after the ref is the path.
func ParseURI(text string) (u URI, err error) {
	rest, ok := CutScheme(text)
	u.Repo, rest, _ = strings.Cut(rest, "/")
	u.Ref, u.Path, _ = strings.Cut(rest, "/")
	if !ok || u.Repo == "" || u.Ref == "" && rest != "" {
		return URI{}, fmt.Errorf("%q is not of the form varve://REPO/REF/PATH", text)
	}
	return u, nil
}

func (u URI) String() string {
	switch {
	case u.Ref == "":
		return Scheme + u.Repo
	case u.Path == "":
		return Scheme + u.Repo + "/" + u.Ref
	}
	return Scheme + u.Repo + "/" + u.Ref + "/" + u.Path
}

// At returns the same path at another ref.
func (u URI) At(ref string) URI { return URI{u.Repo, ref, u.Path} }

// WithPath returns another path at the same ref.
func (u URI) WithPath(path string) URI { return URI{u.Repo, u.Ref, path} }

// IsFolder reports whether the path is empty or ends in a slash.
func (u URI) IsFolder() bool { return u.Path == "" || strings.HasSuffix(u.Path, "/") }

// Folder returns the folder of that name, whose path is a prefix of all in it.
func (u URI) Folder() URI {
	if !u.IsFolder() {
		u.Path += "/"
	}
	return u
}

// Covers reports whether path is u's own, or lies in the folder of that name.
// So "raw" covers "raw/a" but not "raw2/a".
func (u URI) Covers(path string) bool {
	return path == u.Path || strings.HasPrefix(path, u.Folder().Path)
}
