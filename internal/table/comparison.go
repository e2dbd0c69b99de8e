package table

import (
	"cmp"
	"context"
	"path"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table/delta"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/wire"
)

// Comparison is two refs. As in a diff of objects, uncommitted changes count only if Right is "branch$".
type Comparison struct {
	Repo        *repo.Repo
	Left, Right string
	// ThreeDot compares Right with where it parted from Left.
	ThreeDot bool
	May      Guard
}

// pinned is a Comparison of what cannot move, but for uncommitted changes.
type pinned struct {
	r           *repo.Repo
	refs, names []string
	declared    declared
}

func (t *Tables) pin(ctx context.Context, c Comparison) (*pinned, error) {
	r := c.Repo
	left, err := r.Resolve(ctx, c.Left)
	if err != nil {
		return nil, err
	}
	right, err := r.Resolve(ctx, strings.TrimSuffix(c.Right, "$"))
	if err != nil {
		return nil, err
	}
	p := &pinned{r: r, refs: []string{left.ID.String(), right.ID.String()}, names: []string{c.Left, c.Right}}
	if strings.HasSuffix(c.Right, "$") {
		p.refs[1] = c.Right
	}
	if c.ThreeDot {
		bases, err := r.MergeBases(ctx, left, right)
		if len(bases) == 0 && err == nil {
			err = fault.New(fault.NotFound, "merge base not found: %s and %s have no history in common", c.Left, c.Right)
		}
		if err != nil {
			return nil, err
		}
		p.refs[0], p.names[0] = bases[0].ID.String(), "the merge base"
	}
	p.declared, err = t.declaredAt(ctx, r, c.Right, c.Left)
	return p, err
}

// eachChange visits those under a prefix and after a path.
func (p *pinned) eachChange(ctx context.Context, prefix, after string, visit func(repo.Change) error) error {
	return loop.Pages(func(last *repo.Change, limit int) ([]repo.Change, bool, error) {
		return p.r.Diff(ctx, p.refs[0], p.refs[1], repo.Page{Prefix: prefix, After: cmp.Or(last, &repo.Change{Path: after}).Path, Limit: limit})
	}, visit)
}

// entries returns what the two refs have at a path. Each may be nil.
func (p *pinned) entries(ctx context.Context, at string) (both [2]*repo.Entry, err error) {
	for side := 0; side < 2 && err == nil; side++ {
		if both[side], err = p.r.Stat(ctx, p.refs[side], at); isNotFound(err) {
			err = nil
		}
	}
	return both, err
}

func (p *pinned) isDelta(ctx context.Context, folder string) (bool, error) {
	for _, ref := range p.refs {
		if found, _, err := p.r.List(ctx, ref, repo.Page{Prefix: folder + numberedLog, Limit: 1}); len(found) > 0 || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// Changed returns a page of the tables and the other files that differ, at or under a path, and
// whether more follow. A folder is a table if it is declared, has a Delta log or Hive
// partitions, or has files that are named as Spark names its own.
func (t *Tables) Changed(ctx context.Context, c Comparison, under, after string, limit int) (found []wire.ChangedTable, more bool, _ error) {
	p, err := t.pin(ctx, c)
	if err != nil {
		return nil, false, err
	}
	folder, g := strings.TrimSuffix(under, "/")+"/", grouper{p.declared, map[string]bool{}, p.isDelta}
	if under == "" {
		folder = ""
	}
	for skip := true; skip && err == nil; {
		if skip = false; strings.HasSuffix(after, "/") {
			after += "\xff" // past all that is in it
		}
		err = p.eachChange(ctx, under, after, func(change repo.Change) error {
			if change.Path != under && !strings.HasPrefix(change.Path, folder) || strings.HasSuffix(change.Path, "/") {
				return nil
			}
			if more = len(found) == limit; more {
				return loop.ErrEnough
			}
			item, err := g.tableOf(ctx, change.Path, folder)
			if found = append(found, item); err == nil && item.Path != change.Path {
				after, skip, err = item.Path, true, loop.ErrEnough
			}
			return err
		})
	}
	return found, more, err
}

// grouper tells which files make one table.
type grouper struct {
	declared declared
	// deltas has what isDelta has said. Both take a folder with its slash.
	deltas  map[string]bool
	isDelta func(ctx context.Context, folder string) (bool, error)
}

// tableOf returns what a file is part of, but nothing that is above a folder.
func (g grouper) tableOf(ctx context.Context, file, within string) (_ wire.ChangedTable, err error) {
	d := g.declared.of(file)
	found := wire.ChangedTable{Path: file, Kind: wire.KindTable, Declared: d != nil}
	folder := func(root string) (wire.ChangedTable, error) {
		if len(root) < len(within) {
			root = within
		}
		if strings.HasPrefix(file, root) {
			found.Path = root
		}
		return found, nil
	}
	if d != nil && d.Path == file {
		return found, nil
	}
	if d != nil && (d.member(d.Path, file).Format != "" || strings.HasPrefix(file, d.Path+"/"+delta.LogFolder)) {
		return folder(d.Path + "/")
	}
	partitioned := ""
	for i := 1; i < len(file) && err == nil; i++ {
		if file[i-1] != '/' {
			continue
		}
		is, known := g.deltas[file[:i]]
		if !known && len(file[:i]) >= len(within) {
			is, err = g.isDelta(ctx, file[:i])
		}
		if g.deltas[file[:i]] = is; is {
			return folder(file[:i])
		}
		if name, _, deeper := strings.Cut(file[i:], "/"); deeper && partitioned == "" && strings.Index(name, "=") > 0 {
			partitioned = file[:i]
		}
	}
	dir, name := path.Split(file)
	switch {
	case rows.FormatOf(file) == "":
		found.Kind, found.Declared = wire.KindOther, false
	case err != nil || name[0] == '.' || name[0] == '_':
	case partitioned != "" && d.member(partitioned, file).Format != "":
		return folder(partitioned)
	case dir != "" && strings.HasPrefix(name, "part-"):
		return folder(dir)
	}
	return found, err
}
