package transfer

import (
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
)

// walkBatch is how many of a folder's entries are held at once. filepath.WalkDir
// would hold them all.
const walkBatch = 1024

// walk yields the files in a local folder, in no order. What it cannot read is
// an item that fails.
func (t *Transfer) walk(root Place) iter.Seq2[item, error] {
	return func(yield func(item, error) bool) {
		t.walkFolder(root, "", func(it item) bool { return yield(it, nil) })
	}
}

func (t *Transfer) walkFolder(root Place, folder string, yield func(item) bool) (more bool) {
	dir, err := os.Open(root.join(folder).Local)
	if err == nil {
		defer func() { _ = dir.Close() }()
	}
	for err == nil {
		var entries []fs.DirEntry
		entries, err = dir.ReadDir(walkBatch)
		for _, e := range entries {
			if !t.walkEntry(root, path.Join(folder, e.Name()), e, yield) {
				return false
			}
		}
	}
	return errors.Is(err, io.EOF) || yield(item{from: root.join(folder), to: t.Dest.join(folder), err: err})
}

func (t *Transfer) walkEntry(root Place, name string, e fs.DirEntry, yield func(item) bool) (more bool) {
	if e.IsDir() {
		return t.walkFolder(root, name, yield)
	}
	it := item{from: root.join(name), to: t.Dest.join(name)}
	switch info, err := os.Stat(it.from.Local); {
	case errors.Is(err, fs.ErrNotExist) && e.Type() == fs.ModeSymlink:
		t.Observer.Skipped(it.from, "it is a link to nothing")
	case err != nil:
		it.err = err
		return yield(it)
	case info.IsDir():
		t.Observer.Skipped(it.from, "it is a link to a folder")
	case !info.Mode().IsRegular():
		t.Observer.Skipped(it.from, "it is not a regular file")
	default:
		it.stats.SizeBytes = info.Size()
		return yield(it)
	}
	return true
}
