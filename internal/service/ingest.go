package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/lineage"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

// viewOf returns a place as the caller may read it. It needs closing only if it is changed.
func (s *Session) viewOf(ctx context.Context, p *lineage.Place) *table.View {
	v := s.c.Tables.NewView(p.Repo, p.Snapshot)
	v.Permit((&Reader{Name: p.Repo.Name, session: s}).readGuard(ctx, p.Ref), nil)
	return v
}

// ingestion returns what a request asks of a ref, with the places of that and of the source.
func (r *Reader) ingestion(ctx context.Context, ref string, q wire.IngestRequest) (in table.Ingestion, here, from *lineage.Place, err error) {
	if here, err = r.place(ctx, ref); err != nil {
		return in, nil, nil, err
	}
	switch from = here; {
	case q.SourceRepo != "" && q.SourceRepo != r.Name:
		var other *Reader
		if q.KeepSource || q.SourceRef == "" {
			err = fault.New(fault.Invalid, "a source in another repository needs a source_ref, and cannot be kept")
		} else if other, err = r.session.Repo(ctx, q.SourceRepo); err == nil {
			from, err = other.place(ctx, q.SourceRef)
		}
	case q.SourceRef != "" && q.SourceRef != here.Ref:
		from, err = r.place(ctx, q.SourceRef)
	}
	if err != nil {
		return in, nil, nil, err
	}
	return table.Ingestion{IngestRequest: q, From: r.session.viewOf(ctx, from), Recipes: r.session.viewOf(ctx, here)}, here, from, nil
}

// PreviewIngest says what table a file would become. It reads all of that, and writes nothing.
func (r *Reader) PreviewIngest(ctx context.Context, ref string, q wire.IngestRequest) (wire.Ingested, error) {
	in, _, _, err := r.ingestion(ctx, ref, q)
	if err != nil {
		return wire.Ingested{}, err
	}
	return in.Preview(ctx)
}

// ingestRun is one request for a table on a branch.
type ingestRun struct {
	table.Ingestion
	w          *Writer
	reader     *lineage.Reader
	here, from *lineage.Place
	// view has the changes so far.
	view *table.View
}

// Ingest makes a table of a file. It stages that, its recipe and its record all at once, each of which takes the permission that it would on its own.
func (w *Writer) Ingest(ctx context.Context, branch string, q wire.IngestRequest) (out wire.Ingested, err error) {
	i := w.onObject("ingest", branch, q.Path).needing(policy.ListObjects, w.arn()).detail("from " + q.Source)
	if err := i.check(ctx); err != nil {
		return out, err
	} else if q.Path == "" {
		return out, fault.New(fault.Invalid, "an ingest needs the path of the table to write")
	} else if _, err := w.repo.Branch(ctx, branch); err != nil {
		return out, err
	}
	run := &ingestRun{w: w, reader: w.session.lineage(ctx)}
	if run.Ingestion, run.here, run.from, err = w.ingestion(ctx, branch+"$", q); err != nil {
		return out, err
	}
	run.view = w.session.viewOf(ctx, run.here)
	defer run.view.Close()
	step, err := run.plan(ctx)
	if err == nil {
		out, err = run.Into(ctx, run.view)
	}
	if err == nil {
		err = run.record(ctx, step, out)
	}
	if err != nil {
		return wire.Ingested{}, err
	}
	return out, run.view.Stage(ctx, func(ctx context.Context, _ []string, changes map[string]*repo.Entry, write func(context.Context) error) error {
		if err := w.mayChangeAll(ctx, branch, changes); err != nil {
			return err
		}
		return i.do(ctx, write)
	}, false)
}

// plan returns the step without the version of its recipe, or why the branch cannot take it.
func (r *ingestRun) plan(ctx context.Context) (step wire.Step, _ error) {
	source, err := r.From.File(ctx, r.Source)
	if err != nil {
		return step, err
	}
	in := wire.Input{Path: r.Source}
	if r.KeepSource { // so it is committed along with the record, as the recipe is
		in.Contents, _, err = lineage.Measure(ctx, r.from.Tree, r.Source, "")
		err = cmp.Or(err, r.view.Accompany(ctx, r.Path, map[string]*repo.Entry{r.Source: source.Entry}))
	} else {
		in, err = lineage.Version(ctx, r.from, r.Source, "")
		in = lineage.SeenFrom(in, r.w.Name, r.here.Ref)
	}
	if err == nil && in.IsOwn() && r.Source == r.Path {
		err = fault.New(fault.Invalid, "%s cannot replace its own source, from which it is rebuilt; give the table another path", r.Path)
	}
	step = wire.Step{Ingest: true, Author: r.w.session.User, Inputs: []wire.Input{in, {Path: r.RecipePath()}}, Outputs: []wire.Output{{Path: r.Path}}}
	return step, cmp.Or(err, r.reader.Admit(ctx, r.here, step))
}

// mustLoseNothing refuses to replace a file with other bytes, unless it is as the last ingest of the table has left it.
func (r *ingestRun) mustLoseNothing(ctx context.Context, path string) error {
	old, _, oldErr := lineage.Measure(ctx, r.here.Tree, path, "")
	next, _, nextErr := lineage.Measure(ctx, r.view.Tree(), path, "")
	set, err := r.reader.Set(ctx, r.here)
	if err = cmp.Or(oldErr, nextErr, err); err != nil || r.Replace || old.Files == 0 || old == next {
		return err
	}
	why := "exists already, and no ingest of this table has made it"
	for _, last := range set.Makers(r.Path) {
		if !last.Ingest {
			continue
		}
		files := append([]wire.Input{{Path: last.Name(), Contents: last.Outputs[0].Contents}}, last.Inputs...)
		if at := slices.IndexFunc(files, func(in wire.Input) bool { return in.IsOwn() && in.Path == path }); at >= 0 && files[at].Contents == old {
			return nil
		} else if at >= 0 {
			why = "has changed since the last ingest"
		}
	}
	return fault.New(fault.Conflict, "%s %s; to replace it, use 'varve table ingest --force'", path, why)
}

// record adds the recipe and the record to the view, which has the table.
func (r *ingestRun) record(ctx context.Context, step wire.Step, made wire.Ingested) (err error) {
	recipe := &step.Inputs[1]
	if r.ReusesRecipe() {
		*recipe, err = lineage.Version(ctx, r.here, r.Recipe, "")
		*recipe = lineage.SeenFrom(*recipe, r.w.Name, r.here.Ref)
	} else if err = r.accompany(ctx, map[string][]byte{recipe.Path: []byte(made.Recipe)}); err == nil {
		recipe.Contents, _, err = lineage.Measure(ctx, r.view.Tree(), recipe.Path, "")
	}
	for _, path := range []string{r.Path, recipe.Path, r.Source} {
		err = cmp.Or(err, r.mustLoseNothing(ctx, path))
	}
	if err != nil {
		return err
	}
	step.Metrics = ingestMetrics(made)
	entered, err := r.reader.Enter(ctx, r.here, r.view.Tree(), step)
	if err != nil {
		return err
	}
	return cmp.Or(r.accompany(ctx, entered.Files), r.reader.Announce(ctx, r.w.repo, &entered.Step))
}

// accompany adds some YAML files to the view, or for nil deletes them.
func (r *ingestRun) accompany(ctx context.Context, texts map[string][]byte) (err error) {
	files := map[string]*repo.Entry{}
	for path, text := range texts {
		if files[path] = nil; text != nil && err == nil {
			files[path], err = r.view.KeepText(ctx, text, table.YAML)
		}
	}
	if err != nil {
		return err
	}
	return r.view.Accompany(ctx, r.Path, files)
}

func ingestMetrics(made wire.Ingested) map[string]any {
	return map[string]any{"rows": made.RowCount, "misfits": made.MisfitCount}
}

// ingestAgain makes a recorded table from the commits that its source and its recipe name. use is given a view of a place with the table.
func (r *Reader) ingestAgain(ctx context.Context, at *lineage.Place, path string, inputs []wire.Input, use func(*table.View, wire.Ingested) error) error {
	var views [2]*table.View
	for n, in := range inputs {
		holder, err := r.session.Repo(ctx, cmp.Or(in.Repository, r.Name))
		if err != nil {
			return err
		}
		p, err := holder.place(ctx, in.Commit)
		if err != nil {
			return err
		}
		views[n] = r.session.viewOf(ctx, p)
	}
	view := r.session.viewOf(ctx, at)
	defer view.Close()
	q := wire.IngestRequest{Source: inputs[0].Path, Recipe: inputs[1].Path, Path: path}
	made, err := table.Ingestion{IngestRequest: q, From: views[0], Recipes: views[1]}.Into(ctx, view)
	if err != nil {
		return err
	}
	return use(view, made)
}

// ingest rebuilds a table whose inputs have been found.
func (s *stepRun) ingest(ctx context.Context) (out wire.StepResult, err error) {
	err = s.w.ingestAgain(ctx, s.at, s.Step.Name(), s.Step.Inputs, func(view *table.View, made wire.Ingested) (err error) {
		s.Step.Metrics = ingestMetrics(made)
		out, err = s.enter(ctx, view.Tree(), s.at.Head, view, nil)
		for _, text := range made.Warnings {
			out.Warnings = append(out.Warnings, s.Step.Name()+": "+text)
		}
		if made.MisfitCount > 0 {
			first := made.Misfits[0]
			out.Warnings = append(out.Warnings, fmt.Sprintf("%s lacks %d of the lines of %s, which do not fit; the first is line %d: %s",
				s.Step.Name(), made.MisfitCount, s.Step.Inputs[0].Path, first.Line, first.Reason))
		}
		return err
	})
	return out, err
}
