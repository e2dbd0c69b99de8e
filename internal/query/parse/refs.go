package parse

import (
	"slices"
	"strings"

	"varve.example/varve/internal/sqltext"
)

// Ref is a place where a query names a table, or calls a function that gives one.
type Ref struct {
	// From and To are where it lies among the tokens, without its alias.
	From, To int
	Name     Name
	Version  *Version
	// Args is those of a call.
	Args []Tokens
	Call bool

	Alias string
	// Sibling is equal for the Refs of one FROM. It is 0 where no alias may follow.
	Sibling int
	// Where, if set, is a condition that every row of the table must meet to count.
	Where Tokens
	// CTEs has the names that are no tables here.
	CTEs []string
}

// Version is what follows AS OF, or stands in square brackets.
type Version struct {
	Tokens
	Bracket, IsTime bool
}

// Functions has those of Varve's that give a table.
var Functions = []string{"VERSIONS", "HISTORY", "DIFF", "BLAME", "DISTANCE", "CONFLICTS", "LOG", "BRANCHES", "TAGS", "OBJECTS", "LINEAGE", "METRICS", "DOLT_LOG"}

var (
	queryStarts = []string{"SELECT", "WITH", "FROM", "VALUES", "TABLE", "DESCRIBE", "DESC", "SUMMARIZE", "PIVOT", "UNPIVOT", "PIVOT_WIDER", "PIVOT_LONGER"}
	fromEnds    = []string{"WHERE", "GROUP", "HAVING", "WINDOW", "QUALIFY", "ORDER", "LIMIT", "OFFSET", "FETCH", "UNION", "INTERSECT", "EXCEPT", "SELECT", "RETURNING"}
)

// IsQuery reports whether some tokens start as one does.
func IsQuery(ts Tokens) bool {
	for ts.Starts("(") {
		ts = ts[1:]
	}
	return ts.At(0).Is(queryStarts...)
}

type finder struct {
	ts    Tokens
	refs  []Ref
	froms int
}

// Refs returns those of a query or an expression, in order. With inFrom, the tokens follow a FROM.
func Refs(ts Tokens, ctes []string, inFrom bool) []Ref {
	f := &finder{ts: ts}
	f.walk(0, len(ts), ctes, inFrom)
	return f.refs
}

// walk looks through one level of brackets.
func (f *finder) walk(lo, hi int, ctes []string, inFrom bool) {
	ts, from, expected := f.ts[:hi], 0, inFrom
	if inFrom {
		f.froms++
		from = f.froms
	}
	if ts.At(lo).Is("WITH") {
		lo, ctes = f.with(lo+1, hi, ctes)
	}
	for i := lo; i < hi; {
		t, next := ts[i], ts.Past(i)
		switch {
		case expected && t.Is("LATERAL", "ONLY"):
			i++
			continue
		case expected && t.IsName() && ts.At(i+1).Is(":"): // an alias before its table
			i += 2
			continue
		case expected && (t.IsName() || t.Kind == sqltext.String):
			next = f.item(i, hi, ctes, from)
		case t.Opens():
			f.walk(i+1, next-1, ctes, expected && t.Is("(") && !ts.At(i+1).Is(queryStarts...))
		case i > lo && ts[i-1].Is(".", "AS"):
		case t.Is("DISTANCE") && ts.At(i+1).Is("("):
			next = ts.Past(i + 1)
			f.refs = append(f.refs, Ref{From: i, To: next, Name: Name{t}, Args: ts.Inside(i + 1).Split(), Call: true, CTEs: ctes})
		case t.Is("FROM") && !ts.EndsComparison(i) && !ts.At(lo-2).Is("EXTRACT", "SUBSTRING", "TRIM", "OVERLAY", "SUBSTR"):
			f.froms++
			i, from, expected = next, f.froms, true
			continue
		case t.Is("JOIN"), t.Is(",") && from > 0, i == lo && t.Is(queryStarts[4:]...):
			i, expected = next, true
			continue
		case t.Is(fromEnds...):
			from = 0
		}
		i, expected = next, false
	}
}

// with returns where the main query starts, and the names that it sees.
func (f *finder) with(i, hi int, ctes []string) (int, []string) {
	ts, recursive := f.ts[:hi], f.ts.At(i).Is("RECURSIVE")
	if recursive {
		i++
	}
	for i < hi {
		seen := append(slices.Clip(ctes), strings.ToLower(ts[i].Text))
		if i++; recursive {
			ctes = seen
		}
		for i += ts[i:].Index("AS"); i < hi && !ts[i].Is("("); {
			i++
		}
		if i < hi {
			f.walk(i+1, ts.Past(i)-1, ctes, false)
		}
		if i, ctes = ts.Past(i), seen; !ts.At(i).Is(",") {
			break
		}
		i++
	}
	return i, ctes
}

// item reads what starts with a name where a table is expected, and returns where that ends.
func (f *finder) item(i, hi int, ctes []string, from int) int {
	ts, r := f.ts[:hi], Ref{From: i, Name: Name{f.ts[i]}, Sibling: from, CTEs: ctes}
	for i++; ts.At(i).Is(".") && i+1 < hi && !ts[i+1].Opens(); i += 2 {
		r.Name = append(r.Name, ts[i+1])
	}
	if r.Call = ts.At(i).Is("("); r.Call {
		if !r.Name[0].Is(Functions...) || len(r.Name) > 1 {
			r.To = r.From // so that it is only checked
			f.refs = append(f.refs, r)
			return i
		}
		r.Args, i = ts.Inside(i).Split(), ts.Past(i)
	} else if r.Version, i = ReadVersion(ts, i); r.Version == nil && len(r.Name) == 1 && slices.Contains(ctes, strings.ToLower(r.Name[0].Text)) {
		return i
	}
	r.To = i
	switch {
	case ts.At(i).Is("AS"):
		r.Alias, i = ts.At(i+1).Text, i+2
	case ts.At(i).IsName():
		r.Alias, i = ts[i].Text, i+1
	case ts.At(r.From - 1).Is(":"):
		r.Alias = ts.At(r.From - 2).Text
	}
	if i = min(i, hi); ts.At(r.From-1).Is("FROM") && ts.At(i).Is("WHERE") {
		r.Where = ts[i+1:][:ts[i+1:].Index(fromEnds...)]
	}
	f.refs = append(f.refs, r)
	return i
}

// ReadVersion returns the one at an index or nil, and where it ends.
func ReadVersion(ts Tokens, i int) (*Version, int) {
	switch {
	case ts.At(i).Is("["):
		return &Version{Tokens: ts.Inside(i), Bracket: true}, ts.Past(i)
	case !ts[i:].Starts("AS", "OF") || i+2 == len(ts):
		return nil, i
	}
	v, start := &Version{}, i+2
	if v.IsTime = ts[start].Is("TIMESTAMP", "TIMESTAMPTZ", "DATE") && (ts.At(start+1).Kind == sqltext.String || ts.At(start+1).Is("(")); v.IsTime {
		start++
	}
	end := ts.Past(start)
	if ts[start].Kind == sqltext.Word && ts.At(end).Is("(") {
		end = ts.Past(end)
	}
	v.Tokens = ts[start:end]
	return v, end
}
