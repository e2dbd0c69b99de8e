package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/call"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/hook"
	"varve.example/varve/internal/lineage"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
)

// A source takes the permission to import from it both as it is written and as it
// resolves, so that neither ".." nor a link leads past a policy.

func (w *Writer) linkOutside(ctx context.Context, i *intent, address string, claim repo.Claim, c repo.Condition) (*repo.Entry, error) {
	i.needing(policy.ImportFromStorage, policy.Namespace(address)).detail("in place, from " + address)
	return perform(ctx, i, func(ctx context.Context) (*repo.Entry, error) {
		o, err := w.session.c.Catalog.Places().Stat(ctx, address)
		if fault.KindOf(err) == fault.NotFound { // to a client, 404 would be about the branch
			err = fault.New(fault.Invalid, "invalid physical_address: %w", err)
		}
		if err == nil {
			err = w.session.decide(ctx, need{policy.ImportFromStorage, policy.Namespace(o.Address)}, "")
		}
		if err != nil {
			return nil, err
		}
		return w.repo.PutInPlace(ctx, i.event.Ref, i.event.Targets[0], o, claim, c)
	})
}

// StartImport begins an import in place, and returns its id. Each object that it
// writes or deletes takes the permission to do that.
func (w *Writer) StartImport(ctx context.Context, branch string, paths []repo.ImportPath, note repo.Note) (string, error) {
	i := w.importing(branch, paths)
	return perform(ctx, i, func(ctx context.Context) (string, error) {
		resolved, err := w.resolveSources(ctx, paths)
		if err = cmp.Or(err, needsPull(w.repo.Protection.Of(branch), branch)); err != nil {
			return "", err
		}
		note.Metadata = lineage.Imported(note.Metadata, resolved)
		im := repo.Import{Branch: branch, Paths: resolved, Note: w.signed(note), Caller: w.session.caller(ctx)}
		w.guard(ctx, i, &im)
		return w.repo.StartImport(ctx, im)
	})
}

func (w *Writer) importing(branch string, paths []repo.ImportPath) *intent {
	i := w.onBranch("import", policy.CreateCommit, branch)
	for _, p := range paths {
		i.needing(policy.ImportFromStorage, policy.Namespace(p.Source))
		i.event.Targets = append(i.event.Targets, p.Dest)
	}
	if len(paths) > 0 {
		i.detail("from " + paths[0].Source + strings.Repeat(" and others", min(len(paths)-1, 1)))
	}
	return i
}

// guard holds an import to the caller's permissions while it runs.
func (w *Writer) guard(ctx context.Context, i *intent, im *repo.Import) {
	im.Allow = func(path, address string) error {
		if err := w.decideChange(ctx, i.event.Ref, path, address == ""); err != nil || address == "" {
			return err
		}
		return w.session.decide(ctx, need{policy.ImportFromStorage, policy.Namespace(address)}, "")
	}
	g := w.newGate(ctx, hook.Commit, im.Branch)
	g.brought, im.Gate = true, g
	im.Recheck = func(background context.Context) error { return i.recheck(call.With(background, call.From(ctx))) }
	im.Failed = func(err error) { _ = i.refuse(ctx, err) } // which is in the import's status too
}

// TakeOverImports runs the imports whose server is gone, each as the caller who
// began it, with the permissions that they have now.
func (s *Service) TakeOverImports(ctx context.Context) error {
	return s.c.Catalog.TakeOverImports(ctx, func(ctx context.Context, r *repo.Repo, im *repo.Import) (context.Context, error) {
		ctx, session, err := s.actAs(ctx, im.Caller)
		if err != nil {
			return nil, err
		}
		w := &Writer{Reader: &Reader{r.Name, r, session}}
		i := w.importing(im.Branch, im.Paths)
		w.guard(ctx, i, im)
		return audit.With(ctx, i.event), i.check(ctx)
	})
}

func (w *Writer) resolveSources(ctx context.Context, paths []repo.ImportPath) ([]repo.ImportPath, error) {
	if err := repo.CheckImportPaths(len(paths)); err != nil {
		return nil, err
	}
	paths = slices.Clone(paths)
	for n, p := range paths {
		address, err := w.session.c.Catalog.Places().Resolve(p.Source, p.Folder)
		switch {
		case fault.KindOf(err) == fault.NotFound:
			err = fault.New(fault.Invalid, "%w", err)
		case err == nil:
			err = w.session.decide(ctx, need{policy.ImportFromStorage, policy.Namespace(address)}, "")
		}
		if err != nil {
			return nil, fmt.Errorf("import paths[%d].path: %w", n, err)
		}
		paths[n].Source = address
	}
	return paths, nil
}

// ImportStatus returns how far an import has come.
func (r *Reader) ImportStatus(ctx context.Context, branch, id string) (repo.ImportStatus, error) {
	if err := r.may(ctx, policy.ReadBranch, policy.Branch(r.Name, branch), branch); err != nil {
		return repo.ImportStatus{}, err
	}
	return r.repo.ImportStatus(ctx, branch, id)
}

// CancelImport ends an import under way.
func (w *Writer) CancelImport(ctx context.Context, branch, id string) error {
	i := w.onBranch("cancel-import", policy.ImportCancel, branch).detail(id)
	return i.do(ctx, func(ctx context.Context) error { return w.repo.CancelImport(ctx, branch, id, w.session.User) })
}
