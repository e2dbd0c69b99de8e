package store

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/pack"
)

// maxGap is the most unwanted bytes that are read to join two requests.
const maxGap = 256 << 10

const maxSend = 256 << 10

// piece is the stretch [from, to) of a chunk.
type piece struct {
	pack     *openPack // nil if data came with the manifest
	chunk    *pack.Chunk
	data     []byte // the whole chunk, once fetched and checked
	from, to int64
}

// window is consecutive pieces of a content, fetched together.
type window struct {
	pieces  []piece
	size    int64
	buffers [][]byte
}

func (w *window) buffer(n int) []byte {
	buf := getBuffer(n)
	w.buffers = append(w.buffers, buf)
	return buf
}

// fetch reads and checks the pieces, with one request for all that lie close
// together in a pack, in whatever order the content uses them.
func (w *window) fetch(ctx context.Context, s Store) error {
	wanted := make([]*piece, 0, len(w.pieces))
	for i := range w.pieces {
		if w.pieces[i].pack != nil {
			wanted = append(wanted, &w.pieces[i])
		}
	}
	slices.SortFunc(wanted, func(a, b *piece) int {
		return cmp.Or(bytes.Compare(a.pack.row.object[:], b.pack.row.object[:]), cmp.Compare(a.chunk.Offset, b.chunk.Offset))
	})
	var runs []func() error
	for len(wanted) > 0 {
		first, end, n := wanted[0], int64(0), 0
		for _, p := range wanted {
			if n > 0 && (p.pack.row.object != first.pack.row.object || p.chunk.Offset > end+maxGap ||
				p.chunk.Offset-first.chunk.Offset > 2*readWindow-pack.MaxChunkSize) {
				break
			}
			end, n = p.chunk.Offset+int64(p.chunk.Stored), n+1
		}
		runs, wanted = append(runs, w.planRun(ctx, s, wanted[:n], end)), wanted[n:]
	}
	if len(runs) == 1 {
		return runs[0]()
	}
	var all errgroup.Group
	all.SetLimit(runsInWindow)
	for _, fetch := range runs {
		all.Go(fetch)
	}
	return all.Wait()
}

// planRun takes the buffers for pieces that one request can read, and returns the
// function that fetches them.
func (w *window) planRun(ctx context.Context, s Store, run []*piece, end int64) func() error {
	start := run[0].chunk.Offset
	buf, rooms := w.buffer(int(end-start)), make([][]byte, len(run))
	repeats := func(i int) bool { return i > 0 && run[i].chunk == run[i-1].chunk }
	for i, p := range run {
		if p.chunk.Compressed() && !repeats(i) {
			rooms[i] = w.buffer(int(p.chunk.Size))
		}
	}
	return func() error {
		return s.readPack(ctx, run[0].pack, buf, start, func() (err error) {
			for i := 0; i < len(run) && err == nil; i++ {
				if p := run[i]; repeats(i) {
					p.data = run[i-1].data
				} else {
					p.data, err = p.chunk.DecodeQuickly(buf[p.chunk.Offset-start:][:p.chunk.Stored], rooms[i])
				}
			}
			return err
		})
	}
}

// send writes the fetched pieces and gives back the buffers.
func (w *window) send(out io.Writer) error {
	for rest := w.pieces; len(rest) > 0; {
		data, n := rest[0].data[rest[0].from:rest[0].to], 1
		// Pieces that lie end to end in a buffer take one write, but not so long a one that a slow client seems to have stalled.
		for ; n < len(rest) && len(data) < min(cap(data), maxSend) && &data[:len(data)+1][len(data)] == &rest[n].data[rest[n].from]; n++ {
			data = data[:int64(len(data))+rest[n].to-rest[n].from]
		}
		if _, err := out.Write(data); err != nil {
			return err
		}
		rest = rest[n:]
	}
	for _, buf := range w.buffers {
		putBuffer(buf)
	}
	return nil
}
