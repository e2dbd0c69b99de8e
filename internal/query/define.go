package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/table/split"
)

// define runs the statements that make, change and remove tables.
func (r *run) define(ctx context.Context) error {
	in := parse.NewReader(r.s)
	switch {
	case in.Take("CREATE TABLE", "CREATE OR REPLACE TABLE"):
		return r.transact(ctx, true, r.create)
	case in.Take("ALTER TABLE", "RENAME TABLE", "CREATE INDEX", "CREATE UNIQUE INDEX"):
		return r.transact(ctx, true, r.alter)
	case in.Take("DROP TABLE"):
		return r.transact(ctx, true, r.drop)
	case in.Take("TRUNCATE"):
		return r.transact(ctx, true, r.truncate)
	case in.Take("CREATE DATABASE", "CREATE SCHEMA"):
		lax := in.Take("IF NOT EXISTS")
		name := in.Name()
		if in.Until(); in.End() != nil {
			return in.End()
		}
		if _, err := r.caller.Open(ctx, name.Text); err == nil && lax {
			return nil
		}
		return r.caller.CreateRepo(ctx, name.Text)
	case in.Take("DROP INDEX"):
		r.warn("indexes are not kept, so nothing is dropped")
		return nil
	case strings.Contains(r.s.Text[:r.s.Tokens[0].At], "/*!") && !in.Take("DROP DATABASE"), in.Take("CREATE DEFINER", "DROP VIEW IF EXISTS", "DROP TRIGGER IF EXISTS"):
		if isRoutine(r.s) {
			r.warn("triggers and routines are not kept; all that follows one in a request counts as its body, and is not run")
		} else {
			r.warn("views, triggers, routines and the settings of databases are not kept")
		}
		return nil // as those must not stop a dump
	}
	return r.s.Blame(r.s.At(1), unsupported("only tables can be defined: there are no views, temporary tables, sequences, types or routines, and 'varve repo delete' removes a repository"))
}

// storable returns a type as Parquet can hold it without loss.
func storable(name, typ string) (string, error) {
	s, err := sqltext.Only(typ, sqltext.Dialect{})
	var out tokens
	for i := 0; i < len(s.Tokens) && err == nil; i++ {
		t := s.Tokens[i]
		switch isField := s.At(i-1).Is("(", ",") && s.At(i+1).Kind == sqltext.Word && !s.At(i+1).Is("WITH"); {
		case isField:
		case t.Is("HUGEINT", "UHUGEINT"):
			t = token{Kind: sqltext.Code, Text: "DECIMAL(38,0)"}
		case t.Is("TIMESTAMP_S", "TIMESTAMP_MS"):
			t.Text = "TIMESTAMP"
		case t.Is("ENUM"):
			t.Text, i = "VARCHAR", s.Past(i+1)-1
		case t.Is("INTERVAL", "BIT", "BIGNUM", "UNION", "VARIANT", "GEOMETRY", "TIME_NS"), t.Is("TIME") && s.At(i+1).Is("WITH"):
			err = unsupported("the column %s has the type %s, which Parquet cannot hold exactly; cast it to another", name, typ)
		}
		out = append(out, t)
	}
	return spellType(out), err
}

// typeOf checks a type that a user wrote, and returns one that can be stored.
func (r *run) typeOf(ctx context.Context, c parse.Column) (string, error) {
	described, err := r.describe(ctx, sqltext.Build("SELECT CAST(NULL AS %s)", c.Type))
	if err != nil {
		return "", err
	}
	typ, err := storable(c.Name.Text, described[0].Type)
	return typ, r.s.Blame(c.Type[0], err)
}

// ruleOf returns what the declaration is to say of a column.
func (r *run) ruleOf(ctx context.Context, c parse.Column, typ string) (table.Column, error) {
	rule := table.Column{NotNull: c.NotNull, AutoIncrement: c.Auto, Bits: c.Bits}
	if c.Auto && !strings.Contains(typ, "INT") {
		return rule, r.s.Blame(c.Name, invalid("AUTO_INCREMENT needs a whole number"))
	}
	value, err := r.fit(c.Default, typ, rule)
	if err != nil || len(value) == 0 || value[0].Is("NULL") && len(value) == 1 {
		if len(c.Default) == 1 && c.Default[0].Kind == sqltext.String && c.NotNull { // a zero date
			r.warn(c.Name.Text + " may be null, in place of 0000-00-00")
			rule.NotNull = false
		}
		return rule, err
	}
	r.later("CREATE TABLE %s (c %s DEFAULT (%s))", r.newName(), typ, value)
	_, err = r.execf(ctx, "SELECT CAST((%s) AS %s) IS NULL", value, typ)
	rule.Default = strings.NewReplacer(" ( )", "()").Replace(value.String())
	if len(value) == 1 || slices.ContainsFunc(value, func(t token) bool { return t.Kind == sqltext.String || t.Kind == sqltext.Name }) {
		rule.Default = value.String()
	}
	return rule, err
}

// constrain adds to a declaration. resolve spells a column's name as the table has it.
func (r *run) constrain(ctx context.Context, t *target, d *table.Declaration, c parse.Constraints, resolve func(token) (string, error)) (err error) {
	names := func(ts tokens) (all table.Names) {
		for _, name := range ts {
			own, problem := resolve(name)
			if slices.Contains(all, own) {
				problem = cmp.Or(problem, r.s.Blame(name, invalid("%s comes twice", own)))
			}
			all, err = append(all, own), cmp.Or(err, problem)
		}
		return all
	}
	if c.Key != nil && len(d.Key) > 0 {
		return invalid("%s has a primary key already", t.spec.Name)
	} else if c.Key != nil {
		d.Key = names(c.Key)
	}
	for _, columns := range c.Unique {
		d.Unique = append(d.Unique, names(columns))
	}
	for _, f := range c.Foreign {
		d.ForeignKeys = append(d.ForeignKeys, table.ForeignKey{Columns: names(f.Columns), Table: f.Table[len(f.Table)-1].Text, References: parse.Texts(f.References)})
	}
	if c.Unique != nil || c.Foreign != nil {
		r.warn("UNIQUE and FOREIGN KEY are kept in the table's declaration, and SQL does not enforce them")
	}
	for _, lost := range c.Lost {
		r.warn(lost)
	}
	if c.NextID > 0 && err == nil {
		err = t.grant.MayChange(t.ref, t.spec.Path+"/"+split.Tail, false)
	}
	if c.NextID > 0 && err == nil {
		_, err = t.Repo.Count(ctx, t.spec.Path, func(n int64) int64 { return max(n, c.NextID-1) })
	}
	return err
}
