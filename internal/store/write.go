package store

import (
	"context"
	"crypto/md5"
	"errors"
	"io"
	"slices"
	"sync"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/chunker"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
)

const (
	// MaxContent is the largest content, as on S3.
	MaxContent = 5 << 40
	// maxSmall is the largest content that is one chunk whatever its bytes, and
	// that travels through the database. It is part of the stored format.
	maxSmall = 64 << 10
	// pageChunks is how many chunks a manifest lists. A longer stream is a list
	// of such pages. It is part of the stored format.
	pageChunks = 4096
	// writeWindow is how much of a stream is looked at before any of it is
	// written, so that a match found late in it serves its start too.
	writeWindow = 4 << 20
	// minBulk is how much of a stream is left to the system's cache. It covers the usual part of a multipart upload.
	minBulk = 8 << 20
	// tightWrite is that when memory is short. It has room for a whole chunk after the rest of the last window.
	tightWrite = 2 * chunker.Max
)

var errTooLarge = fault.New(fault.TooLarge, "a file may have 5 TiB at most")

// Hint points at data that a new content probably shares chunks with.
type Hint struct {
	Content       // usually the path's previous version
	Offset  int64 // where in it the new content starts
}

// Written describes a content that was added to a draft.
type Written struct {
	Content
	MD5 [md5.Size]byte
}

// Write adds all of r as a content. hint, which may be nil, is called only if
// the content is large enough to be cut. An error from it or from r is returned
// as it is.
func (d *Draft) Write(ctx context.Context, r io.Reader, hint func() (Hint, error)) (Written, error) {
	buf := getBuffer(maxSmall + 1)
	defer putBuffer(buf)
	n, err := fill(r, buf)
	if err != nil {
		return Written{}, err
	}
	if n <= maxSmall {
		data := buf[:n]
		w := Written{Content{smallID(data), int64(n)}, md5.Sum(data)}
		if n == 0 {
			return w, nil // nobody ever looks for the manifest of nothing
		}
		return w, d.add(ctx, pendingRow{keyspace.Manifests, w.ID, location{inline: slices.Clone(data)}})
	}
	s := &stream{matcher: matcher{d: d}}
	if hint != nil {
		if s.hint, err = hint(); err != nil {
			return Written{}, err
		}
	}
	return s.write(ctx, buf, r)
}

// fill reads until buf is full or r ends. Unlike io.ReadFull it tells the end
// of r from r's own io.ErrUnexpectedEOF, by which a body is cut short.
func fill(r io.Reader, buf []byte) (n int, err error) {
	for n < len(buf) && err == nil {
		var got int
		got, err = r.Read(buf[n:])
		n += got
	}
	if err == io.EOF { // only the bare value is a clean end
		err = nil
	}
	return n, err
}

// stream writes one content that is cut into chunks.
type stream struct {
	matcher
	isRoomy bool // it has its share of the memory for transfers
	size    int64
	pages   []Content
	hashes  chunkList // of the open page
	extents []extent  // of the open page
}

// write consumes head and then r, a window at a time.
func (s *stream) write(ctx context.Context, head []byte, r io.Reader) (Written, error) {
	size, room := tightWrite, allowance{budget: s.d.s.transfers}
	defer room.release()
	if s.isRoomy = room.reach(3 * writeWindow); s.isRoomy { // the rest is to confirm matches, or to write
		size = writeWindow
	}
	buf := getBuffer(size)
	defer putBuffer(buf)
	sum := newAsyncMD5()
	defer sum.stop()
	n := copy(buf, head)
	sum.add(buf[:n])
	for last := false; !last; {
		for !last && n < len(buf) {
			piece := buf[n:min(n+chunker.Max, len(buf))]
			got, err := fill(r, piece)
			if err != nil {
				return Written{}, err
			}
			sum.add(piece[:got])
			n, last = n+got, got < len(piece)
		}
		used, err := s.window(ctx, buf[:n], last)
		if err != nil {
			return Written{}, err
		}
		sum.wait()
		n = copy(buf, buf[used:n])
	}
	if err := s.endPage(ctx); err != nil {
		return Written{}, err
	}
	if len(s.pages) == 1 {
		return Written{s.pages[0], sum.result()}, nil
	}
	c := join(s.pages)
	return Written{c, sum.result()}, s.d.add(ctx, pendingRow{keyspace.Manifests, c.ID, location{children: s.pages}})
}

// chunk is a piece of a window.
type chunk struct {
	data    []byte
	id      digest.ID
	sampled bool
	// in is the stored pack that holds it at ordinal, if one is to be used.
	in      *openPack
	ordinal int
}

// window stores the whole chunks in data, and returns how many bytes they take.
func (s *stream) window(ctx context.Context, data []byte, last bool) (int, error) {
	if s.size+int64(len(data)) > MaxContent {
		return 0, errTooLarge
	}
	chunks, used := s.cut(data, last)
	for i := range chunks {
		// A short file may have no sample. Its first and last chunks of full size stand for it, as an edit seldom changes both.
		chunks[i].sampled = isSample(chunks[i].id) || s.size == 0 && (i == 1 || last && i == len(chunks)-2)
	}
	if err := errors.Join(s.d.keepLease(ctx), s.match(ctx, chunks, s.size, last)); err != nil {
		return 0, err
	}
	for i := range chunks {
		if err := s.put(ctx, &chunks[i]); err != nil {
			return 0, err
		}
	}
	s.size += int64(used)
	return used, nil
}

// cut returns the whole chunks in data with their ids, and how many bytes they take. Another goroutine hashes while it cuts.
func (s *stream) cut(data []byte, last bool) (chunks []chunk, used int) {
	chunks = make([]chunk, 0, len(data)/chunker.Min+2) // which is enough, so they never move
	unhashed := make(chan *chunk, cap(chunks))
	hash := func() {
		for c := range unhashed {
			c.id = digest.Of(c.data)
		}
	}
	var helper sync.WaitGroup
	helper.Go(hash)
	for rest := data; len(rest) >= chunker.Max || last && len(rest) > 0; rest = data[used:] {
		cut := chunker.Cut
		if s.size == 0 && used == 0 {
			cut = chunker.CutFirst
		}
		chunks = append(chunks, chunk{data: rest[:cut(rest)]})
		used += len(chunks[len(chunks)-1].data)
		unhashed <- &chunks[len(chunks)-1]
	}
	close(unhashed)
	hash()
	helper.Wait()
	return chunks, used
}

// put adds a chunk to the open page, and writes it unless it was matched.
func (s *stream) put(ctx context.Context, c *chunk) (err error) {
	var e extent
	if c.in != nil {
		e = extent{c.in.id, c.ordinal, 1, int64(len(c.data))}
	} else if e, err = s.writeChunk(ctx, c); err != nil {
		return err
	}
	if n := len(s.extents) - 1; n >= 0 && s.extents[n].pack == e.pack && s.extents[n].first+s.extents[n].count == e.first {
		s.extents[n].count++
		s.extents[n].size += e.size
	} else {
		s.extents = append(s.extents, e)
	}
	if s.hashes.add(c.id); s.hashes.len() == pageChunks {
		return s.endPage(ctx)
	}
	return nil
}

func (s *stream) writeChunk(ctx context.Context, c *chunk) (extent, error) {
	d, before := s.d, s.d.open
	e, err := d.putChunk(ctx, c.id, c.data, true)
	if err != nil {
		return extent{}, err
	}
	if w, is := d.open.object.(bucket.BulkWriter); is && s.isRoomy && s.size >= minBulk {
		w.ExpectBulk()
	}
	if before != nil && before != d.open {
		s.consider(&openPack{before.id, d.packs[before.id].row, before.Index()})
	}
	if held := d.packs[e.pack]; c.sampled {
		held.samples, d.size = append(held.samples, d.s.sampleKey(c.id)), d.size+rowOverhead
	}
	return e, nil
}

func (s *stream) endPage(ctx context.Context) error {
	if s.extents == nil {
		return nil
	}
	row := pendingRow{keyspace.Manifests, s.hashes.id(), location{extents: s.extents}}
	s.pages = append(s.pages, Content{row.id, row.size()})
	s.hashes, s.extents = s.hashes[:0], nil
	return s.d.add(ctx, row)
}
