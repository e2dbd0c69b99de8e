package service

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"varve.example/varve/internal/lineage"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

// lineage returns all repositories as the caller may see them.
func (s *Session) lineage(ctx context.Context) *lineage.Reader {
	lists := s.lists(ctx)
	seal := func(body []byte) string { return s.c.Users.Seal("step", body) }
	return &lineage.Reader{Catalog: s.c.Catalog, User: s.User, Seal: seal, May: func(repository, path string) bool {
		return lists(repository) && (path == "" || s.decide(ctx, need{policy.ReadObject, policy.Object(repository, path)}, "") == nil)
	}}
}

// place returns a ref that the caller may list.
func (r *Reader) place(ctx context.Context, ref string) (*lineage.Place, error) {
	if err := r.mayList(ctx, ref); err != nil {
		return nil, err
	}
	at, err := r.repo.Snapshot(ctx, ref)
	return &lineage.Place{Repo: r.repo, Ref: cmp.Or(at.Branch, strings.TrimSuffix(ref, "@")), Snapshot: at}, err
}

// Lineage returns what a path comes from and what comes from it, each to a depth.
func (r *Reader) Lineage(ctx context.Context, ref, path string, up, down int) (*wire.Lineage, error) {
	p, err := r.place(ctx, ref)
	if err != nil {
		return nil, err
	}
	g, err := r.session.lineage(ctx).Graph(ctx, p, path, up, down)
	if err != nil || path == "" || len(g.Upstream)+len(g.Downstream) > 0 {
		return g, err
	}
	if exists, err := p.DiffersAt(ctx, r.repo.TreeOf(nil), lineage.Bare(path)); !exists {
		return nil, cmp.Or(err, fmt.Errorf("%w: %s/%.1100s", repo.ErrObjectNotFound, ref, path))
	}
	return g, nil
}

// Dependents returns what was made from any version of a path, or for none from the repository, and from that.
func (r *Reader) Dependents(ctx context.Context, path string) (*wire.Lineage, error) {
	if err := r.mayList(ctx, ""); err != nil {
		return nil, err
	}
	return r.session.lineage(ctx).Dependents(ctx, r.repo, path)
}

// Steps returns those that make something at a path and all that they need, each after those.
func (r *Reader) Steps(ctx context.Context, ref, path string) ([]wire.StepState, error) {
	p, err := r.place(ctx, ref)
	if err != nil {
		return nil, err
	}
	return r.session.lineage(ctx).States(ctx, p, path)
}

// Metrics visits the parameters and metrics of the steps that make something at a path: those of a ref, or of all its history.
func (r *Reader) Metrics(ctx context.Context, ref, path string, history bool, visit func(wire.Measured) error) error {
	p, err := r.place(ctx, ref)
	switch {
	case err != nil:
		return err
	case !history:
		return r.session.lineage(ctx).Metrics(ctx, p, path, visit)
	}
	if _, _, err := r.Log(ctx, ref, repo.LogQuery{}); err != nil {
		return err
	}
	return r.session.lineage(ctx).Runs(ctx, p, path, visit)
}

// NoteCopies has the next commit of a branch name the sources of some of its uncommitted changes.
func (w *Writer) NoteCopies(ctx context.Context, branch string, copies []wire.Copied) error {
	i := w.intent("note-sources", branch).needing(policy.ListObjects, w.arn())
	for _, c := range copies {
		i.needing(policy.WriteObject, policy.Object(w.Name, c.Path))
		i.event.Targets = append(i.event.Targets, c.Path)
	}
	if err := i.check(ctx); err != nil { // the copies are in the audit log already
		return err
	}
	to, err := w.place(ctx, branch+"$")
	for n, reader := 0, w.session.lineage(ctx); n < len(copies) && err == nil; n++ {
		err = reader.Copied(ctx, to, copies[n])
	}
	return err
}
