package table

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/split"
	"varve.example/varve/internal/table/text"
	"varve.example/varve/internal/yamlfile"
)

const (
	// Folder has the declarations.
	Folder = "_varve/tables/"
	// The limits of declarations: bytes of one, how many, and the columns of a key.
	maxDeclaration, maxDeclarations, maxKey = 64 << 10, 10_000, 32
)

// Declaration is what a file in Folder says of a table.
type Declaration struct {
	Path          string `yaml:"path,omitempty"`
	Key           Names  `yaml:"key,flow,omitempty"`
	Format        string `yaml:"format,omitempty"`
	text.Settings `yaml:",inline"`

	Checks []Check `yaml:"checks,omitempty"`

	// The rest is for SQL.
	Layout      string            `yaml:"layout,omitempty"`
	Columns     map[string]Column `yaml:"columns,omitempty"`
	Unique      []Names           `yaml:"unique,flow,omitempty"`
	ForeignKeys []ForeignKey      `yaml:"foreign_keys,omitempty"`

	file repo.Object
	text []byte
	flaw error // Path may be known all the same
}

// Column is what a table's files do not say of one. Type and Default are SQL, and Type is only for text files.
type Column struct {
	Type          string `yaml:"type,omitempty"`
	NotNull       bool   `yaml:"not_null,omitempty"`
	Default       string `yaml:"default,omitempty"`
	AutoIncrement bool   `yaml:"auto_increment,omitempty"`
	// Bits means that it was MySQL's BIT, for which a string stands for its bytes.
	Bits bool `yaml:"bits,omitempty"`
}

// ForeignKey says that some columns' values are those of a row in a table.
type ForeignKey struct {
	Columns    Names  `yaml:"columns,flow"`
	Table      string `yaml:"table"`
	References Names  `yaml:"references,flow,omitempty"`
}

// Column returns what is declared of one, whatever the case of its name. d may be nil.
func (d *Declaration) Column(name string) Column {
	if d == nil {
		return Column{}
	}
	if c, exact := d.Columns[name]; exact {
		return c
	}
	for own, c := range d.Columns {
		if strings.EqualFold(own, name) {
			return c
		}
	}
	return Column{}
}

// SetColumn replaces what Column returns.
func (d *Declaration) SetColumn(name string, c Column) {
	maps.DeleteFunc(d.Columns, func(own string, _ Column) bool { return strings.EqualFold(own, name) })
	if c == (Column{}) {
		return
	}
	if d.Columns == nil {
		d.Columns = map[string]Column{}
	}
	d.Columns[name] = c
}

// Names is those of columns.
type Names = yamlfile.List

func isDeclaration(name string) bool {
	return strings.HasPrefix(name, Folder) && (path.Ext(name) == ".yaml" || path.Ext(name) == ".yml")
}

func parseDeclaration(data []byte) *Declaration {
	d := &Declaration{text: data}
	d.flaw = yamlfile.Decode(data, d, true)
	d.Path = strings.TrimSuffix(d.Path, "/")
	if field, err := d.check(); d.flaw == nil && err != nil {
		d.flaw = yamlfile.At(yamlfile.Field(yamlfile.Root(data), field), "%w", err)
	}
	return d
}

func checkKey(key []string) error {
	if len(key) > maxKey || slices.Contains(key, "") {
		return fault.New(fault.Invalid, "a key must be the names of up to %d columns", maxKey)
	}
	return nil
}

// check returns what is wrong with a field.
func (d *Declaration) check() (field string, _ error) {
	switch {
	case d.Path == "":
		return "path", errors.New("it has no path")
	case checkKey(d.Key) != nil:
		return "key", checkKey(d.Key)
	}
	if field, err := text.CheckChoices([]string{"format", d.Format, rows.CSV, rows.TSV, rows.JSONL, rows.Parquet}, []string{"layout", d.Layout, split.Layout}); err != nil {
		return field, err
	}
	return d.Check()
}

func mustBeFewDeclarations(n int) error {
	if n > maxDeclarations {
		return fault.New(fault.TooLarge, "%s has more than %d declarations", Folder, maxDeclarations)
	}
	return nil
}

// readDeclaration fails only if the file cannot be read for now. What is wrong with it is its flaw.
func (t *Tables) readDeclaration(ctx context.Context, r *repo.Repo, o repo.Object) (*Declaration, error) {
	id := digest.Of([]byte(bytesID(r, o.Entry).String() + o.Identity() + o.Path))
	if d, ok := t.declarations.Get(id); ok {
		return d, nil
	}
	d := &Declaration{flaw: fmt.Errorf("it has more than %d KiB", maxDeclaration>>10)}
	if o.Size <= maxDeclaration {
		var data bytes.Buffer
		if err := t.read(ctx, &data, r, o); fault.KindOf(err) == fault.Gone {
			d.flaw = err
		} else if err != nil {
			return nil, err
		} else {
			d = parseDeclaration(data.Bytes())
		}
	}
	if d.file = o; d.flaw != nil {
		d.flaw = fault.New(fault.Invalid, "the declaration %s is wrong: %.500s", o.Path, d.flaw.Error())
	}
	t.declarations.Add(id, d, 1024+3*int(min(o.Size, maxDeclaration)))
	return d, nil
}

// read takes an object from the cache if it is there, as one that a transaction has made is nowhere else.
func (t *Tables) read(ctx context.Context, to io.Writer, r *repo.Repo, o repo.Object) error {
	local, release := t.cache.Peek(bytesID(r, o.Entry))
	if release == nil {
		return r.Read(ctx, to, o, 0, o.Size)
	}
	defer release()
	return copyFile(to, local)
}

// declared is declarations by their tables' paths. One whose path is not known has none.
type declared map[string]*Declaration

func (t *Tables) addDeclaration(ctx context.Context, r *repo.Repo, all declared, o repo.Object) error {
	if !isDeclaration(o.Path) {
		return nil
	}
	d, err := t.readDeclaration(ctx, r, o)
	switch {
	case err != nil:
	case len(all) == maxDeclarations:
		err = mustBeFewDeclarations(len(all) + 1)
	case all[d.Path] == nil, d.flaw != nil:
		all[d.Path] = d
	case !slices.Equal(d.Key, all[d.Path].Key):
		all[d.Path] = &Declaration{Path: d.Path, file: o, flaw: fault.New(fault.Invalid, "%s and %s declare different keys for it", all[d.Path].file.Path, o.Path)}
	}
	return err
}

// declaredAt returns the declarations at some refs, with a branch's uncommitted ones. The first that has one counts.
func (t *Tables) declaredAt(ctx context.Context, r *repo.Repo, refs ...string) (declared, error) {
	all := declared{}
	for _, ref := range slices.Backward(refs) {
		own := declared{}
		if err := eachObject(ctx, r, ref, Folder, func(o repo.Object) error { return t.addDeclaration(ctx, r, own, o) }); err != nil {
			return nil, err
		}
		maps.Copy(all, own)
	}
	return all, nil
}

// eachObject visits the objects under a prefix.
func eachObject(ctx context.Context, r *repo.Repo, ref, prefix string, visit func(repo.Object) error) error {
	return loop.Pages(func(last *repo.Object, limit int) ([]repo.Object, bool, error) {
		return r.List(ctx, ref, repo.Page{Prefix: prefix, After: cmp.Or(last, &repo.Object{}).Path, Limit: limit})
	}, visit)
}

// of returns the declaration of the innermost table that is at a path or has it, or nil.
func (all declared) of(at string) *Declaration {
	for at = strings.TrimSuffix(at, "/"); at != ""; at = at[:max(strings.LastIndex(at, "/"), 0)] {
		if d := all[at]; d != nil {
			return d
		}
	}
	return nil
}

// table returns how the table at a path is read. d may be nil.
func (d *Declaration) table(at string) rows.Table {
	t := rows.Table{Path: at}
	if d == nil {
		return t
	}
	t.Options, t.Habits = d.Reading()
	t.Key = d.Key
	return t
}

// member describes a file of the table at a path. It has no format if it is no such thing:
// Spark's and Hive's own files start with a dot or an underscore. d may be nil.
func (d *Declaration) member(table, file string) rows.Source {
	s, root := rows.Source{Path: file, Format: rows.FormatOf(file)}, strings.TrimSuffix(table, "/")
	if d != nil {
		if root = d.Path; d.Format != "" && (file == root || s.Format == "") {
			s.Format = d.Format
		}
	}
	if file == root {
		return s
	}
	rest, inside := strings.CutPrefix(file, root+"/")
	names := strings.Split(rest, "/")
	for i, name := range names {
		column, value, isPartition := strings.Cut(name, "=")
		switch {
		case isPartition && column != "" && i < len(names)-1:
			s.Partition = append(s.Partition, rows.Pair{Name: unescape(column), Value: unescape(value), Null: value == "__HIVE_DEFAULT_PARTITION__"})
		case !inside || name == "" || name[0] == '.' || name[0] == '_':
			return rows.Source{}
		}
	}
	return s
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
