package table

import (
	"context"
	"maps"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table/rows"
)

// ErrTooManyObjects ends a Discover that has used up its allowance.
var ErrTooManyObjects = fault.New(fault.TooLarge, "there are too many objects to look through for tables")

// IsFile reports whether a file's name is that of a table's.
func IsFile(name string) bool { return rows.FormatOf(name) != "" }

// Discover visits the paths of the tables under a prefix, the declared ones first. A folder is a table as it is in a
// diff. Each object that it looks at is taken off an allowance; of a folder's table that is only the first.
func (v *View) Discover(ctx context.Context, prefix string, allowance *int, visit func(path string) error) error {
	if v.mayList != nil {
		return v.mayList()
	}
	if err := v.declare(ctx); err != nil {
		return err
	}
	for _, at := range slices.Sorted(maps.Keys(v.declared)) {
		if at != "" && strings.HasPrefix(at, prefix) {
			if err := visit(at); err != nil {
				return err
			}
		}
	}
	g := grouper{v.declared, map[string]bool{}, func(ctx context.Context, folder string) (bool, error) {
		return isDelta(ctx, v.tree, strings.TrimSuffix(folder, "/"))
	}}
	for from, again := "", true; again; {
		table, rest := "", v.tree.ScanFrom(ctx, prefix, from)
		from = ""
		err := loop.Over(rest, func(o repo.Object) (err error) {
			if *allowance--; *allowance < 0 {
				return ErrTooManyObjects
			}
			if table, from, err = g.next(ctx, o.Path); from == "" || err != nil {
				return err
			}
			return loop.ErrEnough
		})
		if again = from != ""; err == nil && table != "" {
			err = visit(table)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// next returns the undeclared table that a file is part of, if any, and where to go on unless that is at the next file.
func (g grouper) next(ctx context.Context, file string) (table, from string, _ error) {
	if d := g.declared.of(file); d != nil && d.Path != file {
		return "", d.Path + "0", nil // which is past all in it
	} else if d != nil {
		return "", "", nil
	}
	end := 0
	for name := range strings.SplitSeq(file, "/") {
		end += len(name) + 1
		switch hidden := name == "" || (name[0] == '.' || name[0] == '_') && !strings.Contains(name, "="); {
		case hidden && end <= len(file):
			return "", file[:end-1] + "0", nil
		case hidden:
			return "", "", nil
		}
	}
	if rows.FormatOf(file) == "" {
		return "", "", nil
	}
	found, err := g.tableOf(ctx, file, "")
	if folder, is := strings.CutSuffix(found.Path, "/"); is {
		return folder, folder + "0", err
	}
	return file, file + "\x00", err
}

// NameOf returns text by which Find gives the table at a path. The path itself may be another's bare name.
func (v *View) NameOf(ctx context.Context, at string) (string, error) {
	for _, name := range []string{at, at + "/"} {
		s, err := v.Find(ctx, name)
		if err == nil && s.Path == at && s.pattern == nil {
			return name, nil
		}
		if kind := fault.KindOf(err); err != nil && kind != fault.Invalid && kind != fault.NotFound && kind != fault.TooLarge {
			return "", err
		}
	}
	return "", fault.New(fault.Invalid, "SQL has no name for it")
}

// Overlaps reports whether the table at a path may have files of this one.
func (s *Spec) Overlaps(at string) bool {
	return strings.HasPrefix(s.Path+"/", at+"/") || s.Has(at) || s.pattern == nil && strings.HasPrefix(at, s.Path+"/")
}
