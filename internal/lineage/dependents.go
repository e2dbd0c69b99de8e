package lineage

import (
	"cmp"
	"context"
	"fmt"

	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

// maxRefs is how many branches, and as many tags, Dependents looks at.
const maxRefs = 1000

// Dependents returns what was made from any version of a path, and what was made from that: on the branches and tags of its repository and
// of that one's relatives, which have the same bytes, and elsewhere. For the empty path it starts with what lies elsewhere. What the caller may not read is only counted.
func (r *Reader) Dependents(ctx context.Context, of *repo.Repo, path string) (*wire.Lineage, error) {
	d := &dependents{
		caller: r, all: &Reader{Catalog: r.Catalog, May: func(string, string) bool { return true }}, seen: map[wire.Dataset]bool{},
		Lineage: &wire.Lineage{Dataset: wire.Dataset{Repository: of.Name, Path: path}, Upstream: []wire.Edge{}, Downstream: []wire.Edge{}},
	}
	holders, err := []*repo.Repo{of}, error(nil)
	if path != "" {
		holders, _, err = of.Relatives(ctx)
	}
	for i := 0; i < len(holders) && err == nil; i++ {
		err = d.within(ctx, holders[i])
	}
	return d.Lineage, err
}

type dependents struct {
	*wire.Lineage
	caller, all *Reader
	seen        map[wire.Dataset]bool // at any ref
}

func (d *dependents) within(ctx context.Context, of *repo.Repo) error {
	head, err := d.all.Open(ctx, of.Name, of.DefaultBranch)
	if head == nil { // a bare repository
		head = At(of, of.DefaultBranch, &repo.Commit{})
	}
	readers := func(p *Place) error {
		links, err := d.all.readers(ctx, p, d.Path)
		return cmp.Or(err, d.add(ctx, links, 1, true))
	}
	if d.Path != "" && err == nil {
		err = cmp.Or(readers(head), d.all.eachRef(ctx, of, d.Lineage, readers))
	}
	var kept []link
	err = cmp.Or(err, eachUse(ctx, of, d.Path, func(u Use) error {
		users, err := d.all.using(ctx, u.Store)
		if !u.Commit.IsZero() && u.Unneeded.IsZero() && len(users) > 0 && len(kept) < maxEdges {
			target := wire.Dataset{Repository: users[0].Name, Ref: u.Branch, Path: u.Output}
			kept = append(kept, link{Edge: wire.Edge{Source: head.dataset(u.Path), Target: target, CommitID: u.Commit.String(), How: u.How, Earlier: true}})
		}
		links, usersErr := d.all.users(ctx, head, d.Path, u)
		return cmp.Or(err, usersErr, d.add(ctx, links, 1, true))
	}))
	return cmp.Or(err, d.add(ctx, kept, 1, true))
}

// add lists some links and those that follow. shown means that the caller may see the way to them.
func (d *dependents) add(ctx context.Context, links []link, depth int, shown bool) error {
	may := func(at wire.Dataset) bool { return at.Repository == "" || d.caller.May(at.Repository, at.Path) }
	for _, l := range links {
		e, key := l.Edge, l.Target
		if key.Ref = ""; d.seen[key] || key.Repository == d.Repository && wire.Covers(d.Path, key.Path) {
			continue
		}
		d.seen[key], e.Depth, e.Recipe = true, depth, ""
		listed := shown && may(e.Source) && may(key) && len(d.Downstream) < maxEdges
		if listed {
			d.Downstream = append(d.Downstream, e)
		} else {
			d.Hidden++
		}
		if l.next == nil || depth == MaxDepth {
			continue
		}
		var more []link
		p, err := l.next(ctx)
		if p != nil && err == nil {
			more, err = d.all.downstream(ctx, p, l.path)
		}
		if err = cmp.Or(err, d.add(ctx, more, depth+1, listed)); err != nil {
			return err
		}
	}
	return nil
}

// eachRef visits the branches and tags of a repository, and keeps none of them.
func (r *Reader) eachRef(ctx context.Context, of *repo.Repo, g *wire.Lineage, visit func(*Place) error) error {
	branches, moreBranches, err := of.Branches(ctx, repo.Page{Limit: maxRefs}, false)
	tags, moreTags, tagsErr := of.Tags(ctx, repo.Page{Limit: maxRefs})
	if moreBranches || moreTags {
		g.Warnings = append(g.Warnings, fmt.Sprintf("only the first %d branches and tags were looked at", maxRefs))
	}
	err = cmp.Or(err, tagsErr)
	for _, ref := range append(branches, tags...) {
		var p *Place
		if err == nil {
			p, err = r.Open(ctx, of.Name, ref.Name)
			delete(r.places, [2]string{of.Name, ref.Name})
		}
		if p != nil {
			err = visit(p)
		}
	}
	return loop.Outcome(err)
}
