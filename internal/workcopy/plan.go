package workcopy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/osfile"
)

// step is what is to become of one path.
type step struct {
	path string
	// old is nil if the copy has no file of the commit's there, and now if it is to have none.
	old, now *entry
	// present means that a file or a link is there, which may be replaced as long as it has this stat.
	present bool
	stat    osfile.Stat
	// arrived means that it is as it should be already.
	arrived bool
}

// passage is the way of a copy from one commit to another.
type passage struct {
	*Copy
	from client.URI // the folder that the files are read from
	way  Way

	entries []entry // of the new index
	steps   []*step

	mu      sync.Mutex
	outcome Outcome
	inWay   []string
	doomed  []string               // files where folders are to be, and the reverse
	folders map[string]fs.FileMode // the type of what has a folder's path, or fs.ModeTemporary for nothing
}

func (c *Copy) newPassage(way Way) *passage {
	return &passage{Copy: c, way: way, folders: map[string]fs.FileMode{}}
}

// list works out the new entries. It asks only for the differences if it can.
func (p *passage) list(ctx context.Context, to Pin) error {
	was, since := &p.index, ""
	same := was.pin.SamePart(to)
	if same && to.Sample == "" {
		since = was.pin.Commit
	}
	files, err := p.Client.Files(ctx, p.from, since, false)
	if since != "" && fault.KindOf(err) == fault.NotFound { // it has been collected
		since = ""
		files, err = p.Client.Files(ctx, p.from, "", false)
	}
	var kept []entry
	if since != "" {
		kept = was.entries
	}
	p.entries = make([]entry, 0, len(kept)+len(files))
	for _, f := range files {
		e := entryOf(f, to.Path)
		n, replaces := slices.BinarySearchFunc(kept, e.path, byPath)
		if p.entries, kept = append(p.entries, kept[:n]...), kept[n:]; replaces {
			kept = kept[1:]
		}
		// A file that was committed from here stays, whatever the patterns.
		if !f.Removed && e.path != "" && (to.includes(e.path) || same && was.find(e.path) != nil) {
			p.entries = append(p.entries, e)
		}
	}
	if p.entries = append(p.entries, kept...); err != nil || !same || to.Sample == "" || p.way == Force {
		return err
	}
	return p.keepMade(ctx, to)
}

// keepMade adds to a sample's entries those that commands have made here, for as long as the whole has them so.
func (p *passage) keepMade(ctx context.Context, to Pin) error {
	next, made := index{entries: p.entries}, map[string]entry{}
	for _, e := range p.index.entries {
		if e.made && next.find(e.path) == nil {
			made[e.path] = e
		}
	}
	if len(made) == 0 {
		return nil
	}
	changed, err := p.Client.Files(ctx, to.URI().At(to.Commit), p.index.pin.Commit, false)
	if fault.KindOf(err) == fault.NotFound { // it has been collected
		return nil
	}
	for _, f := range changed {
		if now, was := entryOf(f, to.Path), made[strings.TrimPrefix(f.Path, to.Path)]; f.Removed || !was.sameAs(&now) {
			delete(made, now.path)
		}
	}
	p.entries = slices.AppendSeq(p.entries, maps.Values(made))
	slices.SortFunc(p.entries, func(a, b entry) int { return strings.Compare(a.path, b.path) })
	return err
}

func (p *passage) skip(e *entry, why error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	e.skipped, p.outcome.Skipped = true, append(p.outcome.Skipped, Skipped{e.path, why.Error()})
}

// compare finds the paths at which the entries differ. dirty has others that are to be looked at.
func (p *passage) compare(dirty map[string]bool) {
	names, old := &namer{traits: p.index.traits, taken: map[string]string{}}, p.index.entries
	drop := func(n int) {
		for i := range old[:n] {
			if !old[i].skipped {
				p.steps = append(p.steps, &step{path: old[i].path, old: &old[i]})
			}
		}
		old = old[n:]
	}
	for i := range p.entries {
		now, n := &p.entries[i], 0
		for n < len(old) && old[n].path < now.path {
			n++
		}
		drop(n)
		if err := names.check(now); err != nil {
			p.skip(now, err)
			continue
		}
		var was *entry
		if now.skipped = false; len(old) > 0 && old[0].path == now.path && !old[0].skipped {
			was, old = &old[0], old[1:]
		}
		if was != nil && was.sameAs(now) && !dirty[now.path] {
			now.mark, now.seen = was.mark, was.seen
		} else {
			p.steps = append(p.steps, &step{path: now.path, old: was, now: now})
		}
	}
	drop(len(old))
}

// inspect looks at what is at each of those paths, and returns an *InTheWay if any of it is the user's work.
func (p *passage) inspect(ctx context.Context) error {
	leaving := map[string]bool{}
	for _, s := range p.steps {
		if s.now == nil {
			leaving[p.index.fold(s.path)] = true
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for some := range slices.Chunk(p.steps, 16) {
		group.Go(func() error {
			for _, s := range some {
				way, err := p.look(ctx, s, func(path string) bool { return leaving[p.index.fold(path)] })
				if err = cmp.Or(err, ctx.Err()); err != nil {
					return err
				} else if way != "" {
					p.meet(s, way)
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil || p.inWay == nil {
		return err
	}
	slices.Sort(p.inWay)
	return &InTheWay{slices.Compact(p.inWay)}
}

// meet deals with work that is in a step's way.
func (p *passage) meet(s *step, work string) {
	isOwn := s.present && s.stat.Mode.IsRegular()
	if p.way == Keep && !isOwn && s.now != nil {
		p.skip(s.now, fmt.Errorf("your %s is in its way", work))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.way == Refuse:
		p.inWay = append(p.inWay, work)
	case p.way == Keep:
		if s.arrived, p.outcome.Kept = true, append(p.outcome.Kept, work); s.now != nil {
			s.now.mark, s.now.seen = fingerprint{}, stamp{}
		}
	case !s.present && len(work) < len(s.path):
		p.doomed = append(p.doomed, work)
	case !s.present:
		p.doomed = append(p.doomed, s.path)
	}
}

// above returns the first folder above a path that is not one, and what it is instead.
func (p *passage) above(at string) (folder string, kind fs.FileMode, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for end := range len(at) {
		if at[end] != '/' {
			continue
		}
		kind, known := p.folders[at[:end]]
		if !known {
			s, err := p.stat(at[:end])
			if kind = s.Mode.Type(); errors.Is(err, fs.ErrNotExist) {
				kind = fs.ModeTemporary
			} else if err != nil {
				return "", 0, err
			}
			p.folders[at[:end]] = kind
		}
		if !kind.IsDir() {
			return at[:end], kind, nil
		}
	}
	return "", fs.ModeDir, nil
}

// look fills a step in, and returns the path of any work that is in its way.
func (p *passage) look(ctx context.Context, s *step, leaves func(string) bool) (inWay string, _ error) {
	switch folder, kind, err := p.above(s.path); {
	case err != nil || kind == fs.ModeTemporary:
		return "", err
	case kind.IsRegular() && s.now != nil && !leaves(folder):
		return folder, nil
	case kind.IsRegular() || kind.IsDir() && strings.HasSuffix(s.path, "/"):
		return "", nil
	case !kind.IsDir():
		if s.arrived = true; s.now != nil {
			p.skip(s.now, fmt.Errorf("its path passes through %s, which is a link", folder))
		}
		return "", nil
	}
	stat, err := p.stat(s.path)
	if errors.Is(err, fs.ErrNotExist) && s.old != nil && s.now != nil && p.way != Force {
		p.mu.Lock()
		p.outcome.Restored = append(p.outcome.Restored, s.path)
		p.mu.Unlock()
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), err == nil && stat.Mode.IsDir() && s.now == nil:
		return "", nil
	case err != nil:
		return "", err
	case stat.Mode.IsDir():
		return p.firstIn(s.path, leaves)
	case s.old == nil && leaves(s.path): // under a name that differs only in case
		return "", nil
	}
	s.present, s.stat = true, stat
	free := p.isOwnGitIgnore(s.path, stat)
	if stat.Mode.IsRegular() && s.old != nil && !free {
		free, err = p.isUnchanged(ctx, s.old, stat)
	}
	if stat.Mode.IsRegular() && s.now != nil && !free && err == nil {
		s.arrived, err = p.hasArrived(ctx, s)
	}
	if free || s.arrived {
		return "", err
	}
	return s.path, err
}

// firstIn returns a file in a folder that is not about to leave it, or nothing.
func (p *passage) firstIn(folder string, leaves func(string) bool) (stays string, _ error) {
	err := fs.WalkDir(p.root.FS(), folder, func(at string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() && !leaves(at) {
			stays = path.Clean(at)
			return fs.SkipAll
		}
		return err
	})
	return stays, err
}

// hasArrived reports whether a file that the index does not vouch for is just what is to be there.
func (p *passage) hasArrived(ctx context.Context, s *step) (same bool, err error) {
	if !p.mayBe(s.now, s.stat) {
		return false, nil
	}
	var chunks []client.Chunk
	if !s.now.hasMD5() {
		if chunks, err = p.Client.Chunks(ctx, p.uriOf(s.now), s.now.size); err != nil {
			return false, err
		}
	}
	mark, err := p.read(ctx, s.path, func(r io.Reader) error {
		if s.now.hasMD5() {
			sum := md5.New()
			_, err := io.Copy(sum, r)
			same = bytes.Equal(sum.Sum(nil), s.now.md5[:])
			return err
		}
		var data bytes.Buffer
		for _, chunk := range chunks {
			data.Reset()
			if _, err := io.CopyN(&data, r, chunk.Size); err != nil || digest.Of(data.Bytes()) != chunk.ID {
				return err
			}
		}
		same = true
		return nil
	})
	s.now.mark, s.now.seen = mark, p.trust(s.stat)
	return same && err == nil, err
}

func (p *passage) uriOf(e *entry) client.URI { return p.from.WithPath(p.from.Path + e.path) }
