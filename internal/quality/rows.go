package quality

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/usertime"
)

// subject is a table that a check is about.
type subject struct {
	query.Probe
	query.Shape
	path string
}

func look(ctx context.Context, p query.Probe, path string) (subject, error) {
	shape, err := p.Shape(ctx, path, false)
	return subject{p, shape, path}, err
}

// from starts with a slash, so that it is never taken for another table's name.
func (s subject) from() string { return sqltext.Literal("/" + s.path) }

var errNoColumn = fault.New(fault.Invalid, "has no column")

func (s subject) columns(names []string) (found []*query.Column, _ error) {
	for _, name := range names {
		if found = append(found, s.Column(name)); found[len(found)-1] == nil {
			return nil, fmt.Errorf("%s %w %.80q", s.path, errNoColumn, name)
		}
	}
	return found, nil
}

func quoted(c *query.Column) string { return "t." + sqltext.Quote(c.Name) }

// isNull takes empty text for null where the format does not keep the two apart: a program that
// quotes all cells would otherwise change the outcome.
func (s subject) isNull(c *query.Column) string {
	if s.Delimited && c.Type == varchar {
		return fmt.Sprintf("coalesce(trim(%s), '') = ''", quoted(c))
	}
	return quoted(c) + " IS NULL"
}

func (s subject) anyNull(columns []*query.Column) string {
	return "(" + sqltext.List(columns, " OR ", s.isNull) + ")"
}

// shown returns all columns, some of them first.
func (s subject) shown(first []*query.Column) []*query.Column {
	all, seen := slices.Clone(first), map[*query.Column]bool{}
	for i := range s.Columns {
		all = append(all, &s.Columns[i])
	}
	return slices.DeleteFunc(all, func(c *query.Column) (twice bool) {
		twice, seen[c] = seen[c], true
		return twice
	})
}

// rowsWhere finds rows, and shows the key and some columns before the others.
func (s subject) rowsWhere(ctx context.Context, key []string, columns []*query.Column, condition, one, many string) (finding, error) {
	shown, _ := s.columns(key) // whose absence its own check reports
	shown = s.shown(append(shown, columns...))
	return s.find(ctx, fmt.Sprintf("SELECT %s FROM %s t WHERE %s", sqltext.List(shown[:min(len(shown), query.SampleColumns)], ", ", quoted), s.from(), condition), one, many)
}

// find runs a query that must give no rows. The words are for one row, and for more.
func (s subject) find(ctx context.Context, sql, one, many string) (finding, error) {
	sample, err := s.Sample(ctx, sql)
	if sample.Count == 0 || err != nil {
		return finding{}, err
	}
	return finding{reason: counted(sample.Count, one, many), Sample: sample}, nil
}

// run passes a table that has no files, unless the rule is about what it has lost.
func (r rule) run(ctx context.Context, p query.Probe) (finding, error) {
	switch {
	case r.Schema != "":
		return r.compareSchemas(ctx, p)
	case r.MaxRemoved != "":
		return r.countRemoved(ctx, p)
	case r.SQL != "":
		return r.runSQL(ctx, p)
	case r.Unique == nil && r.References == "" && !r.fresh: // each row stands alone
		if found, err := r.runOn(ctx, p.Narrow(r.d.Path)); !errors.Is(err, errNoColumn) {
			return found, err
		}
	}
	found, err := r.runOn(ctx, p)
	if r.dropped && errors.Is(err, errNoColumn) { // it has gone with its check
		return finding{}, nil
	}
	return found, err
}

// noRows passes a table without columns. A path without files may be a typing error, so that is told apart.
func (s subject) noRows() finding {
	if s.Empty {
		return finding{note: "the table has no rows"}
	}
	return finding{note: "no file is at " + s.path}
}

func (r rule) runSQL(ctx context.Context, p query.Probe) (finding, error) {
	const one, many = "row is returned", "rows are returned"
	found, err := subject{Probe: p}.find(ctx, r.SQL, one, many)
	if !slices.Contains(lasting, fault.KindOf(err)) {
		return found, err
	}
	if s, lookErr := look(ctx, p, r.d.Path); lookErr == nil && (s.Empty || s.Columns == nil && errors.Is(err, table.ErrNoTable)) {
		return s.noRows(), nil
	}
	// A column without values is text, which the query may not expect.
	if found, again := (subject{Probe: p.Untyped()}).find(ctx, r.SQL, one, many); again == nil {
		return found, nil
	}
	return found, err
}

// spelled has some columns of a CSV read as they are written, if their type is only a guess.
func (s *subject) spelled(columns ...*query.Column) {
	for _, c := range columns {
		if s.Delimited && c.Guessed && !c.Partition {
			s.Probe, c.Type = s.AsText(s.path, c.Name), varchar
		}
	}
}

func (r rule) runOn(ctx context.Context, p query.Probe) (finding, error) {
	s, err := look(ctx, p, r.d.Path)
	if err != nil || s.Columns == nil {
		return s.noRows(), err
	}
	names := slices.Concat(r.NotNull, r.Unique, r.Column)
	if r.dropped && r.NotNull != nil { // the columns that stay are still held to it
		if kept := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return s.Column(name) == nil }); len(kept) > 0 {
			names = kept
		}
	}
	columns, err := s.columns(names)
	switch {
	case err != nil && s.Sparse && r.NotNull == nil && !r.isKey:
		return finding{note: err.Error()}, nil
	case err != nil:
		return finding{}, err
	case len(columns) == 0:
		return finding{}, fault.New(fault.Invalid, "it names no column")
	case r.NotNull != nil:
		return s.rowsWhere(ctx, r.d.Key, columns, s.anyNull(columns), "row has a null", "rows have a null")
	case r.Unique != nil:
		return r.findRepeats(ctx, s, columns)
	case r.References != "":
		return r.findOrphans(ctx, s, columns)
	}
	fits, words := r.inRange(columns[0])
	if r.Values != nil {
		fits, words = r.isAccepted(columns[0])
	}
	condition := fmt.Sprintf("NOT %s AND NOT coalesce(%s, false)", s.anyNull(columns), fits)
	return s.rowsWhere(ctx, r.d.Key, columns, condition, "row is "+words, "rows are "+words)
}

func (r rule) findRepeats(ctx context.Context, s subject, columns []*query.Column) (finding, error) {
	if r.isKey {
		if found, err := s.rowsWhere(ctx, nil, columns, s.anyNull(columns), "row has a null in its key", "rows have a null in their key"); found.reason != "" || err != nil {
			return found, err
		}
	}
	for _, c := range columns {
		if c.IsNumber() && digits[c.Type] == 0 { // as 1.10 is not 1.1
			s.spelled(c)
		}
	}
	list := sqltext.List(columns, ", ", quoted)
	return s.find(ctx, fmt.Sprintf("SELECT %s, count(*) AS times FROM %s t WHERE NOT %s GROUP BY %s HAVING count(*) > 1", list, s.from(), s.anyNull(columns), list),
		"value is repeated", "values are repeated")
}

const varchar = "VARCHAR"

// asNumber reads a column as one. A single stray cell makes all of a text file's column text.
func asNumber(c *query.Column) string {
	if c.IsNumber() {
		return quoted(c)
	}
	return fmt.Sprintf("TRY_CAST(nullif(regexp_extract(trim(CAST(%s AS VARCHAR)), %s), '') AS DOUBLE)", quoted(c), sqltext.Literal(table.NumberPattern))
}

// isCode is for the numbers that a text file's column of numbers cannot have, such as 01.
var isCode = regexp.MustCompile(`^(\+|-?0\d)`)

func (r rule) isAccepted(c *query.Column) (condition, words string) {
	list := []string{"NULL"}
	for _, value := range r.Values {
		switch {
		case c.Type == varchar:
			list = append(list, sqltext.Literal(value))
		case c.Type == "BOOLEAN" && !strings.EqualFold(value, "true") && !strings.EqualFold(value, "false"), c.IsNumber() && isCode.MatchString(value):
		case !c.IsNumber() || c.Type == "FLOAT":
			list = append(list, fmt.Sprintf("TRY_CAST(%s AS %s)", sqltext.Literal(value), c.Type))
		case table.IsNumber(value): // not cast, which would round it
			list = append(list, value)
		}
	}
	return quoted(c) + " IN (" + strings.Join(list, ", ") + ")", fmt.Sprintf("none of %.200s", strings.Join(r.Values, ", "))
}

func (r rule) inRange(c *query.Column) (condition, words string) {
	conditions, limits := []string{"true"}, []string(nil)
	for i, bound := range []string{r.Min, r.Max} {
		if bound == "" {
			continue
		}
		value, limit := asNumber(c), bound
		switch moment, _ := usertime.Parse(bound); {
		case table.IsNumber(bound):
			if c.Type == "FLOAT" { // in which 0.1 is more than 0.1
				limit = "CAST(" + bound + " AS FLOAT)"
			}
		case len(bound) == len(time.DateOnly): // all of that day is within
			value, limit = "CAST(TRY_CAST("+quoted(c)+" AS TIMESTAMPTZ) AS DATE)", "DATE "+sqltext.Literal(bound)
		default:
			value, limit = "TRY_CAST("+quoted(c)+" AS TIMESTAMPTZ)", "TIMESTAMPTZ "+sqltext.Literal(moment.UTC().Format(time.RFC3339Nano))
		}
		conditions, limits = append(conditions, "isfinite("+value+")", value+[]string{" >= ", " <= "}[i]+limit), append(limits, []string{"at least ", "at most "}[i]+bound)
	}
	return strings.Join(conditions, " AND "), "not " + strings.Join(limits, " and ")
}

func (r rule) findOrphans(ctx context.Context, s subject, columns []*query.Column) (finding, error) {
	condition, lacks := "NOT "+s.anyNull(columns), " to nothing in "+r.References
	var parent subject
	var err error
	if r.parent != nil && !r.parent.IsWhole() {
		return finding{}, fault.New(fault.Invalid, "%s is a pattern or part of a table; references takes a whole one", r.References)
	} else if r.parent != nil {
		parent, err = look(ctx, s.Probe, r.parent.Path)
	}
	if err != nil {
		return finding{}, err
	}
	if parent.Columns == nil {
		lacks = " to " + r.References + ", which is not there or cannot be told from another table"
		return s.rowsWhere(ctx, r.d.Key, columns, condition, "row refers"+lacks, "rows refer"+lacks)
	}
	names := r.To
	if len(names) == 0 {
		names = r.parent.Key()
	}
	if len(names) != len(columns) {
		return finding{}, fault.New(fault.Invalid, "%s has no key of %s; name them with to", r.References, counted(int64(len(columns)), "column", "columns"))
	}
	targets, err := parent.columns(names)
	if err != nil {
		return finding{}, err
	}
	equal := make([]string, len(columns))
	for i, c := range columns {
		to := targets[i]
		if c.Type == varchar {
			parent.spelled(to)
			s.Probe = parent.Probe
		} else if to.Type == varchar {
			s.spelled(c)
			parent.Probe = s.Probe
		}
		equal[i] = likened(quoted(c), c, to) + " = " + likened("p."+sqltext.Quote(to.Name), to, c)
	}
	condition += fmt.Sprintf(" AND NOT EXISTS (SELECT 1 FROM %s p WHERE %s)", parent.from(), strings.Join(equal, " AND "))
	return s.rowsWhere(ctx, r.d.Key, columns, condition, "row refers"+lacks, "rows refer"+lacks)
}

func isTime(c *query.Column) bool { return c.Type == "DATE" || strings.HasPrefix(c.Type, "TIMESTAMP") }

// likened returns a column's value in a type that it can be compared with another's in. Text is
// read as a number only where the other has fractions, as 007 is not 7, and a cast would round.
func likened(value string, c, other *query.Column) string {
	inexact := func(c *query.Column) bool { return isTime(c) || c.IsNumber() && digits[c.Type] == 0 }
	switch {
	case c.Type == other.Type, c.IsNumber() && other.IsNumber(), other.Type == varchar && inexact(c) && !isTime(c):
		return value
	case isTime(c) && (isTime(other) || other.Type == varchar), c.Type == varchar && isTime(other):
		return "TRY_CAST(" + value + " AS TIMESTAMPTZ)"
	case c.Type == varchar && inexact(other):
		return "TRY_CAST(" + value + " AS DOUBLE)"
	}
	return "CAST(" + value + " AS VARCHAR)"
}
