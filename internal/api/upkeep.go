package api

import (
	"context"
	"time"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

func (a *api) upkeepRoutes() {
	job(a, op{"POST", "/gc", "collectAll", "Collect all repositories, and the data of deleted ones", 200}, collectAll)
	job(a, op{"POST", repoPath + "/gc", "collect", "Condemn what is no longer needed, and remove what an earlier collection condemned", 200}, collect)
	job(a, op{"POST", repoPath + "/purge", "purge", "Erase a path's contents from all history", 200}, purge)
	job(a, op{"POST", repoPath + "/fsck", "checkRepository", "Look for damage", 200}, checkRepository)
	job(a, op{"GET", repoPath + "/stats", "getRepositoryStats", "Measure a repository, and what deleting each branch would free", 200}, getRepositoryStats)
}

func mapped[T, U any](all []T, convert func(T) U) []U {
	out := make([]U, len(all))
	for i, v := range all {
		out[i] = convert(v)
	}
	return out
}

func some[T, U any](l gc.Listed[T], convert func(T) U) wire.Some[U] {
	return wire.Some[U]{First: mapped(l.First, convert), Count: l.Count}
}

func texts(l gc.Listed[string]) wire.Some[string] { return some(l, func(s string) string { return s }) }

func toPlaces(l gc.Listed[gc.Place]) wire.Some[wire.Place] {
	return some(l, func(p gc.Place) wire.Place { return wire.Place(p) })
}

// Collecting is the parameters of a collection.
type Collecting struct {
	Watched
	Body *wire.CollectionRequest
}

func (in Collecting) run(ctx context.Context, collect func(context.Context, gc.Options) (*gc.Report, error), watch func(gc.Progress)) (*wire.Collection, error) {
	o := gc.Options{Watch: watch}
	if b := in.Body; b != nil {
		if o.DryRun = b.DryRun; b.GraceSeconds != nil {
			o.Grace = new(time.Duration(*b.GraceSeconds) * time.Second)
		}
	}
	report, err := collect(ctx, o)
	if err != nil {
		return nil, err
	}
	return &wire.Collection{DryRun: o.DryRun, Repositories: mapped(report.Outcomes, toCollected), Strangers: texts(report.Strangers)}, nil
}

func collectAll(ctx context.Context, s *service.Session, in *Collecting, watch func(gc.Progress)) (*wire.Collection, error) {
	return in.run(ctx, s.Collect, watch)
}

func collect(ctx context.Context, s *service.Session, in *struct {
	InRepo
	Collecting
}, watch func(gc.Progress),
) (*wire.Collection, error) {
	w, err := s.Writer(ctx, in.Repository, true)
	if err != nil {
		return nil, err
	}
	return in.run(ctx, w.Collect, watch)
}

func toCollected(o *gc.Outcome) wire.Collected {
	tally := func(t gc.Tally) wire.Tally {
		return wire.Tally{Commits: t.Commits, SizeBytes: t.Bytes, Files: some(t.Files, func(f gc.File) wire.FileVersion {
			return wire.FileVersion{Path: f.Path, Rule: f.Rule, SizeBytes: f.Size}
		})}
	}
	out := wire.Collected{
		Repository: o.Repository, Uploads: o.Uploads, Condemned: tally(o.Condemned), Removed: tally(o.Removed), Repacked: o.Repacked,
		DeletedObjects: o.Deleted, FreedBytes: o.FreedBytes, WaitingBytes: o.WaitingBytes, Strangers: texts(o.Strangers), Warnings: texts(o.Warnings),
		IdleBranches: some(o.Branches, func(b repo.IdleBranch) wire.IdleBranch {
			return wire.IdleBranch{Name: b.Name, CommitID: b.Commit.String(), Since: b.Since.Unix(), Rule: b.Rule}
		}),
	}
	if o.Failure != nil {
		out.Failure = o.Failure.Error()
	}
	return out
}

func purge(ctx context.Context, s *service.Session, in *struct {
	InRepo
	Watched
	Body wire.PurgeRequest
}, watch func(gc.Progress),
) (*wire.Purged, error) {
	b := in.Body
	w, err := s.Writer(ctx, in.Repository, b.Force)
	if err != nil {
		return nil, err
	}
	p, err := w.Purge(ctx, gc.Purge{Path: b.Path, Recursive: b.Recursive, AllCopies: b.AllCopies, DryRun: b.DryRun, Watch: watch})
	if err != nil {
		return nil, err
	}
	return &wire.Purged{
		DryRun: b.DryRun, Paths: toPlaces(p.Paths), Copies: toPlaces(p.Copies), Sharers: toPlaces(p.Sharers), Imported: texts(p.Imported),
		Versions: p.Versions, SizeBytes: p.Bytes, Uploads: p.Uploads, Caveat: p.Caveat,
	}, nil
}

func checkRepository(ctx context.Context, s *service.Session, in *struct {
	InRepo
	Watched
	Data bool `query:"data" doc:"Read every byte."`
}, watch func(gc.Progress),
) (*wire.Checked, error) {
	r, err := s.Repo(ctx, in.Repository)
	if err != nil {
		return nil, err
	}
	c, err := r.Check(ctx, gc.Check{Data: in.Data, Watch: watch})
	if err != nil {
		return nil, err
	}
	return &wire.Checked{
		Sound: c.Sound(), Commits: c.Commits, Versions: c.Versions, Packs: c.Packs, ReadBytes: c.BytesRead, Problems: texts(c.Problems),
		HurtCommits: some(c.HurtCommits, digest.ID.String), Strangers: texts(c.Strangers), Warnings: texts(c.Warnings),
		Hurt: some(c.Hurt, func(h *gc.Hurt) wire.Hurt {
			return wire.Hurt{Path: h.Path, Problem: h.Problem, Commits: some(h.Commits, digest.ID.String), Refs: texts(h.Refs)}
		}),
	}, nil
}

func getRepositoryStats(ctx context.Context, s *service.Session, in *struct {
	InRepo
	Watched
}, watch func(gc.Progress),
) (*wire.RepositoryStats, error) {
	r, err := s.Repo(ctx, in.Repository)
	if err != nil {
		return nil, err
	}
	m, err := r.Measure(ctx, watch)
	if err != nil {
		return nil, err
	}
	return &wire.RepositoryStats{
		LogicalBytes: m.Logical, StoredBytes: m.Stored, SavedBytes: m.Logical - m.Stored, ImportedBytes: m.Imported, Commits: m.Commits,
		Branches: some(m.Branches, func(b gc.BranchStats) wire.BranchStats {
			return wire.BranchStats{Name: b.Name, Files: b.Files, SizeBytes: b.Bytes, FreesBytes: b.Frees}
		}),
	}, nil
}
