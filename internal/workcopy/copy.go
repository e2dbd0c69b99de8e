// Package workcopy keeps a folder in step with a commit, and commits what is changed in it.
//
// The pin says which commit, and is for Git to keep. The folder .varve has the rest: the index of
// what the files were like, a lock, the drafts that have been sent, and files that are on their way.
// Each command writes down where it is going before it touches a file, and each file arrives
// whole, so the next command can tell what an interrupted one has done from what the user has.
package workcopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/osfile"
	"varve.example/varve/internal/sharedcache"
)

const (
	stateFolder = ".varve"
	indexFile   = stateFolder + "/index"
	nextFile    = stateFolder + "/next" // the index as it is to be if a commit that was asked for has been made
	lockFile    = stateFolder + "/lock"
	draftsFile  = stateFolder + "/drafts"
	tempFolder  = stateFolder + "/tmp"
)

// Progress is told how a transfer goes, from many goroutines at once.
type Progress interface {
	Found(size int64)
	Advanced(bytes int64)
	Done()
}

// Copy is an open working copy. Only Status works without a Client and a Progress.
type Copy struct {
	Dir      string
	Client   *client.Client
	Cache    *sharedcache.Cache
	Progress Progress
	// Saved has what has gone to SavedFolder: in Open, what a killed command had left.
	Saved []Saved

	root   *os.Root
	folder *os.File // the same
	lock   *os.File // nil if another command has it, or it cannot be written
	why    error    // there is none
	// now is the file system's time when it was locked. A file whose last change is not
	// before that may change again without its times showing it.
	now    int64
	index  index
	trying bool         // a Trial has moved files, so that the index must not be written
	moved  atomic.Int64 // bytes of content that have gone over the network
}

// ErrNone means that a folder is in no working copy.
var ErrNone = errors.New("this folder is in no working copy; 'varve clone' makes one")

// Find returns the top of the working copy that a folder is in.
func Find(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	for ; err == nil; dir = filepath.Dir(dir) {
		for _, name := range []string{PinFile, indexFile} {
			if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
				return dir, nil
			}
		}
		if dir == filepath.Dir(dir) {
			return "", ErrNone
		}
	}
	return "", err
}

// Open opens a folder, which need not be a working copy yet. The caller must Close it.
func Open(dir string) (*Copy, error) { return open(dir, (*Copy).readIndex) }

// OpenWithStatus is Open and then Status. It reads the index while it lists the folder.
func OpenWithStatus(ctx context.Context, dir string) (_ *Copy, s Status, _ error) {
	c, err := open(dir, func(c *Copy) (err error) {
		loaded := sync.OnceValue(c.readIndex)
		go func() { _ = loaded() }() // status waits for it
		s, err = c.status(ctx, loaded)
		return err
	})
	return c, s, err
}

func open(dir string, load func(*Copy) error) (_ *Copy, err error) {
	c := &Copy{Dir: dir}
	if c.root, err = os.OpenRoot(dir); err != nil {
		return nil, err
	}
	if c.folder, err = c.root.Open("."); err == nil {
		c.why = c.take()
		err = load(c)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Copy) take() error {
	for _, folder := range []string{stateFolder, tempFolder} {
		if err := c.tidy(folder); err != nil {
			return err
		}
	}
	f, err := c.root.OpenFile(lockFile, os.O_RDWR|os.O_CREATE|osfile.Plainly, 0o666)
	if err != nil {
		return err
	}
	if !osfile.Lock(f, false) {
		return errors.Join(fmt.Errorf("another varve command is at work in %s; wait for it to end", c.Dir), f.Close())
	}
	c.lock = f
	err = osfile.Touch(f)
	stat, statErr := c.stat(lockFile)
	c.now = stat.Changed
	return cmp.Or(err, statErr, c.recoverAside())
}

// tidy makes sure that a folder of Varve's own is one and has no links, which Git may have brought.
func (c *Copy) tidy(folder string) error {
	if s, err := c.stat(folder); err != nil {
		return c.root.MkdirAll(folder, 0o777)
	} else if !s.Mode.IsDir() {
		return fmt.Errorf("%s in %s is not a folder; delete it", folder, c.Dir)
	}
	inside, err := os.ReadDir(filepath.Join(c.Dir, folder))
	for i := 0; i < len(inside) && err == nil; i++ {
		if e := inside[i]; !e.IsDir() && !e.Type().IsRegular() {
			err = c.root.Remove(folder + "/" + e.Name())
		}
	}
	return err
}

// Close lets other commands in.
func (c *Copy) Close() {
	if c.lock != nil {
		osfile.Unlock(c.lock)
	}
	_, _, _ = c.lock.Close(), c.folder.Close(), c.root.Close() // nothing was written through them, and nil is no harm
}

func (c *Copy) stat(path string) (osfile.Stat, error) { return osfile.StatIn(c.folder, path) }

// open opens a file of the user's to read it.
func (c *Copy) open(path string) (*os.File, error) {
	return c.root.OpenFile(path, os.O_RDONLY|osfile.Plainly, 0)
}

// replace writes a file whole or not at all.
func (c *Copy) replace(name string, data []byte) error {
	const temp = tempFolder + "/new"
	f, err := c.root.Create(temp)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = cmp.Or(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	folder, err := c.root.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	return cmp.Or(c.root.Rename(temp, name), folder.Sync(), folder.Close())
}

// Moved returns how many bytes of content have been sent and received.
func (c *Copy) Moved() int64 { return c.moved.Load() }

// Base returns what the files were last brought to. Its Commit is empty if they never were.
func (c *Copy) Base() Pin { return c.index.pin }

func (c *Copy) readPin() (Pin, error) {
	data, err := c.root.ReadFile(PinFile)
	if err != nil {
		return Pin{}, err
	}
	return ParsePin(data)
}

// Pinned returns what the pin says, or without one where the copy is or was going.
func (c *Copy) Pinned() (Pin, error) {
	pin, err := c.readPin()
	if known := cmp.Or(c.index.pending, &c.index.pin); errors.Is(err, fs.ErrNotExist) && known.Commit != "" {
		return *known, nil
	}
	return pin, err
}

// PinOf is Pinned for a copy that is not open.
func PinOf(dir string) (Pin, error) {
	if data, err := os.ReadFile(filepath.Join(dir, PinFile)); err == nil {
		return ParsePin(data)
	}
	c, err := Open(dir)
	if err != nil {
		return Pin{}, err
	}
	defer c.Close()
	return c.Pinned()
}

// Unsettled returns why the files are not simply the pinned commit with the user's changes, or nil.
func (c *Copy) Unsettled() error {
	pin, err := c.Pinned()
	switch _, noNext := c.stat(nextFile); {
	case c.index.pending != nil || noNext == nil:
		return errors.New("a command has not ended here; run it again, or 'varve pull'")
	case err == nil && !pin.Equal(c.index.pin):
		return fmt.Errorf("%s names %s, but the files are not of that; 'varve checkout' fetches them", PinFile, pin)
	}
	return err
}

// source returns the folder of the commit that has just what a pin does, but for its patterns.
func (c *Copy) source(ctx context.Context, p Pin) (u client.URI, err error) {
	if u = p.URI().At(p.Commit); p.sampling() != nil {
		u.Ref, err = c.Client.Sample(ctx, u, *p.sampling())
	}
	return u, err
}
