//go:build unix

package source

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"varve.example/varve/internal/fault"
)

// Limits on a walk. The names in one folder are held in memory, to sort them.
const (
	maxFolder = 10_000_000
	maxDepth  = 512
)

var errEnough = errors.New("the listing's reader has stopped")

// walk is a listing under way.
type walk struct {
	*disk
	ctx   context.Context
	own   []fileID
	above []fileID // the folders that it is in
	yield func(Found) bool
}

func (d *disk) list(ctx context.Context, name string, yield func(Found) bool) error {
	dir, err := d.find(name)
	if err != nil {
		return err
	}
	defer dir.close()
	if !dir.isDir() {
		return fault.New(fault.Invalid, "%s%s is not a folder", localScheme, name)
	}
	w := &walk{disk: d, ctx: ctx, own: d.ownFiles(), yield: yield}
	if err := w.folder(dir, ""); !errors.Is(err, errEnough) {
		return err
	}
	return nil
}

func (w *walk) emit(f Found) error {
	if !w.yield(f) {
		return errEnough
	}
	return nil
}

func (w *walk) folder(dir *file, prefix string) error {
	if slices.Contains(w.above, idOf(&dir.stat)) {
		return w.emit(Found{Key: prefix, Skipped: "it is a link to a folder that holds it"})
	}
	if len(w.above) == maxDepth {
		return fault.New(fault.Invalid, "%s%s is more than %d folders deep", localScheme, dir.name, maxDepth)
	}
	w.above = append(w.above, idOf(&dir.stat))
	defer func() { w.above = w.above[:len(w.above)-1] }()
	names, err := sortedNames(dir)
	if err != nil {
		return err
	}
	for s := range statuses(dir, names) {
		if err = w.ctx.Err(); err == nil {
			err = w.entry(dir, s, prefix+s.sorted)
		}
		switch {
		case err == nil:
		case errors.Is(err, errOwn):
			err = w.emit(Found{Key: prefix + s.sorted, Skipped: errOwn.Error()})
		case fault.KindOf(err) == fault.NotFound:
			err = w.emit(Found{Key: prefix + s.sorted, Skipped: "it is a dangling link, or has just been removed"})
		}
		if err != nil {
			break
		}
	}
	return err
}

// status is what a name in a folder was at a time.
type status struct {
	sorted string
	stat   unix.Stat_t
	at     time.Time
	err    error
}

func (s *status) take(dir *file) {
	s.at = time.Now()
	s.err = retrying(func() error {
		return unix.Fstatat(int(dir.Fd()), strings.TrimSuffix(s.sorted, "/"), &s.stat, unix.AT_SYMLINK_NOFOLLOW)
	})
}

// statuses yields those of some names, in order. Taking them is most of an import's work, so several batches are under way at once.
func statuses(dir *file, names []string) iter.Seq[*status] {
	const batchSize, ahead = 64, 8
	return func(yield func(*status) bool) {
		var taking sync.WaitGroup
		defer taking.Wait() // as dir is about to be closed
		var queue []chan []status
		for rest := names; len(rest) > 0 || len(queue) > 0; queue = queue[1:] {
			for len(rest) > 0 && len(queue) < ahead {
				some, done := rest[:min(len(rest), batchSize)], make(chan []status, 1)
				rest, queue = rest[len(some):], append(queue, done)
				taking.Go(func() {
					batch := make([]status, len(some))
					for i, name := range some {
						batch[i].sorted = name
						batch[i].take(dir)
					}
					done <- batch
				})
			}
			for i, batch := 0, <-queue[0]; i < len(batch); i++ {
				if !yield(&batch[i]) {
					return
				}
			}
		}
	}
}

// sortedNames returns the names in a folder. Those of folders end in a slash,
// which puts them where their keys belong.
func sortedNames(dir *file) (names []string, _ error) {
	for {
		entries, err := dir.ReadDir(4096)
		if errors.Is(err, io.EOF) {
			slices.Sort(names)
			return slices.Compact(names), nil
		}
		if err != nil {
			return nil, explain(dir.name, err)
		}
		for _, e := range entries {
			var target unix.Stat_t
			if e.IsDir() || e.Type() == fs.ModeSymlink && unix.Fstatat(int(dir.Fd()), e.Name(), &target, 0) == nil && target.Mode&unix.S_IFMT == unix.S_IFDIR {
				names = append(names, e.Name()+"/")
			} else {
				names = append(names, e.Name())
			}
		}
		if len(names) > maxFolder {
			return nil, fault.New(fault.TooLarge, "%s%s holds more than %d names", localScheme, dir.name, maxFolder)
		}
	}
}

func (w *walk) entry(dir *file, found *status, key string) error {
	element, wasDir := strings.CutSuffix(found.sorted, "/")
	name, s := strings.TrimSuffix(dir.name, "/")+"/"+element, &found.stat
	if found.err != nil {
		return explain(name, found.err)
	}
	look := func() error {
		if found.take(dir); found.err != nil {
			return explain(name, found.err)
		}
		return nil
	}
	var f *file
	var err error
	switch s.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		f, err = w.follow(name, s)
	case unix.S_IFDIR:
		f, err = dir.child(element, w.own)
	}
	if err != nil {
		return err
	}
	if f != nil {
		defer f.close()
		name, s, look = f.name, &f.stat, f.refresh
	}
	switch isDir := f != nil && f.isDir(); {
	case isDir != wasDir:
		return fault.New(fault.Conflict, "%s%s was replaced during the import; run it again", localScheme, name)
	case isDir:
		return w.folder(f, key)
	case slices.Contains(w.own, idOf(s)):
		return errOwn
	case !isRegular(s):
		return w.emit(Found{Key: key, Skipped: "it is not a regular file"})
	}
	o, err := pin(w.ctx, name, s, found.at, look)
	if err != nil {
		return err
	}
	return w.emit(Found{Key: key, Object: o})
}

// follow opens the file or folder that a link leads to. For anything else, and
// for links that lead to each other, it returns nil.
func (w *walk) follow(name string, s *unix.Stat_t) (*file, error) {
	if err := unix.Stat(name, s); errors.Is(err, unix.ELOOP) || err == nil && !isRegular(s) && s.Mode&unix.S_IFMT != unix.S_IFDIR {
		return nil, nil
	}
	resolved, err := filepath.EvalSymlinks(name)
	if err != nil {
		return nil, explain(name, err)
	}
	if _, ok := w.rootOf(resolved); !ok {
		return nil, fault.New(fault.Forbidden, "%s%s is a link that leads outside the places that the server's --import-from allows", localScheme, name)
	}
	return w.open(resolved, w.own)
}
