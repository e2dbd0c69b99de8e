package workcopy

import (
	"cmp"
	"context"
	"io"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/osfile"
)

// Change is a difference between the folder and the commit that it was brought to.
type Change struct {
	// Type is client.Added, client.Changed or client.Removed.
	Type string `json:"type"`
	Path string `json:"path"`
	Size int64  `json:"size_bytes"`

	stat osfile.Stat
	old  *entry
}

// Status is how the folder stands.
type Status struct {
	Changes []Change
	// Odd has what is neither a file nor a folder. What the commit has there counts as unchanged.
	Odd []string
}

// Status looks at the folder alone. It reads only the files whose times do not show that they are unchanged.
func (c *Copy) Status(ctx context.Context) (Status, error) {
	return c.status(ctx, func() error { return nil })
}

// status uses the index only once loaded has returned.
func (c *Copy) status(ctx context.Context, loaded func() error) (s Status, _ error) {
	top, err := c.scan(ctx, loaded)
	if err = cmp.Or(loaded(), err); err != nil {
		return s, err
	}
	return c.compare(ctx, top, c.index.entries)
}

// statusAt is how a file or a folder stands against some entries. With ignore, what is ignored or reserved inside it is left out.
func (c *Copy) statusAt(ctx context.Context, path string, entries []entry, ignore bool) (Status, error) {
	top, err := c.scanAt(ctx, path, entries, ignore)
	if err != nil {
		return Status{}, err
	}
	return c.compare(ctx, top, entries)
}

func (c *Copy) compare(ctx context.Context, top []found, rest []entry) (s Status, err error) {
	var doubts []int // among the changes
	odd := map[string]bool{}
	passTo := func(next string) {
		for ; len(rest) > 0 && (next == "" || rest[0].path < next); rest = rest[1:] {
			if e := &rest[0]; !e.skipped && !isUnder(e.path, odd) {
				s.Changes = append(s.Changes, Change{Type: client.Removed, Path: e.path, Size: e.size, old: e})
			}
		}
	}
	walk(top, func(f *found) {
		var e *entry
		if passTo(f.path); len(rest) > 0 && rest[0].path == f.path {
			if e, rest = &rest[0], rest[1:]; e.skipped {
				e = nil
			}
		}
		switch {
		case f.Mode.IsDir():
		case !f.Mode.IsRegular():
			s.Odd, odd[f.path] = append(s.Odd, f.path), true
		case e == nil && !c.isOwnGitIgnore(f.path, f.Stat):
			s.Changes = append(s.Changes, Change{client.Added, f.path, f.Size, f.Stat, nil})
		case e != nil && (!c.mayBe(e, f.Stat) || e.seen != stampOf(f.Stat)):
			if s.Changes = append(s.Changes, Change{client.Changed, f.path, f.Size, f.Stat, e}); c.mayBe(e, f.Stat) {
				doubts = append(doubts, len(s.Changes)-1)
			}
		}
	})
	passTo("")
	err = c.acquit(ctx, s.Changes, doubts)
	s.Changes = slices.DeleteFunc(s.Changes, func(change Change) bool { return change.Type == "" })
	return s, err
}

func isUnder(at string, folders map[string]bool) bool {
	for len(folders) > 0 && at != "." && at != "/" {
		if at = path.Dir(at); folders[at] {
			return true
		}
	}
	return false
}

// acquit reads the files that may be unchanged, and takes the type from those that are.
func (c *Copy) acquit(ctx context.Context, changes []Change, doubts []int) error {
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, i := range doubts {
		group.Go(func() error {
			same, err := c.isUnchanged(ctx, changes[i].old, changes[i].stat)
			if same {
				changes[i].Type = ""
			}
			return err
		})
	}
	err := group.Wait()
	if c.why == nil && !c.trying && slices.ContainsFunc(doubts, func(i int) bool { return changes[i].Type == "" && changes[i].old.seen != stamp{} }) {
		_ = c.writeIndex() // or they are read again the next time
	}
	return err
}

func (c *Copy) isExecutable(s osfile.Stat, old *entry) bool {
	if c.index.lacksModes {
		return old != nil && old.executable
	}
	return s.Mode&0o100 != 0
}

// mayBe reports whether a file has an entry's size and mode.
func (c *Copy) mayBe(e *entry, s osfile.Stat) bool {
	return e.size == s.Size && e.executable == c.isExecutable(s, e)
}

// isUnchanged reports whether a file is as its entry has it, which then remembers that.
func (c *Copy) isUnchanged(ctx context.Context, e *entry, s osfile.Stat) (bool, error) {
	if !c.mayBe(e, s) || e.seen == stampOf(s) {
		return c.mayBe(e, s), nil
	}
	mark, err := c.read(ctx, e.path, drain)
	if err != nil || mark != e.mark {
		return false, err
	}
	e.seen = c.trust(s)
	return true, nil
}

// read has use read a file, and returns the fingerprint of what it has read.
func (c *Copy) read(ctx context.Context, path string, use func(io.Reader) error) (fingerprint, error) {
	f, err := c.open(path)
	if err != nil {
		return fingerprint{}, err
	}
	defer f.Close() //nolint:errcheck // it was only read
	sum := xxh3.New()
	err = use(io.TeeReader(interruptible{ctx, f}, sum))
	return sum.Sum128().Bytes(), err
}

func drain(r io.Reader) error {
	_, err := io.Copy(io.Discard, r)
	return err
}

type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

// Under returns the changes to a file or a folder.
func (s Status) Under(at string) []Change {
	covers := client.URI{Path: strings.TrimSuffix(at, "/")}.Covers
	return slices.DeleteFunc(slices.Clone(s.Changes), func(change Change) bool { return !covers(change.Path) })
}
