package transfer

import (
	"os"
	"path/filepath"
	"strings"

	"varve.example/varve/internal/client"
)

// Stream is the local path that stands for standard input or output.
const Stream = "-"

// Place is one end of a transfer. One of its fields is set.
type Place struct {
	URI   client.URI
	Local string
}

// IsRemote reports whether p is on the server.
func (p Place) IsRemote() bool { return p.URI.Repo != "" }

func (p Place) String() string {
	if p.IsRemote() {
		return p.URI.String()
	}
	return p.Local
}

// isFolder reports whether a single file goes into p, and not to p itself.
func (p Place) isFolder() bool {
	if p.IsRemote() {
		return p.URI.IsFolder()
	}
	info, err := os.Stat(p.Local)
	return p.Local != Stream && (err == nil && info.IsDir() || os.IsPathSeparator(p.Local[len(p.Local)-1]))
}

// base returns the last element of p's path.
func (p Place) base() string {
	if p.IsRemote() {
		return p.URI.Path[strings.LastIndex(p.URI.Path, "/")+1:]
	}
	return filepath.Base(p.Local)
}

// join returns the place of a slash-separated name in the folder p. It cleans
// nothing, so a message shows the name as it is.
func (p Place) join(name string) Place {
	if p.IsRemote() {
		return Place{URI: p.URI.WithPath(p.URI.Folder().Path + name)}
	}
	const separator = string(filepath.Separator)
	return Place{Local: strings.TrimRight(p.Local, separator) + separator + filepath.FromSlash(name)}
}

// sameRef reports whether a write at one of the two is seen at the other's ref.
func sameRef(a, b Place) bool {
	return a.IsRemote() && a.URI.Repo == b.URI.Repo && strings.TrimSuffix(a.URI.Ref, "$") == strings.TrimSuffix(b.URI.Ref, "$")
}
