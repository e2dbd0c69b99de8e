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

// Dependents returns what was made directly from any version of a path: on the branches and tags of its repository, and
// elsewhere. For the empty path it is only what lies elsewhere. What the caller may not read is only counted.
func (r *Reader) Dependents(ctx context.Context, of *repo.Repo, path string) (*wire.Lineage, error) {
	all := &Reader{Catalog: r.Catalog, May: func(string, string) bool { return true }}
	g := &wire.Lineage{Dataset: wire.Dataset{Repository: of.Name, Path: path}, Upstream: []wire.Edge{}, Downstream: []wire.Edge{}}
	seen := map[wire.Dataset]bool{}
	add := func(links []link, err error) error {
		for _, l := range links {
			e, key := l.Edge, l.Target
			if key.Ref = ""; seen[key] || key.Repository == of.Name && (wire.Covers(path, key.Path)) {
				continue
			}
			seen[key], e.Depth, e.Recipe = true, 1, ""
			if !r.May(of.Name, e.Source.Path) || key.Repository != "" && !r.May(key.Repository, key.Path) || len(g.Downstream) == maxEdges {
				g.Hidden++
			} else {
				g.Downstream = append(g.Downstream, e)
			}
		}
		return err
	}
	head, err := all.Open(ctx, of.Name, of.DefaultBranch)
	if head == nil { // a bare repository
		head = At(of, of.DefaultBranch, &repo.Commit{})
	}
	if path != "" && err == nil {
		err = cmp.Or(add(all.readers(ctx, head, path)), all.eachRef(ctx, of, g, func(p *Place) error { return add(all.readers(ctx, p, path)) }))
	}
	var kept []link
	err = cmp.Or(err, eachUse(ctx, of, path, func(u Use) error {
		users, err := all.using(ctx, u.Store)
		if !u.Commit.IsZero() && u.Unneeded.IsZero() && len(users) > 0 && len(kept) < maxEdges {
			target := wire.Dataset{Repository: users[0].Name, Ref: u.Branch, Path: u.Output}
			kept = append(kept, link{Edge: wire.Edge{Source: head.dataset(u.Path), Target: target, CommitID: u.Commit.String(), How: u.How, Earlier: true}})
		}
		return cmp.Or(err, add(all.users(ctx, head, path, u)))
	}))
	return g, add(kept, err)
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
