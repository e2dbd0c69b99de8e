package query

import (
	"context"
	"slices"
	"strings"

	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/table/split"
)

// rawColumn is parse.Excluded with a text file's values as they were given.
const rawColumn = own + "raw"

// upsert updates the rows whose keys are there, or leaves them, and inserts the others.
func (r *run) upsert(ctx context.Context, t *target, fresh delta, in *parse.Insert) error {
	key, _ := fresh.key() // as insert has
	all, distinct := sqltext.List(key, ", ", keyValue), r.newName()
	if in.Clash == parse.Update {
		r.later("SELECT error(%s || concat_ws(', ', %s) || ' comes twice in one upsert') FROM %s GROUP BY %s HAVING count(*) > 1 LIMIT 1",
			sqltext.Literal(split.ErrDuplicate.Error()+": "), all, fresh.table, all)
	}
	r.later("CREATE TABLE %s AS FROM %s QUALIFY row_number() OVER (PARTITION BY %s ORDER BY %s %s) = 1", distinct, fresh.table, all, rowColumn, map[bool]string{true: "DESC"}[in.Clash == parse.Replace])
	old, err := r.holders(ctx, t, fresh.relation, distinct)
	if err != nil {
		return err
	}
	on := sqltext.List(key, " AND ", func(c *column) string { return "o." + c.quoted() + " = " + asKnown(c, "n."+c.quoted()) })
	fresher := fresh
	fresher.table = r.newName()
	inserted, err := r.createTable(ctx, fresher.table, sqltext.Build("SELECT n.* FROM %s n ANTI JOIN (%s) o ON %s", distinct, old.query(nil), on))
	if err != nil {
		return err
	}
	tables, changed, updated := []string{fresher.table}, delta{}, int64(0)
	c, err := r.upsertChange(t, old, in)
	if err != nil {
		return err
	}
	if c.Set != nil {
		excluded := ""
		if slices.ContainsFunc(c.Set, func(a parse.Assignment) bool { return namesExcluded(a.Value) }) || namesExcluded(c.Where) {
			if excluded, err = r.excluded(ctx, old, distinct); err != nil {
				return err
			}
		}
		from := sqltext.Build("SELECT o.*, struct_pack(%s) AS %s%s FROM (%s) o JOIN %s n ON %s", each(old.columns, "@ := n.@", ", "), rawColumn, excluded, old.located(), distinct, on)
		if changed, updated, err = r.changed(ctx, t, old, c, from); err != nil {
			return err
		}
		tables = append(tables, changed.table)
	}
	if *r.done.Affected = inserted + updated; r.state.Dialect.MySQL {
		*r.done.Affected += updated
	}
	if err = r.giveBack(ctx, &in.Change, old, tables...); err == nil && updated > 0 {
		err = r.write(ctx, t, changed)
	}
	if err != nil || inserted == 0 {
		return err
	}
	if updated > 0 && !t.spec.IsSplit() { // the rows go after those that have just been written
		if fresher.relation, err = r.relate(ctx, t.place, t.spec, t.files); err != nil {
			return err
		}
		fresher.set = fresher.columns
	}
	return r.write(ctx, t, fresher)
}

// excluded returns the column of that name, from a table n of new rows.
func (r *run) excluded(ctx context.Context, rel *relation, rows string) (string, error) {
	fields, err := r.asTyped(ctx, rel, rows, "n")
	for i := range fields {
		fields[i] = rel.columns[i].quoted() + " := " + fields[i]
	}
	return ", struct_pack(" + strings.Join(fields, ", ") + ") AS " + parse.Excluded, err
}

func namesExcluded(ts tokens) bool {
	return slices.ContainsFunc(ts, func(t token) bool { return t.IsName() && strings.EqualFold(t.Text, parse.Excluded) })
}

// holders returns the files that may have the keys of a table in the database.
func (r *run) holders(ctx context.Context, t *target, rel *relation, keys string) (*relation, error) {
	if !t.isKeySplit() {
		return rel, nil
	}
	local, _, err := r.saveRows(ctx, sqltext.Build("SELECT %s FROM %s", quoteAll(t.spec.Key()), keys))
	var touched []*table.File
	if err == nil {
		touched, err = r.route(ctx, t, local, "")
	}
	if err != nil {
		return nil, err
	}
	return r.relate(ctx, t.place, t.spec, touched)
}

// upsertChange returns what is done to the rows that are there. It never sets a key.
func (r *run) upsertChange(t *target, rel *relation, in *parse.Insert) (*parse.Change, error) {
	c := in.Change
	key, _ := rel.key() // as insert has
	given := func(col *column) parse.Assignment {
		return parse.Assignment{Column: sqltext.Text(col.name), Value: sqltext.Build("%s.%s", rawColumn, col.quoted())}
	}
	c.Set = nil
	for _, col := range rel.columns {
		if in.Clash == parse.Replace && !slices.Contains(key, col) && !col.partition {
			c.Set = append(c.Set, given(col))
		}
	}
	for _, a := range in.Set {
		col, err := r.columnOf(t, rel, a.Column)
		copies := len(a.Value) == 3 && namesExcluded(a.Value[:1]) && rel.column(a.Value[2].Text) == col
		switch {
		case err != nil:
			return nil, err
		case slices.Contains(key, col) && (copies || len(a.Value) == 1 && rel.column(a.Value[0].Text) == col):
		case slices.Contains(key, col):
			return nil, r.s.Blame(a.Column, unsupported("an upsert cannot change the key"))
		case copies:
			c.Set = append(c.Set, given(col))
		default:
			c.Set = append(c.Set, a)
		}
	}
	return &c, nil
}
