package service

import (
	"context"
	"iter"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/joins"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/wire"
)

// JoinReport suggests what a table can be joined with, of the tables that the caller may list and read:
// those at the same ref, and on the default branches of other repositories.
func (r *Reader) JoinReport(ctx context.Context, ref, path string) (*wire.JoinReport, error) {
	if err := r.mayList(ctx, ref); err != nil {
		return nil, err
	}
	here, err := r.placeAt(ctx, ref)
	if err != nil {
		return nil, err
	}
	report, err := joins.Suggest(ctx, r.session.c.SQL, joins.Request{Limits: joins.DefaultLimits, Here: here, Name: path, Elsewhere: r.elsewhere(ctx)})
	i := r.session.intent("suggest-joins", path) // of the refusals, only that of this table is the caller's doing
	i.event.Repository, i.event.Ref = r.Name, ref
	return report, i.refuse(ctx, err)
}

// placeAt is for a caller who may list the repository. Its view holds nothing that must be closed.
func (r *Reader) placeAt(ctx context.Context, ref string) (joins.Place, error) {
	at, err := r.repo.Snapshot(ctx, ref)
	if err != nil {
		return joins.Place{}, err
	}
	view := r.session.c.Tables.NewView(r.repo, at)
	view.Permit(r.quietGuard(ctx), nil)
	return joins.Place{View: view, Ref: ref}, nil
}

// elsewhere yields the default branches of the other repositories that the caller may list.
func (r *Reader) elsewhere(ctx context.Context) iter.Seq2[joins.Place, error] {
	return func(yield func(joins.Place, error) bool) {
		s := r.session
		all, err := s.c.Catalog.All(ctx)
		if err != nil {
			yield(joins.Place{}, err)
			return
		}
		for _, other := range all {
			if other.Name == r.Name || s.decide(ctx, need{policy.ListObjects, policy.Repository(other.Name)}, "") != nil {
				continue
			}
			p, err := (&Reader{other.Name, other, s}).placeAt(ctx, other.DefaultBranch)
			if fault.KindOf(err) != fault.NotFound && !yield(p, err) { // a bare repository has no branch
				return
			}
		}
	}
}
