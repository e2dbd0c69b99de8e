package lineage

import (
	"cmp"
	"context"
	"path"
	"slices"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

// Past is what a recorded step has read.
type Past struct {
	Step *wire.Step
	// Inputs has the step's, each with a commit that has it.
	Inputs []wire.Input
	// Own stands for the branch that it ran on, and Others for other refs, by the names of their repositories and their own.
	Own    *Place
	Others map[[2]string]*Place
	// Head is the head that that branch had.
	Head *repo.Commit
}

// Past returns that of the step of a place that goes by an output.
func (r *Reader) Past(ctx context.Context, p *Place, output string) (*Past, error) {
	set, err := r.Set(ctx, p)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(set.Records, func(record *Record) bool { return Bare(record.Name()) == Bare(output) })
	if at < 0 || !r.SeesAll(p.Repo.Name, &set.Records[at].Step) {
		return nil, fault.New(fault.NotFound, "%s has no step that makes %.1100s", p.Ref, output)
	}
	record := set.Records[at]
	past := &Past{Step: &record.Step, Inputs: slices.Clone(record.Inputs), Others: map[[2]string]*Place{}}
	for i, in := range past.Inputs {
		if in.External != "" {
			continue
		}
		then, err := r.Located(ctx, p, record, in)
		if then == nil {
			return nil, cmp.Or(err, fault.New(fault.Gone, "the version of %s that %s was made from is gone", Origin(p, in), record.Name()))
		}
		past.Inputs[i].Commit, past.Others[[2]string{then.Repo.Name, in.Ref}] = then.Head.ID.String(), then
	}
	own := [2]string{p.Repo.Name, ""}
	past.Own = At(p.Repo, cmp.Or(record.Branch, p.Ref), cmp.Or(past.Others[own], p).Head)
	if past.Head = past.Own.Head; past.Head.IsDraft() {
		if past.Head, err = p.Repo.LookUp(ctx, past.Head.Parents[0]); err != nil {
			return nil, err
		}
	}
	// A fork may have the record from its origin, where a query has named its own repository.
	if home := [2]string{p.Repo.ForkOf, record.Branch}; past.Others[home] == nil && p.Repo.ForkOf != "" {
		past.Others[home] = At(p.Repo, record.Branch, past.Own.Head)
	}
	// The key of a new table decides its files, and has been declared along with them.
	declared := map[string]*repo.Entry{}
	err = loop.Over(p.Diff(ctx, past.Own.Tree, Own+"tables"), func(c repo.Change) error {
		if record.Table && path.Base(c.Path) == path.Base(record.File) {
			declared[c.Path] = c.Left
		}
		return nil
	})
	past.Own.Tree = past.Own.With(declared)
	return past, err
}
