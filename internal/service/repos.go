package service

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/sample"
)

// Repos returns a page of the repositories that the caller may list and whose
// names hold search, and whether more follow.
func (s *Session) Repos(ctx context.Context, p repo.Page, search string) ([]repo.Info, bool, error) {
	if err := s.mayTouch(ctx, policy.ListRepositories, policy.Repository(""), audit.Event{}); err != nil {
		return nil, false, err
	}
	infos, more, err := s.c.Catalog.List(ctx, p, func(name string) bool {
		return strings.Contains(name, search) && s.decide(ctx, need{policy.ListRepositories, policy.Repository(name)}, "") == nil
	})
	for i := 0; i < len(infos) && err == nil; i++ {
		err = s.c.Catalog.Trace(ctx, &infos[i])
	}
	return infos, more, err
}

// Start is what a new repository starts with.
type Start int

// The starts.
const (
	Empty  Start = iota // a default branch
	Bare                // no branch and no commit
	Sample              // a default branch with sample data
)

// CreateRepo makes a repository.
func (s *Session) CreateRepo(ctx context.Context, info repo.Info, start Start) (repo.Info, error) {
	i := s.intent("create-repository").needing(policy.CreateRepository, policy.Repository(info.Name))
	if i.event.Repository = info.Name; info.Namespace != "" {
		i.needing(policy.AttachNamespace, policy.Namespace(info.Namespace))
	}
	info.Layout = cmp.Or(info.Layout, s.c.Layout)
	r, err := perform(ctx, i, func(ctx context.Context) (*repo.Repo, error) {
		return s.c.Catalog.Create(ctx, info, s.User, start == Bare)
	})
	if err != nil {
		return repo.Info{}, err
	}
	if start == Sample {
		ctx = context.WithoutCancel(ctx) // so that the repository is not left half made
		if err := s.addSample(ctx, r); err != nil {
			undo := audit.With(ctx, audit.Event{Operation: "delete-repository", Repository: r.Name, Detail: "its sample data could not be added"})
			return repo.Info{}, errors.Join(err, r.DeleteIfEmpty(undo))
		}
	}
	return r.Info, nil
}

func (s *Session) addSample(ctx context.Context, r *repo.Repo) error {
	files, err := sample.Files()
	if err != nil {
		return err
	}
	set, err := r.NewChangeSet(ctx, r.DefaultBranch)
	if err != nil {
		return err
	}
	defer set.Close(ctx)
	for _, f := range files {
		if err := set.Put(ctx, f.Path, repo.Body{Reader: bytes.NewReader(f.Data)}, repo.Attributes{ContentType: f.ContentType}); err != nil {
			return err
		}
	}
	ctx = audit.With(ctx, audit.Event{Operation: "commit", Repository: r.Name, Ref: r.DefaultBranch, Detail: "sample data"})
	_, err = set.Commit(ctx, r.DefaultBranch, repo.Resolution{}, repo.Note{Committer: s.User, Message: "Add sample data"})
	if err != nil {
		return err
	}
	ctx = audit.With(ctx, audit.Event{Operation: "set-protection", Repository: r.Name, Detail: "of the branch with sample data"})
	_, err = r.EditProtection(ctx, func(p *repo.Protection) error { // as lakeFS does, whose quickstart relies on it
		p.Rules = []repo.Rule{{Pattern: r.DefaultBranch}}
		return nil
	})
	return err
}

// Repo opens a repository to read it. That grants nothing yet.
func (s *Session) Repo(ctx context.Context, name string) (*Reader, error) {
	r, err := s.c.Catalog.Open(ctx, name)
	if errors.Is(err, repo.ErrRepoNotFound) && !s.identity.Rules.Mentions("", policy.Repository(name)) {
		// Every method will refuse this caller, just as if the repository existed.
		r, err = &repo.Repo{Info: repo.Info{Name: name}}, nil
	}
	if err != nil {
		return nil, err
	}
	return &Reader{name, r, s}, nil
}

// ErrReadOnly refuses a change to a read-only repository.
var ErrReadOnly = fault.New(fault.Forbidden, "read-only repository")

// Writer opens a repository to change it. force allows that for a read-only one.
func (s *Session) Writer(ctx context.Context, name string, force bool) (*Writer, error) {
	r, err := s.Repo(ctx, name)
	if err != nil {
		return nil, err
	}
	w := &Writer{Reader: r}
	if r.repo.ReadOnly && !force {
		w.forbidden = fmt.Errorf("%w: %s", ErrReadOnly, name)
	}
	return w, nil
}

// Exists succeeds for a caller who has any grant in the repository.
func (r *Reader) Exists(ctx context.Context) error {
	return r.session.mayTouch(ctx, "", r.arn(), audit.Event{Repository: r.Name})
}

// Describe returns the repository's settings.
func (r *Reader) Describe(ctx context.Context) (repo.Info, error) {
	if err := r.may(ctx, policy.ReadRepository, r.arn(), ""); err != nil {
		return repo.Info{}, err
	}
	info := r.repo.Info
	err := r.session.c.Catalog.Trace(ctx, &info)
	return info, err
}

// Outline is Describe for a caller with any grant in the repository. One who may not read its
// settings gets only what it takes to find a way around.
func (r *Reader) Outline(ctx context.Context) (repo.Info, error) {
	if err := r.Exists(ctx); err != nil {
		return repo.Info{}, err
	}
	if r.session.decide(ctx, need{policy.ReadRepository, r.arn()}, "") == nil {
		return r.Describe(ctx)
	}
	return repo.Info{Name: r.Name, DefaultBranch: r.repo.DefaultBranch, ReadOnly: r.repo.ReadOnly}, nil
}

// EditMetadata sets some keys of the repository's metadata, and removes others.
func (w *Writer) EditMetadata(ctx context.Context, set map[string]string, remove []string) error {
	i := w.intent("edit-repository-metadata", "", append(slices.Sorted(maps.Keys(set)), remove...)...)
	return i.needing(policy.UpdateRepository, w.arn()).do(ctx, func(ctx context.Context) error { return w.repo.EditMetadata(ctx, set, remove) })
}

// Delete removes the repository.
func (w *Writer) Delete(ctx context.Context) error { return w.deletion().do(ctx, w.repo.Delete) }

// DeleteIfEmpty removes the repository if it holds nothing.
func (w *Writer) DeleteIfEmpty(ctx context.Context) error {
	return w.deletion().do(ctx, w.repo.DeleteIfEmpty)
}

func (w *Writer) deletion() *intent {
	return w.intent("delete-repository", "").needing(policy.DeleteRepository, w.arn())
}
