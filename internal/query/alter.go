package query

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/split"
	"varve.example/varve/internal/table/text"
)

func (r *run) alter(ctx context.Context) error {
	all, err := parse.ReadAlter(r.s, r.state.Dialect.MySQL)
	for i := 0; i < len(all) && err == nil; i++ {
		name := all[i].Table
		for j := 0; j < len(all[i].Actions) && err == nil; j++ {
			if a := all[i].Actions[j]; a.Op == parse.RenameTable {
				err, name = r.renameTable(ctx, name, a.To), a.To
			} else {
				err = r.act(ctx, name, a)
			}
		}
		if all[i].IfExists && errors.Is(err, table.ErrNoTable) {
			err = nil
		}
	}
	return err
}

func (r *run) renameTable(ctx context.Context, from, to parse.Name) error {
	t, err := r.findTarget(ctx, from)
	if err != nil {
		return err
	}
	p, name, err := r.writable(ctx, to)
	if err != nil || p != t.place {
		return cmp.Or(err, invalid("a table cannot move to another branch"))
	}
	moved, err := r.vacancy(ctx, p, name)
	objects, objectsErr := r.objectsOf(ctx, t)
	if err = cmp.Or(r.s.Blame(to[0], err), objectsErr); err != nil {
		return err
	}
	at, gone, come := moved.spec.Path, changes{}, changes{}
	if len(objects) == 1 && objects[0].Path == t.spec.Path {
		at += path.Base(t.spec.Path)[len(table.Stem(t.spec.Path)):]
	}
	for _, o := range objects {
		gone[o.Path], come[at+o.Path[len(t.spec.Path):]], err = nil, o.Entry, cmp.Or(err, t.grant.MayRead(t.ref, o.Path))
	}
	for path := range come {
		if e, getErr := t.Tree().Get(ctx, path); e != nil || getErr != nil {
			return cmp.Or(getErr, failure(TableExists, "%s exists already", path))
		}
	}
	d := t.spec.Declaration.Moved(at)
	if err == nil {
		err = r.follow(ctx, t, d, func(name *string, _ table.Names) { *name = at })
	}
	if old := t.spec.Declaration; old != nil {
		gone[old.File()], err = nil, cmp.Or(err, t.Declare(ctx, d, come))
	}
	if moved.spec.Path = at; err == nil {
		err = r.apply(ctx, t, gone)
	}
	if err != nil {
		return err
	}
	return r.apply(ctx, moved, come)
}

// follow edits the references to a table: in own, which is to be its declaration, and in those of the others.
func (r *run) follow(ctx context.Context, t *target, own *table.Declaration, edit func(table *string, columns table.Names)) error {
	visit := func(name *string, columns table.Names) {
		if spec, _ := t.Find(ctx, *name); spec != nil && spec.Path == t.spec.Path { // one that is broken already stays so
			edit(name, columns)
		}
	}
	own.EachReference(visit)
	all, err := t.Declarations(ctx)
	for i := 0; i < len(all) && err == nil; i++ {
		if all[i].Flaw() != nil || all[i].Path == t.spec.Path {
			continue
		}
		d, other := all[i].Clone(""), &target{place: t.place}
		if d.EachReference(visit); d.Equal(all[i]) {
			continue
		}
		if other.spec, err = t.At(ctx, d.Path); err == nil {
			err = r.redeclare(ctx, other, d, changes{})
		}
	}
	return err
}

// alteration is what one action makes of a table.
type alteration struct {
	*target
	rel *relation
	d   *table.Declaration
	// old is the column that changes or goes, and now what it becomes. Either may be nil.
	old, now *column
	// value is now's, if that is not just old's.
	value tokens
	parse.Action
}

func (r *run) act(ctx context.Context, name parse.Name, action parse.Action) error {
	t, err := r.target(ctx, name)
	if err != nil {
		return err
	}
	a, files := &alteration{target: t, d: t.spec.Declaration.Clone(t.spec.Path), Action: action}, t.files
	if t.spec.IsSplit() && action.Key == nil && (action.Op == parse.Constrain || action.Op == parse.SetDefault) {
		files = examples(files)
	}
	if a.rel, err = r.relate(ctx, t.place, t.spec, files); err != nil {
		return err
	}
	if action.Old.Text != "" {
		if a.old, err = r.columnOf(t, a.rel, action.Old); err != nil && action.Lax {
			return nil
		} else if err == nil && a.old.partition {
			err = unsupported("%s is a partition, which cannot be changed", a.old.name)
		}
	}
	if other := a.rel.column(action.Name.Text); other != nil && other != a.old && action.Lax {
		return nil
	} else if other != nil && other != a.old || strings.HasPrefix(action.Name.Text, own) {
		err = cmp.Or(err, r.s.Blame(action.Name, invalid("%s has a column %s already", t.spec.Name, action.Name.Text)))
	}
	if err == nil {
		err = r.plan(ctx, a)
	}
	if err == nil {
		err = r.constrain(ctx, t, a.d, action.Constraints, func(name token) (string, error) {
			if a.now != nil && strings.EqualFold(name.Text, a.now.name) {
				return a.now.name, nil
			}
			c, err := r.columnOf(t, a.rel, name)
			return cmp.Or(c, &column{}).name, err
		})
	}
	if err != nil {
		return err
	}
	return r.reshape(ctx, a)
}

// recodings keep the bytes, as MySQL does. DuckDB's casts would write and read escapes.
var recodings = map[[2]string]string{{"BLOB", "VARCHAR"}: "decode", {"VARCHAR", "BLOB"}: "encode"}

// plan works out the new column and the new declaration.
func (r *run) plan(ctx context.Context, a *alteration) (err error) {
	var rule table.Column
	if a.old != nil {
		rule, a.now = a.d.Column(a.old.name), new(*a.old)
		a.d.SetColumn(a.old.name, table.Column{})
	}
	inText := a.rel.files == nil || a.rel.files[0].Format != rows.Parquet
	if a.Op == parse.AddColumn {
		a.now = &column{inText: inText, inJSON: inText && a.rel.columns[0].inJSON}
	}
	if a.Type != nil {
		if a.now.typ, err = r.typeOf(ctx, a.Column); err != nil {
			return err
		}
		if a.now.name, a.now.declared = a.Name.Text, inText; a.Op == parse.Retype {
			a.now.name = a.old.name
		}
	}
	switch declared := rule.Type; a.Op {
	case parse.DropKey:
		a.d.Key = nil
	case parse.DropColumn:
		a.now, err = nil, a.forget()
	case parse.RenameColumn:
		a.now.name = a.Name.Text
	case parse.SetNotNull:
		rule.NotNull = a.NotNull
	case parse.SetDefault:
		var own table.Column
		own, err = r.ruleOf(ctx, a.Column, a.now.typ)
		rule.Default = own.Default
	case parse.AddColumn, parse.Redefine:
		rule, err = r.ruleOf(ctx, a.Column, a.now.typ)
		rule.Type = declared
	}
	if a.now == nil || err != nil {
		return err
	}
	switch {
	case a.Using != nil:
		a.value, err = r.rewrite(ctx, a.Using, nil, false)
	case a.old == nil && a.Auto:
		a.value = sqltext.Build("row_number() OVER ()")
	case a.old == nil:
		a.value = sqltext.Build("%s", cmp.Or(rule.Default, "NULL")) // which has passed the guard
	case r.state.Dialect.MySQL && !inText && recodings[[2]string{a.old.typ, a.now.typ}] != "":
		a.value = sqltext.Build("%s(%s)", recodings[[2]string{a.old.typ, a.now.typ}], a.old.quoted())
	case a.now.typ != a.old.typ && !inText:
		a.value = sqltext.Build("%s", a.old.quoted())
	}
	if a.Type != nil && inText {
		rule.Type = a.now.typ
	}
	if a.d.SetColumn(a.now.name, rule); a.old != nil {
		a.d.RenameColumn(a.old.name, a.now.name)
	}
	if err == nil && a.old != nil && a.old.name != a.now.name {
		err = r.follow(ctx, a.target, a.d, func(_ *string, columns table.Names) { table.Rename(columns, a.old.name, a.now.name) })
	}
	return err
}

// forget takes a column that goes out of the declaration.
func (a *alteration) forget() error {
	has := func(names table.Names) bool {
		return slices.ContainsFunc(names, func(name string) bool { return a.rel.column(name) == a.old })
	}
	if has(a.d.Key) || len(a.rel.columns) == 1 {
		return invalid("%s cannot be dropped, as it is part of the key or the only column", a.old.name)
	}
	a.d.Unique = slices.DeleteFunc(a.d.Unique, has)
	a.d.ForeignKeys = slices.DeleteFunc(a.d.ForeignKeys, func(f table.ForeignKey) bool { return has(f.Columns) })
	var kept []table.Check
	for _, c := range a.d.Checks {
		others := slices.DeleteFunc(slices.Clone(c.NotNull), func(name string) bool { return has(table.Names{name}) })
		if !has(c.Unique) && !has(c.Column) && (c.NotNull == nil || len(others) > 0) {
			c.NotNull = others
			kept = append(kept, c)
		}
	}
	a.d.Checks = kept
	return nil
}

// altered returns a query of the table as it is to be.
func (r *run) altered(a *alteration) (tokens, error) {
	columns := slices.Clone(a.rel.columns)
	at := slices.Index(columns, a.old)
	if at >= 0 {
		columns = slices.Delete(columns, at, at+1)
	} else {
		at = len(columns)
	}
	if a.First {
		at = 0
	} else if a.After.Text != "" {
		after, err := r.columnOf(a.target, a.rel, a.After)
		if at = slices.Index(columns, after) + 1; err != nil {
			return nil, err
		}
	}
	var list []tokens
	for _, c := range columns {
		list = append(list, sqltext.Build("%s", c.quoted()))
	}
	if a.now != nil {
		list = slices.Insert(list, at, sqltext.Build("%s AS %s", a.newValue(), a.now.quoted()))
	}
	return sqltext.Build("SELECT %s FROM (%s) %s", sqltext.Join(list), a.rel.query(nil), sqltext.Quote(a.spec.Name)), nil
}

func (a *alteration) newValue() tokens {
	value := a.value
	if value == nil {
		value = sqltext.Build("%s", a.old.quoted())
	}
	if value = sqltext.Build("CAST((%s) AS %s)", value, a.now.typ); a.d.Column(a.now.name).NotNull {
		return notNull(a.spec.Name+"."+a.now.name, value)
	}
	return value
}

// reshape writes the files again if they must change, and checks the rows if only the declaration does.
func (r *run) reshape(ctx context.Context, a *alteration) error {
	query, err := r.altered(a)
	if err != nil {
		return err
	}
	renamed := a.old != nil && a.now != nil && a.old.name != a.now.name
	rewrites, placed, rekeyed := a.value != nil || renamed || a.Op == parse.DropColumn, a.First || a.After.Text != "", a.Key != nil || a.Op == parse.DropKey
	if a.spec.IsSplit() && (rewrites || placed || rekeyed) {
		return r.replace(ctx, a.target, a.d, query)
	}
	if placed {
		r.warn("FIRST and AFTER count only in a table that SQL has made")
	}
	if a.now != nil && a.Op != parse.SetDefault {
		r.later("SELECT count(%s) FROM (%s)", a.now.quoted(), query)
	}
	if key := quoteAll(a.d.Key); key != "" && (a.Key != nil || a.Type != nil && slices.Contains(a.d.Key, a.now.name)) {
		r.later("SELECT error(CASE WHEN count(*) > 1 THEN %s || concat_ws(', ', %s) ELSE %s END) FROM (%s) GROUP BY %s HAVING count(*) > 1 OR list_bool_or([%s]) LIMIT 1",
			sqltext.Literal(split.ErrDuplicate.Error()+": "), key, sqltext.Literal(split.ErrNull.Error()+": "+key), query, key, nullTests(a.d.Key))
	}
	if _, err := r.execf(ctx, "SELECT 1"); err != nil || !rewrites {
		return cmp.Or(err, r.redeclare(ctx, a.target, a.d, changes{}))
	}
	job, values := &rows.Edit{}, sqltext.Build("")
	for i := range a.rel.files {
		job.Files = append(job.Files, rows.Target{Number: int64(i)})
	}
	if a.now == nil {
		job.Drop = a.old.name
	} else if values = sqltext.Build(", CAST(%s AS %s) AS %s", a.newValue(), storedType(a.now), a.now.quoted()); a.old != nil {
		job.Rename = a.old.name
	}
	if a.now != nil {
		a.rel.columns, job.Retype = append(a.rel.columns, a.now), a.value != nil // for its type in JSON
		for _, forms := range a.rel.forms {
			if a.value != nil && family(a.now.typ) == "number" {
				forms[a.now.name] = text.Form{Point: a.rel.habits.Decimal}
			} else if a.old != nil {
				forms[a.now.name] = forms[a.old.name]
			}
		}
	}
	hasValues := a.value != nil && a.value.String() != "NULL"
	return r.edit(ctx, a.target, a.rel, job, sqltext.Build("SELECT %s, %s%s FROM (%s) %s WHERE %s ORDER BY 1, 2",
		fileColumn, rowColumn, values, a.rel.located(), sqltext.Quote(a.spec.Name), hasValues), a.d)
}

func nullTests(names []string) string {
	return sqltext.List(names, ", ", func(name string) string { return sqltext.Quote(name) + " IS NULL" })
}
