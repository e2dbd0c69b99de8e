package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

// conflicts answers conflicts(t, source, dest), for their commits.
func (r *run) conflicts(ctx context.Context, name string, source, dest *place) (tokens, error) {
	spec, err := r.find(ctx, name, dest, source)
	if err = cmp.Or(err, dest.grant.MayList(dest.ref)); err != nil {
		return nil, err
	}
	r.noteRead(source, spec, name)
	inside := r.tableWork().CombinerOf(spec, func(path string) error { return dest.grant.MayRead(dest.ref, path) })
	stopped, err := dest.Repo.Clashes(ctx, source.Base.Head, dest.Base.Head, inside)
	if err != nil {
		return nil, err
	}
	var found []wire.TableConflict
	for _, why := range cmp.Or(stopped, &repo.ConflictError{}).Why {
		if own, is := errors.AsType[*table.Conflicts](why); is {
			if found = append(found, own.First...); own.Count > len(own.First) {
				r.warn(fmt.Sprintf("%s has %d conflicts, and only the first %d are shown", spec.Name, own.Count, len(own.First)))
			}
		}
	}
	for i := 0; stopped != nil && len(stopped.Why) == 0 && i < len(stopped.Paths); i++ {
		if path := stopped.Paths[i]; spec.Has(path) {
			found = append(found, wire.TableConflict{ID: path, Kind: wire.FileConflict, Path: path, Reason: "both sides changed the file, and it is not merged by rows"})
		}
	}
	all, err := r.newTable(ctx, columnsOf("id, kind, path, key, column_name, base, ours, theirs, reason"), func(add addRow) (err error) {
		for _, c := range found {
			err = cmp.Or(err, add(c.ID, c.Kind, c.Path, orNull(strings.Join(c.Key, ",")), orNull(c.Column), shown(c.Base, c.Column), shown(c.Ours, c.Column), shown(c.Theirs, c.Column), c.Reason))
		}
		return err
	})
	return sqltext.Build("FROM %s", all), err
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// shown returns a conflict's cell, or its whole row, which is then read as JSON.
func shown(cells wire.Cells, column string) any {
	if column != "" {
		return cells[column]
	}
	return cells
}
