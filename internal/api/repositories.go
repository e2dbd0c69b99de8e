package api

import (
	"cmp"
	"context"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

func (a *api) repositoryRoutes() {
	route(a, op{"GET", "/repositories", "listRepositories", "List repositories", 200}, listRepositories)
	route(a, op{"POST", "/repositories", "createRepository", "Create a repository", 201}, createRepository)
	reads(a, op{"GET", repoPath, "getRepository", "Describe a repository", 200}, getRepository)
	writes(a, op{"DELETE", repoPath, "deleteRepository", "Delete a repository", 204}, deleteRepository)
}

const localScheme = "local://"

func namespace(info repo.Info) string { return cmp.Or(info.Namespace, localScheme+info.Name) }

func toRepository(info repo.Info) (wire.Repository, string) {
	return wire.Repository{
		ID: info.Name, CreationDate: info.Created.Unix(), DefaultBranch: info.DefaultBranch,
		StorageNamespace: namespace(info), ReadOnly: info.ReadOnly, Layout: string(info.Layout),
	}, info.Name
}

func listRepositories(ctx context.Context, s *service.Session, in *Prefixed) (*reply[wire.List[wire.Repository]], error) {
	infos, more, err := s.Repos(ctx, in.page())
	return listOf(infos, more, toRepository), err
}

func createRepository(ctx context.Context, s *service.Session, in *struct {
	Bare bool `query:"bare" doc:"Make no branch and no commit."`
	Body wire.RepositoryCreation
},
) (*reply[wire.Repository], error) {
	b := in.Body
	if b.StorageNamespace != "" && !strings.HasPrefix(b.StorageNamespace, localScheme) {
		return nil, fault.New(fault.Invalid, "invalid storage_namespace %.200q: this server keeps data in its own store; give local://NAME or none", b.StorageNamespace)
	}
	if b.SampleData {
		return nil, fault.New(fault.Unsupported, "this server has no sample data; leave out sample_data")
	}
	info, err := s.CreateRepo(ctx, repo.Info{
		Name: b.Name, DefaultBranch: b.DefaultBranch, Layout: repo.Layout(b.Layout), Namespace: b.StorageNamespace, ReadOnly: b.ReadOnly,
	}, in.Bare)
	body, _ := toRepository(info)
	return replyWith(body), err
}

func getRepository(_ context.Context, r *service.Reader, _ *InRepo) (*reply[wire.Repository], error) {
	body, _ := toRepository(r.Info)
	return replyWith(body), nil
}

func deleteRepository(ctx context.Context, w *service.Writer, _ *struct {
	InRepo
	Forced
},
) (*none, error) {
	return nil, w.Delete(ctx)
}
