package api

import (
	"context"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

func (a *api) repositoryRoutes() {
	route(a, op{"GET", "/repositories", "listRepositories", "List repositories", 200}, listRepositories)
	route(a, op{"POST", "/repositories", "createRepository", "Create a repository", 201}, createRepository)
	reads(a, op{"POST", repoPath + "/forks", "forkRepository", "Make a repository that starts as this one is, and shares its data", 201}, forkRepository)
	reads(a, op{"GET", repoPath, "getRepository", "Describe a repository", 200}, getRepository)
	writes(a, op{"DELETE", repoPath, "deleteRepository", "Delete a repository", 204}, deleteRepository)
	reads(a, op{"GET", repoPath + "/metadata", "getRepositoryMetadata", "Get a repository's metadata", 200}, getRepositoryMetadata)
	writes(a, op{"POST", repoPath + "/metadata", "setRepositoryMetadata", "Set keys of a repository's metadata", 204}, setRepositoryMetadata)
	writes(a, op{"DELETE", repoPath + "/metadata", "deleteRepositoryMetadata", "Remove keys from a repository's metadata", 204}, deleteRepositoryMetadata)
}

func toRepository(info repo.Info) (wire.Repository, string) {
	return wire.Repository{
		ID: info.Name, CreationDate: info.Created.Unix(), DefaultBranch: info.DefaultBranch,
		StorageNamespace: info.Namespace, ReadOnly: info.ReadOnly, Layout: string(info.Layout), ForkOf: info.ForkOf, OriginDeleted: info.Orphaned,
	}, info.Name
}

func listRepositories(ctx context.Context, s *service.Session, in *struct {
	Prefixed
	Search string `query:"search" doc:"List only those with this in their names."`
},
) (*reply[wire.List[wire.Repository]], error) {
	infos, more, err := s.Repos(ctx, in.page(), in.Search)
	return listOf(infos, more, toRepository), err
}

func createRepository(ctx context.Context, s *service.Session, in *struct {
	Bare bool `query:"bare" doc:"Make no branch and no commit."`
	Body wire.RepositoryCreation
},
) (*reply[wire.Repository], error) {
	b := in.Body
	start := service.Empty
	switch {
	case b.StorageID != "":
		return nil, fault.New(fault.Invalid, "invalid storage_id %.80q: this server has one store; leave it out", b.StorageID)
	case in.Bare && b.SampleData:
		return nil, fault.New(fault.Invalid, "invalid sample_data: a bare repository has no branch to put it on")
	case in.Bare:
		start = service.Bare
	case b.SampleData:
		start = service.Sample
	}
	return replyOf(toRepository)(s.CreateRepo(ctx, repo.Info{
		Name: b.Name, DefaultBranch: b.DefaultBranch, Layout: repo.Layout(b.Layout), Namespace: b.StorageNamespace, ReadOnly: b.ReadOnly,
	}, start))
}

func forkRepository(ctx context.Context, r *service.Reader, in *struct {
	InRepo
	Body wire.ForkCreation
},
) (*reply[wire.Repository], error) {
	return replyOf(toRepository)(r.Fork(ctx, in.Body.Name))
}

func getRepository(ctx context.Context, r *service.Reader, _ *InRepo) (*reply[wire.Repository], error) {
	return replyOf(toRepository)(r.Describe(ctx))
}

func getRepositoryMetadata(ctx context.Context, r *service.Reader, _ *InRepo) (*reply[map[string]string], error) {
	info, err := r.Describe(ctx)
	return replyWith(orEmpty(info.Metadata)), err
}

// settingsInput is a change to settings, which a read-only repository takes too.
type settingsInput[B any] struct {
	InRepo
	Body B
}

func (settingsInput[B]) forced() bool { return true }

func setRepositoryMetadata(ctx context.Context, w *service.Writer, in *settingsInput[wire.RepositoryMetadataSet]) (*none, error) {
	return nil, w.EditMetadata(ctx, in.Body.Metadata, nil)
}

func deleteRepositoryMetadata(ctx context.Context, w *service.Writer, in *settingsInput[wire.RepositoryMetadataKeys]) (*none, error) {
	return nil, w.EditMetadata(ctx, nil, in.Body.Keys)
}

func deleteRepository(ctx context.Context, w *service.Writer, _ *struct {
	InRepo
	Forced
},
) (*none, error) {
	return nil, w.Delete(ctx)
}
