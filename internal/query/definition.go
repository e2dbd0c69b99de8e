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
)

// definition is a table's columns and what is declared of them, as a connection is shown them.
type definition struct {
	*relation
	mysql bool
}

func (r *run) definitionOf(ctx context.Context, name parse.Name) (*definition, error) {
	p, rest, err := r.locate(ctx, name)
	if err != nil {
		return nil, err
	}
	spec, err := r.find(ctx, rest, p)
	if err != nil {
		return nil, r.s.Blame(name[0], err)
	}
	return r.definition(ctx, p, spec)
}

func (r *run) definition(ctx context.Context, p *place, spec *table.Spec) (*definition, error) {
	files, err := r.tableWork().Files(ctx, p.View, spec, p.Tree())
	if err != nil {
		return nil, err
	}
	rel, err := r.relate(ctx, p, spec, examples(files))
	return &definition{rel, r.state.Dialect.MySQL}, err
}

var mysqlTypes = map[string]string{
	"BOOLEAN": "tinyint(1)", "TINYINT": "tinyint", "SMALLINT": "smallint", "INTEGER": "int", "BIGINT": "bigint", "HUGEINT": "decimal(39,0)",
	"UTINYINT": "tinyint unsigned", "USMALLINT": "smallint unsigned", "UINTEGER": "int unsigned", "UBIGINT": "bigint unsigned",
	"FLOAT": "float", "DOUBLE": "double", "BLOB": "longblob", "DATE": "date", "TIME": "time(6)", "UUID": "char(36)",
}

// typeOf spells a column's type in the connection's dialect.
func (d *definition) typeOf(c *column) string {
	switch {
	case !d.mysql:
		return c.typ
	case c.typ == "BLOB" && d.isKey(c):
		return "varbinary(3072)"
	case mysqlTypes[c.typ] != "":
		return mysqlTypes[c.typ]
	case IsNested(c.typ):
		return "json"
	case strings.HasPrefix(c.typ, "DECIMAL"):
		return strings.ToLower(c.typ)
	case strings.HasPrefix(c.typ, "TIMESTAMP"):
		return "datetime(6)"
	case d.isKey(c):
		return "varchar(768)"
	}
	return "longtext"
}

func (d *definition) has(names []string, c *column) bool {
	return slices.ContainsFunc(names, func(name string) bool { return d.column(name) == c })
}

func (d *definition) isKey(c *column) bool { return d.has(d.spec.Key(), c) }

func (d *definition) declaration() *table.Declaration {
	return cmp.Or(d.spec.Declaration, &table.Declaration{})
}

// traits returns a column's Null, Key, Default and Extra, as MySQL shows them.
func (d *definition) traits(c *column) []any {
	rule, traits := d.spec.Declaration.Column(c.name), []any{"YES", "", nil, ""}
	if rule.NotNull || d.isKey(c) {
		traits[0] = "NO"
	}
	if d.isKey(c) {
		traits[1] = "PRI"
	} else if slices.ContainsFunc(d.declaration().Unique, func(names table.Names) bool { return len(names) == 1 && d.has(names, c) }) {
		traits[1] = "UNI"
	}
	if s, err := sqltext.Only(rule.Default, sqltext.Dialect{}); err == nil && len(s.Tokens) == 1 {
		traits[2] = s.Tokens[0].Text
	} else if rule.Default != "" {
		traits[2] = rule.Default
	}
	if rule.AutoIncrement {
		traits[3] = "auto_increment"
	}
	return traits
}

// constraint is a key, a UNIQUE or a FOREIGN KEY.
type constraint struct {
	name, kind string
	table.ForeignKey
}

func (d *definition) constraints() (all []constraint) {
	if key := d.spec.Key(); len(key) > 0 {
		all = append(all, constraint{"PRIMARY", "PRIMARY KEY", table.ForeignKey{Columns: key}})
	}
	for _, names := range d.declaration().Unique {
		all = append(all, constraint{strings.Join(names, "_"), "UNIQUE", table.ForeignKey{Columns: names}})
	}
	for i, f := range d.declaration().ForeignKeys {
		all = append(all, constraint{fmt.Sprint(d.spec.Name, "_ibfk_", i+1), "FOREIGN KEY", f})
	}
	return all
}

func (d *definition) quote(names ...string) string {
	if !d.mysql {
		return quoteAll(names)
	}
	return sqltext.List(names, ",", sqltext.Backtick)
}

// statement returns a CREATE TABLE, laid out as MySQL's are, since clients take it apart.
func (d *definition) statement() string {
	var lines []string
	for _, c := range d.columns {
		line, rule := d.quote(c.name)+" "+d.typeOf(c), d.spec.Declaration.Column(c.name)
		if rule.NotNull || d.isKey(c) {
			line += " NOT NULL"
		}
		if value := rule.Default; value != "" {
			if s, err := sqltext.Only(value, sqltext.Dialect{}); err != nil || len(s.Tokens) > 1 {
				value = "(" + value + ")"
			}
			if d.mysql {
				value = strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(value)
			}
			line += " DEFAULT " + value
		}
		if rule.AutoIncrement {
			line += " AUTO_INCREMENT"
		}
		lines = append(lines, line)
	}
	for _, c := range d.constraints() {
		switch columns := "(" + d.quote(c.Columns...) + ")"; {
		case c.kind == "PRIMARY KEY":
			lines = append(lines, "PRIMARY KEY "+columns)
		case c.kind == "UNIQUE":
			lines = append(lines, "UNIQUE KEY "+d.quote(c.name)+" "+columns)
		case c.References == nil:
			lines = append(lines, "CONSTRAINT "+d.quote(c.name)+" FOREIGN KEY "+columns+" REFERENCES "+d.quote(c.Table))
		default:
			lines = append(lines, "CONSTRAINT "+d.quote(c.name)+" FOREIGN KEY "+columns+" REFERENCES "+d.quote(c.Table)+" ("+d.quote(c.References...)+")")
		}
	}
	options := ""
	if d.mysql {
		options = " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=" + collation
	}
	return "CREATE TABLE " + d.quote(d.spec.Name) + " (\n  " + strings.Join(lines, ",\n  ") + "\n)" + options
}
