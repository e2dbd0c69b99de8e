package table

import (
	"cmp"
	"context"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/worker"
)

// fetchers is how many files are copied at once.
const fetchers = 8

// bytesID is equal for objects of one repository that have the same bytes, as far as that is known.
func bytesID(r *repo.Repo, e *repo.Entry) digest.ID {
	var w codec.Writer
	w.Token(r.Store().ID())
	w.ID(e.Grave())
	if w.Uint(e.Size); e.Grave().IsZero() {
		w.Text(e.ETag)
	}
	return digest.Of(w)
}

// session is the copies of files and the worker of one request. It must be closed.
type session struct {
	*Tables
	r   *repo.Repo
	may Guard // nil for a merge, which shows nothing

	wanted []wanted
	size   int64
	held   map[digest.ID]bool
	mu     sync.Mutex
	ends   []func()
	job    *worker.Job
}

type wanted struct {
	repo.Object
	local *string
	// readable means that the caller has just asked the repository that.
	readable bool
}

func (t *Tables) newSession(r *repo.Repo, may Guard) *session {
	return &session{Tables: t, r: r, may: may, held: map[digest.ID]bool{}}
}

func (s *session) close() {
	if s.job != nil {
		s.job.Close()
	}
	for _, end := range s.ends {
		end()
	}
}

// want has the next call of ready set local to the path of an object's copy.
func (s *session) want(o repo.Object, local *string) {
	s.wanted = append(s.wanted, wanted{Object: o, local: local})
}

// check returns why what is wanted cannot be had, even if the cache has it.
func (s *session) check(ctx context.Context) error {
	var objects []repo.Object
	for _, w := range s.wanted {
		if s.may != nil {
			if err := s.may(w.Path); err != nil {
				return err
			}
		}
		if id := bytesID(s.r, w.Entry); !s.held[id] {
			s.held[id], s.size = true, s.size+w.Size
		}
		if !w.readable {
			objects = append(objects, w.Object)
		}
	}
	why, err := s.r.CheckEachReadable(ctx, objects)
	return cmp.Or(err, cmp.Or(why...), s.cache.Fits(s.size))
}

// ready makes the copies that are wanted, and then has a worker.
func (s *session) ready(ctx context.Context) error {
	err := s.fetch(ctx)
	if err == nil && s.job == nil {
		s.job, err = s.pool.Start(ctx)
	}
	return err
}

func (s *session) fetch(ctx context.Context) error {
	if len(s.wanted) == 0 {
		return nil
	}
	defer func() { s.wanted = nil }()
	if err := s.check(ctx); err != nil {
		return err
	}
	group, fetching := errgroup.WithContext(ctx)
	group.SetLimit(fetchers)
	for _, w := range s.wanted {
		group.Go(func() (err error) {
			*w.local, err = s.hold(fetching, bytesID(s.r, w.Entry), w.Size, func(to io.Writer) error { return s.r.Read(fetching, to, w.Object, 0, w.Size) })
			return err
		})
	}
	return group.Wait()
}

// hold is the cache's Get, until the session is closed.
func (s *session) hold(ctx context.Context, key digest.ID, size int64, fill func(io.Writer) error) (string, error) {
	path, release, err := s.cache.Get(ctx, key, size, fill)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ends = append(s.ends, release)
	}
	return path, err
}

// call runs a task on the files that are wanted. in must point at where their paths go.
func call[I, O any](ctx context.Context, s *session, task worker.Task[I, O], in *I) (out O, _ error) {
	if err := s.ready(ctx); err != nil {
		return out, err
	}
	return task.Call(ctx, s.job, *in)
}
