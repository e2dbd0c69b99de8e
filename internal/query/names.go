package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/usertime"
)

// locate returns the place that a name starts with, or the connection's, and the rest of the name.
func (r *run) locate(ctx context.Context, name parse.Name) (_ *place, rest string, _ error) {
	parts := parse.Texts(tokens(name))
	for n := len(parts); n > 1 && (rows.FormatOf("."+parts[n-1]) != "" && name[n-1].Kind == sqltext.Word || strings.EqualFold(parts[n-1], "gz")); n-- {
		parts = append(parts[:n-2], parts[n-2]+"."+parts[n-1])
	}
	database := r.state.Repo + "/" + r.state.Ref
	switch scheme, uri, isURI := strings.Cut(parts[0], "://"); {
	case len(parts) == 2:
		database, rest = parts[0], parts[1]
	case len(parts) > 2:
		return nil, "", invalid("a table's name has two parts at most, as in `repo/ref`.table")
	case isURI && (scheme == "varve" || scheme == "lakefs") && strings.Count(uri, "/") > 1:
		pieces := strings.SplitN(uri, "/", 3)
		database, rest = pieces[0]+"/"+pieces[1], pieces[2]
	case isURI:
		return nil, "", fault.New(fault.Forbidden, "SQL reads tables only; one elsewhere is written 'varve://repo/ref/path'")
	default:
		rest = parts[0]
	}
	repoName, ref, _ := strings.Cut(database, "/")
	p, err := r.place(ctx, repoName, ref)
	return p, rest, err
}

// find looks for a table in some places, in turn. If the first that has it has no declaration, a later one's counts.
func (r *run) find(ctx context.Context, name string, places ...*place) (spec *table.Spec, err error) {
	for i, p := range places {
		if slices.Contains(places[:i], p) {
			continue
		}
		if spec == nil {
			if spec, err = p.Find(ctx, name); err != nil && !errors.Is(err, table.ErrNoTable) {
				return nil, err
			}
			r.noteRead(p, spec, name)
		} else if other, err := p.At(ctx, spec.Path); err == nil && spec.IsWhole() && spec.Declaration == nil && other.Declaration != nil {
			spec = other
		}
	}
	if spec == nil {
		return nil, fmt.Errorf("%w in %s/%s; SHOW TABLES lists those that have a bare name", err, places[0].Repo.Name, places[0].ref)
	}
	return spec, nil
}

// cutHead returns the steps back that follow HEAD, if a ref starts from that.
func cutHead(ref string) (steps string, is bool) {
	steps, is = strings.CutPrefix(ref, "HEAD")
	return steps, is && (steps == "" || steps[0] == '~' || steps[0] == '^')
}

// refName spells Dolt's names for versions as Varve does.
func refName(p *place, ref string) string {
	own := repo.RefName(p.ref)
	if p.Base.Branch == "" {
		own = p.Base.Head.ID.String()
	}
	switch steps, isHead := cutHead(ref); {
	case ref == "WORKING" || ref == "STAGED":
		return p.ref
	case isHead:
		return own + cmp.Or(steps, "~0")
	}
	return ref
}

// version returns the place that a version means, or nil if that depends on the row.
func (r *run) version(ctx context.Context, p *place, v *parse.Version) (*place, error) {
	ts, text, isTime := v.Tokens, r.s.Source(v.Tokens), v.IsTime
	isColumn := ts.At(0).IsName() && (len(ts) == 1 || len(ts) == 3 && ts[1].Is(".")) && v.Bracket
	switch {
	case len(ts) == 0:
		return nil, invalid("a version is missing between the brackets")
	case isColumn && strings.EqualFold(ts[len(ts)-1].Text, "vnum"), v.Bracket && slices.ContainsFunc(ts, token.Opens) && !strings.Contains(text, "@{"):
		return nil, nil
	case len(ts) == 1 && ts[0].Kind != sqltext.Word:
		text = ts[0].Text
	case len(ts) > 1 && !v.Bracket:
		value, typ, err := r.evaluate(ctx, ts)
		if err != nil {
			return nil, err
		}
		text, isTime = strings.TrimSuffix(value.Text, "+00"), isTime || strings.HasPrefix(typ, "TIMESTAMP") || typ == "DATE"
	}
	moment, parses := usertime.Parse(text)
	if isTime && !parses {
		return nil, invalid("%.80q is no time; write it as '2026-03-01' or '2026-03-01 12:00:00'", text)
	}
	if !isTime {
		at, err := r.place(ctx, p.Repo.Name, cmp.Or(refName(p, text), "?"))
		switch missing := fault.KindOf(err) == fault.NotFound || errors.Is(err, repo.ErrBadRef); {
		case missing && isColumn && (len(ts) > 1 || r.mentions(text) > 1) && !r.isSubscript(text):
			return nil, nil
		case !missing || !parses:
			return at, err
		}
	}
	if p.Base.Branch == "" {
		return nil, invalid("a time needs a branch, and %s is none", p.ref)
	}
	return r.place(ctx, p.Repo.Name, p.Base.Branch+"@{"+moment.UTC().Format("2006-01-02T15:04:05.999999999Z")+"}")
}

// mentions counts a name in the statement.
func (r *run) mentions(name string) (n int) {
	for _, t := range r.s.Tokens {
		if t.Kind != sqltext.String && strings.EqualFold(t.Text, name) {
			n++
		}
	}
	return n
}

// isSubscript reports whether a name only ever stands in square brackets, and so is no column.
func (r *run) isSubscript(name string) bool {
	n := 0
	for i, t := range r.s.Tokens {
		if strings.EqualFold(t.Text, name) && r.s.At(i-1).Is("[") {
			n++
		}
	}
	return n > 0 && n == r.mentions(name)
}
