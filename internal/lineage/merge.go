package lineage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
)

// Merging is a repo.Combiner that also decides the records of steps which both sides have run again. If their
// recipes agree it takes the later one. That hides nothing: unless it fits the merged data, the step is stale.
type Merging struct{ repo.Combiner }

// Plan implements repo.Combiner.
func (m Merging) Plan(ctx context.Context, r *repo.Repo, base, source, dest repo.Tree, how repo.Resolution) ([]repo.Plan, error) {
	plans, err := m.Combiner.Plan(ctx, r, base, source, dest, how)
	if err != nil {
		return nil, err
	}
	err = loop.Over(source.Diff(ctx, base, Bare(Folder)), func(c repo.Change) error {
		ours, err := dest.Get(ctx, c.Path)
		if ours == nil || c.Left == nil || !IsRecord(c.Path) || how.Paths[c.Path] != "" || how.Default != "" ||
			ours.Identity() == c.Left.Identity() || ours.Identity() == c.Right.Identity() {
			return err
		}
		sides := []*repo.Entry{c.Left, ours}
		plans = append(plans, repo.Plan{ID: digest.Of(fmt.Append(nil, c.Path, c.Left.Identity(), ours.Identity())), Run: func(ctx context.Context, _ repo.Keeper) (*repo.Combined, error) {
			return later(ctx, r, c.Path, sides)
		}})
		return nil
	})
	if errors.Is(err, repo.ErrNoBase) { // so the rest are merged as whole files
		err = nil
	}
	return plans, err
}

func later(ctx context.Context, r *repo.Repo, file string, sides []*repo.Entry) (_ *repo.Combined, err error) {
	records := make([]*Record, len(sides))
	for i, e := range sides {
		if records[i], err = Read(ctx, r, repo.Object{Path: file, Entry: e}); IsFlaw(err) {
			return &repo.Combined{}, nil
		} else if err != nil {
			return nil, err
		}
	}
	if !slices.Equal(Recipe(&records[0].Step), Recipe(&records[1].Step)) {
		return &repo.Combined{}, nil
	} else if records[1].Time.After(records[0].Time) {
		sides = sides[1:]
	}
	return &repo.Combined{Entries: map[string]*repo.Entry{file: sides[0]}}, nil
}
