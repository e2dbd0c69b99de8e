package lineage

import (
	"cmp"
	"context"
	"errors"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

// Reader is all repositories as one caller may see them, for one request. It is not safe for concurrent use.
type Reader struct {
	// Catalog is nil if it is not to look beyond the places that it is given.
	Catalog *repo.Catalog
	User    string
	// May reports whether the caller may list a repository, and read a path of it unless that is empty.
	May func(repository, path string) bool
	// Seal returns a mark of some bytes that only the server can make. Without it no step has an author.
	Seal func([]byte) string

	records parsed
	repos   map[string]*repo.Repo
	places  map[[2]string]*Place
	stores  map[digest.Token][]*repo.Repo
	walked  int // commits, in search of sources
}

// Place is a version of a repository.
type Place struct {
	Repo *repo.Repo
	// Ref is what it is called.
	Ref string
	repo.Snapshot

	frozen   *repo.Commit // its uncommitted changes
	set      *Set
	states   map[*Record]*state
	contents map[[2]string]wire.Contents
	sources  *[]source
}

func (p *Place) dataset(path string) wire.Dataset {
	return wire.Dataset{Repository: p.Repo.Name, Ref: p.Ref, Path: path}
}

// At returns a commit as a place.
func At(r *repo.Repo, ref string, c *repo.Commit) *Place {
	return &Place{Repo: r, Ref: ref, Snapshot: repo.Snapshot{Tree: r.TreeOf(c), Head: c}}
}

// AsOf returns a place as one of its repository's commits has it.
func AsOf(ctx context.Context, p *Place, commit string) (*Place, error) {
	c, err := p.Repo.Resolve(ctx, commit)
	if err != nil {
		return nil, err
	}
	return At(p.Repo, p.Ref, c), nil
}

// Set returns a place's records.
func (r *Reader) Set(ctx context.Context, p *Place) (_ *Set, err error) {
	if r.records == nil || len(r.records) > 2*maxRecords {
		r.records = parsed{}
	}
	if p.set == nil {
		p.set, err = r.records.load(ctx, p.Repo, p.Tree)
	}
	return p.set, err
}

func (p *Place) measure(ctx context.Context, path, match string) (_ wire.Contents, err error) {
	if p.contents == nil {
		p.contents = map[[2]string]wire.Contents{}
	}
	found, known := p.contents[[2]string{path, match}]
	if !known {
		if found, _, err = Measure(ctx, p.Tree, path, match); err == nil {
			p.contents[[2]string{path, match}] = found
		}
	}
	return found, err
}

// open returns a repository, or nil if there is none that the caller may list.
func (r *Reader) open(ctx context.Context, name string) (*repo.Repo, error) {
	if found, known := r.repos[name]; known || r.Catalog == nil || !r.May(name, "") {
		return found, nil
	}
	found, err := r.Catalog.Open(ctx, name)
	if err != nil && !errors.Is(err, repo.ErrRepoNotFound) {
		return nil, err
	}
	if r.repos == nil {
		r.repos = map[string]*repo.Repo{}
	}
	r.repos[name] = found
	return found, nil
}

// Open returns a ref as it was when it was first asked for, or nil if there is none that the caller may list.
func (r *Reader) Open(ctx context.Context, name, ref string) (*Place, error) {
	if p, known := r.places[[2]string{name, ref}]; known {
		return p, nil
	}
	in, err := r.open(ctx, name)
	if in == nil {
		return nil, err
	}
	p := &Place{Repo: in, Ref: cmp.Or(ref, in.DefaultBranch)}
	if p.Snapshot, err = in.Snapshot(ctx, p.Ref); fault.KindOf(err) == fault.NotFound || fault.KindOf(err) == fault.Invalid {
		p = nil
	} else if err != nil {
		return nil, err
	}
	if r.places == nil {
		r.places = map[[2]string]*Place{}
	}
	r.places[[2]string{name, ref}] = p
	return p, nil
}

// sees reports whether the caller may know of an input of a repository's step.
func (r *Reader) sees(repository string, in wire.Input) bool {
	return in.External != "" || r.May(cmp.Or(in.Repository, repository), in.Path)
}

// SeesAll reports whether the caller may know of all that a step of a repository names, as its recipe may name it too.
func (r *Reader) SeesAll(repository string, s *wire.Step) bool {
	for _, in := range s.Inputs {
		if !r.sees(repository, in) {
			return false
		}
	}
	for _, out := range s.Outputs {
		if !r.May(repository, out.Path) {
			return false
		}
	}
	return true
}

// Origin returns where an input of a place's step is now.
func Origin(p *Place, in wire.Input) wire.Dataset {
	if in.External != "" {
		return wire.Dataset{External: in.External}
	}
	return wire.Dataset{Repository: cmp.Or(in.Repository, p.Repo.Name), Ref: cmp.Or(in.Ref, p.Ref), Path: cmp.Or(in.Match, in.Path)}
}

// Located returns the version that has an input of a place's record as it was read, or nil.
func (r *Reader) Located(ctx context.Context, p *Place, record *Record, in wire.Input) (_ *Place, err error) {
	from, at := p.Repo, p.Head
	if in.Repository != "" {
		from, err = r.open(ctx, in.Repository)
		at = nil
	}
	if from == nil || in.External != "" {
		return nil, err
	}
	c, err := Locate(ctx, from, at, record.File, in)
	if c == nil {
		return nil, err
	}
	return At(from, cmp.Or(in.Ref, p.Ref), c), err
}
