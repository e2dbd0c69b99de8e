package repo

import (
	"context"
	"fmt"
	"iter"
	"time"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/tree"
)

// LogQuery selects a page of history.
type LogQuery struct {
	After       string // the id of the last commit of the previous page
	Limit       int
	FirstParent bool
	Since       time.Time // ends at the first commit that is older
	StopAt      string    // a ref; ends after its commit
	// Paths and Prefixes, if any is set, keep only the commits that changed such
	// an object. They leave out merge commits, whose changes others made.
	Paths, Prefixes []string
}

// Log returns a page of the commits that lead to ref, and whether more follow.
// It always goes on with the newest commit that it has reached.
func (r *Repo) Log(ctx context.Context, ref string, q LogQuery) (page []*Commit, more bool, err error) {
	start, err := r.Resolve(ctx, ref)
	if err != nil {
		return nil, false, err
	}
	stop := &Commit{}
	if q.StopAt != "" {
		if stop, err = r.Resolve(ctx, q.StopAt); err != nil {
			return nil, false, err
		}
	}
	ranges, err := q.ranges()
	if err != nil {
		return nil, false, err
	}
	after, skipping := digest.Parse(q.After)
	if !skipping && q.After != "" {
		return nil, false, fault.New(fault.Invalid, "after must be a full commit id, not %.80q", q.After)
	}
	w, place := newWalk(q.FirstParent, start), logPlace{r.id, start.ID, after, fmt.Sprintf("%t %q %q %d %s", q.FirstParent, q.Paths, q.Prefixes, q.Since.UnixMicro(), stop.ID)}
	if paused, found := r.c.walks.Take(place); found {
		w, skipping = paused, false
	}
	for c, err := range w.commits(ctx, r) {
		if err != nil || c.Time.Before(q.Since) {
			return page, false, err
		}
		wanted := !skipping
		if wanted && ranges != nil {
			if wanted, err = r.touches(ctx, c, ranges); err != nil {
				return nil, false, err
			}
		}
		if wanted && len(page) == q.Limit {
			if w.queue.push(c); len(page) > 0 && len(w.seen) >= minPaused && r.loan == nil {
				place.after = page[len(page)-1].ID
				r.c.walks.Add(place, w, 64*len(w.seen)+512*w.queue.Len()+len(place.filter))
			}
			return page, true, nil
		}
		if skipping = skipping && c.ID != after; wanted {
			page = append(page, c)
		}
		if c.ID == stop.ID {
			return page, false, nil
		}
	}
	if skipping {
		return nil, false, fmt.Errorf("%w: %s is not in the history of %s", ErrCommitNotFound, after, ref)
	}
	return page, false, nil
}

func (q *LogQuery) ranges() (ranges []tree.Range, err error) {
	if n := len(q.Paths) + len(q.Prefixes); n > maxPrefixes {
		return nil, fault.New(fault.Invalid, "give %d paths and prefixes at most, not %d", maxPrefixes, n)
	}
	for _, path := range q.Paths {
		ranges = append(ranges, tree.Only(path))
	}
	for _, prefix := range q.Prefixes {
		ranges = append(ranges, tree.Prefix(prefix))
	}
	return ranges, nil
}

// touches reports whether c has one parent, and differs from it in some ranges.
func (r *Repo) touches(ctx context.Context, c *Commit, ranges []tree.Range) (bool, error) {
	if len(c.Parents) != 1 {
		return false, nil
	}
	parent, err := r.commit(ctx, c.Parents[0])
	if err != nil {
		return false, err
	}
	change, err := first(across(ranges, func(paths tree.Range) iter.Seq2[tree.Change, error] {
		return changes(ctx, r.trees, parent.Tree, c.Tree, paths)
	}))
	return change != nil, err
}

// A walk that has passed minPaused commits is kept for the log's next page, which would otherwise have to repeat it.
const minPaused, pausedWalksSize = 200, 32 << 20

type logPlace struct {
	repo         digest.Token
	start, after digest.ID
	filter       string
}
