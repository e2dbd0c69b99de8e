// Package demo makes the repository of 'varve serve --demo': a year of an invented bike share, with a history
// that shows what Varve does. It goes through the service as a user would, and its data is the same each time.
package demo

import (
	"context"
	"errors"
	"fmt"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/call"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
)

// Name is the repository's.
const Name = "demo"

const (
	// unfinished is a key of the repository's metadata from its creation until the last step is done.
	unfinished = "varve.demo.unfinished"
	// protocol tells this package's events in the audit log from those of people.
	protocol = "demo"
)

// Create makes the repository as a session's user, unless one of that name exists. It replaces one that an
// earlier call left unfinished, but only if the audit log shows that nobody has written to that.
func Create(ctx context.Context, s *service.Session) (made bool, _ error) {
	return create(ctx, s, story)
}

func create(ctx context.Context, s *service.Session, chapters []func(*builder)) (made bool, _ error) {
	ctx = call.With(ctx, &call.Info{User: s.User, Protocol: protocol})
	if free, err := makeRoom(ctx, s); !free || err != nil {
		return false, err
	}
	_, err := s.CreateRepo(ctx, repo.Info{Name: Name, Metadata: map[string]string{unfinished: "true"}}, service.Empty)
	if errors.Is(err, repo.ErrRepoExists) { // by a server that started beside this one
		return false, nil
	} else if err != nil {
		return false, err
	}
	b := &builder{ctx: ctx, session: s, town: newTown()}
	b.w, b.err = s.Writer(ctx, Name, false)
	for _, chapter := range chapters {
		chapter(b)
	}
	b.do("finish", func() error { return b.w.EditMetadata(ctx, nil, []string{unfinished}) })
	return b.err == nil, b.err
}

// makeRoom reports whether the name is free.
func makeRoom(ctx context.Context, s *service.Session) (bool, error) {
	w, err := s.Writer(ctx, Name, false)
	if errors.Is(err, repo.ErrRepoNotFound) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	info, err := w.Describe(ctx)
	if err != nil || info.Metadata[unfinished] == "" {
		return false, err
	}
	if untouched, err := isUntouched(ctx, s); err != nil {
		return false, err
	} else if !untouched {
		return false, fault.New(fault.Conflict, "an earlier start left it unfinished, and someone may have written to it since; 'varve repo delete %s' makes room for a new one", Name)
	}
	return true, w.Delete(ctx)
}

// isUntouched reports whether the audit log goes back to the repository's creation, and has only this package's writes to it.
func isUntouched(ctx context.Context, s *service.Session) (bool, error) {
	for q := (audit.Query{Repository: Name, NoRefusals: true, Limit: 1000}); ; {
		events, next, err := s.Audit(ctx, q) // the newest first
		if err != nil {
			return false, fmt.Errorf("read the audit log: %w", err)
		}
		for _, e := range events {
			if e.Protocol != protocol || e.Operation == "create-repository" {
				return e.Protocol == protocol, nil
			}
		}
		if q.After = next; next == "" {
			return false, nil
		}
	}
}
