package store

import (
	"context"
	"errors"
	"fmt"
	"io"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
)

const (
	// readWindow is how much of a content is fetched and checked at once.
	readWindow = 2 << 20
	// tightWindow is that when memory is short, and nothing is then fetched ahead.
	tightWindow = 128 << 10
	// readAhead is how many windows are fetched while one is being sent, from a disk
	// and from a cloud.
	readAhead, cloudReadAhead = 3, 8
	// maxNesting bounds lists of lists. A multipart upload of long parts has two.
	maxNesting = 8
	// readAttempts is how often a read that seems to meet damage is tried. A collection
	// may have moved the chunks since the read looked up where they lie.
	readAttempts = 4
)

// walk calls visit for each page of c that has bytes in [from, to), with those
// bounds relative to the page. They may lie outside it.
func (s Store) walk(ctx context.Context, c Content, from, to int64, depth int, visit func(c Content, page location, from, to int64) error) error {
	if max(from, 0) >= min(to, c.Size) {
		return nil
	}
	loc, err := s.location(ctx, keyspace.Manifests, "content", c.ID)
	if err != nil {
		return err
	}
	if loc.size() != c.Size || depth > maxNesting || loc.children != nil && join(loc.children) != c {
		return errMismatch(c)
	}
	if loc.children == nil {
		return visit(c, loc, from, to)
	}
	for _, child := range loc.children {
		if err := s.walk(ctx, child, from, to, depth+1, visit); err != nil {
			return err
		}
		from, to = from-child.Size, to-child.Size
	}
	return nil
}

var errManifest = fault.New(fault.Damaged, "its manifest does not match its id")

func errMismatch(c Content) error {
	return fmt.Errorf("content %s is damaged: %w", c.ID, errManifest)
}

// Parts returns the contents that c was joined from, or nil if it was not.
func (s Store) Parts(ctx context.Context, c Content) ([]Content, error) {
	loc, err := s.location(ctx, keyspace.Manifests, "content", c.ID)
	if err == nil && loc.children != nil && join(loc.children) != c {
		return nil, errMismatch(c)
	}
	return loc.children, err
}

// Read writes length bytes of c, from offset on, to w. It writes only what it
// has checked, so after an error w holds a correct start of them.
func (s Store) Read(ctx context.Context, w io.Writer, c Content, offset, length int64) error {
	if offset < 0 || length < 0 || length > c.Size-offset {
		return fmt.Errorf("store: %d bytes at %d are outside a content of %d", length, offset, c.Size)
	}
	if length == 0 || c.Size > maxKept || ctx.Value(passingKey{}) != nil {
		return s.readStored(ctx, w, c, offset, length)
	}
	data, err := s.readKept(ctx, c)
	if err == nil {
		_, err = w.Write(data[offset:][:length])
	}
	return err
}

// readStored is Read from the database and the bucket. It goes on after what only seemed to be damage.
func (s Store) readStored(ctx context.Context, w io.Writer, c Content, offset, length int64) error {
	out := &counted{Writer: w}
	for failures, first := 1, true; ; failures, first = failures+1, false {
		before := out.n
		err := s.trusting(first).read(ctx, out, c, offset+before, length-before)
		if out.n > before {
			failures = 0
		}
		// The rest of a content cannot show that its manifest is wrong, as the whole did.
		if fault.KindOf(err) != fault.Damaged || errors.Is(err, errManifest) || out.failed || failures == readAttempts {
			return err
		}
	}
}

// counted counts what is written through it.
type counted struct {
	io.Writer
	n      int64
	failed bool
}

func (c *counted) Write(p []byte) (int, error) {
	n, err := c.Writer.Write(p)
	c.n, c.failed = c.n+int64(n), err != nil
	return n, err
}

func (s Store) read(ctx context.Context, w io.Writer, c Content, offset, length int64) error {
	r := s.newReader(ctx, w)
	defer r.close()
	if s.home.address != "" && length > maxSmall {
		r.depth, r.scout = cloudReadAhead, s.startScout(r.background(), c, offset, offset+length)
		defer r.scout.tell(-1)
	}
	if err := s.walk(ctx, c, offset, offset+length, 0, r.plan); err != nil {
		return err
	}
	return r.finish()
}

// ReadAll writes some contents to w, end to end. Those that lie close together take one request. It
// does not say which of them an error is about, and does not try again.
func (s Store) ReadAll(ctx context.Context, w io.Writer, all []Content) error {
	r := s.newReader(ctx, w)
	defer r.close()
	for _, c := range all {
		if err := s.walk(ctx, c, 0, c.Size, 0, r.plan); err != nil {
			return err
		}
	}
	return r.finish()
}

// finish fetches and sends all that is planned.
func (r *reader) finish() error {
	if len(r.ahead) == 0 { // the common small read needs no goroutine
		if err := r.next.fetch(r.ctx, r.s); err != nil {
			return err
		}
		return r.next.send(r.out)
	}
	r.launch()
	for len(r.ahead) > 0 {
		if err := r.sendOldest(); err != nil {
			return err
		}
	}
	return nil
}

// reader turns pages into windows, and keeps a few of them under way.
type reader struct {
	ctx    context.Context
	cancel context.CancelFunc // nil until it has goroutines
	s      Store
	out    io.Writer
	next   *window // being planned
	ahead  []fetching
	depth  int // how many may be
	room   allowance

	scout   *scout // nil unless the bucket is far
	planned int64
}

func (s Store) newReader(ctx context.Context, out io.Writer) *reader {
	return &reader{ctx: ctx, s: s, out: out, next: &window{}, depth: readAhead, room: allowance{budget: s.transfers}}
}

// background returns the context for the reader's goroutines, which ends with the read.
func (r *reader) background() context.Context {
	if r.cancel == nil {
		r.ctx, r.cancel = context.WithCancel(r.ctx)
	}
	return r.ctx
}

func (r *reader) close() {
	if r.room.release(); r.cancel != nil {
		r.cancel()
	}
}

type fetching struct {
	*window
	done chan error
}

func (r *reader) plan(c Content, page location, from, to int64) error {
	if page.inline != nil {
		if smallID(page.inline) != c.ID {
			return errMismatch(c)
		}
		return r.add(piece{data: page.inline}, c.Size, from, to)
	}
	whole := from <= 0 && to >= c.Size
	var hashes chunkList
	for _, e := range page.extents {
		if from >= e.size || to <= 0 {
			from, to = from-e.size, to-e.size
			continue
		}
		p, err := r.s.openPack(r.ctx, e.pack)
		if err != nil {
			return err
		}
		chunks, err := p.chunks(e)
		for i := 0; err == nil && i < len(chunks); i++ {
			size := int64(chunks[i].Size)
			err = r.add(piece{pack: p, chunk: &chunks[i]}, size, from, to)
			if from, to = from-size, to-size; whole {
				hashes.add(chunks[i].ID)
			}
		}
		if err != nil {
			return err
		}
	}
	// The rows and footers have checksums of their own; this catches a manifest
	// that was wrong when it was written, before its last window is sent.
	if whole && hashes.id() != c.ID {
		return errMismatch(c)
	}
	return nil
}

// add plans what lies in [from, to) of a piece of the given size.
func (r *reader) add(p piece, size, from, to int64) error {
	if p.from, p.to = max(from, 0), min(to, size); p.from >= p.to {
		return nil
	}
	if r.next.size >= readWindow || r.next.size >= tightWindow && !r.hasRoom() {
		for r.launch(); len(r.ahead) > r.depth || len(r.ahead) > 0 && !r.hasRoom(); {
			if err := r.sendOldest(); err != nil {
				return err
			}
		}
	}
	r.next.pieces = append(r.next.pieces, p)
	r.next.size += size
	return nil
}

// hasRoom reports whether there is memory for a whole window after those under way. Its buffers may take twice its size.
func (r *reader) hasRoom() bool { return r.room.reach(int64(len(r.ahead)+1) * 2 * readWindow) }

// launch starts to fetch the planned window. If the read ends early the
// goroutine is cancelled, and its buffers are left to the garbage collector.
func (r *reader) launch() {
	if r.planned += r.next.size; r.scout != nil {
		r.scout.tell(r.planned)
	}
	f := fetching{r.next, make(chan error, 1)}
	r.next, r.ahead = &window{}, append(r.ahead, f)
	go func(ctx context.Context) { f.done <- f.fetch(ctx, r.s) }(r.background())
}

func (r *reader) sendOldest() error {
	f := r.ahead[0]
	r.ahead = r.ahead[1:]
	if err := <-f.done; err != nil {
		return err
	}
	return f.send(r.out)
}

// Chunks visits the id and the size of each chunk of c, in order. It reads none that is in a pack.
func (s Store) Chunks(ctx context.Context, c Content, visit func(id digest.ID, size int) error) error {
	return s.walk(ctx, c, 0, c.Size, 0, func(c Content, page location, _, _ int64) error {
		if page.inline != nil {
			return visit(digest.Of(page.inline), len(page.inline))
		}
		var hashes chunkList
		for _, e := range page.extents {
			p, err := s.openPack(ctx, e.pack)
			if err != nil {
				return err
			}
			chunks, err := p.chunks(e)
			for i := 0; err == nil && i < len(chunks); i++ {
				hashes.add(chunks[i].ID)
				err = visit(chunks[i].ID, int(chunks[i].Size))
			}
			if err != nil {
				return err
			}
		}
		if hashes.id() != c.ID {
			return errMismatch(c)
		}
		return nil
	})
}
