package lineage

import (
	"cmp"
	"context"
	"crypto/subtle"
	"maps"
	"slices"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

// Whoever rebuilds a step lends it their machine or their permissions, and whoever may write a record can put anything into it.
// So the server seals, with its author's name, what a step does, what it reads, and the scripts as the author has last run them.

// seal holds for a repository and its relatives.
func (r *Reader) seal(in *repo.Repo, s *wire.Step) string {
	var w codec.Writer
	w.Token(in.Store().ID())
	w.Text(s.Author)
	w.Bytes(Recipe(s))
	w.Map(s.Scripts)
	for _, input := range s.Inputs {
		w.Texts([]string{input.Repository, Bare(input.Path), input.Match})
	}
	return r.Seal(w)
}

// AuthorOf returns who has written a step of a repository, or nothing if its seal does not prove that.
func (r *Reader) AuthorOf(in *repo.Repo, s *wire.Step) string {
	if r.Seal == nil || subtle.ConstantTimeCompare([]byte(s.Seal), []byte(r.seal(in, s))) != 1 {
		return ""
	}
	return s.Author
}

// sign seals a step of a place that has an author. If that is the caller, they vouch for its scripts as they are.
func (r *Reader) sign(ctx context.Context, p *Place, s *wire.Step) error {
	if s.Seal = ""; s.Author == "" {
		return nil
	}
	s.Scripts = maps.Clone(s.Scripts)
	for path := range s.Scripts {
		if now, err := p.measure(ctx, path, ""); err != nil {
			return err
		} else if s.Author == r.User {
			s.Scripts[path] = now.ID
		}
	}
	s.Seal = r.seal(p.Repo, s)
	return nil
}

// foreignScripts returns those of a step that someone other than the caller has changed since its author has run them.
func (r *Reader) foreignScripts(ctx context.Context, p *Place, s *wire.Step) (paths []string, _ error) {
	for _, path := range slices.Sorted(maps.Keys(s.Scripts)) {
		now, err := p.measure(ctx, path, "")
		if err == nil && now.ID == s.Scripts[path] {
			continue
		}
		staged, stagedErr := p.DiffersAt(ctx, p.Repo.TreeOf(p.Head), path)
		last, _, logErr := p.Repo.Log(ctx, p.Head.ID.String(), repo.LogQuery{Paths: []string{path}, Limit: 1})
		if err = cmp.Or(err, stagedErr, logErr); err != nil {
			return nil, err
		}
		own := !staged && len(last) == 1 && last[0].Committer == r.User && !last[0].Migrated()
		if own { // a merge may have taken another's older version
			staged, err = p.DiffersAt(ctx, p.Repo.TreeOf(last[0]), path)
		}
		if err != nil {
			return nil, err
		} else if !own || staged {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// MustReadTheSame refuses a query that is repeated, if its names have come to mean other tables than they did to its author.
func MustReadTheSame(p *Place, was *wire.Step, now []wire.Input) error {
	name := func(in wire.Input) [3]string {
		return [3]string{cmp.Or(in.Repository, p.Repo.Name), Bare(in.Path), in.Match}
	}
	for _, in := range now {
		if !slices.ContainsFunc(was.Inputs, func(old wire.Input) bool { return name(old) == name(in) }) {
			return fault.New(fault.Conflict, "its query would now read %s, which it did not before; if that is right, derive it again", Origin(p, in))
		}
	}
	return nil
}
