// Package search finds things by their words over all history, and files by what they share.
package search

import (
	"context"
	"time"

	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

// Index is a server's.
type Index struct{}

// Scope is a repository, and what of it a caller may see.
type Scope struct {
	Repo                                           *repo.Repo
	Name, Settings, Paths, Commits, Branches, Tags bool
	Reads                                          func(path string) bool
}

// Query is what to search for.
type Query struct {
	Text, Author string
	Kinds        []string
	Since, Until time.Time
	Skip, Limit  int
	Wait         time.Duration
}

// Found is a page of hits.
type Found struct {
	Hits                      []wire.Hit
	More, Indexing, Truncated bool
}

// Search finds only the names of repositories so far.
func (*Index) Search(_ context.Context, scopes []Scope, q Query) (found Found, _ error) {
	words := parseTerms(q.Text)
	for _, s := range scopes {
		if score := words.scoreFields(s.Repo.Name); s.Name && len(words.each) > 0 && score > 0 {
			found.Hits = append(found.Hits, wire.Hit{Kind: wire.HitRepository, Repository: s.Repo.Name, Score: score})
		}
	}
	return found, nil
}

// Rebuild has nothing to discard so far.
func (*Index) Rebuild() error { return nil }

// Similar has no index to look in so far.
func (*Index) Similar(context.Context, []Scope, *repo.Repo, repo.Object) ([]wire.Similar, error) {
	return nil, nil
}
