package search

import (
	"maps"
	"slices"
	"strings"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/wire"
)

// kind is that of a doc, or of a hit that needs none.
type kind byte

const (
	message kind = iota
	author
	commitMetadata
	filePath
	fileMetadata
	columns
	tablePath
	docKinds // counts those above

	repoName
	repoMetadata
	branchName
	tagName
)

func (k kind) String() string {
	switch k {
	case message:
		return wire.HitCommit
	case author:
		return wire.HitAuthor
	case filePath:
		return wire.HitPath
	case tablePath:
		return wire.HitTable
	case columns:
		return wire.HitColumn
	case repoName:
		return wire.HitRepository
	case branchName:
		return wire.HitBranch
	case tagName:
		return wire.HitTag
	}
	return wire.HitMetadata
}

// hasPath reports whether such a hit is of a file or a table, which comes and goes.
func (k kind) hasPath() bool { return k.isPath() || k == fileMetadata || k == columns }

// isPath reports whether such a hit is found by its path, and has no fields.
func (k kind) isPath() bool { return k == filePath || k == tablePath }

// doc is something that one commit has brought, or touched.
type doc struct {
	kind kind
	// isRepeat means that the commit's parent had the same. Only a search with a filter needs it.
	isRepeat bool
	path     string
	fields   []string
	// sources has the files whose columns these are, if path is their folder.
	sources []string
}

func (d *doc) append(w *codec.Writer) {
	w.Byte(byte(d.kind))
	w.Bool(d.isRepeat)
	w.Text(d.path)
	w.Texts(d.fields)
	w.Texts(d.sources)
}

func readDoc(r *codec.Reader) doc {
	d := doc{kind(r.Byte()), r.Bool(), r.Text(), r.Texts(), r.Texts()}
	if d.kind >= docKinds {
		r.Fail("a doc is of no kind")
	}
	return d
}

// spell makes t the text by which the doc is found.
func (d *doc) spell(t *text) {
	if t.reset(); d.kind.isPath() {
		t.addPath(d.path)
	} else {
		t.addFields(d.fields...)
	}
}

// clip returns the fields that are not blank, as far as they fit in maxText.
func clip(fields []string) (kept []string) {
	room := maxText
	for _, field := range fields {
		if field = strings.TrimSpace(field); field != "" && room > 0 {
			kept = append(kept, strings.ToValidUTF8(field[:min(len(field), room)], ""))
			room -= len(field) + 1
		}
	}
	return kept
}

// event says that from a commit on, a path has a doc of some kind or has none. It holds for the
// commits that have that one as their first parent, until the next.
type event struct {
	isThere bool
	// isMerged means that it came from another parent, whose own event is the one to show.
	isMerged        bool
	fields, sources []string
}

func (t *tx) putEvent(a area, k kind, path string, commit int, e event) {
	var w codec.Writer
	w.Bool(e.isThere)
	w.Bool(e.isMerged)
	w.Texts(e.fields)
	w.Texts(e.sources)
	t.put(atCommit(a.key(eventRow, []byte{byte(k)}), path, commit), w)
}

// eachEvent visits those of a path, the latest first, until visit returns false.
func (t *tx) eachEvent(a area, k kind, path string, visit func(commit int, e event) bool) {
	for commit, value := range t.commitsOf(a.key(eventRow, []byte{byte(k)}), path) {
		var e event
		if !t.decode(value, func(r *codec.Reader) { e = event{r.Bool(), r.Bool(), r.Texts(), r.Texts()} }) || !visit(commit, e) {
			return
		}
	}
}

// pairs returns some maps as key=value, in order, but for what clients and tables note there for themselves.
func pairs(all ...map[string]string) (fields []string) {
	for _, m := range all {
		if len(m) > 0 {
			for _, key := range slices.Sorted(maps.Keys(m)) {
				if !strings.HasPrefix(key, "varve-") && !strings.HasPrefix(key, "::lakefs::") {
					fields = append(fields, key+"="+m[key])
				}
			}
		}
	}
	return clip(fields)
}
