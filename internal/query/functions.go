package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"varve.example/varve/internal/query/parse"
)

// usages has how each of parse.Functions is called, and the fewest and the most arguments that it takes.
var usages = map[string]struct {
	text     string
	min, max int
}{
	"versions": {"table [, all => true]", 1, 1}, "history": {"table [, all => true]", 1, 1}, "blame": {"table", 1, 1},
	"diff": {"table, from, to", 3, 3}, "distance": {"table, from, to", 3, 3}, "conflicts": {"table, source, destination", 3, 3},
	"log": {"[ref]", 0, 1}, "dolt_log": {"[ref]", 0, 1}, "objects": {"[ref [, prefix]]", 0, 2}, "branches": {"", 0, 0}, "tags": {"", 0, 0},
	"lineage": {"[path [, ref]]", 0, 2}, "metrics": {"[ref]", 0, 1},
}

// function returns the query for a call of one.
func (r *run) function(ctx context.Context, ref *parse.Ref) (tokens, error) {
	name, everywhere := strings.ToLower(ref.Name[0].Text), false
	if n := len(ref.Args); n == 2 && (name == "versions" || name == "history") && ref.Args[1].At(0).Is("ALL") && len(ref.Args[1]) == 3 && ref.Args[1][2].Is("TRUE", "FALSE") {
		everywhere, ref.Args = ref.Args[1][2].Is("TRUE"), ref.Args[:1]
	}
	usage := usages[name]
	if len(ref.Args) < usage.min || len(ref.Args) > usage.max {
		return nil, invalid("write it as %s(%s)", name, usage.text)
	}
	if name == "lineage" {
		return r.lineage(ctx, ref.Args)
	} else if usage.min == 0 {
		return r.listing(ctx, name, ref.Args)
	}
	in := parse.NewReader(r.s).Within(ref.Args[0])
	written := in.Table()
	version, end := parse.ReadVersion(in.Rest, 0)
	if in.Rest = in.Rest[end:]; in.End() != nil {
		return nil, in.End()
	}
	p, tableName, err := r.locate(ctx, written)
	at := p
	if version != nil && err == nil {
		at, err = r.fixed(ctx, p, version)
	}
	switch {
	case err != nil:
		return nil, err
	case name == "distance":
		return r.distance(ctx, at, tableName, ref)
	case usage.min == 3:
		from, fromErr := r.fixed(ctx, at, &parse.Version{Tokens: ref.Args[1], Bracket: true})
		to, toErr := r.fixed(ctx, at, &parse.Version{Tokens: ref.Args[2], Bracket: true})
		if err := cmp.Or(fromErr, toErr); err != nil {
			return nil, err
		} else if name == "diff" {
			return r.diff(ctx, at, tableName, from, to, true)
		}
		return r.conflicts(ctx, tableName, from, to)
	}
	spec, err := r.past(ctx, tableName, at, p)
	if err != nil {
		return nil, err
	}
	t, err := r.timeline(ctx, at, spec, reach{everywhere: everywhere, working: name == "blame"})
	switch where := parse.Qualified(ref.Where, cmp.Or(ref.Alias, name)); {
	case err != nil:
		return nil, err
	case name == "versions":
		return r.versions(ctx, t)
	case name == "history":
		return r.history(ctx, t, where)
	default:
		return r.blame(ctx, t, where)
	}
}

// fixed is version for one that is the same for all rows.
func (r *run) fixed(ctx context.Context, p *place, v *parse.Version) (*place, error) {
	if ts := v.Tokens; ts.At(0).Is("TIMESTAMP", "DATE") && len(ts) == 2 {
		v = &parse.Version{Tokens: ts[1:], IsTime: true}
	} else if slices.ContainsFunc(ts, token.Opens) && !ts.At(1).Is("@") {
		v = &parse.Version{Tokens: ts, IsTime: v.IsTime}
	}
	at, err := r.version(ctx, p, v)
	if at == nil && err == nil {
		err = invalid("%.80s is no branch, tag or commit, and here a version cannot depend on the row", r.s.Source(v.Tokens))
	}
	return at, r.s.Blame(v.At(0), err)
}
