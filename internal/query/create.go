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
	"varve.example/varve/internal/table/split"
	"varve.example/varve/internal/wire"
)

// vacancy returns the place for a new table.
func (r *run) vacancy(ctx context.Context, p *place, name string) (*target, error) {
	at := strings.Trim(name, "/")
	if rows.FormatOf(at) != "" || strings.ContainsAny(at, "*?[") || slices.ContainsFunc(strings.Split(at, "/"), func(part string) bool { return part == "" || part[0] == '.' || part == "_varve" }) {
		return nil, invalid("%.80q cannot name a new table, which is a folder; a name has no * ? or [, and is not that of a file", name)
	}
	if _, err := p.Find(ctx, at); !errors.Is(err, table.ErrNoTable) {
		return nil, cmp.Or(err, failure(TableExists, "the table %s exists already", name))
	}
	spec, err := p.At(ctx, at)
	if err != nil {
		return nil, err
	}
	if e, err := p.Tree().Get(ctx, at); e != nil || spec.Declaration != nil || err != nil {
		return nil, cmp.Or(err, failure(TableExists, "%s is taken by a file, or lies in another table", at))
	}
	return &target{place: p, spec: spec}, nil
}

func (r *run) create(ctx context.Context) error {
	c, err := parse.ReadCreate(r.s, r.state.Dialect.MySQL)
	if err != nil {
		return err
	}
	p, name, err := r.writable(ctx, c.Table)
	if err != nil {
		return err
	}
	t, err := r.vacancy(ctx, p, name)
	exists := ClassOf(err) == TableExists
	if exists && c.IfNotExists {
		return nil
	} else if err != nil && (!exists || !c.OrReplace) {
		return r.s.Blame(c.Table[0], err)
	}
	d := &table.Declaration{Layout: split.Layout}
	var reads []read
	r.reads = &reads
	source, given, err := r.createSource(ctx, c, d) // before the table that it may read is replaced
	var inputs []wire.Input
	if r.reads = nil; c.Query != nil && err == nil {
		inputs, err = r.inputs(ctx, p, reads)
	}
	if exists && err == nil {
		if err = r.dropTable(ctx, c.Table); err == nil {
			t, err = r.vacancy(ctx, p, name)
		}
	}
	if err != nil {
		return err
	}
	d.Path, t.numbered = t.spec.Path, inputs != nil
	list, names, err := r.createList(ctx, c, d, given)
	if err == nil {
		err = r.restartNumbers(ctx, t, d)
	}
	if err == nil {
		err = r.constrain(ctx, t, d, c.Constraints, func(name token) (string, error) {
			if at := slices.IndexFunc(names, func(own string) bool { return strings.EqualFold(own, name.Text) }); at >= 0 {
				return names[at], nil
			}
			return "", r.s.Blame(name, failure(NoColumn, "the table has no column %.80s", name.Text))
		})
	}
	if err != nil {
		return err
	}
	if err = r.replace(ctx, t, d, sqltext.Build("SELECT %s FROM %s", list, source)); c.Query != nil {
		r.done.Affected = &t.rows
	}
	if err != nil || inputs == nil {
		return err
	}
	query := r.standalone(c.Query)
	if c.Columns != nil { // whose types it is to keep
		query = fmt.Sprintf("SELECT %s FROM (%s\n) t(%s)", list, query, numbered("c", len(given)))
	}
	return r.record(ctx, t, wire.Step{SQL: query, Table: true, Inputs: inputs, Outputs: []wire.Output{{Path: t.spec.Path}}})
}

// createSource returns what a new table's rows come from, and the columns that it gives, as c0, c1 and so on.
func (r *run) createSource(ctx context.Context, c *parse.Create, d *table.Declaration) (_ tokens, given []wire.SQLColumn, err error) {
	var query tokens
	switch {
	case c.Query != nil:
		query, err = r.rewrite(ctx, c.Query, nil, false)
	case c.Like != nil:
		var like *definition
		if like, err = r.definitionOf(ctx, c.Like); err == nil {
			own := like.spec.Declaration.Clone("")
			query, d.Key, d.Unique = like.query(map[*table.File]bool{}), own.Key, own.Unique
			for name, rule := range own.Columns {
				rule.Type = ""
				d.SetColumn(name, rule)
			}
		}
	default:
		return sqltext.Build("(SELECT 0) WHERE false"), nil, nil
	}
	if err == nil {
		given, err = r.describe(ctx, query)
	}
	return sqltext.Build("(%s) t(%s)", query, numbered("c", len(given))), given, err
}

// createList returns the values of a new table's columns, and their names. Those that only the query has come last.
func (r *run) createList(ctx context.Context, c *parse.Create, d *table.Declaration, given []wire.SQLColumn) (_ tokens, names []string, _ error) {
	var list []tokens
	add := func(name token, typ string, value tokens) error {
		if slices.ContainsFunc(names, func(own string) bool { return strings.EqualFold(own, name.Text) }) || strings.HasPrefix(name.Text, own) {
			return r.s.Blame(name, invalid("the table cannot have a column %.80s, or not twice", name.Text))
		}
		if value = sqltext.Build("CAST((%s) AS %s)", value, typ); d.Column(name.Text).NotNull && c.Query != nil {
			value = notNull(name.Text, value)
		}
		list, names = append(list, sqltext.Build("%s AS %s", value, sqltext.Quote(name.Text))), append(names, name.Text)
		return nil
	}
	used := map[int]bool{}
	for _, col := range c.Columns {
		typ, err := r.typeOf(ctx, col)
		if err != nil {
			return nil, nil, err
		}
		rule, err := r.ruleOf(ctx, col, typ)
		d.SetColumn(col.Name.Text, rule)
		value := sqltext.Build("%s", cmp.Or(rule.Default, "NULL")) // which has passed the guard
		if at := slices.IndexFunc(given, func(g wire.SQLColumn) bool { return strings.EqualFold(g.Name, col.Name.Text) }); at >= 0 {
			value, used[at] = sqltext.Build("%s", fmt.Sprint("c", at)), true
		} else if col.Auto && c.Query != nil {
			value = sqltext.Build("row_number() OVER ()")
		}
		if err = cmp.Or(err, add(col.Name, typ, value)); err != nil {
			return nil, nil, err
		}
	}
	for i, g := range given {
		if used[i] {
			continue
		}
		typ, err := storable(g.Name, g.Type)
		if err = cmp.Or(err, add(sqltext.Text(g.Name), typ, sqltext.Build("%s", fmt.Sprint("c", i)))); err != nil {
			return nil, nil, err
		}
	}
	return sqltext.Join(list), names, nil
}

// restartNumbers has AUTO_INCREMENT start at 1 again, unless another branch has the table. It is
// only a courtesy: a number is never below the highest in the table.
func (r *run) restartNumbers(ctx context.Context, t *target, d *table.Declaration) error {
	isNumbered := false
	for _, rule := range d.Columns {
		isNumbered = isNumbered || rule.AutoIncrement
	}
	if !isNumbered {
		return nil
	}
	if err := t.grant.MayChange(t.ref, t.spec.Path+"/"+split.Tail, false); err != nil {
		return err
	}
	branches, shared, err := t.Repo.Branches(ctx, repo.Page{Limit: 100}, false)
	for i := 0; i < len(branches) && err == nil && !shared; i++ {
		var found []repo.Object
		found, _, err = t.Repo.List(ctx, branches[i].Name, repo.Page{Prefix: t.spec.Path + "/", Limit: 1})
		shared = len(found) > 0 && branches[i].Name != t.Base.Branch
	}
	if err == nil && !shared {
		_, err = t.Repo.Count(ctx, t.spec.Path, func(int64) int64 { return 0 })
	}
	if fault.KindOf(err) == fault.NotFound { // a branch has just gone
		return nil
	}
	return err
}
