package workcopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/chunker"
	"varve.example/varve/internal/client"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/osfile"
	"varve.example/varve/internal/wire"
)

const (
	// maxBatchedAgain is the largest file that travels with others although its last version is at the other end.
	maxBatchedAgain = 256 << 10
	// batchBytes and batchFiles end a batch.
	batchBytes, batchFiles = 4 << 20, 1000
	// atOnce is how many batches or large files travel at once, and runsAtOnce how many stretches of one of those.
	atOnce, runsAtOnce = 4, 3
)

func isSmall(size int64, again bool) bool {
	return size <= maxBatchedAgain || !again && size <= wire.MaxBatched
}

// inBatches has groups of the small items handled side by side, and each of the others.
func inBatches[T any](ctx context.Context, items []T, measure func(T) (size int64, small bool), batch func(context.Context, []T) error, single func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	var open []T
	var sum int64
	for i, item := range items {
		if size, small := measure(item); small {
			open, sum = append(open, item), sum+size
		} else {
			group.Go(func() error { return single(ctx, item) })
		}
		if full := open; len(open) == batchFiles || sum >= batchBytes || i == len(items)-1 && open != nil {
			open, sum = nil, 0
			group.Go(func() error { return batch(ctx, full) })
		}
		if err := ctx.Err(); err != nil {
			return cmp.Or(group.Wait(), err)
		}
	}
	return group.Wait()
}

func (p *passage) fetch(ctx context.Context, steps []*step) error {
	for _, s := range steps {
		p.Progress.Found(s.now.size)
	}
	return inBatches(ctx, steps, func(s *step) (int64, bool) {
		return s.now.size, s.now.size == 0 || s.now.hasMD5() && isSmall(s.now.size, s.present)
	}, p.fetchSmall, func(ctx context.Context, s *step) error { return p.settle(s, p.fetchLarge(ctx, s)) })
}

// settle ends a step. If the server will not give this one file, the copy goes without, and without its older version.
func (p *passage) settle(s *step, err error) error {
	p.Progress.Done()
	if _, refused := errors.AsType[*client.Refusal](err); refused && slices.Contains([]fault.Kind{fault.Denied, fault.Gone, fault.Damaged}, fault.KindOf(err)) {
		p.skip(s.now, err)
		return p.remove(s)
	}
	return err
}

// tempOf is the same each time, so that a large file goes on from where it was.
func tempOf(e *entry) string {
	return fmt.Sprintf("%s/%x", tempFolder, xxh3.HashString128(e.path+e.id.String()+e.mode().String()).Bytes())
}

// mode is that of the file, before the umask.
func (e *entry) mode() fs.FileMode {
	if e.executable {
		return 0o777
	}
	return 0o666
}

func (p *passage) fetchSmall(ctx context.Context, steps []*step) error {
	var lacking []*step
	var files []wire.File
	cache, w := p.Cache.NewReader(), &writer{passage: p}
	defer cache.Close()
	defer w.close()
	for _, s := range steps {
		f := s.now.file(p.from.Path)
		if data, cached := cache.Get(s.now.id, f.Size, func(data []byte) bool { return client.Fits(f, data) }); f.Size > 0 && !cached {
			lacking, files = append(lacking, s), append(files, f)
		} else if err := cmp.Or(p.settle(s, w.write(s, data)), ctx.Err()); err != nil {
			return err
		}
	}
	if lacking == nil {
		return nil
	}
	contents, why, err := p.Client.GetAll(ctx, p.from, files)
	ids := make([]digest.ID, len(lacking))
	for i := 0; i < len(lacking) && err == nil; i++ {
		s := lacking[i]
		if ids[i], err = s.now.id, why[i]; err == nil {
			p.moved.Add(s.now.size)
			err = w.write(s, contents[i])
		} else {
			contents[i] = nil
		}
		err = cmp.Or(p.settle(s, err), ctx.Err())
	}
	if err == nil {
		p.Cache.PutAll(ids, contents)
	}
	return err
}

// writer writes small files, most of which lie in the folder of the one before.
type writer struct {
	*passage
	at     string
	parent *os.File
}

func (w *writer) close() { _ = w.parent.Close() } // nothing was written to it, and nil is no harm

func (w *writer) write(s *step, data []byte) (err error) {
	folder, name := path.Split(s.path)
	if folder = cmp.Or(folder, "."); folder != w.at {
		w.close()
		if err = w.makeFolder(path.Clean(folder)); err == nil {
			w.parent, err = w.root.Open(folder)
		}
	}
	if w.at = folder; err != nil || name == "" {
		return err
	}
	w.Progress.Advanced(s.now.size)
	if s.now.mark = xxh3.Hash128(data).Bytes(); !s.present {
		if stat, done := osfile.Conjure(w.parent, name, data, s.now.mode(), w.before()); done {
			w.placed(s, stat)
			return nil
		}
	}
	temp := tempOf(s.now)
	if err := w.root.WriteFile(temp, data, s.now.mode()); err != nil {
		return err
	}
	return w.place(s, temp)
}

// assembly is a large file that is put together from chunks: those of an earlier try or of the
// cache, those that the version in the folder has, and last those of the server.
type assembly struct {
	*passage
	*step
	to      *os.File
	missing []client.Chunk
}

func (p *passage) fetchLarge(ctx context.Context, s *step) (err error) {
	a := &assembly{passage: p, step: s}
	if a.missing, err = p.Client.Chunks(ctx, p.uriOf(s.now), s.now.size); err != nil {
		return err
	}
	temp := tempOf(s.now)
	if a.to, err = p.root.OpenFile(temp, os.O_RDWR|os.O_CREATE, s.now.mode()); err != nil {
		return err
	}
	if err := errors.Join(a.fill(ctx), a.to.Close()); err != nil {
		return err
	}
	if s.now.mark, err = p.read(ctx, temp, drain); err != nil {
		return err
	}
	return p.place(s, temp)
}

func (a *assembly) fill(ctx context.Context) error {
	cached := a.Cache.Open(a.now.id, a.now.size)
	if cached != nil {
		if err := cmp.Or(a.to.Truncate(0), osfile.Copy(a.to, cached), cached.Close()); err != nil {
			return err
		}
	}
	buf := make([]byte, wire.MaxChunk)
	a.missing = slices.DeleteFunc(a.missing, func(c client.Chunk) bool {
		if _, err := a.to.ReadAt(buf[:c.Size], c.Offset); err != nil || ctx.Err() != nil || digest.Of(buf[:c.Size]) != c.ID {
			return false
		}
		a.Progress.Advanced(c.Size)
		return true
	})
	sound := cached != nil && len(a.missing) == 0
	err := a.borrow(ctx)
	if err == nil {
		err = cmp.Or(a.download(ctx), a.to.Truncate(a.now.size))
	}
	if err == nil && !sound {
		a.Cache.PutFile(a.now.id, a.to, a.now.size)
	}
	return err
}

// borrow takes the chunks that the file in the folder has.
func (a *assembly) borrow(ctx context.Context) error {
	if !a.present || !a.stat.Mode.IsRegular() || len(a.missing) == 0 {
		return nil
	}
	places := map[digest.ID][]int64{}
	for _, c := range a.missing {
		places[c.ID] = append(places[c.ID], c.Offset)
	}
	_, err := a.read(ctx, a.path, func(r io.Reader) error {
		return chunker.Split(r, func(data []byte) (err error) {
			id := digest.Of(data)
			for i := 0; i < len(places[id]) && err == nil; i++ {
				_, err = a.to.WriteAt(data, places[id][i])
				a.Progress.Advanced(int64(len(data)))
			}
			delete(places, id)
			return err
		})
	})
	a.missing = slices.DeleteFunc(a.missing, func(c client.Chunk) bool { return places[c.ID] == nil })
	return err
}

func (a *assembly) download(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runsAtOnce)
	for rest := a.missing; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Offset == rest[n-1].End() && rest[n].Offset-rest[0].Offset < batchBytes {
			n++
		}
		run := rest[:n]
		rest = rest[n:]
		group.Go(func() error {
			data, err := a.Client.GetChunks(ctx, a.uriOf(a.now), run)
			if err == nil {
				a.moved.Add(int64(len(data)))
				a.Progress.Advanced(int64(len(data)))
				_, err = a.to.WriteAt(data, run[0].Offset)
			}
			return err
		})
	}
	return group.Wait()
}
