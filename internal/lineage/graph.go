package lineage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

// MaxDepth is how far a graph goes, and maxEdges how many edges it has in each direction.
const MaxDepth, maxEdges = 100, 10_000

// link is an edge, and the end of it from which a walk goes on.
type link struct {
	wire.Edge
	next func(context.Context) (*Place, error) // nil if it ends here
	path string
}

func staying(p *Place) func(context.Context) (*Place, error) {
	return func(context.Context) (*Place, error) { return p, nil }
}

// Graph returns what a path comes from, at the versions that were read, and what comes from it now. Each goes
// as deep as it is told, which may be 0. A walk ends at what the caller may not read.
func (r *Reader) Graph(ctx context.Context, p *Place, path string, up, down int) (*wire.Lineage, error) {
	set, err := r.Set(ctx, p)
	if err != nil {
		return nil, err
	}
	_, path, err = Measure(ctx, p.Tree, path, "")
	g := &wire.Lineage{Dataset: p.dataset(path), Upstream: []wire.Edge{}, Downstream: []wire.Edge{}}
	if len(set.flaws) > 0 && r.May(p.Repo.Name, set.flaws[0].file) {
		g.Warnings = append(g.Warnings, set.flaws[0].Error())
	}
	stale := func(ctx context.Context, at *Place, path string) ([]link, error) {
		return r.upstream(ctx, at, path, func(record *Record) (bool, error) { return r.isStaleNow(ctx, p, at, record) })
	}
	for _, w := range []walk{{g, &g.Upstream, up, stale, nil}, {g, &g.Downstream, down, r.downstream, nil}} {
		if w.seen = map[wire.Edge]bool{}; err == nil {
			err = loop.Outcome(w.from(ctx, p, path, 1))
		}
	}
	if path == "" { // to which its own steps lead both ways
		g.Downstream = slices.DeleteFunc(g.Downstream, func(e wire.Edge) bool { return e.Target.Repository == g.Repository && e.Target.Ref == g.Ref })
	}
	if r.walked > maxWalked {
		g.Warnings = append(g.Warnings, fmt.Sprintf("imports and copies were looked for in %d commits only", maxWalked))
	}
	return g, err
}

// walk lists edges, depth first and each once.
type walk struct {
	graph *wire.Lineage
	edges *[]wire.Edge
	most  int
	links func(context.Context, *Place, string) ([]link, error)
	seen  map[wire.Edge]bool
}

func (w *walk) from(ctx context.Context, p *Place, path string, depth int) error {
	if depth > min(w.most, MaxDepth) {
		return nil
	}
	links, err := w.links(ctx, p, path)
	links = slices.DeleteFunc(links, func(l link) bool {
		key := wire.Edge{Source: l.Source, Target: l.Target, How: l.How}
		defer func() { w.seen[key] = true }()
		return w.seen[key]
	})
	for i := 0; i < len(links) && err == nil; i++ {
		if len(*w.edges) == maxEdges {
			w.graph.Warnings = append(w.graph.Warnings, fmt.Sprintf("only the first %d edges are shown; name a narrower path, or a depth", maxEdges))
			return loop.ErrEnough
		}
		l := links[i]
		l.Depth = depth
		if *w.edges = append(*w.edges, l.Edge); l.next == nil {
			continue
		}
		var next *Place
		if next, err = l.next(ctx); next != nil && err == nil {
			err = w.from(ctx, next, l.path, depth+1)
		}
	}
	return cmp.Or(err, ctx.Err())
}

// isStaleNow reports whether what a record of some version makes is out of date where its ref stands now.
func (r *Reader) isStaleNow(ctx context.Context, start, at *Place, record *Record) (_ bool, err error) {
	now := start
	if at.dataset("") != start.dataset("") {
		now, err = r.Open(ctx, at.Repo.Name, at.Ref)
	}
	if now == nil {
		return false, err
	}
	set, err := r.Set(ctx, now)
	if err != nil {
		return false, err
	}
	for _, current := range set.Makers(record.Name()) {
		if current.File == record.File {
			return r.isStale(ctx, now, current)
		}
	}
	return false, nil
}

// edges returns those from an input of a record to its outputs that overlap a path, as far as the caller may see them.
func (r *Reader) edges(ctx context.Context, p *Place, record *Record, in wire.Input, path string) (all []wire.Edge, _ error) {
	e := wire.Edge{Source: Origin(p, in), CommitID: in.Commit, How: record.How()}
	if r.SeesAll(p.Repo.Name, &record.Step) {
		e.Recipe = record.Recipe()
	}
	for _, out := range record.Outputs {
		if !wire.Overlap(out.Path, path) || !r.May(p.Repo.Name, out.Path) || !r.sees(p.Repo.Name, in) {
			continue
		}
		if record.Table { // which stays behind if its table is renamed or deleted as files
			now, err := p.measure(ctx, out.Path, "")
			if now.Files == 0 {
				return nil, err
			}
		}
		e.Target = p.dataset(out.Path)
		all = append(all, e)
	}
	return all, nil
}

func (r *Reader) upstream(ctx context.Context, p *Place, path string, isStale func(*Record) (bool, error)) (links []link, _ error) {
	set, err := r.Set(ctx, p)
	if err != nil {
		return nil, err
	}
	for _, record := range set.Makers(path) {
		stale, err := isStale(record)
		inputs := record.Inputs
		if len(inputs) == 0 { // so that its recipe shows
			inputs = []wire.Input{{External: "(nothing)"}}
		}
		for i := 0; i < len(inputs) && err == nil; i++ {
			var edges []wire.Edge
			edges, err = r.edges(ctx, p, record, inputs[i], path)
			for _, e := range edges {
				e.Stale = stale
				links = append(links, link{e, func(ctx context.Context) (*Place, error) { return r.asRead(ctx, p, record, inputs[i]) }, inputs[i].Path})
			}
		}
		if err != nil {
			return nil, err
		}
	}
	copies, err := r.copies(ctx, p, path)
	return append(links, copies...), err
}

// asRead is Located, or failing that the input's ref as it is.
func (r *Reader) asRead(ctx context.Context, p *Place, record *Record, in wire.Input) (*Place, error) {
	if at, err := r.Located(ctx, p, record, in); at != nil || err != nil || in.External != "" {
		return at, err
	} else if in.IsOwn() {
		return p, nil
	}
	return r.Open(ctx, cmp.Or(in.Repository, p.Repo.Name), in.Ref)
}

// copies returns the imports and copies that a path comes from.
func (r *Reader) copies(ctx context.Context, p *Place, path string) (links []link, _ error) {
	sources, err := r.sourcesOf(ctx, p)
	for i := 0; i < len(sources) && err == nil; i++ {
		s := sources[i]
		if !wire.Overlap(s.Path, path) {
			continue
		}
		l := link{Edge: wire.Edge{Source: s.From, Target: p.dataset(s.Path), CommitID: s.Commit, How: s.How}}
		if below := strings.TrimPrefix(path, s.Path); wire.Covers(s.Path, path) && Bare(path) != Bare(s.Path) {
			if l.Target.Path = path; s.From.Repository != "" {
				l.Source.Path += below
			} else {
				l.Source.External = Bare(s.From.External) + "/" + below
			}
		}
		if !r.May(p.Repo.Name, l.Target.Path) || s.From.Repository != "" && !r.May(s.From.Repository, l.Source.Path) {
			continue
		}
		var still bool
		if still, l.Earlier, err = p.stillFrom(ctx, s, l.Target.Path); !still {
			continue
		}
		if l.path = l.Source.Path; s.From.Repository != "" {
			l.next = func(ctx context.Context) (*Place, error) {
				return r.asRead(ctx, p, &Record{}, wire.Input{Repository: s.From.Repository, Ref: s.From.Ref, Commit: s.Commit})
			}
		}
		links = append(links, l)
	}
	return links, err
}

// stillFrom reports whether a source has written to a path that is still there, and whether that has changed since.
func (p *Place) stillFrom(ctx context.Context, s source, path string) (still, changed bool, err error) {
	if still, err = p.DiffersAt(ctx, p.Repo.TreeOf(nil), Bare(path)); !still || s.in == nil {
		return still, false, err
	}
	then := At(p.Repo, "", s.in)
	if then.Head = nil; len(s.in.Parents) > 0 {
		then.Head, err = p.Repo.LookUp(ctx, s.in.Parents[0])
	}
	written, writtenErr := witness(ctx, then, path)
	changed, changedErr := p.DiffersAt(ctx, then.Tree, Bare(path))
	return written != nil, changed, cmp.Or(err, writtenErr, changedErr)
}

func (r *Reader) downstream(ctx context.Context, p *Place, path string) ([]link, error) {
	links, err := r.readers(ctx, p, path)
	if err != nil {
		return nil, err
	}
	err = eachUse(ctx, p.Repo, path, func(u Use) error {
		more, err := r.users(ctx, p, path, u)
		links = append(links, more...)
		return err
	})
	return links, err
}

// readers returns the steps of a place that read a path of its own.
func (r *Reader) readers(ctx context.Context, p *Place, path string) (links []link, _ error) {
	set, err := r.Set(ctx, p)
	if err != nil {
		return nil, err
	}
	for _, record := range set.Records {
		for _, in := range record.Inputs {
			if !in.IsOwn() || !in.Reads(path) {
				continue
			}
			edges, err := r.edges(ctx, p, record, in, "")
			stale, staleErr := r.isStale(ctx, p, record)
			if err = cmp.Or(err, staleErr); err != nil {
				return nil, err
			}
			for _, e := range edges {
				e.Stale = stale
				links = append(links, link{e, staying(p), e.Target.Path})
			}
		}
	}
	return links, nil
}

// users returns what a use of a place's repository leads to, if that still comes from a path. It looks at the branch
// that the use names, and at the default branch, which for that repository itself is the place.
func (r *Reader) users(ctx context.Context, p *Place, path string, u Use) (links []link, _ error) {
	if u.Store.IsZero() {
		if !r.May(p.Repo.Name, u.Path) {
			return nil, nil
		}
		return []link{{Edge: wire.Edge{Source: p.dataset(u.Path), Target: wire.Dataset{External: u.Output}, How: u.How, Recipe: u.Job}}}, nil
	}
	repos, err := r.using(ctx, u.Store)
	for _, in := range repos {
		var found []link
		for _, ref := range []string{in.DefaultBranch, u.Branch} {
			at := p
			if err == nil && (in.Name != p.Repo.Name || ref != in.DefaultBranch) {
				at, err = r.Open(ctx, in.Name, ref)
			}
			if at != nil && err == nil && len(found) == 0 {
				found, err = r.from(ctx, at, u.Output, p.Repo.Name, path)
			}
		}
		links = append(links, found...)
	}
	return links, err
}

// from returns the ways in which an output of a place comes from a path of a repository.
func (r *Reader) from(ctx context.Context, at *Place, output, repository, path string) ([]link, error) {
	links, err := r.upstream(ctx, at, output, func(record *Record) (bool, error) { return r.isStale(ctx, at, record) })
	links = slices.DeleteFunc(links, func(l link) bool { return l.Source.Repository != repository || !wire.Overlap(l.path, path) })
	for i := range links {
		links[i].next, links[i].path = staying(at), links[i].Target.Path
	}
	return links, err
}

func (r *Reader) using(ctx context.Context, store digest.Token) (_ []*repo.Repo, err error) {
	if r.stores == nil {
		r.stores = map[digest.Token][]*repo.Repo{}
	}
	if _, known := r.stores[store]; !known {
		r.stores[store], err = r.Catalog.Using(ctx, store)
	}
	return r.stores[store], err
}
