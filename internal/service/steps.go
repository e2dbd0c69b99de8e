package service

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"slices"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/lineage"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

// Each step of a pipeline is a draft on one base, and sees the drafts of those that it needs. So steps
// go side by side, leave nothing behind if one fails, and land as one commit like any other drafts.

func (w *Writer) stepping(branch string, targets ...string) *intent {
	return w.onBranch("draft", policy.CreateCommit, branch, targets...).needing(policy.ListObjects, w.arn())
}

// StepBase returns what steps on a branch start from. It refuses at once a branch that would take no commit of theirs.
func (w *Writer) StepBase(ctx context.Context, branch string) (base wire.StepBase, _ error) {
	if err := w.unless(repo.Committing, w.stepping(branch)).check(ctx); err != nil {
		return base, err
	}
	c, frozen, err := w.repo.Freeze(ctx, branch)
	if err != nil {
		return base, err
	}
	if base.Base = c.ID.String(); frozen {
		base.Base, base.Uncommitted = c.Parents[0].String(), base.Base
	}
	return base, nil
}

// stepRun is one request for a step.
type stepRun struct {
	w      *Writer
	reader *lineage.Reader
	base   *repo.Commit
	at     *lineage.Place // the base, with the drafts that the step sees
	wire.StepRequest
}

// Step says whether a step must be done. If so it runs a query, or records a command that has run, and returns the draft.
// It calls started before a query.
func (w *Writer) Step(ctx context.Context, branch string, r wire.StepRequest, started func()) (out wire.StepResult, err error) {
	i := w.stepping(branch, r.Step.Name()).detail("a step")
	if err := i.check(ctx); err != nil {
		return out, err
	}
	s := &stepRun{w: w, reader: w.session.lineage(ctx), StepRequest: r}
	if err = cmp.Or(lineage.Check(&s.Step), s.locate(ctx, branch)); err != nil {
		return out, err
	} else if s.Step.Job != "" {
		return out, fault.New(fault.Invalid, "%s is made by the job %s, which Varve cannot run", s.Step.Name(), s.Step.Job)
	}
	if s.Step.Author = s.reader.AuthorOf(w.repo, &s.Step); s.Own {
		s.Step.Author = w.session.User
	}
	if s.Step.How() == wire.ByCommand || s.Step.Ingest {
		if err := s.findInputs(ctx); err != nil {
			return out, err
		}
	}
	last, fresh, err := s.reader.Last(ctx, s.at, &s.Step)
	switch {
	case err != nil:
	case s.Step.How() == wire.ByCommand && r.Draft == "":
		if out.Inputs, out.Fresh = s.Step.Inputs, fresh && !r.Again; out.Fresh {
			out.Step = last.Step
		}
		var unmade string
		if unmade, err = s.reader.Unmade(ctx, s.at, &s.Step); unmade != "" {
			out.Warnings = []string{"this replaces committed files that no step has made, such as " + unmade}
		}
		err = cmp.Or(s.reader.Admit(ctx, s.at, s.Step), err)
	case s.Step.How() == wire.ByCommand:
		return perform(ctx, i, s.record)
	case fresh && !r.Again:
		out.Fresh, out.Step = true, last.Step
	default:
		started()
		return perform(ctx, i, s.derive)
	}
	return out, err
}

func (s *stepRun) locate(ctx context.Context, branch string) (err error) {
	s.base, err = s.w.repo.Resolve(ctx, s.Base)
	seen := s.base
	if len(s.After) > 0 && err == nil {
		seen, err = s.w.draft(ctx, s.base, repo.Draft{Joins: s.After}, nil, nil)
	}
	if err == nil {
		s.at = lineage.At(s.w.repo, branch, seen)
	}
	return err
}

// findInputs fills in the versions of a command's. Those elsewhere stay at their commits once it has run.
func (s *stepRun) findInputs(ctx context.Context) (err error) {
	s.Step.Inputs = slices.Clone(s.Step.Inputs)
	for n, given := range s.Step.Inputs {
		if given.External != "" {
			s.Step.Inputs[n] = wire.Input{External: given.External}
			continue
		}
		name, p := cmp.Or(given.Repository, s.w.Name), s.at
		from := &Reader{Name: name, session: s.w.session}
		if err := cmp.Or(from.mayList(ctx, given.Ref), from.mayOpen(ctx, given.Ref, given.Path)); err != nil {
			return err
		}
		if name != s.w.Name || cmp.Or(given.Ref, p.Ref) != p.Ref {
			p, err = s.reader.Open(ctx, name, given.Ref)
		}
		var in wire.Input
		if p != nil && err == nil {
			if s.Draft != "" && !given.IsOwn() {
				p, err = lineage.AsOf(ctx, p, given.Commit)
			}
			if err == nil {
				in, err = lineage.Version(ctx, p, given.Path, "")
			}
		}
		if in.Partial = given.Partial; in.Files == 0 || err != nil {
			return cmp.Or(err, fault.New(fault.NotFound, "the input %s is missing", lineage.Origin(s.at, given).From(wire.Dataset{Repository: s.w.Name, Ref: s.at.Ref})))
		}
		if s.Step.Inputs[n] = lineage.SeenFrom(in, s.w.Name, s.at.Ref); !given.IsOwn() { // the command reads it by its URI, on whatever branch
			s.Step.Inputs[n].Ref = given.Ref
		}
	}
	return nil
}

func (s *stepRun) record(ctx context.Context) (out wire.StepResult, _ error) {
	made, err := s.w.repo.Resolve(ctx, s.Draft)
	if err != nil {
		return out, err
	}
	return s.enter(ctx, s.w.repo.TreeOf(made), made, nil, nil)
}

func (s *stepRun) derive(ctx context.Context) (out wire.StepResult, _ error) {
	if unmade, err := s.reader.Unmade(ctx, s.at, &s.Step); err != nil || unmade != "" && !s.Again {
		return out, cmp.Or(err, fault.New(fault.Conflict, "%s exists already, and no step has made it; add --force to replace it", unmade))
	}
	if s.Step.Ingest {
		return s.ingest(ctx)
	}
	d := query.Derivation{SQL: s.Step.SQL, Output: s.Step.Name(), At: s.at, Head: s.base}
	err := s.w.session.c.SQL.Derive(ctx, sqlCaller{s: s.w.session, force: true}, d, func(ctx context.Context, made query.Derived) (err error) {
		if err := lineage.MustReadTheSame(s.at, &s.Step, made.Inputs); err != nil && !s.Own {
			return err
		}
		s.Step = wire.Step{Author: s.Step.Author, SQL: s.Step.SQL, Table: s.Step.Table, Params: s.Step.Params, Outputs: s.Step.Outputs, Inputs: made.Inputs}
		out, err = s.enter(ctx, made.Tree(), s.at.Head, made.View, made.Declarations)
		return err
	})
	return out, err
}

// enter stores the step's draft. after has its outputs, which are those of a commit with the changes of a view, if there is one.
func (s *stepRun) enter(ctx context.Context, after repo.Tree, made *repo.Commit, view *table.View, declarations []string) (out wire.StepResult, err error) {
	var taken []string
	if out.Taken, taken, err = s.reader.Uncommitted(ctx, s.at, s.base, &s.Step, declarations); err != nil {
		return out, err
	}
	entered, err := s.reader.Enter(ctx, s.at, after, s.Step)
	if err != nil {
		return out, err
	}
	parts := []repo.DraftPart{{From: s.at.Head, Paths: taken}, {From: made}}
	for _, o := range entered.Outputs {
		parts[1].Paths = append(parts[1].Paths, lineage.Bare(o.Path))
	}
	c, err := s.w.draft(ctx, s.base, repo.Draft{Parts: parts}, view, entered.Files)
	if err != nil {
		return out, err
	}
	out.Draft, out.Step = c.ID.String(), entered.Step
	return out, s.reader.Announce(ctx, s.w.repo, &entered.Step)
}

// draft stores one with the changes of a view, which may be nil, and with some records. To commit it takes the permissions for those.
func (r *Reader) draft(ctx context.Context, base *repo.Commit, d repo.Draft, view *table.View, records map[string][]byte) (*repo.Commit, error) {
	set, err := r.repo.NewChangeSet(ctx, base.ID.String())
	if err != nil {
		return nil, err
	}
	defer set.Close(ctx)
	if view != nil {
		err = view.EachChange(func(path string, e *repo.Entry, data io.Reader) error {
			if e == nil {
				return set.Remove(path)
			}
			return set.Put(ctx, path, repo.Body{Reader: data}, e.Attributes)
		})
	}
	for _, file := range slices.Sorted(maps.Keys(records)) {
		if text := records[file]; text == nil {
			err = cmp.Or(err, set.Remove(file))
		} else {
			err = cmp.Or(err, set.Put(ctx, file, repo.Body{Reader: bytes.NewReader(text)}, table.YAML))
		}
	}
	if d.Author = r.session.User; err != nil {
		return nil, err
	}
	return set.Draft(ctx, d)
}

// Replay finds the inputs of a recorded step as it has read them, and runs its query on those, if it has one.
func (r *Reader) Replay(ctx context.Context, ref string, asked wire.ReplayRequest, started func()) (out wire.Replay, _ error) {
	p, err := r.place(ctx, ref)
	if err != nil {
		return out, err
	}
	past, err := r.session.lineage(ctx).Past(ctx, p, asked.Path)
	if err != nil {
		return out, err
	}
	if out.Inputs = past.Inputs; past.Step.SQL == "" && !past.Step.Ingest || past.Step.Job != "" {
		return out, nil
	}
	started()
	use := func(ctx context.Context, made *table.View) (err error) {
		if out.Made, _, err = lineage.Measure(ctx, made.Tree(), past.Step.Name(), ""); err != nil || !asked.Keep {
			return err
		}
		c, err := r.draft(ctx, past.Own.Head, repo.Draft{}, made, nil)
		if err == nil {
			out.Draft = c.ID.String()
		}
		return err
	}
	if past.Step.Ingest {
		err = r.ingestAgain(ctx, past.Own, past.Step.Name(), past.Inputs, func(made *table.View, _ wire.Ingested) error { return use(ctx, made) })
		return out, err
	}
	d := query.Derivation{SQL: past.Step.SQL, Output: past.Step.Name(), At: past.Own, Head: past.Head, Others: past.Others}
	err = r.session.c.SQL.Derive(ctx, sqlCaller{s: r.session, force: true}, d, func(ctx context.Context, made query.Derived) error { return use(ctx, made.View) })
	return out, err
}
