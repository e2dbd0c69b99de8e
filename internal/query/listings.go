package query

import (
	"cmp"
	"context"
	"time"

	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/sqltext"
)

func sqlTime(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.999999") }

type refList func(context.Context, repo.Page) ([]repo.Ref, bool, error)

func branchesOf(g *Grant) refList {
	return func(ctx context.Context, p repo.Page) ([]repo.Ref, bool, error) { return g.Branches(ctx, p, false) }
}

func eachRef(ctx context.Context, list refList, visit func(repo.Ref) error) error {
	return loop.Pages(func(last *repo.Ref, limit int) ([]repo.Ref, bool, error) {
		return list(ctx, repo.Page{After: cmp.Or(last, &repo.Ref{}).Name, Limit: limit})
	}, visit)
}

// listing answers the functions that read no table.
func (r *run) listing(ctx context.Context, name string, args []tokens) (tokens, error) {
	p, err := r.here(ctx)
	if len(args) > 0 && err == nil {
		p, err = r.fixed(ctx, p, &parse.Version{Tokens: args[0], Bracket: true})
	}
	prefix := sqltext.Text("")
	if len(args) > 1 && err == nil {
		prefix, _, err = r.evaluate(ctx, args[1])
	}
	if err != nil {
		return nil, err
	}
	var all string
	switch name {
	case "objects":
		all, err = r.objects(ctx, p, prefix.Text)
	case "metrics":
		all, err = r.metrics(ctx, p)
	case "branches", "tags":
		all, err = r.refs(ctx, p, name == "tags")
	default:
		all, err = r.log(ctx, p)
	}
	return sqltext.Build("SELECT %s FROM %s", cmp.Or(doltColumns[name], "*"), all), err
}

const stringMap = "MAP(VARCHAR,VARCHAR)"

func orEmpty(m map[string]string) map[string]string {
	if m == nil {
		return map[string]string{}
	}
	return m
}

func (r *run) log(ctx context.Context, p *place) (string, error) {
	return r.newTable(ctx, columnsOf(commitColumns+", parents VARCHAR[], metadata "+stringMap), func(add addRow) error {
		if err := p.mayLog(ctx, p.ref); err != nil {
			return err
		}
		return loop.Over(p.Repo.Ancestry(ctx, p.Base.Head), func(c *repo.Commit) error {
			parents := []string{}
			for _, id := range c.Parents {
				parents = append(parents, id.String())
			}
			return add(append(commitValues(c), parents, orEmpty(c.Metadata))...)
		})
	})
}

func (r *run) refs(ctx context.Context, p *place, tags bool) (string, error) {
	list := branchesOf(p.grant)
	if tags {
		list = p.grant.Tags
	}
	return r.newTable(ctx, columnsOf("name, "+commitColumns), func(add addRow) error {
		return eachRef(ctx, list, func(ref repo.Ref) error {
			c, err := p.grant.Resolve(ctx, ref.Commit.String())
			return cmp.Or(err, add(append([]any{ref.Name}, commitValues(c)...)...))
		})
	})
}

func (r *run) objects(ctx context.Context, p *place, prefix string) (string, error) {
	return r.newTable(ctx, columnsOf("path, size_bytes BIGINT, modified_at TIMESTAMP, etag, content_type, metadata "+stringMap+", tags "+stringMap), func(add addRow) error {
		if err := p.grant.MayList(p.ref); err != nil {
			return err
		}
		return loop.Over(p.Tree().Scan(ctx, prefix), func(o repo.Object) error {
			return cmp.Or(ctx.Err(), add(o.Path, o.Size, sqlTime(o.Modified), o.ETag, o.ContentType, orEmpty(o.Metadata), orEmpty(o.Tags)))
		})
	})
}
