package query

import (
	"cmp"
	"context"
	"errors"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
)

func (r *run) drop(ctx context.Context) error {
	in := parse.NewReader(r.s)
	in.Need("DROP TABLE")
	lax := in.Take("IF EXISTS")
	names := []parse.Name{in.Table()}
	for in.Take(",") {
		names = append(names, in.Table())
	}
	in.Take("CASCADE", "RESTRICT")
	err := in.End()
	for i := 0; i < len(names) && err == nil; i++ {
		if err = r.dropTable(ctx, names[i]); lax && errors.Is(err, table.ErrNoTable) {
			err = nil
		}
	}
	return err
}

// objectsOf returns all that a table is, but for its declaration. That of a Delta table is its whole folder.
func (r *run) objectsOf(ctx context.Context, t *target) (all []repo.Object, _ error) {
	isDelta := r.work.DeltaColumns[t.spec] != nil
	err := loop.Over(t.Repo.TreeOf(nil).Diff(ctx, t.Tree(), t.spec.Path), func(c repo.Change) error {
		if isDelta || t.spec.Has(c.Path) {
			all = append(all, repo.Object{Path: c.Path, Entry: c.Right})
		}
		if len(all) > repo.MaxChanges {
			return fault.New(fault.TooLarge, "a transaction may change %d files", repo.MaxChanges)
		}
		return nil
	})
	return all, err
}

func (r *run) dropTable(ctx context.Context, name parse.Name) error {
	t, err := r.findTarget(ctx, name)
	if err != nil {
		return err
	}
	objects, err := r.objectsOf(ctx, t)
	all := changes{}
	for _, o := range objects {
		all[o.Path] = nil
	}
	if t.spec.Declaration != nil {
		all[t.spec.Declaration.File()] = nil
	}
	if err = cmp.Or(err, r.forget(ctx, t, all)); err != nil {
		return err
	}
	return r.apply(ctx, t, all)
}

func (r *run) truncate(ctx context.Context) error {
	in := parse.NewReader(r.s)
	in.Need("TRUNCATE TABLE", "TRUNCATE")
	name := in.Table()
	if err := in.End(); err != nil {
		return err
	}
	t, err := r.target(ctx, name)
	if err != nil {
		return err
	}
	rel, err := r.outline(ctx, t)
	if err != nil {
		return err
	}
	if d := t.spec.Declaration; t.spec.IsSplit() {
		return cmp.Or(r.restartNumbers(ctx, t, d), r.replace(ctx, t, d, rel.query(map[*table.File]bool{})))
	}
	d, count, err := r.changed(ctx, t, rel, &parse.Change{Table: name, Delete: true}, rel.located())
	if err != nil || count == 0 {
		return err
	}
	return r.write(ctx, t, d)
}
