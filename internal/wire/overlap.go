package wire

import (
	"strings"

	"varve.example/varve/internal/glob"
)

// Covers reports whether a file or folder is, or lies in, another. The empty one is everything.
func Covers(outer, inner string) bool {
	outer, inner = strings.TrimSuffix(outer, "/"), strings.TrimSuffix(inner, "/")
	return outer == "" || strings.HasPrefix(inner, outer) && (len(inner) == len(outer) || inner[len(outer)] == '/')
}

// Overlap reports whether two files or folders may have a file in common.
func Overlap(a, b string) bool { return Covers(a, b) || Covers(b, a) }

// Reads reports whether it may have a file in common with a path of its ref.
func (in Input) Reads(path string) bool {
	switch {
	case !Overlap(in.Path, path):
		return false
	case in.Match == "" || Covers(path, in.Path) || glob.Match(in.Match, path):
		return true
	case !strings.HasSuffix(path, "/"):
		return false
	}
	parts, depth := strings.Split(in.Match, "/"), strings.Count(path, "/")
	return strings.Contains(in.Match, "**") || len(parts) > depth && glob.Match(strings.Join(parts[:depth], "/"), path[:len(path)-1])
}

// RecordFolder has the records of steps.
const RecordFolder = "_varve/lineage/"

// RecordOf returns the path of the record of a step that goes by an output.
func RecordOf(output string) string { return RecordFolder + strings.TrimSuffix(output, "/") + ".yaml" }
