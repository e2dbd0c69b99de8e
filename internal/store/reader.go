package store

import (
	"context"
	"io"
)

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
