package table

import (
	"cmp"
	"context"
	"fmt"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table/ingest"
	"varve.example/varve/internal/table/text"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/worker"
	"varve.example/varve/internal/yamlfile"
)

var ingestTask = worker.Task[ingest.Job, *ingest.Result]{Name: "ingest", Run: ingest.Job.Run}

// Ingestion is a file that is to become a table.
type Ingestion struct {
	wire.IngestRequest
	// From has the source, and Recipes the saved recipe, if there is one.
	From, Recipes *View
}

// File returns one that the caller may read.
func (v *View) File(ctx context.Context, path string) (repo.Object, error) {
	if err := v.may(path); err != nil {
		return repo.Object{}, err
	}
	e, err := v.tree.Get(ctx, path)
	if e == nil && err == nil {
		err = fmt.Errorf("%w: %.1100s", repo.ErrObjectNotFound, path)
	}
	return repo.Object{Path: path, Entry: e}, err
}

// job returns one without a copy of the source.
func (in Ingestion) job(ctx context.Context) (*ingest.Job, error) {
	job := &ingest.Job{IngestRequest: in.IngestRequest}
	if in.Recipe == "" {
		spec, err := in.From.At(ctx, in.Source)
		if err == nil && spec.Declaration != nil {
			job.Declared = ingest.Recipe{Format: spec.Declaration.Format, Settings: spec.Declaration.Settings}
		}
		return job, err
	}
	file, err := in.Recipes.File(ctx, in.Recipe)
	if err != nil {
		return nil, fault.About(err, "the recipe")
	}
	saved, err := in.Recipes.Repo.ReadSmall(ctx, file, ingest.MaxRecipe)
	job.Saved = yamlfile.Text(saved)
	return job, err
}

// run gives use the path of the table, unless use is nil.
func (in Ingestion) run(ctx context.Context, use func(local string) error) (wire.Ingested, error) {
	source, err := in.From.File(ctx, in.Source)
	if err != nil {
		return wire.Ingested{}, err
	}
	job, err := in.job(ctx)
	if err != nil {
		return wire.Ingested{}, err
	}
	s := in.From.t.newSession(in.From.Repo, nil)
	defer s.close()
	s.want(source, &job.Local)
	job.Preview = use == nil
	made, err := call(ctx, s, ingestTask, job)
	if err != nil {
		return wire.Ingested{}, err
	}
	if made.RecipePath = in.RecipePath(); use != nil {
		err = use(made.Local)
	}
	return made.Ingested, err
}

// Preview describes the table, and writes none.
func (in Ingestion) Preview(ctx context.Context) (wire.Ingested, error) { return in.run(ctx, nil) }

// Into lays the table over a view.
func (in Ingestion) Into(ctx context.Context, v *View) (wire.Ingested, error) {
	contentType, err := ingest.ContentType(in.Path)
	spec, specErr := v.At(ctx, in.Path)
	old, oldErr := v.tree.Get(ctx, in.Path)
	switch err = cmp.Or(err, specErr, oldErr); {
	case err != nil:
	case spec.Path != in.Path:
		err = fault.New(fault.Invalid, "the table's path, %.200q, starts with a slash", in.Path)
	case spec.IsSplit():
		err = fault.New(fault.Invalid, "%s lies in the table %s, which only SQL writes", in.Path, spec.Declaration.Path)
	case spec.Declaration != nil && spec.Declaration.Settings != text.Settings{}:
		err = fault.New(fault.Invalid, "%s says how %s is written, and an ingest writes only the usual way; take that out", spec.Declaration.File(), in.Path)
	}
	if err != nil {
		return wire.Ingested{}, err
	}
	return in.run(ctx, func(local string) error {
		e, err := v.Keep(ctx, local, cmp.Or(old, &repo.Entry{Attributes: repo.Attributes{ContentType: contentType}}).Attributes)
		if err != nil {
			return err
		}
		return v.Apply(ctx, spec, map[string]*repo.Entry{in.Path: e})
	})
}

// Accompany lays files over a view that belong to the table at a path. A nil object is a deletion.
func (v *View) Accompany(ctx context.Context, table string, files map[string]*repo.Entry) error {
	spec, err := v.At(ctx, table)
	if err != nil {
		return err
	}
	return v.Apply(ctx, spec, files)
}
