package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/text"
)

// The columns that say where a row lies: the number of its file in a relation, and its own in that.
const fileColumn, rowColumn = own + "file", own + "row"

// relation is some files as one table, with all the columns that any of them has.
type relation struct {
	spec    *table.Spec
	columns []*column
	byID    map[string]*column
	// files has each group's together, and paths what DuckDB opens for each.
	files  []*table.File
	paths  []string
	groups []*group
	forms  map[*table.File]map[string]text.Form // of text files, by column
	habits text.Habits
	// untyped has a blank column be a null of no type, which can be compared with anything.
	untyped bool
}

type column struct {
	name, typ string
	// inText means that only text files have it. Its type is then a guess, unless it is declared.
	inText, inJSON, declared bool
	// blank means that such a column has no value, and spelled that its values are not written as in SQL.
	blank, spelled bool
	partition      bool
}

func (c *column) quoted() string { return sqltext.Quote(c.name) }

// group is files that DuckDB reads alike.
type group struct {
	files        []*table.File
	first, width int
	cells        map[*column]cell
}

// cell is how a group gives a column's value.
type cell struct{ sql, typ string }

// column returns nil if there is none of that name.
func (rel *relation) column(name string) *column { return rel.byID[text.Fold(name)] }

func (rel *relation) add(name string) *column {
	c := rel.column(name)
	if c == nil {
		c = &column{name: name}
		rel.columns, rel.byID[text.Fold(name)] = append(rel.columns, c), c
	}
	return c
}

var errEmpty = invalid("is empty, so it has no columns")

// relate fetches files. Their columns come in the order of the first that has them.
func (r *run) relate(ctx context.Context, p *place, spec *table.Spec, files []*table.File) (*relation, error) {
	if err := r.tableWork().Prepare(ctx, p.View, spec, files); err != nil {
		return nil, err
	}
	for _, f := range files {
		if f.Problem != nil {
			return nil, f.Problem
		}
	}
	files = slices.DeleteFunc(slices.Clone(files), func(f *table.File) bool { return f.Parquet == "" })
	rel, paths := &relation{spec: spec, byID: map[string]*column{}, forms: map[*table.File]map[string]text.Form{}}, map[*table.File]string{}
	for _, f := range files {
		path, err := r.allow(f)
		if err != nil {
			return nil, err
		}
		paths[f] = sqltext.Literal(r.relative(path))
	}
	for _, c := range r.work.DeltaColumns[spec] {
		rel.add(c[0]).typ = deltaType(c[1])
	}
	texts, habits, doubts := r.typeTexts(spec, files, spec.Reading().Habits)
	for _, doubt := range doubts {
		r.warn(doubt)
	}
	rel.habits, rel.untyped = habits, r.probe != nil && r.probe.untyped
	byKey := map[string]*group{}
	for _, f := range files {
		key := f.Survey.Signature
		if key == "" || f.Survey.Range != nil || f.Rename != nil {
			key = fmt.Sprint(key, f.Survey.Range, f.Rename, texts.describe(f))
		}
		if byKey[key] == nil {
			byKey[key] = &group{cells: map[*column]cell{}}
			rel.groups = append(rel.groups, byKey[key])
		}
		byKey[key].files = append(byKey[key].files, f)
	}
	for _, g := range rel.groups {
		g.first, rel.files = len(rel.files), append(rel.files, g.files...)
		for _, f := range g.files {
			rel.paths = append(rel.paths, paths[f])
		}
		var err error
		if g.files[0].Format == rows.Parquet {
			err = r.addParquet(ctx, p, rel, g)
		} else {
			err = r.addText(rel, g, texts)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(r.addDeclared(rel, files), r.settleTypes(ctx, rel)); err != nil {
		return nil, err
	}
	if rel.addPartitions(); rel.columns == nil {
		return nil, fmt.Errorf("%s %w; upload it again with a header or a row, or drop it", spec.Name, errEmpty)
	}
	return rel, nil
}

func (r *run) addParquet(ctx context.Context, p *place, rel *relation, g *group) error {
	f := g.files[0]
	key := p.Repo.Store().ID().String() + f.Survey.Signature
	columns, known := r.e.described.Get(key)
	if !known {
		var err error
		if columns, err = r.describe(ctx, sqltext.Build("FROM read_parquet(%s, hive_partitioning = false)", rel.paths[g.first])); err != nil {
			return fault.About(err, "%s", f.Path)
		}
		r.e.described.Add(key, columns, 128+len(fmt.Sprint(columns))*2)
	}
	g.width = len(columns)
	for i, c := range columns {
		if f.Rename != nil && f.Rename[c.Name] == "" {
			continue // Delta has dropped it
		}
		name := cmp.Or(f.Rename[c.Name], c.Name)
		for g.cells[rel.column(name)].sql != "" {
			name += "_"
		}
		value := fmt.Sprint("d.c", i)
		if slices.Contains(f.Survey.Wide, i) { // only a statement that uses it fails
			refusal := sqltext.Literal(fmt.Sprintf("the column %s of %s has decimals of over 38 digits, which SQL cannot read", name, f.Path))
			value = fmt.Sprintf("CASE WHEN %s IS NULL THEN %[1]s ELSE error(%s) END", value, refusal)
		}
		g.cells[rel.add(name)] = cell{value, c.Type}
	}
	if index := f.Survey.Range; index != nil {
		g.cells[rel.add(index.Name)] = cell{fmt.Sprintf("(%d + %d * d.file_row_number)", index.Start, index.Step), text.Bigint}
	}
	for c := range g.cells {
		c.inText = false
	}
	return nil
}

func family(typ string) string {
	name, _, _ := strings.Cut(typ, "(")
	switch {
	case strings.HasSuffix(typ, "]"):
		return "list"
	case strings.Contains(name, "INT") && name != "INTERVAL", name == "DECIMAL", name == "FLOAT", name == "DOUBLE":
		return "number"
	case strings.HasPrefix(name, "TIMESTAMP"), name == "DATE":
		return "time"
	}
	return name
}

// settleTypes gives each column one that holds the values of all its files. That is text if they have little in common.
func (r *run) settleTypes(ctx context.Context, rel *relation) error {
	for _, c := range rel.columns {
		var types []string
		for _, g := range rel.groups {
			if own, has := g.cells[c]; has && !slices.Contains(types, own.typ) {
				types = append(types, own.typ)
			}
		}
		switch {
		case len(types) == 0:
		case len(types) == 1:
			c.typ = types[0]
		case slices.ContainsFunc(types, func(typ string) bool { return family(typ) != family(types[0]) }):
			c.typ = text.Varchar
		default:
			united, err := r.describe(ctx, sqltext.Build("SELECT CAST(NULL AS %s)", strings.Join(types, ") UNION ALL SELECT CAST(NULL AS ")))
			if err != nil {
				return err
			}
			c.typ = united[0].Type
		}
	}
	return nil
}

var deltaTypes = map[string]string{
	"byte": "TINYINT", "short": "SMALLINT", "integer": "INTEGER", "long": text.Bigint, "float": "FLOAT", "double": text.Double, "boolean": text.Boolean,
	"binary": "BLOB", "date": text.Date, "timestamp": text.TimestampTZ, "timestamp_ntz": text.Timestamp,
}

func deltaType(name string) string {
	var precision, scale uint8
	if _, err := fmt.Sscanf(name, "decimal(%d,%d)", &precision, &scale); err == nil {
		return fmt.Sprintf("DECIMAL(%d,%d)", precision, scale)
	}
	return cmp.Or(deltaTypes[name], text.Varchar)
}

// addPartitions makes columns of the folders' names. They are typed as text is, unless Delta has said.
func (rel *relation) addPartitions() {
	profiles := map[*column]*text.Profile{}
	for _, f := range rel.files {
		for _, p := range f.Partition {
			c := rel.add(p.Name)
			if c.partition = true; c.typ != "" {
				continue
			}
			if profiles[c] = cmp.Or(profiles[c], &text.Profile{}); !p.Null {
				profiles[c].AddCell([]byte(p.Value))
			}
		}
	}
	for c, profile := range profiles {
		t := text.TypeOf([]text.Sample{{Profile: profile}}, text.Habits{})
		if form := t.Forms[0]; form.Layout != "" || form.Group != "" || form.Point == "," || profile.Spaced {
			t.Type = text.Varchar
		}
		c.typ = t.Type
	}
}

func (rel *relation) value(g *group, c *column, files []*table.File) string {
	own, has := g.cells[c]
	if c.blank && c.inText && rel.untyped {
		return "NULL"
	}
	if !has && c.partition {
		values := slices.Repeat([]string{"NULL"}, len(files))
		for i, f := range files {
			for _, p := range f.Partition {
				if rel.column(p.Name) == c && !p.Null {
					values[i] = sqltext.Literal(p.Value)
				}
			}
		}
		own.sql = "[" + strings.Join(values, ", ") + "][CAST(d.file_index AS BIGINT) + 1]"
	}
	if own.typ == c.typ {
		return own.sql
	}
	return "CAST(" + cmp.Or(own.sql, "NULL") + " AS " + c.typ + ")"
}

// query returns the rows of some of the files, or for nil of all.
func (rel *relation) query(only map[*table.File]bool) tokens { return rel.build(only, false) }

// located returns all rows with fileColumn and rowColumn.
func (rel *relation) located() tokens { return rel.build(nil, true) }

func (rel *relation) build(only map[*table.File]bool, located bool) tokens {
	var branches []string
	list := func(g *group, files []*table.File, file, row string) string {
		var values []string
		if located {
			values = append(values, "CAST("+file+" AS BIGINT) AS "+fileColumn, "CAST("+row+" AS BIGINT) AS "+rowColumn)
		}
		for _, c := range rel.columns {
			values = append(values, rel.value(g, c, files)+" AS "+c.quoted())
		}
		return "SELECT " + strings.Join(values, ", ")
	}
	for _, g := range rel.groups {
		var files []*table.File
		var paths []string
		for i, f := range g.files {
			if only == nil || only[f] {
				files, paths = append(files, f), append(paths, rel.paths[g.first+i])
			}
		}
		if files != nil { // the columns get other names so that none hides file_index
			branches = append(branches, fmt.Sprintf("%s FROM read_parquet([%s], hive_partitioning = false) d(%s)",
				list(g, files, fmt.Sprint(g.first, " + d.file_index"), "d.file_row_number"), strings.Join(paths, ", "), numbered("c", g.width)))
		}
	}
	if branches == nil {
		branches = []string{list(&group{}, nil, "0", "0") + " FROM (SELECT 0 AS file_index) d WHERE false"}
	}
	return sqltext.Build("%s", strings.Join(branches, " UNION ALL "))
}

// present returns the columns that some of the files have.
func (rel *relation) present(files map[*table.File]bool) []*column {
	return slices.DeleteFunc(slices.Clone(rel.columns), func(c *column) bool {
		return !c.partition && !slices.ContainsFunc(rel.groups, func(g *group) bool {
			_, has := g.cells[c]
			return has && slices.ContainsFunc(g.files, func(f *table.File) bool { return files[f] })
		})
	})
}

// stores reports whether some file has a column in it, and not just in its path.
func (rel *relation) stores(c *column) bool {
	return slices.ContainsFunc(rel.groups, func(g *group) bool { _, has := g.cells[c]; return has })
}

// key returns the columns of the table's key.
func (rel *relation) key() (key []*column, _ error) {
	for _, name := range rel.spec.Key() {
		if key = append(key, rel.column(name)); key[len(key)-1] == nil {
			return nil, invalid("%s has no column %.80q for its key", rel.spec.Name, name)
		}
	}
	return key, nil
}

// each fills a format with the quoted name of each column, and joins the results.
func each(columns []*column, format, between string) string {
	return sqltext.List(columns, between, func(c *column) string { return strings.ReplaceAll(format, "@", c.quoted()) })
}

func setOf(files []*table.File) map[*table.File]bool {
	set := make(map[*table.File]bool, len(files))
	for _, f := range files {
		set[f] = true
	}
	return set
}
