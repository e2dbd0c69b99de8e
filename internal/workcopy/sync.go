package workcopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/osfile"
)

// Outcome is what it took to bring a copy to a commit.
type Outcome struct {
	Written int       `json:"written"`
	Removed int       `json:"removed"`
	Skipped []Skipped `json:"skipped,omitempty"`
	// Restored has the files that the user had deleted, and that the commit has changed. Kept has those that were in the way.
	Restored []string `json:"restored,omitempty"`
	Kept     []string `json:"kept,omitempty"`
	// Files is how many the copy has.
	Files int `json:"files"`
}

// Skipped is an object that has no file. No commit takes that for its deletion, and each pull tries it again.
type Skipped struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// InTheWay refuses to overwrite or delete the user's work.
type InTheWay struct{ Paths []string }

func (e *InTheWay) Error() string {
	return fmt.Sprintf("work that is not committed is in the way, such as %s", e.Paths[0])
}

// Way is what to do about local work that is in the way.
type Way int

// The ways.
const (
	// Refuse does nothing at all, and returns an *InTheWay.
	Refuse Way = iota
	// Keep leaves it, as a change to the new commit.
	Keep
	// Force overwrites it, and discards all other changes to the commit's files too.
	Force
)

// Bring makes the folder what a pin says, and touches only what differs. Local changes stay.
func (c *Copy) Bring(ctx context.Context, to Pin, way Way) (out Outcome, err error) {
	if _, err = c.findMade(ctx); err == nil && c.index.pin.Commit == "" && c.index.pending == nil {
		c.index.traits, err = c.probe()
		err = cmp.Or(err, c.hideFromGit())
	}
	// What an interrupted command has written would pass for local changes.
	if pending := c.index.pending; err == nil && pending != nil && !pending.Equal(to) {
		if out, err = c.bring(ctx, *pending, way); err == nil {
			pin, _ := c.Pinned()
			err = c.record(!pin.Equal(to)) // which Git may have put there
		} else if fault.KindOf(err) == fault.NotFound { // it has been collected, so what it has written is in the way
			err = nil
		}
	}
	if err != nil {
		return out, err
	}
	earlier := out
	if out, err = c.bring(ctx, to, way); err != nil {
		return out, err
	}
	out.Written, out.Removed = out.Written+earlier.Written, out.Removed+earlier.Removed
	return out, cmp.Or(c.record(true), c.root.RemoveAll(tempFolder), c.root.Mkdir(tempFolder, 0o777))
}

// record writes the pin before the index, which says until then that the command has not ended.
func (c *Copy) record(withPin bool) error {
	if pin, err := c.readPin(); withPin && (err != nil || !pin.Equal(c.index.pin)) {
		if err := c.replace(PinFile, c.index.pin.text()); err != nil {
			return err
		}
	}
	return c.writeIndex()
}

// bring leaves the new index unwritten.
func (c *Copy) bring(ctx context.Context, to Pin, way Way) (_ Outcome, err error) {
	p, dirty := c.newPassage(way), map[string]bool{}
	if p.from, err = c.source(ctx, to); err == nil {
		err = p.list(ctx, to)
	}
	if err == nil && way == Force {
		var s Status
		s, err = c.Status(ctx)
		for _, change := range s.Changes {
			dirty[change.Path] = true
		}
	}
	if err == nil {
		p.compare(dirty)
		err = p.inspect(ctx)
	}
	if err == nil && len(p.steps) > 0 {
		c.index.pending = &to
		if err = c.writeIndex(); err == nil {
			err = p.apply(ctx)
		}
	}
	if err != nil {
		return Outcome{}, err
	}
	c.index.pin, c.index.pending, c.index.entries = to, nil, p.entries
	p.outcome.Files = len(p.entries) - len(p.outcome.Skipped)
	slices.Sort(p.outcome.Restored)
	slices.Sort(p.outcome.Kept)
	slices.SortFunc(p.outcome.Skipped, func(a, b Skipped) int { return strings.Compare(a.Path, b.Path) })
	return p.outcome, nil
}

// apply makes the files durable before an index vouches for them.
func (p *passage) apply(ctx context.Context) error {
	for _, path := range p.doomed {
		if err := p.root.RemoveAll(path); err != nil {
			return err
		}
	}
	var writes []*step
	emptied, next := map[string]bool{}, index{entries: p.entries}
	for _, s := range p.steps {
		switch {
		case s.arrived:
		case s.now != nil:
			writes = append(writes, s)
		default:
			if err := cmp.Or(p.remove(s), ctx.Err()); err != nil {
				return err
			}
			for at := path.Dir(s.path); at != "." && !emptied[at]; at = path.Dir(at) {
				emptied[at] = true
			}
		}
	}
	for _, folder := range slices.Backward(slices.Sorted(maps.Keys(emptied))) {
		if s, _ := p.stat(folder); s.Mode.IsDir() && !next.hasUnder(folder+"/") {
			_ = p.root.Remove(folder) // unless it has something of the user's
		}
	}
	clear(p.folders)
	if err := p.fetch(ctx, writes); err != nil {
		return err
	}
	return osfile.SyncAll(p.folder)
}

// mustBeAsSeen refuses a path that the user has written to since it was looked at.
func (p *passage) mustBeAsSeen(s *step) error {
	switch now, err := p.stat(s.path); {
	case errors.Is(err, fs.ErrNotExist), err == nil && s.present && now == s.stat:
		return nil
	case err == nil && now.Mode.IsDir():
		return p.removeFolders(s.path)
	default:
		return cmp.Or(err, error(&InTheWay{[]string{s.path}}))
	}
}

// removeFolders removes one that holds no file at any depth.
func (p *passage) removeFolders(folder string) error {
	inside, err := fs.ReadDir(p.root.FS(), folder)
	for i := 0; i < len(inside) && err == nil; i++ {
		if inside[i].IsDir() {
			err = p.removeFolders(folder + "/" + inside[i].Name())
		}
	}
	return cmp.Or(err, p.root.Remove(folder))
}

func (p *passage) remove(s *step) error {
	if !s.present {
		return nil
	}
	if err := p.mustBeAsSeen(s); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.outcome.Removed++
	if err := p.root.Remove(s.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (p *passage) makeFolder(folder string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.folders[folder].IsDir() {
		return nil
	}
	err := p.root.MkdirAll(folder, 0o777)
	if err == nil {
		p.folders[folder] = fs.ModeDir
	}
	return err
}

// coarsest is the longest tick of a file system's clock: FAT's.
const coarsest = 2 * time.Second

// before is the time that a file is given: a tick ago, so that any write to it shows, however soon.
func (p *passage) before() time.Time { return time.Unix(0, p.now).Add(-coarsest) }

// place moves a finished file to its path.
func (p *passage) place(s *step, temp string) error {
	if err := cmp.Or(p.root.Chtimes(temp, p.before(), p.before()), p.makeFolder(path.Dir(s.path)), p.mustBeAsSeen(s)); err != nil {
		return err
	}
	if err := p.root.Rename(temp, s.path); err != nil {
		return err
	}
	stat, _ := p.stat(s.path) // without it the file is read once more
	p.placed(s, stat)
	return nil
}

func (p *passage) placed(s *step, stat osfile.Stat) {
	if s.now.seen = stampOf(stat); stat.Modified > p.before().UnixNano() { // it has been written to already
		s.now.seen = stamp{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.outcome.Written++
}
