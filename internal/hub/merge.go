package hub

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"varve.example/varve/internal/display"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/pull"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

// takePrefix starts the name of a form's field that decides a conflict. The rest is the conflict's
// name, escaped because a form would change its line breaks.
const takePrefix = "take:"

// merging is a merge that is being prepared, of a pull request or of a ref.
type merging struct {
	Pull         *pull.Pull
	Source, Dest string
	// Seen and Onto are the commits of the two, which the choices are about.
	Seen, Onto string

	Checks  *wire.CheckReport
	Blocked *failure // why it cannot be tried
	// Files has the first conflicts that are not decided, Left counts the others, and Taken has the decisions by their fields.
	Files []conflictedFile
	Left  int
	Taken map[string]string
}

type conflictedFile struct {
	Path, Field, Reason string
	Cells               []conflictedCell
	// Ours and Theirs are the URLs of an image's versions, and Diff that of any other file's.
	Ours, Theirs, Diff string
	// LacksOurs and LacksTheirs mean that this side has deleted it.
	LacksOurs, LacksTheirs bool
}

type conflictedCell struct {
	wire.TableConflict
	Field string
}

// side is what one side has of a conflict: a cell, a row, a type, or nothing.
type side struct {
	Cells  wire.Cells
	Column string
}

// Side is for the template, which shows a single cell without its column's name.
func (c conflictedCell) Side(cells wire.Cells) side { return side{cells, c.Column} }

func (v *visit) merging() (m *merging, err error) {
	m = &merging{Source: v.Param("head"), Dest: v.Param("base"), Taken: map[string]string{}}
	if id := v.r.PathValue("pull"); id != "" {
		if m.Pull, err = v.repo.Pull(v.ctx, id); err != nil {
			return nil, err
		}
		if m.Pull.Status != pull.IsOpen {
			return nil, m.Pull.MustBeOpen()
		}
		m.Source, m.Dest = sourceOf(m.Pull), m.Pull.Dest
	}
	ends, _, err := v.repo.MergeBases(v.ctx, [2]string{m.Source, m.Dest})
	if err != nil {
		return nil, err
	}
	m.Seen, m.Onto = ends[0].ID.String(), ends[1].ID.String()
	if v.field("seen") == m.Seen && v.field("onto") == m.Onto {
		m.Taken = v.choices()
	}
	return m, nil
}

// SourceName returns the source as people know it.
func (m *merging) SourceName() string {
	if m.Pull != nil {
		return m.Pull.SourceRef()
	}
	return display.ShortRef(m.Source)
}

// Conflicts counts those that are left.
func (m *merging) Conflicts() int {
	n := m.Left
	for _, f := range m.Files {
		n += max(len(f.Cells), 1)
	}
	return n
}

// choices returns the form's decisions by their fields.
func (v *visit) choices() map[string]string {
	taken := map[string]string{}
	for field := range v.r.PostForm {
		if side := v.field(field); strings.HasPrefix(field, takePrefix) && side != "" {
			taken[field] = side
		}
	}
	return taken
}

func (m *merging) resolution() (repo.Resolution, error) {
	how := repo.Resolution{Paths: map[string]repo.Side{}}
	for field, side := range m.Taken {
		name, err := url.QueryUnescape(strings.TrimPrefix(field, takePrefix))
		if how.Paths[name] = repo.Side(side); err != nil {
			return how, fault.New(fault.Invalid, "the form names a conflict wrongly: %w", err)
		}
	}
	return how, nil
}

func showMerge(v *visit) (any, error) {
	v.Title = "Merge"
	if m, tried := v.Data.(*merging); tried {
		return m, nil
	}
	m, err := v.merging()
	if err != nil {
		return nil, err
	}
	if m.Pull != nil {
		m.Checks, err = v.repo.CheckPull(v.ctx, m.Pull.ID())
	} else {
		m.Checks, err = v.repo.CheckMergeFrom(v.ctx, m.Source, m.Dest)
	}
	if conflict, is := errors.AsType[*repo.ConflictError](err); is {
		m.Taken, err = nil, v.listConflicts(m, conflict)
	}
	m.Blocked = v.describe(err)
	return m, nil
}

// merge goes ahead with the decisions so far. If conflicts are left, its page shows the next of those.
func merge(v *visit) (string, error) {
	m, err := v.merging()
	if err != nil {
		return "", err
	}
	decides := len(v.choices()) > 0 || v.field("rest") != ""
	if v.field("seen") != m.Seen || decides && v.field("onto") != m.Onto {
		return "", fault.New(fault.Precondition, "nothing was merged: %s or %s has changed since this page was shown; look at it again", m.SourceName(), m.Dest)
	}
	asked := repo.Merge{Source: m.Source, Dest: m.Dest, Squash: v.field("squash") != "", Note: repo.Note{Message: v.field("message")}}
	if asked.Resolution, err = m.resolution(); err != nil {
		return "", err
	}
	asked.Default = repo.Side(v.field("rest"))
	var made *repo.Commit
	if w := v.repo.Overriding(v.field("reason")); m.Pull != nil {
		made, err = w.MergePull(v.ctx, m.Pull.ID(), m.Seen, asked)
	} else {
		made, err = w.Merge(v.ctx, asked)
	}
	conflict, is := errors.AsType[*repo.ConflictError](err)
	switch {
	case is:
		v.Data = m
		return "", v.listConflicts(m, conflict)
	case err != nil:
		if len(m.Taken) > 0 { // which must not be lost to a check or a missing approval
			v.Data = m
		}
		return "", err
	case m.Pull != nil:
		return v.done(nil, linkIn(v.Repo.Name, "pulls/"+m.Pull.ID()), "Merged into %s.", m.Dest)
	}
	return v.done(nil, v.To("commit", "ref", m.Dest, "id", made.ID.String()), "Merged %s into %s.", m.SourceName(), m.Dest)
}

// listConflicts takes a page of them, by file.
func (v *visit) listConflicts(m *merging, conflict *repo.ConflictError) (err error) {
	inside := map[string][]wire.TableConflict{}
	m.Left = conflict.Total
	for _, why := range conflict.Why {
		if found, is := errors.AsType[*table.Conflicts](why); is {
			before := len(inside)
			for _, c := range found.First {
				inside[c.Path] = append(inside[c.Path], c)
			}
			m.Left += found.Count - (len(inside) - before)
		}
	}
	paths, room := slices.Sorted(maps.Keys(inside)), pageSize
	for _, path := range conflict.Paths {
		if !slices.ContainsFunc(paths[:len(inside)], func(of string) bool { return wire.Overlap(of, path) }) {
			paths = append(paths, path)
		}
	}
	for _, path := range paths {
		if room <= 0 || err != nil {
			break
		}
		f := conflictedFile{Path: path, Field: takePrefix + url.QueryEscape(path)}
		for _, c := range inside[path][:min(len(inside[path]), room)] {
			if c.Kind == wire.FileConflict {
				f.Field, f.Reason = takePrefix+url.QueryEscape(c.ID), cmp.Or(c.Reason, f.Reason)
			} else {
				f.Cells = append(f.Cells, conflictedCell{c, takePrefix + url.QueryEscape(c.ID)})
			}
		}
		if f.Cells == nil {
			err = v.describeSides(m, &f)
		}
		shown := max(len(f.Cells), 1)
		m.Files, room, m.Left = append(m.Files, f), room-shown, max(m.Left-shown, 0)
		delete(m.Taken, f.Field)
	}
	return err
}

// describeSides says what each side has of a file that is taken whole.
func (v *visit) describeSides(m *merging, f *conflictedFile) error {
	f.Diff = v.To("diff", "left", m.Onto, "right", m.Source, "path", f.Path)
	changes, _, err := v.repo.Diff(v.ctx, m.Onto, m.Source, repo.Page{Prefix: f.Path, Limit: 1})
	if err != nil || len(changes) == 0 || changes[0].Path != f.Path {
		return unlessDenied(err)
	}
	f.LacksOurs, f.LacksTheirs = changes[0].Left == nil, changes[0].Right == nil
	if v.KindOf(f.Path) != "image" {
		return nil
	}
	if !f.LacksOurs {
		f.Ours, err = v.imageAt(m.Onto, f.Path)
	}
	if !f.LacksTheirs && err == nil {
		f.Theirs, err = v.imageAt(m.Source, f.Path)
	}
	return err
}
