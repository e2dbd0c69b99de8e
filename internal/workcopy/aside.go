package workcopy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"varve.example/varve/internal/client"
)

// What a trial replaces waits in asideFolder, each in a numbered slot with a note that was written before it was
// moved. Slots are put back from the last to the first, by the trial or else by the next command that takes the lock.
const (
	asideFolder = stateFolder + "/aside"
	// SavedFolder has, in a folder for each occasion, what trials have moved away and what nothing else keeps. Only the user deletes from it.
	SavedFolder = stateFolder + "/saved"
)

// Saved is something that has been moved there.
type Saved struct{ Path, To string }

type slot struct {
	Path    string `json:"path"`
	Existed bool   `json:"existed"`

	folder string
	// loan has the files of one that has been lent.
	loan        []entry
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

// save moves something to a path in the folder of this occasion, or if that is taken in another.
func (c *Copy) save(from, at string) error {
	occasion := SavedFolder + "/" + time.Unix(0, c.now).Format("2006-01-02T150405")
	for n := 1; ; n++ {
		to := occasion + strings.TrimSuffix("-"+strconv.Itoa(n), "-1") + "/" + at
		if taken, err := c.exists(to); taken || errors.Is(err, syscall.ENOTDIR) {
			continue
		} else if err = cmp.Or(err, c.root.MkdirAll(path.Dir(to), 0o777), c.root.Rename(from, to)); err != nil {
			return err
		}
		c.Saved = append(c.Saved, Saved{at, to})
		return nil
	}
}

// putBack undoes setAside. With save, what is there now is saved, if it is anything.
func (c *Copy) putBack(s *slot, save bool) error {
	waits, err := c.exists(s.was())
	if err == nil && (waits || !s.Existed) { // or else it was never moved, or is back already
		if stat, _ := c.stat(s.Path); stat.Mode.IsDir() {
			_ = c.root.Remove(s.Path) // if it is empty
		}
		var there bool
		if there, err = c.exists(s.Path); there && save {
			err = c.save(s.Path, s.Path)
		} else if there {
			err = c.root.RemoveAll(s.Path)
		}
	}
	if err == nil && waits {
		err = cmp.Or(c.root.MkdirAll(path.Dir(s.Path), 0o777), c.root.Rename(s.was(), s.Path))
	}
	if err != nil {
		return fmt.Errorf("put %s back from %s: %w", s.Path, s.was(), err)
	}
	return c.root.RemoveAll(s.folder)
}

// takeBack is putBack for a loan. It saves whatever has been written to that.
func (c *Copy) takeBack(ctx context.Context, s *slot) error {
	status, err := c.statusAt(context.WithoutCancel(ctx), s.Path, s.loan, false)
	written := status.Odd
	for _, change := range status.Changes {
		if change.Type != client.Removed {
			written = append(written, change.Path)
		}
	}
	for i := 0; i < len(written) && err == nil; i++ {
		err = c.save(written[i], written[i])
	}
	return c.putBack(s, err != nil)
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
		err = c.putBack(s, true)
	}
	if err != nil {
		return err
	}
	return c.root.RemoveAll(asideFolder)
}
