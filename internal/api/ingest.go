package api

import (
	"context"
	"time"

	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

func (a *api) ingestRoutes() {
	job(a, op{"POST", refPath + "/tables/ingest/preview", "previewIngest", "Show the table that a file would become, and the lines that do not fit", 200}, previewIngest)
	job(a, op{"POST", branchPath + "/tables/ingest", "ingest", "Make a table of a file, and stage it with its recipe and its lineage", 200}, ingest)
}

// reading starts the heartbeat of a caller who watches, once an ingest has taken longer than a refusal does.
func reading(watch func(gc.Progress)) (stop func()) {
	told := make(chan struct{})
	timer := time.AfterFunc(time.Second, func() {
		defer close(told)
		if watch != nil {
			watch(gc.Progress{Step: "reading the source"})
		}
	})
	return func() {
		if !timer.Stop() {
			<-told // or a reply could begin both as lines and as an error
		}
	}
}

func previewIngest(ctx context.Context, s *service.Session, in *struct {
	AtRef
	Watched
	Body wire.IngestRequest
}, watch func(gc.Progress),
) (*wire.Ingested, error) {
	r, err := s.Repo(ctx, in.Repository)
	if err != nil {
		return nil, err
	}
	defer reading(watch)()
	out, err := r.PreviewIngest(ctx, in.Ref, in.Body)
	return &out, err
}

func ingest(ctx context.Context, s *service.Session, in *struct {
	OnBranch
	Watched
	Body wire.IngestRequest
}, watch func(gc.Progress),
) (*wire.Ingested, error) {
	w, err := s.Writer(ctx, in.Repository, in.Body.Forced())
	if err != nil {
		return nil, err
	}
	defer reading(watch)()
	out, err := w.Ingest(ctx, in.Branch, in.Body)
	return &out, err
}
