package workcopy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
)

// What a trial replaces waits in asideFolder, each in a numbered slot with a note that was written before it was
// moved. Slots are put back from the last to the first, by the trial or else by the next command that takes the lock.
const (
	asideFolder = stateFolder + "/aside"
	// FailedFolder has the last outputs that were not committed, and ReplacedFolder the last uncommitted work that outputs have replaced.
	FailedFolder   = stateFolder + "/failed"
	ReplacedFolder = stateFolder + "/replaced"
)

type slot struct {
	Path    string `json:"path"`
	Existed bool   `json:"existed"`

	folder      string
	lent, dirty bool
}

func (s *slot) note() string { return s.folder + "/note" }
func (s *slot) was() string  { return s.folder + "/was" }

func (c *Copy) exists(path string) (bool, error) {
	_, err := c.root.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// setAside leaves nothing at a path, and its folder made.
func (c *Copy) setAside(s *slot, number int) (err error) {
	s.folder = asideFolder + "/" + strconv.Itoa(number)
	if s.Existed, err = c.exists(s.Path); err != nil {
		return err
	}
	note, _ := json.Marshal(s) // it has nothing that could fail
	if err := cmp.Or(c.root.MkdirAll(s.folder, 0o777), c.replace(s.note(), note)); err != nil {
		return err
	} else if s.Existed {
		return c.root.Rename(s.Path, s.was())
	}
	return c.root.MkdirAll(path.Dir(s.Path), 0o777)
}

// shelve moves something to its path in one of Varve's own folders, in place of what was there.
func (c *Copy) shelve(from, folder, at string) error {
	to := folder + "/" + at
	if cmp.Or(c.root.RemoveAll(to), c.root.MkdirAll(path.Dir(to), 0o777)) != nil { // a file has the name of a folder
		if err := cmp.Or(c.root.RemoveAll(folder), c.root.MkdirAll(path.Dir(to), 0o777)); err != nil {
			return err
		}
	}
	return c.root.Rename(from, to)
}

// putBack undoes setAside. With save, what is there now goes to FailedFolder, if it is anything.
func (c *Copy) putBack(s *slot, save bool) (saved bool, _ error) {
	waits, err := c.exists(s.was())
	if err == nil && (waits || !s.Existed) { // or else it was never moved, or is back already
		if stat, _ := c.stat(s.Path); stat.Mode.IsDir() {
			_ = c.root.Remove(s.Path) // if it is empty
		}
		if saved, err = c.exists(s.Path); saved && save {
			err = c.shelve(s.Path, FailedFolder, s.Path)
		} else if saved {
			saved, err = false, c.root.RemoveAll(s.Path)
		}
	}
	if err == nil && waits {
		err = cmp.Or(c.root.MkdirAll(path.Dir(s.Path), 0o777), c.root.Rename(s.was(), s.Path))
	}
	if err != nil {
		return saved, fmt.Errorf("put %s back from %s: %w", s.Path, s.was(), err)
	}
	return saved, c.root.RemoveAll(s.folder)
}

// recoverAside ends the trial of a command that was killed.
func (c *Copy) recoverAside() error {
	names, err := fs.ReadDir(c.root.FS(), asideFolder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	slices.SortFunc(names, func(a, b os.DirEntry) int {
		return cmp.Or(len(b.Name())-len(a.Name()), cmp.Compare(b.Name(), a.Name()))
	})
	for i := 0; i < len(names) && err == nil; i++ {
		s := &slot{folder: asideFolder + "/" + names[i].Name()}
		note, noNote := c.root.ReadFile(s.note())
		if errors.Is(noNote, fs.ErrNotExist) {
			continue
		} else if err = cmp.Or(noNote, json.Unmarshal(note, s), CheckPath(s.Path)); err != nil {
			return fmt.Errorf("read %s: %w; take what you need from there, and delete it", s.note(), err)
		}
		var saved bool
		if saved, err = c.putBack(s, true); saved {
			c.Interrupted = append(c.Interrupted, s.Path)
		}
	}
	if err != nil {
		return err
	}
	return c.root.RemoveAll(asideFolder)
}
