package query

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"varve.example/varve/internal/table"
	"varve.example/varve/internal/table/text"
)

// surveyed returns those of a table's files that can be read, as they are after a write.
func (r *run) surveyed(ctx context.Context, t *target) ([]*table.File, error) {
	err := r.work.Prepare(ctx, t.View, t.spec, t.files)
	return slices.DeleteFunc(slices.Clone(t.files), func(f *table.File) bool { return f.Survey == nil }), err
}

// keepHabits declares how a table spells numbers and dates, if a write has taken away the values that
// showed it. Otherwise 2.500 might turn from 2500 into 2.5.
func (r *run) keepHabits(ctx context.Context, t *target, was *relation) error {
	declared := t.spec.Reading().Habits
	used := declared
	if was.habits.Decimal == "," {
		used.Decimal = ","
	}
	for _, f := range was.files {
		for _, c := range was.columns {
			h := was.forms[f][c.name].Habits()
			used = text.Habits{Decimal: cmp.Or(used.Decimal, h.Decimal), Dates: cmp.Or(used.Dates, h.Dates)}
		}
	}
	if used == declared {
		return nil
	}
	files, err := r.surveyed(ctx, t)
	if err != nil {
		return err
	}
	now, _, _ := r.typeTexts(t.spec, files, declared)
	matters := func(h text.Habits) bool {
		meant, _, _ := r.typeTexts(t.spec, files, h)
		return !maps.EqualFunc(now, meant, slices.Equal)
	}
	d := t.spec.Declaration.Clone(t.spec.Path)
	if matters(text.Habits{Decimal: used.Decimal, Dates: declared.Dates}) {
		d.Decimal = used.Decimal
	}
	if matters(text.Habits{Decimal: declared.Decimal, Dates: used.Dates}) {
		d.Dates = used.Dates
	}
	if d.Decimal == declared.Decimal && d.Dates == declared.Dates {
		return nil
	}
	r.warn(fmt.Sprintf("the values of %s no longer show how its numbers or dates are spelled, so its declaration now says that", t.spec.Name))
	return r.redeclare(ctx, t, d, changes{})
}

// mustReadAlike refuses a write whose values would have a column read in another spelling, as 1,5 makes 2500 of 2.500.
func (r *run) mustReadAlike(ctx context.Context, t *target, was *relation) error {
	if !slices.ContainsFunc(was.columns, func(c *column) bool {
		return c.inText && !c.inJSON && (family(c.typ) == "number" || was.habits.Decimal == ",")
	}) {
		return nil
	}
	files, err := r.surveyed(ctx, t)
	if err != nil {
		return err
	}
	now, _, _ := r.typeTexts(t.spec, files, t.spec.Reading().Habits)
	forms := map[string]map[string]text.Form{}
	for _, f := range was.files {
		forms[f.Path] = was.forms[f]
	}
	for _, f := range files {
		for _, own := range now[f] {
			c := was.column(own.name)
			if c == nil || own.form.Group != "." || forms[f.Path] == nil {
				continue
			}
			if old := forms[f.Path][c.name]; old.Point == "." {
				return invalid("with these values %s.%s would be read with decimal commas, and its 2.500 as 2500; give numbers as numbers, or declare its type", t.spec.Name, c.name)
			} else if old.Point == "" {
				r.warn(fmt.Sprintf("%s.%s was text and is now read as numbers with decimal commas, in which 1.125 is 1125", t.spec.Name, c.name))
			}
		}
	}
	return nil
}
