package search

import (
	"cmp"
	"context"
	"slices"
	"time"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/repo"
)

// Scope is a repository, and what of it a caller may see.
type Scope struct {
	Repo                                           *repo.Repo
	Name, Settings, Paths, Commits, Branches, Tags bool
	// Reads reports whether they may read an object.
	Reads func(path string) bool
}

func (s *Scope) shows(k kind) bool {
	switch k {
	case message, author, commitMetadata:
		return s.Commits
	case repoName:
		return s.Name
	case repoMetadata:
		return s.Settings
	case branchName:
		return s.Branches
	case tagName:
		return s.Tags
	}
	return s.Paths
}

// sees reports whether they may see a doc. That of a path may tell what is in the file, or in a table's sources.
func (s *Scope) sees(k kind, path string, sources []string) bool {
	if !s.shows(k) || !k.hasPath() || k == filePath {
		return s.shows(k)
	}
	return s.Reads(path) && !slices.ContainsFunc(sources, func(source string) bool { return source != path && !s.Reads(source) })
}

// inOrder puts an origin before its forks.
func inOrder(scopes []Scope) []Scope {
	return slices.SortedFunc(slices.Values(scopes), func(a, b Scope) int {
		return cmp.Or(a.Repo.Created.Compare(b.Repo.Created), cmp.Compare(a.Repo.Name, b.Repo.Name))
	})
}

// family is the repositories of one store that are searched.
type family struct {
	area    area
	members []*member
}

type member struct {
	Scope
	state
	place int // among all that are searched
}

func (t *tx) families(scopes []Scope) (all []*family) {
	byArea := map[area]*family{}
	for i, s := range scopes {
		a := areaOf(s.Repo)
		if byArea[a] == nil {
			byArea[a] = &family{area: a}
			all = append(all, byArea[a])
		}
		byArea[a].members = append(byArea[a].members, &member{s, t.state(s.Repo), i})
	}
	return all
}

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
