package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
)

func (r *run) insert(ctx context.Context) error {
	in, err := parse.ReadInsert(r.s)
	if err != nil {
		return err
	}
	t, err := r.target(ctx, in.Table)
	if err != nil {
		return err
	}
	rel, err := r.outline(ctx, t)
	if err != nil {
		return err
	}
	key, err := rel.key()
	if err != nil {
		return err
	}
	if in.Clash == parse.Update && key == nil || in.On != nil && (len(in.On) != len(key) || slices.ContainsFunc(in.On, func(name token) bool { return !slices.Contains(key, rel.column(name.Text)) })) {
		return invalid("an upsert goes by the table's key, and that of %s is (%s)", t.spec.Name, each(key, "@", ", "))
	}
	if in.Clash != parse.Refuse && t.spec.Declaration != nil && len(t.spec.Declaration.Unique) > 0 {
		r.warn("only the primary key makes a row count as a duplicate, and not a UNIQUE")
	}
	d, count, err := r.incoming(ctx, t, rel, in)
	if err != nil {
		return err
	}
	if r.done.Affected = &count; in.Clash != parse.Refuse && key != nil && count > 0 {
		return r.upsert(ctx, t, d, in)
	}
	if err := r.giveBack(ctx, &in.Change, rel, d.table); err != nil || count == 0 {
		return err
	}
	return r.write(ctx, t, d)
}

// incoming makes the delta of the rows that a statement brings, with their defaults.
func (r *run) incoming(ctx context.Context, t *target, rel *relation, in *parse.Insert) (d delta, count int64, _ error) {
	given := rel.columns
	if in.Columns != nil {
		given = nil
	}
	for _, name := range in.Columns {
		c, err := r.columnOf(t, rel, name)
		if err != nil {
			return d, 0, err
		}
		given = append(given, c)
	}
	source, err := r.insertSource(ctx, t, in, given)
	var definitions, values []tokens
	for _, c := range rel.columns {
		typ := storedType(c)
		if c.declared {
			typ = c.typ
		}
		value, defaultErr := t.defaultOf(c)
		definitions, err = append(definitions, sqltext.Build("%s %s DEFAULT (%s)", c.quoted(), typ, value)), cmp.Or(err, defaultErr)
		values = append(values, sqltext.Build("%s AS %s", t.assign(c, sqltext.Build("%s", c.quoted())), c.quoted()))
	}
	if err != nil {
		return d, 0, err
	}
	// It has the table's own name, for DuckDB's messages.
	schema, columns := r.newName(), ""
	raw := schema + "." + sqltext.Quote(t.spec.Name)
	if in.ByName {
		columns = "BY NAME"
	} else if in.Columns != nil {
		columns = "(" + each(given, "@", ", ") + ")"
	}
	r.later("CREATE SCHEMA %s", schema)
	r.later("CREATE TABLE %s (%s)", raw, sqltext.Join(definitions))
	r.later("INSERT INTO %s %s %s", raw, columns, source)
	numbered, err := r.number(ctx, t, rel, raw)
	if err != nil {
		return d, 0, err
	}
	d = delta{relation: rel, table: r.newName(), set: rel.columns, insert: true}
	count, err = r.createTable(ctx, d.table, sqltext.Build("SELECT %s, %s FROM (SELECT * %s FROM (SELECT row_number() OVER () AS %s, * FROM %s))", rowColumn, sqltext.Join(values), numbered, rowColumn, raw))
	return d, count, err
}

func (r *run) insertSource(ctx context.Context, t *target, in *parse.Insert, given []*column) (tokens, error) {
	with, ctes, err := r.withNames(ctx, in.With)
	if err != nil {
		return nil, err
	}
	if in.Rows == nil {
		source, err := r.rewrite(ctx, in.Source, ctes, false)
		return sqltext.Build("%s SELECT * FROM (%s)", with, source), err
	}
	all, comma := tokens{}, token{Kind: sqltext.Symbol, Text: ","}
	rules := make([]table.Column, len(given))
	for j, c := range given {
		rules[j] = t.spec.Declaration.Column(c.name)
	}
	for i, row := range in.Rows {
		if len(row) == 0 {
			row = slices.Repeat([]tokens{{{Kind: sqltext.Word, Text: "DEFAULT"}}}, len(given))
		}
		if len(row) != len(given) {
			return nil, r.s.Blame(row[0].At(0), invalid("row %d has %d values for %d columns", i+1, len(row), len(given)))
		}
		all = append(all, token{Kind: sqltext.Symbol, Text: "("})
		for j, value := range row {
			if value, err = r.fit(value, given[j].typ, rules[j]); err != nil {
				return nil, err
			}
			all = append(append(all, value...), comma)
		}
		all[len(all)-1].Text = ")"
		all = append(all, comma)
	}
	all, err = r.rewrite(ctx, all[:len(all)-1], ctes, false)
	return sqltext.Build("%s VALUES %s", with, all), err
}

// number returns a REPLACE that fills in the column with AUTO_INCREMENT, or nothing.
// All branches draw on one counter, so that their new rows merge.
func (r *run) number(ctx context.Context, t *target, rel *relation, raw string) (string, error) {
	at := slices.IndexFunc(rel.columns, func(c *column) bool { return t.spec.Declaration.Column(c.name).AutoIncrement })
	if at < 0 {
		return "", nil
	}
	c := rel.columns[at]
	missing := c.quoted() + " IS NULL"
	if r.state.Dialect.MySQL && !r.hasMode("NO_AUTO_VALUE_ON_ZERO") {
		missing = "coalesce(TRY_CAST(" + c.quoted() + " AS BIGINT), 0) = 0"
	}
	// The highest of a key is in the last file.
	files := t.files
	if t.isKeySplit() && strings.EqualFold(t.spec.Key()[0], c.name) {
		files = files[len(files)-1:]
	}
	old, err := r.relate(ctx, t.place, t.spec, files)
	if err != nil {
		return "", err
	}
	highest := "max(TRY_CAST(" + c.quoted() + " AS BIGINT))"
	found, err := r.execf(ctx, "SELECT count(*) FILTER (%s), greatest(0, %s, (SELECT %s FROM (%s))) FROM %s", missing, highest, highest, old.query(nil), raw)
	if err != nil {
		return "", err
	}
	needed, _ := strconv.ParseInt(found[0], 10, 64)
	floor, _ := strconv.ParseInt(found[1], 10, 64)
	last, err := t.Repo.Count(ctx, t.spec.Path, func(n int64) int64 { return max(n, floor) + needed })
	if err != nil || needed == 0 {
		return "", err
	}
	if r.done.InsertID = last - needed + 1; last < needed {
		return "", invalid("%s has run out of numbers", c.name)
	}
	return fmt.Sprintf("REPLACE (CASE WHEN %s THEN CAST(%d + count(*) FILTER (%[1]s) OVER (ORDER BY %[3]s) AS %s) ELSE CAST(%[5]s AS %[4]s) END AS %[5]s)",
		missing, last-needed, rowColumn, storedType(c), c.quoted()), nil
}
