package search

import (
	"context"
	"slices"
	"time"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/repo"
)

// goal is what the index must have of a repository.
type goal struct {
	r *repo.Repo
	// refs is as they were when the search began. Those of any look that began later will do too.
	refs digest.ID
	// top is the highest commit in reach of those, once that is known.
	top   int
	isSet bool
}

// await waits so long at most for some lanes to have all that was committed before the call, and reports whether they do.
func (e *edition) await(ctx context.Context, scopes []Scope, patience time.Duration, lanes ...lane) (isWhole bool, _ error) {
	begun, end := e.begun.Load(), time.After(patience)
	goals := make([]*goal, len(scopes))
	for i, s := range scopes {
		now, err := readRefs(ctx, s.Repo)
		if err != nil {
			return false, err
		}
		goals[i] = &goal{r: s.Repo, refs: now.fingerprint()}
	}
	e.waiting.Add(1)
	defer e.waiting.Add(-1)
	for isFirst := true; ; isFirst = false {
		progress, last := *e.progress.Load(), e.looked.Load()
		err := e.read(ctx, func(t *tx) {
			goals = slices.DeleteFunc(goals, func(g *goal) bool { return g.isMet(t, last.number > begun && !last.failed[g.r.Token()], lanes) })
		})
		if err != nil || len(goals) == 0 {
			return err == nil, err
		}
		if isFirst {
			e.rouse(names)
		}
		select {
		case <-progress:
		case <-end:
			return false, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

func (g *goal) isMet(t *tx, wasLookedAt bool, lanes []lane) bool {
	if !g.isSet {
		s := t.state(g.r)
		g.top, g.isSet = s.reach.top(), wasLookedAt || s.fingerprint == g.refs
	}
	return g.isSet && !slices.ContainsFunc(lanes, func(l lane) bool { return t.cursor(areaOf(g.r).in(l)).done < g.top })
}
