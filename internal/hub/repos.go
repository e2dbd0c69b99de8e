package hub

import (
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
)

func showRepos(v *visit) (any, error) {
	v.Title = "Repositories"
	type listed struct {
		Repos  []repo.Info
		Denied bool
	}
	if !v.session.Might(policy.ListRepositories, policy.Repository("")) { // as for a user who has just been created
		return listed{Denied: true}, nil
	}
	found, more, err := v.session.Repos(v.ctx, v.listing(""), strings.ToLower(strings.TrimSpace(v.Param("filter"))))
	paged(v, found, more, func(i repo.Info) string { return i.Name })
	return listed{found, fault.KindOf(err) == fault.Denied}, unlessDenied(err)
}

func showFrontPage(v *visit) (any, error) { return nil, redirect(v.To("files")) }

func createRepo(v *visit) (string, error) {
	start := service.Empty
	if v.field("sample") != "" {
		start = service.Sample
	}
	info, err := v.session.CreateRepo(v.ctx, repo.Info{Name: v.field("name"), DefaultBranch: v.field("branch")}, start)
	return v.done(err, linkIn(info.Name, "files"), "Created %s.", info.Name)
}

func forkRepo(v *visit) (string, error) {
	info, err := v.repo.Fork(v.ctx, v.field("name"))
	return v.done(err, linkIn(info.Name, "files"), "Forked %s as %s.", v.Repo.Name, info.Name)
}

func showDeletion(v *visit) (any, error) {
	v.Title = "Delete the repository"
	dependents, err := v.repo.Dependents(v.ctx, "")
	return dependents, unlessDenied(err)
}

func deleteRepo(v *visit) (string, error) {
	if v.field("name") != v.Repo.Name {
		return "", fault.New(fault.Invalid, "nothing was deleted: type %s to confirm", v.Repo.Name)
	}
	return v.done(v.repo.Delete(v.ctx), Base, "Deleted %s.", v.Repo.Name)
}
