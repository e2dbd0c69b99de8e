package workcopy

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/osfile"
)

// found is something in the folder. A folder's path ends in a slash, and it has only a Mode.
type found struct {
	path string
	osfile.Stat
	ignored bool
	inside  []found
}

// scanner lists a copy, but for what is ignored and not in the index.
type scanner struct {
	*Copy
	ignorings
	loaded func() error
	known  *index
	all    bool // what has a reserved name counts too
	group  errgroup.Group
}

// statsAtOnce is how many files of one folder a goroutine describes.
const statsAtOnce = 2048

func (c *Copy) scan(ctx context.Context, loaded func() error) (top []found, err error) {
	s := &scanner{Copy: c, loaded: loaded, known: &c.index}
	if s.ignorings, err = c.readIgnorings(); err != nil {
		return nil, err
	}
	s.group.SetLimit(4 * runtime.GOMAXPROCS(0))
	err = s.list(ctx, "", false, &top)
	return top, errors.Join(err, s.group.Wait())
}

// scanAt is scan for one file or folder, which counts even if it is ignored.
func (c *Copy) scanAt(ctx context.Context, path string, known []entry, ignore bool) (top []found, err error) {
	s := &scanner{Copy: c, loaded: func() error { return nil }, known: &index{entries: known}, all: !ignore}
	stat, err := c.stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil, nil
	case err != nil || !stat.Mode.IsDir():
		return []found{{path: path, Stat: stat}}, err
	case ignore:
		if s.ignorings, err = c.readIgnorings(); err != nil {
			return nil, err
		}
	}
	s.group.SetLimit(4 * runtime.GOMAXPROCS(0))
	top = []found{{path: path + "/", Stat: osfile.Stat{Mode: fs.ModeDir}}}
	err = s.list(ctx, path+"/", false, &top[0].inside)
	return top, errors.Join(err, s.group.Wait())
}

func (s *scanner) list(ctx context.Context, folder string, ignored bool, into *[]found) error {
	dir, err := os.Open(filepath.Join(s.Dir, folder))
	if err != nil {
		return err
	}
	defer dir.Close() //nolint:errcheck // it was only read
	names, err := dir.ReadDir(-1)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	all := make([]found, 0, len(names))
	for _, name := range names {
		f := found{path: folder + name.Name()}
		if name.IsDir() {
			f.path, f.Mode = f.path+"/", fs.ModeDir
		}
		if f.ignored = ignored || s.ignore(f.path); (s.all || !isReserved(name.Name())) && (!f.ignored || s.tracks(f)) {
			all = append(all, f)
		}
	}
	slices.SortFunc(all, func(a, b found) int { return strings.Compare(a.path, b.path) })
	*into = all
	for i := 0; i < len(all) && err == nil; i++ {
		if f := &all[i]; f.Mode.IsDir() {
			if list := func() error { return s.list(ctx, f.path, f.ignored, &f.inside) }; !s.group.TryGo(list) {
				err = list()
			}
		}
	}
	var stats errgroup.Group
	stats.SetLimit(2 * runtime.GOMAXPROCS(0))
	for some := range slices.Chunk(all, statsAtOnce) {
		stats.Go(func() (err error) {
			for i := 0; i < len(some) && err == nil; i++ {
				if f := &some[i]; !strings.HasSuffix(f.path, "/") {
					f.Stat, err = osfile.StatIn(dir, f.path[len(folder):])
				}
			}
			return err
		})
	}
	return errors.Join(err, stats.Wait())
}

func (s *scanner) tracks(f found) bool {
	return s.loaded() == nil && (s.known.find(f.path) != nil || f.Mode.IsDir() && s.known.hasUnder(f.path))
}

// walk visits all in the order of their paths.
func walk(all []found, visit func(*found)) {
	for i := range all {
		visit(&all[i])
		walk(all[i].inside, visit)
	}
}
