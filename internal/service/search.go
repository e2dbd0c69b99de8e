package service

import (
	"context"
	"slices"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/search"
	"varve.example/varve/internal/wire"
)

// Search searches what the caller may read of some repositories, or for none of all.
func (s *Session) Search(ctx context.Context, names []string, q search.Query) (search.Found, error) {
	if err := s.mayTouch(ctx, "", policy.Repository(""), audit.Event{}); err != nil {
		return search.Found{}, err
	}
	scopes, err := s.scopes(ctx, names)
	if err != nil {
		return search.Found{}, err
	}
	return s.c.Search.Search(ctx, scopes, q)
}

// scopes returns what the caller may see of some repositories, or for none of all in which they have a grant.
func (s *Session) scopes(ctx context.Context, names []string) (scopes []search.Scope, err error) {
	var repos []*repo.Repo
	if len(names) == 0 {
		repos, err = s.c.Catalog.All(ctx)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		r, err := s.Repo(ctx, name)
		if err == nil {
			err = r.Exists(ctx)
		}
		if err != nil {
			return nil, err
		}
		repos = append(repos, r.repo)
	}
	for _, r := range repos {
		arn := policy.Repository(r.Name)
		if !s.identity.Rules.Mentions("", arn) {
			continue
		}
		may := func(action policy.Action, resource string) bool {
			return s.decide(ctx, need{action, resource}, "") == nil
		}
		scopes = append(scopes, search.Scope{
			Repo: r, Name: may(policy.ListRepositories, arn), Settings: may(policy.ReadRepository, arn), Paths: may(policy.ListObjects, arn),
			Commits: may(policy.ReadCommit, arn), Branches: may(policy.ListBranches, arn), Tags: may(policy.ListTags, arn),
			Reads: func(path string) bool { return may(policy.ReadObject, policy.Object(r.Name, path)) },
		})
	}
	return scopes, err
}

// RebuildSearch discards this server's search index, which then starts again.
func (s *Session) RebuildSearch(ctx context.Context) error {
	return s.intent("rebuild-search").needing(policy.CheckRepository, policy.Everything).do(ctx, func(ctx context.Context) error {
		if err := s.c.Search.Rebuild(); err != nil {
			return err
		}
		return s.c.Audit.Note(ctx)
	})
}

// Similar returns the files that the caller may read, in any version and repository, that share content with an object.
func (r *Reader) Similar(ctx context.Context, ref, path string) ([]wire.Similar, error) {
	if err := r.mayOpen(ctx, ref, path); err != nil {
		return nil, err
	}
	e, err := r.repo.Stat(ctx, ref, path)
	if err != nil {
		return nil, err
	}
	at, err := r.repo.Snapshot(ctx, ref)
	if err != nil {
		return nil, err
	}
	scopes, err := r.session.scopes(ctx, nil)
	if err != nil {
		return nil, err
	}
	return r.session.c.Search.Similar(ctx, scopes, r.repo, at, repo.Object{Path: path, Entry: e})
}
