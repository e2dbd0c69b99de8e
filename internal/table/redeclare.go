package table

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/yamlfile"
)

// YAML is the attributes of a declaration's file.
var YAML = repo.Attributes{ContentType: "application/yaml"}

// Clone returns a declaration that may be changed. d may be nil.
func (d *Declaration) Clone(at string) *Declaration {
	if d == nil {
		return &Declaration{Path: at}
	}
	own := parseDeclaration(d.text)
	own.file = d.file
	return own
}

// Equal reports whether two say the same.
func (d *Declaration) Equal(other *Declaration) bool {
	a, _ := yaml.Marshal(d) // it has nothing that could fail
	b, _ := yaml.Marshal(other)
	return bytes.Equal(a, b)
}

// RenameColumn renames one in the key, the constraints and the checks, but not in SQL.
func (d *Declaration) RenameColumn(from, to string) {
	lists := append([]Names{d.Key}, d.Unique...)
	for _, f := range d.ForeignKeys {
		lists = append(lists, f.Columns)
	}
	for _, c := range d.Checks {
		lists = append(lists, c.NotNull, c.Unique, c.Column)
	}
	for _, names := range lists {
		Rename(names, from, to)
	}
}

// Rename replaces a name, whatever its case.
func Rename(names Names, from, to string) {
	for i := range names {
		if strings.EqualFold(names[i], from) {
			names[i] = to
		}
	}
}

// File returns the path of the declaration itself, or nothing if it is new.
func (d *Declaration) File() string { return d.file.Path }

// Text returns the declaration's file. The fields that have not changed keep their comments and their places.
func (d *Declaration) Text() ([]byte, error) {
	var document, was, now yaml.Node
	_, flaw := d.check()
	if err := cmp.Or(flaw, yaml.Unmarshal(d.text, &document), was.Encode(parseDeclaration(d.text)), now.Encode(d)); err != nil {
		return nil, fault.New(fault.Invalid, "the declaration of %s would be wrong: %w", d.Path, err)
	}
	if len(document.Content) == 0 {
		document = yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
	}
	fields := document.Content[0]
	for i := 0; i < len(was.Content); i += 2 {
		if at := yamlfile.Index(fields, was.Content[i].Value); at >= 0 && yamlfile.Index(&now, was.Content[i].Value) < 0 {
			fields.Content = slices.Delete(fields.Content, at-1, at+1)
		}
	}
	for i := 0; i < len(now.Content); i += 2 {
		name, value := now.Content[i].Value, now.Content[i+1]
		if at, old := yamlfile.Index(fields, name), yamlfile.Index(&was, name); at < 0 {
			fields.Content = append(fields.Content, now.Content[i], value)
		} else if old < 0 || !reflect.DeepEqual(valueOf(was.Content[old]), valueOf(value)) {
			fields.Content[at] = value
		}
	}
	text, err := yamlfile.Encode(&document)
	if err != nil {
		return nil, err
	}
	if len(text) > maxDeclaration {
		return nil, fault.New(fault.TooLarge, "the declaration of %s would have more than %d KiB", d.Path, maxDeclaration>>10)
	}
	return text, nil
}

func valueOf(node *yaml.Node) (value any) {
	_ = node.Decode(&value) // it was encoded from a value
	return value
}

// freeName names a declaration after its table, so that two branches which declare one agree.
func freeName(ctx context.Context, tree repo.Tree, table string) (string, error) {
	short, _, _ := strings.Cut(path.Base(table), ".")
	long := strings.NewReplacer("/", "_", ".", "_").Replace(table)
	for n := 0; ; n++ {
		name := fmt.Sprintf("%s%.200s_%d.yaml", Folder, long, n)
		if n < 2 {
			name = fmt.Sprintf("%s%.200s.yaml", Folder, []string{cmp.Or(short, long), long}[n])
		}
		if e, err := tree.Get(ctx, name); e == nil {
			return name, err
		}
	}
}

// Declare adds to some changes what gives a table a declaration.
func (v *View) Declare(ctx context.Context, d *Declaration, changes map[string]*repo.Entry) error {
	text, err := d.Text()
	at := d.file.Path
	if at == "" && err == nil {
		at, err = freeName(ctx, v.tree, d.Path)
	}
	if err == nil {
		changes[at], err = v.KeepText(ctx, text, cmp.Or(d.file.Entry, &repo.Entry{Attributes: YAML}).Attributes)
	}
	return err
}

// Moved returns the declaration for a table that gets another path, and so another file.
func (d *Declaration) Moved(to string) *Declaration {
	own := d.Clone(to)
	own.Path, own.file = to, repo.Object{}
	return own
}

// declarationPlans merges the declarations that both sides have changed, field by field and column by column.
func (c combiner) declarationPlans(ctx context.Context, r *repo.Repo, trees [3]repo.Tree) (plans []repo.Plan, _ error) {
	err := loop.Over(trees[rows.Base].Changes(ctx, trees[rows.Theirs], Folder), func(at string) error {
		e, err := entriesAt(ctx, trees, at)
		if err != nil || !isDeclaration(at) || slices.Contains(e[:], nil) || alike(e[rows.Ours], e[rows.Base]) || alike(e[rows.Ours], e[rows.Theirs]) {
			if errors.Is(err, repo.ErrNoBase) {
				err = nil
			}
			return err
		}
		var sides [3]*Declaration
		for side := range e {
			if sides[side], err = c.readDeclaration(ctx, r, repo.Object{Path: at, Entry: e[side]}); err != nil || sides[side].flaw != nil {
				return err
			}
		}
		if text := mergeDeclarations(sides); text != nil {
			plans = append(plans, repo.Plan{ID: digest.Of(fmt.Append(nil, at, e[rows.Ours].Identity(), text)), Run: func(ctx context.Context, keep repo.Keeper) (*repo.Combined, error) {
				merged, err := keep(ctx, bytes.NewReader(text), e[rows.Ours])
				return &repo.Combined{Entries: map[string]*repo.Entry{at: merged}}, err
			}})
		}
		return nil
	})
	return plans, err
}

// mergeDeclarations returns nil for a conflict. Only what SQL keeps there is merged: a change to how files are read is one.
func mergeDeclarations(sides [3]*Declaration) []byte {
	reading := func(side int) any {
		d := *sides[side]
		d.Columns, d.Unique, d.ForeignKeys, d.file, d.text = nil, nil, nil, repo.Object{}, nil
		return d
	}
	base, theirs, out := sides[rows.Base], sides[rows.Theirs], sides[rows.Ours].Clone("")
	if !reflect.DeepEqual(reading(rows.Base), reading(rows.Theirs)) || !reflect.DeepEqual(reading(rows.Base), reading(rows.Ours)) {
		return nil
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(base.Columns)), slices.Collect(maps.Keys(theirs.Columns))) {
		switch was, own, other := base.Columns[name], sides[rows.Ours].Columns[name], theirs.Columns[name]; {
		case own == was:
			out.SetColumn(name, other)
		case other != was && other != own:
			return nil
		}
	}
	out.Unique, out.ForeignKeys = mergeSet(base.Unique, theirs.Unique, out.Unique), mergeSet(base.ForeignKeys, theirs.ForeignKeys, out.ForeignKeys)
	text, _ := out.Text() // one that is too large is a conflict too
	return text
}

func mergeSet[T any](base, theirs, ours []T) []T {
	has := func(set []T, item T) bool {
		return slices.ContainsFunc(set, func(own T) bool { return reflect.DeepEqual(own, item) })
	}
	ours = slices.DeleteFunc(ours, func(item T) bool { return has(base, item) && !has(theirs, item) })
	for _, item := range theirs {
		if !has(base, item) && !has(ours, item) {
			ours = append(ours, item)
		}
	}
	return ours
}
