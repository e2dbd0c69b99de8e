package query

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/table/split"
)

// storedType returns that in which a column's new values wait to be written. A text file can hold
// anything, so the type that was guessed for it must not round them.
func storedType(c *column) string {
	switch {
	case c.inJSON && IsNested(c.typ):
		return "JSON"
	case c.inText:
		return "VARCHAR"
	}
	return c.typ
}

// required has a column's value refuse to be null, if it must not be.
func (t *target) required(name string, value tokens) tokens {
	if !t.spec.Declaration.Column(name).NotNull && !slices.ContainsFunc(t.spec.Key(), func(own string) bool { return strings.EqualFold(own, name) }) {
		return value
	}
	return notNull(t.spec.Name+"."+name, value)
}

func notNull(name string, value tokens) tokens {
	return sqltext.Build("coalesce(%s, error(%s))", value, sqltext.Literal(split.ErrNull.Error()+": "+name))
}

// assign returns what a column is to store for a value.
func (t *target) assign(c *column, value tokens) tokens {
	if c.declared {
		value = sqltext.Build("CAST((%s) AS %s)", value, c.typ)
	}
	return t.required(c.name, sqltext.Build("CAST((%s) AS %s)", value, storedType(c)))
}

func (t *target) defaultOf(c *column) (tokens, error) {
	if written := t.spec.Declaration.Column(c.name).Default; written != "" {
		return declaredSQL(written, "default of "+t.spec.Name+"."+c.name)
	}
	return tokens{sqltext.Null()}, nil
}

var offset = regexp.MustCompile(`:\d\d(\.\d+)?[-+]\d\d(:?\d\d)?$`)

// fit makes a lone literal of MySQL's what a column of some type would take it for there.
func (r *run) fit(value tokens, typ string, rule table.Column) (tokens, error) {
	if last := value.At(len(value) - 1); last.Kind == sqltext.Number && len(last.Text) > 38 && strings.HasPrefix(typ, "DECIMAL") && (len(value) == 1 || len(value) == 2 && value[0].Is("-")) {
		return tokens{sqltext.Text(strings.Join(parse.Texts(value), "")).In(value...)}, nil // which would be a double otherwise
	}
	if len(value) != 1 || !value[0].IsLiteral() || value[0].Kind == sqltext.Number || !r.state.Dialect.MySQL && value[0].Kind == sqltext.String {
		return value, nil
	}
	t := value[0]
	switch {
	case typ == "BLOB":
		t.Kind = sqltext.Bytes
	case len(t.Text) <= 8 && rule.Bits:
		var n uint64
		for _, b := range []byte(t.Text) {
			n = n<<8 | uint64(b)
		}
		t.Kind, t.Text = sqltext.Number, strconv.FormatUint(n, 10)
	case family(typ) == "time" && strings.HasPrefix(t.Text, "0000-00-00"):
		r.warn("there is no date 0000-00-00, so it is null")
		t = sqltext.Null().In(t)
	case typ == "TIMESTAMP" && t.Kind == sqltext.String && offset.MatchString(t.Text):
		return sqltext.Build("CAST(CAST(%s AS TIMESTAMPTZ) AS TIMESTAMP)", t), nil
	case t.Kind == sqltext.Bytes && typ != "UUID":
		if t = sqltext.Text(t.Text).In(t); t.Kind == sqltext.Bytes {
			return nil, r.s.Blame(t, invalid("this value is not UTF-8, and its column is no BLOB"))
		}
	}
	return tokens{t}, nil
}

func (r *run) columnOf(t *target, rel *relation, name token) (*column, error) {
	if c := rel.column(name.Text); c != nil {
		return c, nil
	}
	return nil, r.s.Blame(name, failure(NoColumn, "%s has no column %.80s; it has %.300s", t.spec.Name, name.Text, each(rel.columns, "@", ", ")))
}

// withNames returns those that a WITH before a statement gives to queries, and the WITH rewritten.
func (r *run) withNames(ctx context.Context, with tokens) (rewritten tokens, names []string, err error) {
	if len(with) == 0 {
		return nil, nil, nil
	}
	in := parse.NewReader(r.s).Within(with[1:])
	in.Take("RECURSIVE")
	for _, part := range in.Rest.Split() {
		names = append(names, strings.ToLower(part.At(0).Text))
	}
	rewritten, err = r.rewrite(ctx, with, nil, false)
	return rewritten, names, err
}

// changed makes the delta of an UPDATE or a DELETE, and returns how many rows it has. from gives the table's rows, located.
func (r *run) changed(ctx context.Context, t *target, rel *relation, c *parse.Change, from tokens) (d delta, count int64, _ error) {
	d = delta{relation: rel, table: r.newName(), removes: c.Delete}
	with, ctes, err := r.withNames(ctx, c.With)
	rewrite := func(ts tokens, inFrom bool) (out tokens) {
		if err == nil {
			out, err = r.rewrite(ctx, ts, ctes, inFrom)
		}
		return out
	}
	alias, values := sqltext.Quote(cmp.Or(c.Alias, shortName(c.Table))), map[*column]tokens{}
	for _, a := range c.Set {
		col, problem := r.columnOf(t, rel, a.Column)
		value := a.Value
		switch {
		case problem != nil:
		case values[col] != nil:
			problem = invalid("%s is set twice", col.name)
		case col.partition:
			problem = unsupported("%s is a partition, which cannot be set; delete the rows and insert them again", col.name)
		case len(value) == 1 && value[0].Is("DEFAULT"):
			value, problem = t.defaultOf(col)
		default:
			value, problem = r.fit(rewrite(value, false), col.typ, t.spec.Declaration.Column(col.name))
		}
		if problem != nil {
			return d, 0, r.s.Blame(a.Column, problem)
		}
		if r.state.Dialect.MySQL && slices.ContainsFunc(a.Value, func(name token) bool { return name.IsName() && values[rel.column(name.Text)] != nil }) {
			r.warn("each value of a SET is worked out from the row as it was, and not from the values set before it")
		}
		d.set, values[col] = append(d.set, col), t.assign(col, value)
	}
	list := sqltext.Build("%s.%s, %s.%s", alias, fileColumn, alias, rowColumn)
	key, keyErr := rel.key()
	for i, col := range key {
		list = append(list, sqltext.Build(", %s.%s AS %s", alias, col.quoted(), oldKey(i))...)
	}
	for _, col := range rel.columns {
		value := values[col]
		if value == nil {
			value = sqltext.Build("%s.%s", alias, col.quoted())
		}
		list = append(list, sqltext.Build(", %s AS %s", value, sqltext.Quote(own+"new_"+col.name))...)
	}
	sql := sqltext.Build("%s SELECT %s FROM (%s) %s", with, list, from, alias)
	if len(c.Joins) > 0 { // behind a stand-in for the table, as a list of tables starts with one
		joins := rewrite(slices.Concat(sqltext.Build("_"), c.Joins), true)
		sql = append(sql, joins[min(len(joins), 1):]...)
	}
	if c.Where != nil {
		sql = append(sql, sqltext.Build("WHERE (%s)", rewrite(c.Where, false))...)
	}
	if len(c.Joins) > 0 {
		sql = append(sql, sqltext.Build("QUALIFY %s.%s IS NOT NULL AND row_number() OVER (PARTITION BY %s.%s, %s.%s) = 1", alias, rowColumn, alias, fileColumn, alias, rowColumn)...)
	}
	sql = append(sql, rewrite(c.Order, false)...)
	if err = cmp.Or(err, keyErr); err != nil {
		return d, 0, err
	}
	// The new values have had other names, so that ORDER BY means the old ones.
	count, err = r.createTable(ctx, d.table, sqltext.Build("FROM (%s) t(%s, %s%s, %s)", sql, fileColumn, rowColumn, oldKeys(len(key)), each(rel.columns, "@", ", ")))
	return d, count, err
}

func oldKeys(count int) (list string) {
	for i := range count {
		list += ", " + oldKey(i)
	}
	return list
}

func (r *run) createTable(ctx context.Context, name string, query tokens) (int64, error) {
	made, err := r.execf(ctx, "CREATE TABLE %s AS %s", name, query)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(made[0], 10, 64)
}

// change runs an UPDATE or a DELETE.
func (r *run) change(ctx context.Context) error {
	c, err := parse.ReadChange(r.s)
	if err != nil {
		return err
	}
	t, err := r.target(ctx, c.Table)
	if err != nil {
		return err
	}
	files := t.files
	if len(c.Joins) == 0 {
		files = prune(files, t.spec, parse.Qualified(c.Where, cmp.Or(c.Alias, shortName(c.Table))))
	}
	rel, err := r.relate(ctx, t.place, t.spec, files)
	if err != nil {
		return err
	}
	d, count, err := r.changed(ctx, t, rel, c, rel.located())
	if r.done.Affected = &count; err == nil {
		err = r.giveBack(ctx, c, rel, d.table)
	}
	if err != nil || count == 0 {
		return err
	}
	return r.write(ctx, t, d)
}

// giveBack works out what RETURNING gives for the rows of some deltas.
func (r *run) giveBack(ctx context.Context, c *parse.Change, rel *relation, tables ...string) error {
	if c.Returning == nil {
		return nil
	}
	list, err := r.rewrite(ctx, c.Returning, nil, false)
	if err != nil {
		return err
	}
	for i, name := range tables {
		tables[i] = "SELECT " + each(rel.columns, "@", ", ") + " FROM " + name
	}
	all := "(" + strings.Join(tables, " UNION ALL ") + ")"
	values, err := r.asTyped(ctx, rel, all, "n")
	if err != nil {
		return err
	}
	for i, c := range rel.columns {
		values[i] += " AS " + c.quoted()
	}
	r.returned, err = r.start(ctx, sqltext.Build("SELECT %s FROM (SELECT %s FROM %s n) %s", list, strings.Join(values, ", "), all, sqltext.Quote(cmp.Or(c.Alias, shortName(c.Table)))), false)
	if err != nil {
		return err
	}
	<-r.returned.ended
	return r.returned.err
}
