package api

import (
	"context"
	"errors"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

const mergePath = refPath + "/merge/{destination}"

func (a *api) mergeRoutes() {
	writes(a, op{"POST", mergePath, "mergeIntoBranch", "Merge a ref into a branch", 200}, merge)
	reads(a, op{"GET", mergePath, "findMergeBase", "Find where two refs parted", 200}, findMergeBase)
	reads(a, op{"GET", refPath + "/checks", "checkRef", "Run the checks of a ref, or of its merge into a branch", 200}, checkRef)
	writes(a, op{"POST", branchPath + "/revert", "revertBranch", "Undo a commit with a new one", 204}, revert)
	writes(a, op{"POST", branchPath + "/cherry-pick", "cherryPick", "Repeat a commit's change on a branch", 201}, cherryPick)
	writes(a, op{"POST", branchPath + "/restore", "restoreBranch", "Commit the objects as they are at another ref", 201}, restore)
}

func toResolution(in wire.Resolution) (repo.Resolution, error) {
	sides := map[string]repo.Side{"": "", "default": "", wire.SourceWins: repo.SourceSide, wire.DestWins: repo.DestSide}
	side, ok := sides[in.Strategy]
	if !ok {
		return repo.Resolution{}, fault.New(fault.Invalid, "invalid strategy %.40q: use source-wins or dest-wins", in.Strategy)
	}
	how := repo.Resolution{Default: side, Paths: map[string]repo.Side{}}
	for path, side := range in.Resolutions {
		how.Paths[path] = repo.Side(side)
	}
	return how, nil
}

// Sides is the parameters of mergePath.
type Sides struct {
	AtRef
	Destination string `path:"destination"`
}

type mergeInput struct {
	Sides
	Body *wire.Merge
}

func (in mergeInput) forced() bool { return in.Body != nil && in.Body.Forced() }

func merge(ctx context.Context, w *service.Writer, in *mergeInput) (*reply[wire.MergeResult], error) {
	var b wire.Merge
	if in.Body != nil {
		b = *in.Body
	}
	how, err := toResolution(b.Resolution)
	if err != nil {
		return nil, err
	}
	w = w.Overriding(b.Reason)
	m := repo.Merge{Source: in.Ref, Dest: in.Destination, Resolution: how, Squash: b.SquashMerge, Note: toNote(b.Note, b.AllowEmpty || b.Forced())}
	if b.DryRun {
		s, err := w.PreviewMerge(ctx, m)
		return replyWith(wire.MergeResult{Summary: (*wire.MergeSummary)(&s)}), err
	}
	return replyMerge(w.Merge(ctx, m))
}

var replyMerge = replyOf(func(c *repo.Commit) (wire.MergeResult, string) { return wire.MergeResult{Reference: c.ID.String()}, "" })

func checkRef(ctx context.Context, r *service.Reader, in *struct {
	AtRef
	Into string `query:"into" doc:"A branch: run the checks that a merge into it would, on its result."`
},
) (*reply[*wire.CheckReport], error) {
	if in.Into == "" {
		report, err := r.CheckRef(ctx, in.Ref)
		return replyWith(report), err
	}
	report, err := r.CheckMergeFrom(ctx, in.Ref, in.Into)
	return replyWith(report), err
}

func findMergeBase(ctx context.Context, r *service.Reader, in *Sides) (*reply[wire.MergeBase], error) {
	sides, bases, err := r.MergeBases(ctx, [2]string{in.Ref, in.Destination})
	if err != nil {
		return nil, err
	}
	if len(bases) == 0 {
		return nil, fault.New(fault.NotFound, "merge base not found: %s and %s have no history in common", in.Ref, in.Destination)
	}
	out := wire.MergeBase{SourceCommitID: sides[0].ID.String(), DestinationCommitID: sides[1].ID.String(), BaseCommitID: bases[0].ID.String()}
	for _, c := range bases {
		out.BaseCommitIDs = append(out.BaseCommitIDs, c.ID.String())
	}
	return replyWith(out), nil
}

// pick runs a revert or a cherry-pick.
func pick(ctx context.Context, in *branchBody[wire.Pick],
	run func(context.Context, string, repo.Pick, repo.Resolution, repo.Note) (*repo.Commit, error),
) (*repo.Commit, error) {
	b := in.Body
	how, err := toResolution(b.Resolution)
	if err != nil {
		return nil, err
	}
	return run(ctx, in.Branch, repo.Pick{Ref: b.Ref, Parent: b.ParentNumber}, how, toNote(b.CommitOverrides, b.AllowEmpty))
}

type revertReply struct {
	CommitID string `header:"X-Varve-Commit-Id"`
}

func revert(ctx context.Context, w *service.Writer, in *branchBody[wire.Pick]) (*revertReply, error) {
	c, err := pick(ctx, in, w.Overriding(in.Body.Reason).Revert)
	if errors.Is(err, repo.ErrParentNeeded) {
		return nil, fault.New(fault.Conflict, "%w", err) // as in lakeFS, where for a cherry-pick it is 400
	}
	if err != nil {
		return nil, err
	}
	return &revertReply{c.ID.String()}, nil
}

func cherryPick(ctx context.Context, w *service.Writer, in *branchBody[wire.Pick]) (*reply[wire.Commit], error) {
	return replyCommit(pick(ctx, in, w.Overriding(in.Body.Reason).CherryPick))
}

func restore(ctx context.Context, w *service.Writer, in *branchBody[wire.Restore]) (*reply[wire.Commit], error) {
	b := in.Body
	return replyCommit(w.Restore(ctx, in.Branch, b.Ref, b.Prefix, toNote(b.Note, b.AllowEmpty)))
}
