package workcopy

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/osfile"
	"varve.example/varve/internal/wire"
)

// index is what the files were like when they were last brought to a commit.
//
//	"varve index 1\n" | bytes pin | bytes pending pin | flags (1 byte) | uint count | entries | XXH3-128 of all before
//	entry: bytes path | uint size | id | MD5 (16 bytes) | fingerprint (16 bytes) | int modified | int changed | int inode | flags (1 byte)
type index struct {
	pin Pin
	// pending is where a command was bringing them. Any file may be as that has it.
	pending *Pin
	traits
	entries []entry // in order
}

const indexMagic = "varve index 1\n"

// fingerprint tells a file's bytes from others that it has had.
type fingerprint = [16]byte

// entry is an object of the commit, by its path in the copy.
type entry struct {
	path string
	size int64
	// id is zero for one that was committed from here, and md5 for one of which the server does not know it.
	id         digest.ID
	md5        [16]byte
	executable bool
	// skipped means that it has no file.
	skipped bool
	// made means that a command has made it here, so that it stays even if the copy's sample lacks it.
	made bool

	mark fingerprint
	// seen is set if the file has those bytes as long as it has this.
	seen stamp
}

// stamp is the part of an osfile.Stat that shows a write.
type stamp struct{ modified, changed, inode int64 }

func stampOf(s osfile.Stat) stamp { return stamp{s.Modified, s.Changed, s.Inode} }

// trust returns the stamp of a file whose bytes have been read since the copy was locked, if any later write must change that.
func (c *Copy) trust(s osfile.Stat) stamp {
	if s.Changed >= c.now {
		return stamp{}
	}
	return stampOf(s)
}

func (e *entry) isFolder() bool { return strings.HasSuffix(e.path, "/") }

func (e *entry) hasMD5() bool { return e.md5 != [16]byte{} }

// sameAs reports whether two are of the same file.
func (e *entry) sameAs(other *entry) bool {
	if e.size != other.size || e.executable != other.executable {
		return false
	} else if e.id.IsZero() || other.id.IsZero() {
		return e.md5 == other.md5
	}
	return e.id == other.id
}

func entryOf(f wire.File, folder string) entry {
	e := entry{path: strings.TrimPrefix(f.Path, folder), size: f.Size, executable: f.Executable}
	e.id, _ = digest.Parse(f.ID) // without one it is only not cached
	if sum, err := hex.DecodeString(f.MD5); err == nil {
		copy(e.md5[:], sum)
	}
	return e
}

func (e *entry) file(folder string) wire.File {
	return wire.File{Path: folder + e.path, Size: e.size, MD5: hex.EncodeToString(e.md5[:])}
}

func byPath(e entry, path string) int { return strings.Compare(e.path, path) }

// find returns nil for a path that has no file of the commit's.
func (x *index) find(path string) *entry {
	if i, found := slices.BinarySearchFunc(x.entries, path, byPath); found && !x.entries[i].skipped {
		return &x.entries[i]
	}
	return nil
}

// hasUnder reports whether a folder has any entry.
func (x *index) hasUnder(folder string) bool {
	i, _ := slices.BinarySearchFunc(x.entries, folder, byPath)
	return i < len(x.entries) && strings.HasPrefix(x.entries[i].path, folder)
}

// span returns where the entries of a file or a folder lie.
func (x *index) span(path string) (from, to int) {
	if from, found := slices.BinarySearchFunc(x.entries, path, byPath); found {
		return from, from + 1
	}
	from, _ = slices.BinarySearchFunc(x.entries, path+"/", byPath)
	to, _ = slices.BinarySearchFunc(x.entries, path+"0", byPath) // which follows the slash
	return from, to
}

func (x *index) under(path string) []entry {
	from, to := x.span(path)
	return x.entries[from:to]
}

// replace puts entries in place of those of a file or a folder.
func (x *index) replace(path string, entries []entry) {
	from, to := x.span(path)
	if x.entries = slices.Delete(x.entries, from, to); len(entries) > 0 {
		at, _ := slices.BinarySearchFunc(x.entries, entries[0].path, byPath)
		x.entries = slices.Insert(x.entries, at, entries...)
	}
}

func flags(all ...bool) (b byte) {
	for i, set := range all {
		if set {
			b |= 1 << i
		}
	}
	return b
}

func (x *index) encode() []byte {
	w := append(make(codec.Writer, 0, 128*len(x.entries)), indexMagic...)
	for _, p := range []*Pin{&x.pin, x.pending} {
		if p == nil || p.Commit == "" {
			w.Bytes(nil)
		} else {
			w.Bytes(p.text())
		}
	}
	w.Byte(flags(x.foldsCase, x.foldsAccents, x.lacksModes))
	w.Uint(int64(len(x.entries)))
	for i := range x.entries {
		e := &x.entries[i]
		w.Text(e.path)
		w.Uint(e.size)
		w.ID(e.id)
		w = append(append(w, e.md5[:]...), e.mark[:]...)
		w.Int(e.seen.modified)
		w.Int(e.seen.changed)
		w.Int(e.seen.inode)
		w.Byte(flags(e.executable, e.skipped, e.made))
	}
	sum := xxh3.Hash128(w).Bytes()
	return append(w, sum[:]...)
}

func decodeIndex(data []byte) (x index, err error) {
	body, sum := data[:max(len(data)-16, 0)], data[max(len(data)-16, 0):]
	if own := xxh3.Hash128(body).Bytes(); !bytes.Equal(own[:], sum) || !bytes.HasPrefix(body, []byte(indexMagic)) {
		return x, errors.New("it is damaged, or from a later version of Varve")
	}
	r := codec.NewReader(body[len(indexMagic):])
	if text := r.Bytes(); len(text) > 0 {
		x.pin, err = ParsePin(text)
	}
	if text := r.Bytes(); len(text) > 0 && err == nil {
		x.pending = &Pin{}
		*x.pending, err = ParsePin(text)
	}
	set := r.Byte()
	x.traits, x.entries = traits{set&1 != 0, set&2 != 0, set&4 != 0}, make([]entry, r.Count())
	for i := range x.entries {
		e := &x.entries[i]
		e.path, e.size, e.id, e.md5, e.mark = r.Text(), r.Uint(), r.ID(), r.Token(), r.Token()
		e.seen, set = stamp{r.Int(), r.Int(), r.Int()}, r.Byte()
		e.executable, e.skipped, e.made = set&1 != 0, set&2 != 0, set&4 != 0
	}
	return x, errors.Join(err, r.Done("it"))
}

func (c *Copy) readIndex() error {
	data, err := c.root.ReadFile(indexFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		c.index, err = decodeIndex(data)
	}
	if err != nil {
		return fmt.Errorf("read %s in %s: %w; delete it and run 'varve checkout', which overwrites nothing unasked", indexFile, c.Dir, err)
	}
	return nil
}

func (c *Copy) writeIndex() error { return c.replace(indexFile, c.index.encode()) }
