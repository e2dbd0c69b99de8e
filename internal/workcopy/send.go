package workcopy

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
)

// deletesAtOnce is how many one draft has.
const deletesAtOnce = 20_000

// sender turns changes into drafts. It notes each in a file, by the hash of what it asks for, so that
// an interrupted commit sends none again.
type sender struct {
	*Copy
	base  Pin
	whole bool
	from  func() (client.URI, error) // the folder that has the files as the index does
	likes map[int64]*entry           // large files by their sizes, as a new one may be a copy of one

	mu     sync.Mutex
	log    *os.File
	known  map[string]string
	drafts []string // that make up the change
	sent   []entry
}

// send returns the draft of all changes, and the entries of the files in it. With whole, they are
// to the base itself, and replace what the copy has left out.
func (c *Copy) send(ctx context.Context, changes []Change, whole bool) (id string, sent []entry, err error) {
	if err := cmp.Or(c.why, c.Unsettled()); err != nil {
		return "", nil, err
	}
	s := &sender{Copy: c, base: c.index.pin, whole: whole, likes: map[int64]*entry{}, known: map[string]string{}}
	s.from = sync.OnceValues(func() (client.URI, error) { return c.source(ctx, c.index.pin) })
	if whole {
		s.base.Include, s.base.Sample = nil, ""
	}
	if err := s.openLog(); err != nil {
		return "", nil, err
	}
	defer s.log.Close() //nolint:errcheck // it only spares work
	for i := range c.index.entries {
		if e := &c.index.entries[i]; e.size > wire.MaxBatched && !e.skipped {
			s.likes[e.size] = e
		}
	}
	var puts []Change
	var deletes []string
	for _, change := range changes {
		switch {
		case !utf8.ValidString(change.Path):
			return "", nil, fmt.Errorf("the name %q is not UTF-8; rename it, or list it in %s", change.Path, IgnoreFile)
		case change.Type == client.Removed:
			deletes = append(deletes, s.base.Path+change.Path)
		default:
			puts = append(puts, change)
			c.Progress.Found(change.Size)
		}
	}
	err = inBatches(ctx, puts, func(change Change) (int64, bool) { return change.Size, isSmall(change.Size, change.old != nil) }, s.sendSmall, s.sendLarge)
	for some := range slices.Chunk(deletes, deletesAtOnce) {
		if err == nil {
			err = s.add(ctx, wire.Draft{Deletes: some}, nil)
		}
	}
	if err != nil {
		return "", nil, err
	}
	if len(s.drafts) == 1 && s.base.Sample == "" {
		return s.drafts[0], s.sent, nil
	}
	slices.Sort(s.drafts) // so that the same changes ask for the same
	id, err = s.draft(ctx, wire.Draft{Joins: s.drafts, Sample: s.base.sampling()}, nil)
	return id, s.sent, err
}

func (s *sender) openLog() (err error) {
	if s.log, err = s.root.OpenFile(draftsFile, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666); err != nil {
		return err
	}
	text, _ := io.ReadAll(s.log) // it only spares work
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) == 2 && len(fields[1]) == 2*digest.Size {
			s.known[fields[0]] = fields[1]
		}
	}
	return nil
}

// draft returns one that the server has. Each put must have an MD5.
func (s *sender) draft(ctx context.Context, d wire.Draft, parts [][]byte) (id string, err error) {
	d.Base = s.base.Commit
	asked, _ := json.Marshal(d) // it has only strings and numbers
	key := digest.Of(asked).String()
	if id = s.known[key]; id != "" {
		if _, err := s.Client.Resolve(ctx, s.base.URI().At(id)); fault.KindOf(err) != fault.NotFound { // or else it has been collected
			return id, err
		}
	}
	if id, err = s.Client.Draft(ctx, s.base.URI(), d, parts); err != nil {
		return "", err
	}
	for _, part := range parts {
		s.moved.Add(int64(len(part)))
	}
	_, _ = fmt.Fprintf(s.log, "\n%s %s\n", key, id) // it only spares work
	return id, nil
}

// add makes a draft part of the change.
func (s *sender) add(ctx context.Context, d wire.Draft, parts [][]byte, sent ...entry) error {
	id, err := s.draft(ctx, d, parts)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drafts, s.sent = append(s.drafts, id), append(s.sent, sent...)
	for range sent {
		s.Progress.Done()
	}
	return err
}

// describe returns a changed file's entry, and the request to put it.
func (s *sender) describe(change Change, sum [md5.Size]byte, mark fingerprint) (entry, wire.DraftPut) {
	e := entry{path: change.Path, size: change.Size, md5: sum, executable: s.isExecutable(change.stat, change.old), mark: mark, seen: s.trust(change.stat)}
	return e, wire.DraftPut{Path: s.base.Path + e.path, Executable: e.executable, New: change.old == nil && !s.whole, Alone: s.mayClash(e.path), MD5: base64.StdEncoding.EncodeToString(sum[:])}
}

// mayClash reports whether only the server can tell if a file has the path of a folder, or lies under another file.
func (s *sender) mayClash(at string) bool {
	if len(s.base.Include) == 0 && s.base.Sample == "" || s.index.find(at) != nil || s.index.hasUnder(at+"/") {
		return false
	}
	for at = path.Dir(at); at != "." && s.index.find(at) == nil; {
		at = path.Dir(at)
	}
	return at == "."
}

// mustBeStill refuses a file that was written to while it was read, of which there might be half.
func (s *sender) mustBeStill(change Change, err error) error {
	if now, gone := s.stat(change.Path); gone != nil || now != change.stat {
		return fmt.Errorf("%s changed while it was read; commit again once nothing writes to it", change.Path)
	}
	return err
}

func (s *sender) sendSmall(ctx context.Context, changes []Change) error {
	d, sent, parts, total := wire.Draft{Puts: make([]wire.DraftPut, len(changes))}, make([]entry, len(changes)), make([][]byte, len(changes)), int64(0)
	for i, change := range changes {
		parts[i], total = make([]byte, change.Size), total+change.Size
		mark, err := s.read(ctx, change.Path, func(r io.Reader) error { _, err := io.ReadFull(r, parts[i]); return err })
		if err = s.mustBeStill(change, err); err != nil {
			return err
		}
		sent[i], d.Puts[i] = s.describe(change, md5.Sum(parts[i]), mark)
	}
	defer s.Progress.Advanced(total)
	return s.add(ctx, d, parts, sent...)
}
