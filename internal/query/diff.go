package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/table/split"
)

// prefixed lists columns whose names have a prefix.
func prefixed(columns []*column, table, prefix string) string {
	return sqltext.List(columns, ", ", func(c *column) string { return table + sqltext.Quote(prefix+c.name) })
}

// differences compares two queries of stepColumn and a relation's columns. It gives stepColumn, change, and each column as from_ and to_.
func differences(rel *relation, compared []*column, old, now tokens) (tokens, error) {
	key, err := rel.key()
	side := func(value, prefix string) string {
		return sqltext.List(rel.columns, ", ", func(c *column) string {
			return strings.ReplaceAll(value, "@", c.quoted()) + " AS " + sqltext.Quote(prefix+c.name)
		})
	}
	if key != nil {
		return sqltext.Build("SELECT coalesce(o.%s, n.%s) AS %s, CASE WHEN o.%s IS NULL THEN 'added' WHEN n.%s IS NULL THEN 'removed' ELSE 'modified' END AS change, %s, %s "+
			"FROM (%s) o FULL JOIN (%s) n ON o.%s = n.%s AND %s WHERE o.%s IS NULL OR n.%s IS NULL OR %s",
			stepColumn, stepColumn, stepColumn, stepColumn, stepColumn, side("o.@", "from_"), side("n.@", "to_"), old, now, stepColumn, stepColumn,
			each(key, "o.@ IS NOT DISTINCT FROM n.@", " AND "), stepColumn, stepColumn, each(compared, "o.@ IS DISTINCT FROM n.@", " OR ")), err
	}
	// Without a key whole rows are counted. A column that is not compared shows one of the values that it had.
	values := make([]string, len(rel.columns))
	for i, c := range rel.columns {
		if values[i] = c.quoted(); !slices.Contains(compared, c) {
			values[i] = "any_value(" + c.quoted() + ") AS " + c.quoted()
		}
	}
	counted := sqltext.Build("SELECT %s, %s, sum(%s) AS %s FROM (SELECT *, -1 AS %s FROM (%s) UNION ALL SELECT *, 1 FROM (%s)) GROUP BY %s, %s HAVING sum(%s) <> 0",
		stepColumn, strings.Join(values, ", "), signColumn, own+"n", signColumn, old, now, stepColumn, each(compared, "@", ", "), signColumn)
	return sqltext.Build("SELECT %s, CASE WHEN %s > 0 THEN 'added' ELSE 'removed' END AS change, %s, %s FROM (SELECT *, unnest(range(CAST(abs(%s) AS BIGINT))) AS %s FROM (%s))",
		stepColumn, own+"n", side("CASE WHEN "+own+"n < 0 THEN @ END", "from_"), side("CASE WHEN "+own+"n > 0 THEN @ END", "to_"), own+"n", own+"i", counted), err
}

// diff answers diff(t, a, b). Files that both versions have are not read. If the rows are not to be shown,
// a dropped column counts too, so that a distance is the same both ways.
func (r *run) diff(ctx context.Context, p *place, name string, from, to *place, shown bool) (tokens, error) {
	spec, err := r.find(ctx, name, to, from, p)
	if err != nil {
		return nil, err
	}
	r.noteRead(from, spec, name)
	gone, come, err := r.tableWork().Changes(ctx, to.View, spec, from.Tree(), to.Tree())
	if err != nil {
		return nil, err
	}
	newer := come
	if come == nil {
		all, err := r.work.Files(ctx, to.View, spec, to.Tree())
		if err != nil {
			return nil, err
		}
		if all != nil {
			newer = []*table.File{smallest(all)}
		}
	}
	if newer == nil && gone == nil {
		return nil, fmt.Errorf("%w: neither %s nor %s has %s", table.ErrNoTable, from.ref, to.ref, name)
	}
	rel, err := r.relate(ctx, to, spec, slices.Concat(newer, gone))
	if err != nil {
		return nil, err
	}
	compared := rel.present(setOf(newer))
	if len(compared) == 0 || !shown {
		compared = rel.columns
	}
	key, err := rel.key()
	var sides [2]tokens
	for i, files := range [][]*table.File{gone, come} {
		sides[i] = sqltext.Build("SELECT 0 AS %s, * FROM (%s)", stepColumn, rel.query(setOf(files)))
		if key != nil && err == nil && slices.ContainsFunc(files, func(f *table.File) bool { return f.Bounds == nil }) {
			r.later("SELECT error(%s || concat_ws(', ', %s)) FROM (%s) GROUP BY %s HAVING count(*) > 1 LIMIT 1",
				sqltext.Literal(fmt.Sprintf("%v in %s at %s: ", split.ErrDuplicate, name, []*place{from, to}[i].ref)), each(key, "@", ", "), sides[i], each(key, "@", ", "))
		}
	}
	changes, changesErr := differences(rel, compared, sides[0], sides[1])
	var order []string
	for _, c := range key {
		order = append(order, fmt.Sprintf("coalesce(%s, %s)", sqltext.Quote("to_"+c.name), sqltext.Quote("from_"+c.name)))
	}
	if changes = sqltext.Build("SELECT * EXCLUDE (%s) FROM (%s)", stepColumn, changes); shown && order != nil {
		changes = sqltext.Build("%s ORDER BY %s", changes, strings.Join(order, ", "))
	}
	return changes, cmp.Or(err, changesErr)
}

// distance answers distance(t, a, b), in which a version may depend on the row.
func (r *run) distance(ctx context.Context, p *place, name string, ref *parse.Ref) (tokens, error) {
	var places []*place
	var versions [2]tokens
	for i, arg := range ref.Args[1:] {
		at, err := r.version(ctx, p, &parse.Version{Tokens: arg, Bracket: true})
		if at != nil {
			places, versions[i] = append(places, at), tokens{sqltext.Text(placeName(len(places)))}
		} else if err == nil {
			versions[i], err = r.rewrite(ctx, arg, ref.CTEs, false)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(places) == 2 {
		changes, err := r.diff(ctx, p, name, places[0], places[1], false)
		return sqltext.Build("SELECT count(*) AS distance FROM (%s)", changes), err
	}
	v, err := r.vary(ctx, p, name, nil, places...)
	if err != nil {
		return nil, err
	}
	key, err := v.key()
	count := "CAST(coalesce(sum(abs(" + own + "n)), 0) AS BIGINT)"
	if key != nil {
		count = "count(DISTINCT row(" + each(key, "@", ", ") + "))"
	}
	weights := sqltext.Build("SELECT %s, sum(%s) AS %s FROM (SELECT *, -1 AS %s FROM (%s) UNION ALL SELECT *, 1 FROM (%s)) GROUP BY 1 HAVING sum(%s) <> 0",
		fileColumn, signColumn, own+"weight", signColumn, v.filesAt(versions[0]), v.filesAt(versions[1]), signColumn)
	all := each(v.columns, own+"d.@", ", ")
	return sqltext.Build("SELECT %s AS distance FROM (SELECT %s, sum(%s) AS %s FROM (%s) %s JOIN (%s) %s USING (%s) GROUP BY %s HAVING sum(%s) <> 0)",
		count, all, own+"weight", own+"n", weights, own+"m", v.located(), own+"d", fileColumn, all, own+"weight"), err
}
