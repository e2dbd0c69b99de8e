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

// Chunks visits the id and the size of each chunk of c, in order. It reads none that is in a pack.
func (s Store) Chunks(ctx context.Context, c Content, visit func(id digest.ID, size int) error) error {
	return s.walk(ctx, c, 0, c.Size, 0, func(c Content, page location, _, _ int64) error {
		if page.inline != nil {
			return visit(digest.Of(page.inline), len(page.inline))
		}
		return s.packedChunks(ctx, c.ID, page, visit)
	})
}

// packedChunks is Chunks for one page that lies in packs. Its last step checks them against the page's id.
func (s Store) packedChunks(ctx context.Context, id digest.ID, page location, visit func(id digest.ID, size int) error) error {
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
	if hashes.id() != id {
		return errMismatch(Content{ID: id})
	}
	return nil
}
