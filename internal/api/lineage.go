package api

import (
	"compress/gzip"
	"context"
	"io"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/openlineage"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

func (a *api) lineageRoutes() {
	reads(a, op{"GET", refPath + "/lineage", "getLineage", "Get what a path comes from, and what comes from it", 200}, getLineage)
	reads(a, op{"GET", repoPath + "/dependents", "listDependents", "List what was made from any version of a path, or from the repository", 200}, listDependents)
	reads(a, op{"GET", refPath + "/steps", "listSteps", "List the recorded steps in the order of their needs, and whether each is stale", 200}, listSteps)
	reads(a, op{"GET", refPath + "/metrics", "listMetrics", "List the parameters and metrics of a ref's steps, or of its history", 200}, listMetrics)
	writes(a, op{"POST", branchPath + "/steps/base", "getStepBase", "Get what the steps of one commit start from", 200}, getStepBase)
	job(a, op{"POST", branchPath + "/steps", "doStep", "Run a query or record a command, as a draft", 200}, doStep)
	job(a, op{"POST", refPath + "/steps/replay", "replayStep", "Find the inputs that a step has read, and run its query on them", 200}, replayStep)
	writes(a, op{"POST", branchPath + "/sources", "noteSources", "Have the next commit name the sources of some copies", 204}, noteSources)
	route(a, op{"POST", "/lineage", "postLineageEvent", "Take an event of OpenLineage's", 200}, postLineageEvent)
}

// Under is the parameter of a request about a file, a folder or everything.
type Under struct {
	Path string `query:"path" maxLength:"1024" doc:"A file or a folder. By default everything."`
}

func getLineage(ctx context.Context, r *service.Reader, in *struct {
	AtRef
	Under
	Up   int `query:"upstream" minimum:"0" maximum:"100" default:"100" doc:"How many steps to go back."`
	Down int `query:"downstream" minimum:"0" maximum:"100" default:"100" doc:"How many to go on."`
},
) (*reply[*wire.Lineage], error) {
	g, err := r.Lineage(ctx, in.Ref, in.Path, in.Up, in.Down)
	return replyWith(g), err
}

func listDependents(ctx context.Context, r *service.Reader, in *struct {
	InRepo
	Under
},
) (*reply[*wire.Lineage], error) {
	g, err := r.Dependents(ctx, in.Path)
	return replyWith(g), err
}

func listSteps(ctx context.Context, r *service.Reader, in *struct {
	AtRef
	Under
},
) (*reply[wire.Steps], error) {
	all, err := r.Steps(ctx, in.Ref, in.Path)
	return replyWith(wire.Steps{Steps: append([]wire.StepState{}, all...)}), err
}

func listMetrics(ctx context.Context, r *service.Reader, in *struct {
	AtRef
	Under
	History bool `query:"history" doc:"List each run in the ref's history, the newest first."`
	Amount  int  `query:"amount" minimum:"1" maximum:"20000" default:"1000"`
},
) (*reply[wire.Metrics], error) {
	out := wire.Metrics{Runs: []wire.Measured{}}
	err := r.Metrics(ctx, in.Ref, in.Path, in.History, func(m wire.Measured) error {
		if out.HasMore = len(out.Runs) == in.Amount; out.HasMore {
			return loop.ErrEnough
		}
		out.Runs = append(out.Runs, m)
		return nil
	})
	return replyWith(out), err
}

func getStepBase(ctx context.Context, w *service.Writer, in *struct {
	OnBranch
	Forced
},
) (*reply[wire.StepBase], error) {
	base, err := w.StepBase(ctx, in.Branch)
	return replyWith(base), err
}

func doStep(ctx context.Context, s *service.Session, in *struct {
	OnBranch
	Watched
	Body wire.StepRequest
}, watch func(gc.Progress),
) (*wire.StepResult, error) {
	w, err := s.Writer(ctx, in.Repository, in.Body.Forced())
	if err != nil {
		return nil, err
	}
	out, err := w.Step(ctx, in.Branch, in.Body, starting(watch))
	return &out, err
}

func replayStep(ctx context.Context, s *service.Session, in *struct {
	AtRef
	Watched
	Body wire.ReplayRequest
}, watch func(gc.Progress),
) (*wire.Replay, error) {
	r, err := s.Repo(ctx, in.Repository)
	if err != nil {
		return nil, err
	}
	out, err := r.Replay(ctx, in.Ref, in.Body, starting(watch))
	return &out, err
}

// starting returns what tells a caller who watches that a query has begun, and so starts the heartbeat.
func starting(watch func(gc.Progress)) func() {
	return func() {
		if watch != nil {
			watch(gc.Progress{Step: "running the query"})
		}
	}
}

func noteSources(ctx context.Context, w *service.Writer, in *branchBody[wire.Copies]) (*none, error) {
	return nil, w.NoteCopies(ctx, in.Branch, in.Body.Copies)
}

func postLineageEvent(ctx context.Context, s *service.Session, in *struct{ Streamed }) (*none, error) {
	var body io.Reader = in.request.Body
	if in.request.Header.Get("Content-Encoding") == "gzip" {
		inside, err := gzip.NewReader(body)
		if err != nil {
			return nil, fault.New(fault.Invalid, "invalid event: %w", err)
		}
		body = inside
	}
	var e openlineage.Event
	if err := httpio.ReadJSON(body, "event", openlineage.MaxEvent, &e); err != nil {
		return nil, err
	}
	return nil, s.Observe(ctx, &e)
}
