package api

import (
	"cmp"
	"context"

	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

func (a *api) diffRoutes() {
	reads(a, op{"GET", branchPath + "/diff", "diffBranch", "List uncommitted changes", 200}, diffBranch)
	reads(a, op{"GET", refPath + "/diff/{right}", "diffRefs", "List the differences between two refs", 200}, diffRefs)
}

func listDiffs(changes []repo.Change, more, withStats bool) *reply[wire.List[wire.Diff]] {
	return listOf(changes, more, func(c repo.Change) (wire.Diff, string) {
		d := wire.Diff{Type: string(c.Kind), Path: c.Path, PathType: wire.CommonPrefix}
		if e := cmp.Or(c.Right, c.Left); e != nil {
			d.PathType, d.SizeBytes = wire.Object, &e.Size
		}
		if e := c.Right; withStats && e != nil {
			d.Right = &wire.DiffStats{Checksum: e.ETag, Mtime: e.Modified.Unix(), ContentType: e.ContentType, Metadata: orEmpty(e.Metadata)}
		}
		return d, c.Path
	})
}

type statusInput struct {
	OnBranch
	Delimited
}

func diffBranch(ctx context.Context, r *service.Reader, in *statusInput) (*reply[wire.List[wire.Diff]], error) {
	changes, more, err := r.Status(ctx, in.Branch, in.page())
	return listDiffs(changes, more, false), err
}

type diffInput struct {
	AtRef
	Right string `path:"right"`
	Delimited
	Type       string `query:"type" enum:"two_dot,three_dot" default:"three_dot" doc:"two_dot compares the refs; three_dot lists what merging the right into the left would do."`
	RightStats bool   `query:"include_right_stats"`
}

func diffRefs(ctx context.Context, r *service.Reader, in *diffInput) (*reply[wire.List[wire.Diff]], error) {
	diff := r.MergeDiff
	if in.Type == "two_dot" {
		diff = r.Diff
	}
	changes, more, err := diff(ctx, in.Ref, in.Right, in.page())
	return listDiffs(changes, more, in.RightStats), err
}
