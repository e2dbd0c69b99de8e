package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/glob"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table/delta"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/split"
)

// Spec says where a table lies and how it is read, in any version.
type Spec struct {
	Name string
	// Path is that of a file or a folder, or of the folder before a pattern.
	Path string
	// Declaration is the table's own, or that of one which it is part of. It may be nil.
	Declaration *Declaration

	pattern *regexp.Regexp
	all     declared
}

// ErrNoTable is the cause of an error for a name that means nothing.
var ErrNoTable = fault.New(fault.NotFound, "table not found")

// Key returns the columns of the table's key, if it has one.
func (s *Spec) Key() []string {
	if s.Declaration == nil {
		return nil
	}
	return s.Declaration.Key
}

// IsWhole reports whether the table is neither a pattern nor part of another.
func (s *Spec) IsWhole() bool {
	return s.pattern == nil && (s.Declaration == nil || s.Declaration.Path == s.Path)
}

// IsSplit reports whether SQL has made the table.
func (s *Spec) IsSplit() bool { return s.Declaration != nil && s.Declaration.Layout == split.Layout }

// Reading returns how its files are read.
func (s *Spec) Reading() rows.Table { return s.Declaration.table(s.Path) }

// member describes one of the table's files, and gives anything else no format.
func (s *Spec) member(file string) rows.Source {
	switch {
	case s.Path != "" && file != s.Path && !strings.HasPrefix(file, s.Path+"/"), s.pattern != nil && !s.pattern.MatchString(file), s.pattern == nil && s.all.of(file) != s.Declaration:
		return rows.Source{}
	case s.Path == "": // as if the root were a folder
		source := (*Declaration)(nil).member("_", "_/"+file)
		source.Path = file
		return source
	}
	return s.Declaration.member(s.Path, file)
}

// Has reports whether a path is one of the table's files, or of its Delta log.
func (s *Spec) Has(file string) bool {
	return s.member(file).Format != "" || s.pattern == nil && strings.HasPrefix(file, s.Path+"/"+delta.LogFolder)
}

// Differs reports whether two trees differ in the table's files.
func (s *Spec) Differs(ctx context.Context, a, b repo.Tree) (differs bool, _ error) {
	err := loop.Over(a.Diff(ctx, b, s.Path), func(c repo.Change) error {
		if differs = s.Has(c.Path); differs {
			return loop.ErrEnough
		}
		return nil
	})
	return differs, err
}

// Redone is Differs for its declaration too.
func (s *Spec) Redone(ctx context.Context, a, b repo.Tree) (bool, error) {
	differs, err := s.Differs(ctx, a, b)
	if s.Declaration != nil && err == nil {
		err = loop.Over(a.Diff(ctx, b, s.Declaration.file.Path), func(repo.Change) error { differs = true; return nil })
	}
	return differs, err
}

// name is what a declared table is called in SQL.
func (d *Declaration) name() string {
	return strings.TrimSuffix(path.Base(d.file.Path), path.Ext(d.file.Path))
}

func (v *View) spec(name, at string) (*Spec, error) {
	s := &Spec{Name: name, Path: at, Declaration: v.declared.of(at), all: v.declared}
	if s.Declaration != nil && s.Declaration.flaw != nil {
		return nil, s.Declaration.flaw
	}
	return s, nil
}

// Find returns the table that a name means: a declared one, or the one file or folder of that
// name at the root. Failing that, it is taken for a path or a pattern. Case counts only where it must.
func (v *View) Find(ctx context.Context, name string) (*Spec, error) {
	if err := v.declare(ctx); err != nil {
		return nil, err
	}
	at := strings.Trim(name, "/")
	if at == "" || len(at) > repo.MaxPath {
		return nil, fmt.Errorf("%w: %.80q", ErrNoTable, name)
	}
	if v.mayList != nil { // so nothing but a file's very path may show whether it exists
		if e, err := v.tree.Get(ctx, at); err != nil || e == nil || v.may(at) != nil {
			return nil, errors.Join(err, v.mayList())
		}
		return v.fileSpec(at)
	}
	found := map[string]string{} // names by path
	for at, d := range v.declared {
		if d.file.Entry != nil && strings.EqualFold(d.name(), name) {
			if found[at] = d.name(); d.flaw != nil {
				return nil, d.flaw
			}
		}
	}
	if len(found) == 0 && !strings.Contains(name, "/") {
		if err := v.findAtRoot(ctx, "", name, found); err != nil {
			return nil, err
		}
	}
	if len(found) > 1 && slices.Contains(slices.Collect(maps.Values(found)), name) {
		maps.DeleteFunc(found, func(_, own string) bool { return own != name })
	}
	switch paths := slices.Sorted(maps.Keys(found)); len(paths) {
	case 0:
		return v.findPath(ctx, at)
	case 1:
		return v.spec(found[paths[0]], paths[0])
	default:
		return nil, fault.New(fault.Invalid, "%s is ambiguous: it may be %s or %s; name one by its path, in quotes", name, paths[0], paths[1])
	}
}

// Stem returns a file's name without what says its format.
func Stem(file string) string {
	name := path.Base(file)
	if strings.EqualFold(path.Ext(name), ".gz") {
		name = name[:len(name)-3]
	}
	return strings.TrimSuffix(name, path.Ext(name))
}

// findAtRoot tries each case of each letter, as far as some path starts that way.
func (v *View) findAtRoot(ctx context.Context, start, rest string, found map[string]string) error {
	if rest == "" {
		e, err := v.tree.Get(ctx, start)
		is, folderErr := v.hasFiles(ctx, start)
		if err = cmp.Or(err, folderErr); err != nil {
			return err
		} else if is || e != nil && rows.FormatOf(start) != "" {
			found[start] = start
		}
		return v.eachAtRoot(ctx, start+".", func(name string, isFolder bool) error {
			if !isFolder && Stem(name) == start && rows.FormatOf(name) != "" {
				found[name] = start
			}
			return nil
		})
	}
	first, size := utf8.DecodeRuneInString(rest)
	for c := unicode.SimpleFold(first); ; c = unicode.SimpleFold(c) {
		err := loop.Over(v.tree.Scan(ctx, start+string(c)), func(repo.Object) error {
			if err := v.findAtRoot(ctx, start+string(c), rest[size:], found); err != nil {
				return err
			}
			return loop.ErrEnough
		})
		if err != nil || c == first {
			return err
		}
	}
}

// eachAtRoot visits the files and folders there that start with a prefix.
func (v *View) eachAtRoot(ctx context.Context, prefix string, visit func(name string, isFolder bool) error) error {
	for from, seen, again := "", 0, true; again; {
		again = false
		err := loop.Over(v.tree.ScanFrom(ctx, prefix, from), func(o repo.Object) error {
			name, _, isFolder := strings.Cut(o.Path, "/")
			if seen++; seen > MaxFiles {
				return fault.New(fault.TooLarge, "the root has more than %d files and folders to look through; name tables by their paths", MaxFiles)
			}
			if err := visit(name, isFolder); err != nil || !isFolder {
				return err
			}
			from, again = name+"0", true // which is past all in it
			return loop.ErrEnough
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// lookAhead is how many of a folder's objects may come before its first table file.
const lookAhead = 1000

// hasFiles reports whether a folder has any file of a table.
func (v *View) hasFiles(ctx context.Context, folder string) (has bool, _ error) {
	d, seen := v.declared.of(folder), 0
	if is, err := isDelta(ctx, v.tree, folder); is || err != nil {
		return is, err
	}
	err := loop.Over(v.tree.Scan(ctx, folder+"/"), func(o repo.Object) error {
		if has, seen = d.member(folder, o.Path).Format != "", seen+1; has || seen == lookAhead {
			return loop.ErrEnough
		}
		return nil
	})
	return has, err
}

// numberedLog starts the paths of a Delta log's numbered files. One that has only its folder's marker, or litter, is none.
const numberedLog = delta.LogFolder + "0"

func isDelta(ctx context.Context, tree repo.Tree, folder string) (is bool, _ error) {
	err := loop.Over(tree.Scan(ctx, folder+"/"+numberedLog), func(repo.Object) error { is = true; return loop.ErrEnough })
	return is, err
}

func (v *View) fileSpec(at string) (*Spec, error) {
	s, err := v.spec(Stem(at), at)
	if err == nil && s.member(at).Format == "" {
		err = fault.About(errFormat, "%s", at)
	}
	return s, err
}

func (v *View) findPath(ctx context.Context, at string) (*Spec, error) {
	e, err := v.tree.Get(ctx, at)
	if e != nil {
		return v.fileSpec(at)
	}
	isFolder := v.declared[at] != nil
	if err == nil && !isFolder {
		isFolder, err = v.hasFiles(ctx, at)
	}
	switch magic := strings.IndexAny(at, "*?["); {
	case err != nil:
		return nil, err
	case isFolder:
		return v.spec(path.Base(at), at)
	case magic >= 0:
		folder := at[:max(strings.LastIndex(at[:magic], "/"), 0)]
		s, err := v.spec(path.Base("files/"+folder), folder)
		if err == nil {
			s.pattern, err = glob.Compile(at)
		}
		return s, err
	}
	return nil, fmt.Errorf("%w: %s", ErrNoTable, at)
}

// At returns a table that the view need not have, by its path.
func (v *View) At(ctx context.Context, at string) (*Spec, error) {
	if err := v.declare(ctx); err != nil {
		return nil, err
	}
	at = strings.Trim(at, "/")
	if rows.FormatOf(at) != "" {
		return v.spec(Stem(at), at)
	}
	return v.spec(path.Base(at), at)
}

// Again returns a table after its declaration may have changed.
func (v *View) Again(ctx context.Context, s *Spec) (*Spec, error) {
	if err := v.declare(ctx); err != nil {
		return nil, err
	}
	return v.spec(s.Name, s.Path)
}

// List returns the tables that have a bare name, in the order of those.
func (v *View) List(ctx context.Context) (all []*Spec, _ error) {
	if v.mayList != nil {
		return nil, v.mayList()
	}
	if err := v.declare(ctx); err != nil {
		return nil, err
	}
	taken := map[string]bool{}
	for at, d := range v.declared {
		if at != "" && d.file.Entry != nil {
			all, taken[strings.ToLower(d.name())] = append(all, &Spec{Name: d.name(), Path: at, Declaration: d, all: v.declared}), true
		}
	}
	undeclared := map[string][]*Spec{}
	err := v.eachAtRoot(ctx, "", func(at string, isFolder bool) (err error) {
		s, is := &Spec{Name: at, Path: at, all: v.declared}, at != "" && at[0] != '_' && at[0] != '.' && v.declared[at] == nil
		if is && isFolder {
			is, err = v.hasFiles(ctx, at)
		} else if is {
			s.Name, is = Stem(at), rows.FormatOf(at) != ""
		}
		if is {
			undeclared[s.Name] = append(undeclared[s.Name], s)
		}
		return err
	})
	for name, specs := range undeclared {
		for _, s := range specs {
			if all = append(all, s); len(specs) > 1 || taken[strings.ToLower(name)] {
				s.Name = s.Path
			}
		}
	}
	slices.SortFunc(all, func(a, b *Spec) int { return strings.Compare(a.Name, b.Name) })
	return all, err
}
