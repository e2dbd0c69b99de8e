package service

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/lineage"
	"varve.example/varve/internal/openlineage"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

// Observe takes an event of OpenLineage's. Once its run is complete, each output in a repository gets a record, for
// which the caller needs the permissions of any other file. A dataset that they may not list is taken to lie outside.
func (s *Session) Observe(ctx context.Context, e *openlineage.Event) error {
	if err := s.mayTouch(ctx, "", policy.Repository(""), audit.Event{}); err != nil {
		return err
	}
	if err := e.Check(); err != nil || e.Job.Name == "" { // that of a dataset alone links nothing
		return err
	}
	reader := s.lineage(ctx)
	return openlineage.Runs{DB: s.c.Catalog.DB()}.Take(ctx, s.User, e, func(d openlineage.Dataset) (wire.Input, error) {
		p, path, err := firstPlace(ctx, reader, d.Places())
		if p == nil || !reader.May(p.Repo.Name, path) {
			return wire.Input{External: d.Outside()}, err
		}
		return lineage.Version(ctx, p, path, "")
	}, func(run *openlineage.Run) (err error) {
		for _, out := range run.Outputs {
			err = cmp.Or(err, s.recordJob(ctx, run.Step, out))
		}
		return err
	})
}

func firstPlace(ctx context.Context, reader *lineage.Reader, candidates []wire.Dataset) (*lineage.Place, string, error) {
	for _, d := range candidates {
		if p, err := reader.Open(ctx, d.Repository, d.Ref); p != nil || err != nil {
			return p, d.Path, err
		}
	}
	return nil, "", nil
}

func (s *Session) recordJob(ctx context.Context, step wire.Step, out openlineage.Output) error {
	reader := s.lineage(ctx)
	p, path, err := firstPlace(ctx, reader, out.Places)
	if p == nil || p.Branch == "" {
		for _, in := range step.Inputs {
			err = cmp.Or(err, reader.Export(ctx, in, out.Name, step.Job))
		}
		return err
	}
	step.Inputs, step.Outputs, step.Metrics = slices.Clone(step.Inputs), []wire.Output{{Path: path}}, out.Metrics
	for i, in := range step.Inputs {
		step.Inputs[i] = lineage.SeenFrom(in, p.Repo.Name, p.Branch)
	}
	entered, err := reader.Enter(ctx, p, p.Tree, step)
	if err != nil {
		return err
	}
	w, file := &Writer{}, wire.RecordOf(path)
	if known, err := reader.Knows(ctx, p, &entered.Step); known || err != nil {
		return err
	} else if w, err = s.Writer(ctx, p.Repo.Name, false); err != nil {
		return err
	}
	if err := cmp.Or(w.MayPut(ctx, p.Branch, file), reader.Announce(ctx, p.Repo, &entered.Step)); err != nil {
		return err
	}
	// The record goes where the output is: among the uncommitted changes, or into a commit.
	body := func() repo.Body { return repo.Body{Reader: bytes.NewReader(entered.Files[file])} }
	staged, err := p.DiffersAt(ctx, p.Repo.TreeOf(p.Head), path, file)
	if !staged && err == nil && entered.Outputs[0].Files > 0 && s.decide(ctx, need{policy.CreateCommit, policy.Branch(w.Name, p.Branch)}, p.Branch) == nil {
		_, err = w.CommitChanges(ctx, p.Branch, p.Head.ID.String(), repo.Resolution{Default: repo.SourceSide}, repo.Note{Message: "Record the lineage of " + path}, func(c *Changes) error {
			return c.Put(ctx, file, body(), table.YAML)
		})
		if _, inTheWay := errors.AsType[*repo.ConflictError](err); !inTheWay {
			return err
		}
	} else if err != nil {
		return err
	}
	_, err = w.Put(ctx, p.Branch, file, body(), table.YAML, repo.Condition{})
	return err
}
