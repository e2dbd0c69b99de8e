package search

import (
	"cmp"
	"slices"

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

func (f *family) readers(path string) (some []*member) {
	for _, m := range f.members {
		if m.Reads(path) {
			some = append(some, m)
		}
	}
	return some
}

func firstWith(members []*member, commit int) *member {
	for _, m := range members {
		if m.reach.has(commit) {
			return m
		}
	}
	return nil
}
