package lineage

import (
	"context"
	"slices"

	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

// measured visits a record that makes something at a path, if it has parameters or metrics that the caller may see.
func (r *Reader) measured(p *Place, record *Record, path string, visit func(wire.Measured) error) error {
	if len(record.Params)+len(record.Metrics) == 0 || !record.Makes(path) || !r.SeesAll(p.Repo.Name, &record.Step) {
		return nil
	}
	return visit(wire.Measured{CommitID: p.Head.ID.String(), Path: record.Name(), Time: record.Time, User: record.User, Params: record.Params, Metrics: record.Metrics})
}

// Metrics visits those of the steps that make something at a path.
func (r *Reader) Metrics(ctx context.Context, p *Place, path string, visit func(wire.Measured) error) error {
	set, err := r.Set(ctx, p)
	for i := 0; err == nil && i < len(set.Records); i++ {
		err = r.measured(p, set.Records[i], path, visit)
	}
	return loop.Outcome(err)
}

// Runs is Metrics for each time that those were recorded in a commit's history, the newest first. A merge only brings them in.
func (r *Reader) Runs(ctx context.Context, p *Place, path string, visit func(wire.Measured) error) error {
	return loop.Over(p.Repo.Ancestry(ctx, p.Head), func(c *repo.Commit) error {
		parents := []repo.Tree{p.Repo.TreeOf(nil)}
		for i, id := range c.Parents {
			parent, err := p.Repo.LookUp(ctx, id)
			if err != nil {
				return err
			}
			parents = append(parents[:i], p.Repo.TreeOf(parent))
		}
		at := At(p.Repo, p.Ref, c)
		for change, err := range at.Diff(ctx, parents[0], Bare(Folder)) {
			var record *Record
			inherited := func(other repo.Tree) bool {
				e, _ := other.Get(ctx, change.Path) // or it is listed twice
				return e.Identity() == change.Left.Identity()
			}
			if err == nil && change.Left != nil && IsRecord(change.Path) && !slices.ContainsFunc(parents[1:], inherited) {
				record, err = Read(ctx, p.Repo, repo.Object{Path: change.Path, Entry: change.Left})
			}
			if record != nil {
				err = r.measured(at, record, path, visit)
			}
			if err != nil && (record != nil || !IsFlaw(err)) {
				return err
			}
		}
		return nil
	})
}
