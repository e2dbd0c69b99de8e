package store

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"

	"varve.example/varve/internal/pack"
)

// maxGap is the most unwanted bytes that are read to join two requests.
const maxGap = 256 << 10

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
	for len(wanted) > 0 {
		first, end, n := wanted[0], int64(0), 0
		for _, p := range wanted {
			if n > 0 && (p.pack.row.object != first.pack.row.object || p.chunk.Offset > end+maxGap ||
				p.chunk.Offset-first.chunk.Offset > 2*readWindow-pack.MaxChunkSize) {
				break
			}
			end, n = p.chunk.Offset+int64(p.chunk.Stored), n+1
		}
		if err := w.fetchRun(ctx, s, wanted[:n], end); err != nil {
			return err
		}
		wanted = wanted[n:]
	}
	return nil
}

func (w *window) fetchRun(ctx context.Context, s Store, run []*piece, end int64) (err error) {
	start := run[0].chunk.Offset
	buf := w.buffer(int(end - start))
	if err := s.readPack(ctx, run[0].pack, buf, start); err != nil {
		return err
	}
	for i, p := range run {
		if i > 0 && p.chunk == run[i-1].chunk {
			p.data = run[i-1].data
			continue
		}
		var room []byte
		if p.chunk.Compressed() {
			room = w.buffer(int(p.chunk.Size))
		}
		if p.data, err = s.decode(ctx, p.pack, p.chunk, buf[p.chunk.Offset-start:][:p.chunk.Stored], room); err != nil {
			return err
		}
	}
	return nil
}

// send writes the fetched pieces and gives back the buffers.
func (w *window) send(out io.Writer) error {
	for _, p := range w.pieces {
		if _, err := out.Write(p.data[p.from:p.to]); err != nil {
			return err
		}
	}
	for _, buf := range w.buffers {
		putBuffer(buf)
	}
	return nil
}
