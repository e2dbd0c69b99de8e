package lineage

import (
	"cmp"
	"context"
	"slices"

	"varve.example/varve/internal/wire"
)

// state is how a step stands on its own.
type state struct {
	reasons []string
	missing []string
	// detached means that its output has had a life of its own since, which no rebuilding may end.
	detached bool
	stale    *bool // also through others, once that is known
}

// manyFiles is the size of a folder from which on it pays to compare trees in place of contents.
const manyFiles = 100

func (r *Reader) stateOf(ctx context.Context, p *Place, record *Record) (*state, error) {
	if known := p.states[record]; known != nil {
		return known, nil
	}
	s, isOwned := &state{}, record.How() != wire.ByTable && record.How() != wire.ByJob
	for _, out := range record.Outputs {
		switch now, err := p.measure(ctx, out.Path, ""); {
		case err != nil:
			return nil, err
		case now.ID == out.ID:
		case !isOwned: // a job may well add to its table without a word
			s.detached = record.Table || now.Files == 0
		case !r.May(p.Repo.Name, out.Path):
			s.reasons = append(s.reasons, "an output that you may not read has changed")
		case now.Files == 0:
			s.reasons = append(s.reasons, out.Path+" is missing")
		default:
			s.reasons = append(s.reasons, out.Path+" is not as it was made")
		}
	}
	if record.Job == "" && !s.detached && record.Sum != sumOf(&record.Step) {
		s.reasons = append(s.reasons, "its recipe has been edited")
	}
	for i := 0; i < len(record.Inputs) && !s.detached; i++ {
		if err := r.compare(ctx, p, record.Inputs[i], s); err != nil {
			return nil, err
		}
	}
	if p.states == nil {
		p.states = map[*Record]*state{}
	}
	p.states[record] = s
	return s, nil
}

// compare adds to a state what has become of an input. One elsewhere counts only if the caller may read it.
func (r *Reader) compare(ctx context.Context, p *Place, in wire.Input, s *state) (err error) {
	isHere := in.IsOwn() || in.External == "" && cmp.Or(in.Repository, p.Repo.Name) == p.Repo.Name && in.Ref == p.Ref
	if in.Fixed || in.External != "" || !isHere && (r.Catalog == nil || !r.sees(p.Repo.Name, in)) {
		return nil
	}
	at, name, now := p, Origin(p, in).From(p.dataset("")), wire.Contents{}
	if !isHere {
		at, err = r.Open(ctx, cmp.Or(in.Repository, p.Repo.Name), in.Ref)
	}
	if at != nil && err == nil {
		now, err = at.current(ctx, in)
	}
	if !r.sees(p.Repo.Name, in) {
		name = "an input that you may not read"
	}
	switch {
	case now.ID == in.ID:
	case now.Files > 0:
		s.reasons = append(s.reasons, name+" has changed")
	default:
		if s.reasons = append(s.reasons, name+" is missing"); len(p.set.feeders(in)) == 0 {
			s.missing = append(s.missing, name)
		}
	}
	return err
}

// current returns the contents that an input has here.
func (p *Place) current(ctx context.Context, in wire.Input) (wire.Contents, error) {
	if in.Files >= manyFiles {
		c, err := named(ctx, p.Repo, in.Commit)
		differs := true
		if c != nil {
			differs, err = p.DiffersAt(ctx, p.Repo.TreeOf(c), Bare(in.Path))
		}
		if !differs || err != nil {
			return in.Contents, err
		}
	}
	return p.measure(ctx, in.Path, in.Match)
}

// isStale reports whether a step of a place is out of date, directly or through others.
func (r *Reader) isStale(ctx context.Context, p *Place, record *Record) (bool, error) {
	s, err := r.stateOf(ctx, p, record)
	if err != nil {
		return false, err
	} else if s.stale != nil {
		return *s.stale, nil
	}
	s.stale = new(len(s.reasons) > 0) // which ends a cycle
	for _, need := range needs(p.set, record) {
		if !*s.stale && !s.detached && err == nil {
			*s.stale, err = r.isStale(ctx, p, need)
		}
	}
	return *s.stale, err
}

func needs(s *Set, record *Record) (all []*Record) {
	for _, in := range record.Inputs {
		for _, feeder := range s.feeders(in) {
			if !slices.Contains(all, feeder) {
				all = append(all, feeder)
			}
		}
	}
	return all
}

// States returns the steps that make something at a path and all that they need, each after those.
// It leaves out the detached ones, and those that go by an output which the caller may not read.
func (r *Reader) States(ctx context.Context, p *Place, path string) (all []wire.StepState, _ error) {
	set, err := r.Set(ctx, p)
	if err != nil {
		return nil, err
	}
	order, err := set.Order(set.Makers(path))
	if err != nil {
		return nil, err
	}
	for _, f := range set.flaws {
		needs := func(r *Record) bool {
			return slices.ContainsFunc(r.Inputs, func(in wire.Input) bool { return in.IsOwn() && wire.Overlap(in.Path, f.output()) })
		}
		if (wire.Overlap(path, f.output()) || slices.ContainsFunc(order, needs)) && r.May(p.Repo.Name, f.file) {
			return nil, f.error
		}
	}
	shown := map[*Record]bool{}
	for _, record := range order {
		stale, err := r.isStale(ctx, p, record)
		if err != nil {
			return nil, err
		}
		own := p.states[record]
		if own.detached || !r.May(p.Repo.Name, record.Name()) {
			continue
		}
		s := wire.StepState{Path: record.Name(), Stale: stale, Reasons: slices.Clone(own.reasons), Missing: own.missing, Step: record.Step}
		if s.Author = r.AuthorOf(p.Repo, &s.Step); !r.SeesAll(p.Repo.Name, &record.Step) {
			s.Step, s.Withheld = wire.Step{Outputs: record.Outputs[:1]}, true
		} else if s.Author != "" && s.Author == r.User {
			if s.ForeignScripts, err = r.foreignScripts(ctx, p, &s.Step); err != nil {
				return nil, err
			}
			s.Yours = s.ForeignScripts == nil
		}
		for _, need := range needs(set, record) {
			name := "one of its inputs"
			if shown[need] {
				name, s.Needs = need.Name(), append(s.Needs, need.Name())
			}
			if *p.states[need].stale {
				s.Reasons = append(s.Reasons, name+" is stale")
			}
		}
		all, shown[record] = append(all, s), true
	}
	return all, nil
}
