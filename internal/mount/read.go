package mount

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/transfer"
	"varve.example/varve/internal/wire"
)

// list returns what a folder has, by the same rules as a working copy: of a file and a folder of one name, the file.
func (s *source) list(folder string) ([]wire.File, error) {
	return s.folders.get(folder, func() (_ []wire.File, bytes int, _ error) {
		all, err := s.Client.Files(s.ctx, s.From.WithPath(folder), "", true)
		var names transfer.NameChecker
		all = slices.DeleteFunc(all, func(f wire.File) bool {
			name := f.Path[len(folder):]
			_, err := names.Check(name)
			if err == nil && len(strings.TrimSuffix(name, "/")) > transfer.MaxName {
				err = fmt.Errorf("its name has more than %d bytes", transfer.MaxName)
			}
			if bytes += 256 + len(f.Path); err != nil {
				s.Failed(fmt.Errorf("%s is left out: %w", f.Path, err))
			}
			return err != nil || name == ""
		})
		return all, bytes, fault.About(err, "read %s", folder)
	})
}

// find returns the file or the folder of a name. The path of a folder ends in a slash.
func (s *source) find(folder, name string) (_ wire.File, found bool, _ error) {
	all, err := s.list(folder)
	for _, path := range []string{folder + name, folder + name + "/"} {
		if i, found := slices.BinarySearchFunc(all, path, func(f wire.File, path string) int { return strings.Compare(f.Path, path) }); found {
			return all[i], true, err
		}
	}
	return wire.File{}, false, err
}

// span is a window of a file.
type span struct {
	offset, size int64
	// chunks is nil for a file that comes whole, and for a plain one, whose chunks would take a reading of all of it.
	chunks []client.Chunk
}

func isWhole(f wire.File) bool { return f.Size <= window && f.MD5 != "" }

// layout returns a file's windows.
func (s *source) layout(f wire.File) ([]span, error) {
	if isWhole(f) {
		return []span{{size: f.Size}}, nil
	}
	return s.layouts.get(f.Path, func() (spans []span, bytes int, _ error) {
		if f.Plain {
			for at := int64(0); at < f.Size; at += window {
				spans = append(spans, span{offset: at, size: min(window, f.Size-at)})
			}
			return spans, 40 * len(spans), nil
		}
		chunks, err := s.Client.Chunks(s.ctx, s.From.WithPath(f.Path), f.Size)
		for first, i := 0, 0; i < len(chunks); i++ {
			if size := chunks[i].End() - chunks[first].Offset; size >= window || i == len(chunks)-1 {
				spans, first = append(spans, span{chunks[first].Offset, size, chunks[first : i+1]}), i+1
			}
		}
		return spans, min(50*len(chunks), chunkMemory/2), err // so that even the largest is kept
	})
}

func (s *source) window(f wire.File, w span) ([]byte, error) {
	return s.windows.get(fmt.Sprint(w.offset, " ", f.Path), func() (data []byte, _ int, err error) {
		switch {
		case isWhole(f):
			data, err = s.whole(f)
		case w.chunks == nil: // nothing could vouch for a cached copy
			data, err = s.Client.GetRange(s.ctx, s.From.WithPath(f.Path), w.offset, w.size)
		default:
			data, err = s.run(f, w)
		}
		return data, len(data), err
	})
}

func (s *source) whole(f wire.File) ([]byte, error) {
	if data, cached := s.Cache.Get(idOf(f), f.Size, func(data []byte) bool { return client.Fits(f, data) }); cached {
		return data, nil
	}
	contents, why, err := s.Client.GetAll(s.ctx, s.From, []wire.File{f})
	if err = cmp.Or(err, why[0]); err != nil {
		return nil, err
	}
	s.Cache.Put(idOf(f), contents[0])
	return contents[0], nil
}

// run takes some chunks from the cache, where a working copy may have put all of their file, or from the server.
func (s *source) run(f wire.File, w span) ([]byte, error) {
	var ids []byte
	for _, chunk := range w.chunks {
		ids = append(ids, chunk.ID[:]...)
	}
	id := digest.Of(ids)
	fits := func(data []byte) bool { return client.AllFit(w.chunks, data) }
	data, cached := s.Cache.Get(id, w.size, fits)
	if all := s.Cache.Open(idOf(f), f.Size); all != nil {
		if !cached {
			data = make([]byte, w.size)
			_, err := all.ReadAt(data, w.offset)
			cached = err == nil && fits(data)
		}
		_ = all.Close() // it was only read
	}
	if cached {
		return data, nil
	}
	data, err := s.Client.GetChunks(s.ctx, s.From.WithPath(f.Path), w.chunks)
	if err == nil {
		s.Cache.Put(id, data)
	}
	return data, err
}

// read fills to, but for the end of the file. With goesOn, it expects the reader to.
func (s *source) read(f wire.File, to []byte, offset int64, goesOn bool) (n int, _ error) {
	if offset >= f.Size {
		return 0, nil
	}
	spans, err := s.layout(f)
	if err != nil {
		return 0, fault.About(err, "read %s", f.Path)
	}
	for i := sort.Search(len(spans), func(i int) bool { return spans[i].offset+spans[i].size > offset }); i < len(spans) && n < len(to); i++ {
		from := offset + int64(n) - spans[i].offset
		if goesOn && from == 0 {
			for _, next := range spans[i+1 : min(i+1+readAhead, len(spans))] {
				s.ahead.Go(func() { _, _ = s.window(f, next) }) // the reader who needs it tries again
			}
		}
		data, err := s.window(f, spans[i])
		if err != nil {
			return 0, fault.About(err, "read %s", f.Path)
		}
		n += copy(to[n:], data[from:])
	}
	return n, nil
}
