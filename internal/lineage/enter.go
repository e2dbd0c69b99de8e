package lineage

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

// Version returns an input as a place has it, with the repository and the ref spelled out. If it is among
// the uncommitted changes of a branch, those are stored as a commit that no ref leads to.
func Version(ctx context.Context, p *Place, path, match string) (in wire.Input, err error) {
	in = wire.Input{Repository: p.Repo.Name, Ref: p.Ref, Match: match, Fixed: strings.Contains(p.Ref, "@{")}
	if p.Branch == "" && !in.Fixed { // main~1 moves with its branch
		_, err = p.Repo.Branch(ctx, repo.RefName(p.Ref))
		if in.Fixed = slices.Contains([]fault.Kind{fault.NotFound, fault.Invalid}, fault.KindOf(err)); !in.Fixed && err != nil {
			return in, err
		}
	}
	if in.Contents, in.Path, err = Measure(ctx, p.Tree, path, match); err != nil {
		return in, err
	}
	c := cmp.Or(p.frozen, p.Head)
	differs, err := p.DiffersAt(ctx, p.Repo.TreeOf(c), Bare(path))
	if differs && p.Branch != "" && p.frozen == nil {
		if p.frozen, _, err = p.Repo.Freeze(ctx, p.Branch); err == nil {
			c = p.frozen
			differs, err = p.DiffersAt(ctx, p.Repo.TreeOf(c), Bare(path))
		}
	}
	if !differs && err == nil { // or else a transaction has read its own changes
		in.Commit = c.ID.String()
	}
	return in, err
}

// SeenFrom returns what Version has, as a step on a branch of a repository is to name it.
func SeenFrom(in wire.Input, repository, branch string) wire.Input {
	if in.Repository == repository {
		if in.Repository = ""; in.Ref == branch {
			in.Ref, in.Fixed = "", false
		}
	}
	return in
}

// Recipe returns bytes that are equal for the steps which do the same to the same paths.
func Recipe(s *wire.Step) []byte {
	var w codec.Writer
	w.Texts(s.Command)
	w.Texts([]string{s.Dir, s.SQL, s.How(), s.Job, s.MetricsFile, s.Copy.At, s.Copy.Folder, s.Copy.Sample})
	w.Texts(s.Copy.Include)
	w.Map(s.Params)
	w.Uint(int64(len(s.Outputs)))
	for _, out := range s.Outputs {
		w.Text(Bare(out.Path))
		w.Bool(out.Prepared)
	}
	for i := 0; i < len(s.Inputs) && (len(s.Command) > 0 || s.Ingest); i++ { // those of a query follow from it
		in := s.Inputs[i]
		w.Texts([]string{in.External, in.Repository, in.Ref, Bare(in.Path)})
		w.Bool(in.Partial)
	}
	return w
}

func sumOf(s *wire.Step) string { return digest.Of(Recipe(s)).String()[:32] }

// Last returns the record of a step with the same recipe, or nil, and whether nothing has changed since that.
func (r *Reader) Last(ctx context.Context, p *Place, s *wire.Step) (_ *Record, fresh bool, _ error) {
	set, err := r.Set(ctx, p)
	if err != nil {
		return nil, false, err
	}
	for _, old := range set.Makers(s.Name()) {
		if slices.Equal(Recipe(&old.Step), Recipe(s)) && r.SeesAll(p.Repo.Name, &old.Step) {
			state, err := r.stateOf(ctx, p, old)
			return old, err == nil && len(state.reasons) == 0, err
		}
	}
	return nil, false, nil
}

// Knows reports whether a job's step would add nothing to the record that a place has. A job may tell of one write in several runs.
func (r *Reader) Knows(ctx context.Context, p *Place, s *wire.Step) (bool, error) {
	set, err := r.Set(ctx, p)
	return err == nil && slices.ContainsFunc(set.Makers(s.Name()), func(old *Record) bool {
		same := func(a, b wire.Input) bool { return Origin(p, a) == Origin(p, b) && a.ID == b.ID }
		return slices.Equal(old.Outputs, s.Outputs) && (len(s.Inputs) == 0 || slices.EqualFunc(old.Inputs, s.Inputs, same) && slices.Equal(Recipe(&old.Step), Recipe(s)))
	}), err
}

// Admit returns why a step cannot join those of a place, or nil.
func (r *Reader) Admit(ctx context.Context, p *Place, s wire.Step) error {
	set, err := r.Set(ctx, p)
	if err != nil {
		return err
	}
	return set.Admit(s)
}

// Unmade returns a file at one of a step's outputs that no step has made, or nothing.
func (r *Reader) Unmade(ctx context.Context, p *Place, s *wire.Step) (found string, _ error) {
	set, err := r.Set(ctx, p)
	for i := 0; i < len(s.Outputs) && err == nil && found == ""; i++ {
		path := Bare(s.Outputs[i].Path)
		if slices.ContainsFunc(set.Makers(path), func(maker *Record) bool {
			return slices.ContainsFunc(maker.Outputs, func(out wire.Output) bool { return wire.Covers(out.Path, path) })
		}) {
			continue
		}
		err = loop.Over(p.Diff(ctx, p.Repo.TreeOf(nil), path), func(c repo.Change) error {
			if strings.HasSuffix(c.Path, "/") || len(set.Makers(c.Path)) > 0 {
				return nil
			}
			found = c.Path
			return loop.ErrEnough
		})
	}
	return found, err
}

// Uncommitted returns those of a step's inputs that differ between a place and its base, and all that must be committed with the step for
// it to stand: those, some other files, and the steps that have made them. If there are none, it has the inputs name the base.
func (r *Reader) Uncommitted(ctx context.Context, p *Place, base *repo.Commit, s *wire.Step, more []string) (inputs, all []string, _ error) {
	set, err := r.Set(ctx, p)
	if err != nil {
		return nil, nil, err
	}
	take := func(path string) bool {
		differs := false
		if path = Bare(path); err == nil && !slices.Contains(all, path) {
			differs, err = p.DiffersAt(ctx, p.Repo.TreeOf(base), path)
		}
		if differs {
			all = append(all, path)
		}
		return differs
	}
	var follow func(ins []wire.Input, direct bool)
	follow = func(ins []wire.Input, direct bool) {
		for _, in := range ins {
			if !in.IsOwn() || !take(in.Path) {
				continue
			} else if direct {
				inputs = append(inputs, in.Path)
			}
			for _, maker := range set.feeders(in) {
				if take(maker.File) {
					for _, out := range maker.Outputs {
						take(out.Path)
					}
					follow(maker.Inputs, false)
				}
			}
		}
	}
	follow(s.Inputs, true)
	for _, path := range more {
		take(path)
	}
	for i := range s.Inputs {
		if all == nil && s.Inputs[i].IsOwn() {
			s.Inputs[i].Commit = base.ID.String()
		}
	}
	return inputs, all, err
}

// Entered is a step that is ready to be recorded.
type Entered struct {
	wire.Step
	// Files is what records it, by path: nil for a record that it replaces.
	Files map[string][]byte
}

// Enter completes a step whose inputs are as SeenFrom gives them. p is its branch before it, and after has its outputs.
//
// A command or a query must fit among the other steps. Tables and jobs have happened whatever Varve thinks of them,
// so if one closes a cycle, its inputs become fixed.
func (r *Reader) Enter(ctx context.Context, p *Place, after repo.Tree, s wire.Step) (*Entered, error) {
	set, err := r.Set(ctx, p)
	if err = cmp.Or(err, Check(&s)); err != nil {
		return nil, err
	}
	s.Inputs, s.Outputs = slices.Clone(s.Inputs), slices.Clone(s.Outputs)
	s.Branch, s.User, s.Time = p.Ref, r.User, time.Now().UTC().Truncate(time.Second)
	for i := range s.Outputs {
		out := &s.Outputs[i]
		if out.Contents, out.Path, err = Measure(ctx, after, Bare(out.Path), ""); err != nil {
			return nil, err
		} else if out.Files == 0 && s.Job == "" {
			return nil, invalid("the output %s was not produced", out.Path)
		}
	}
	next, own, replaced := set.With(s)
	if s.Table || s.Job != "" {
		if _, cycle := next.Order([]*Record{own}); cycle != nil {
			for i := range s.Inputs {
				s.Inputs[i].Fixed = s.Inputs[i].External == ""
			}
		}
	} else if err := set.Admit(s); err != nil {
		return nil, err
	}
	s.Sum = sumOf(&s)
	if err := r.sign(ctx, p, &s); err != nil {
		return nil, err
	}
	e := &Entered{s, map[string][]byte{}}
	for _, old := range replaced {
		if s.Job == "" { // which may have written only part of what it names
			e.Files[old.File] = nil
		}
	}
	e.Files[own.File], err = Text(&s)
	return e, err
}

// Announce tells the other refs and repositories that a step on a branch has read of them, and has them keep that.
func (r *Reader) Announce(ctx context.Context, to *repo.Repo, s *wire.Step) error {
	for _, in := range s.Inputs {
		if in.IsOwn() || in.External != "" {
			continue
		}
		from, err := r.open(ctx, cmp.Or(in.Repository, to.Name))
		if from == nil {
			return cmp.Or(err, fault.New(fault.NotFound, "the repository of the input %s has gone", in.Path))
		}
		u := Use{Path: in.Path, Store: to.Store().ID(), Output: s.Name(), Branch: s.Branch, How: s.How()}
		keep, err := named(ctx, from, in.Commit)
		if in.Repository != "" && keep != nil { // a repository's own records keep its own inputs
			u.Commit = keep.ID
		}
		if err = cmp.Or(err, u.put(ctx, from, keep)); err != nil {
			return err
		}
	}
	return nil
}
