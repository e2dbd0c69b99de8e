package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/lineage"
	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

// now returns it with the transaction's changes.
func (p *place) now() *lineage.Place {
	return &lineage.Place{Repo: p.Repo, Ref: cmp.Or(p.Base.Branch, p.ref), Snapshot: repo.Snapshot{Tree: p.Tree(), Head: p.Base.Head, Branch: p.Base.Branch}}
}

// standalone returns part of the statement as text that means the same on any connection.
func (r *run) standalone(ts tokens) string {
	written := r.s.Source(ts)
	if again, err := sqltext.Only(written, sqltext.Dialect{}); err == nil && again.String() == ts.String() {
		return written
	}
	return ts.String()
}

// record adds the record of a new table to the transaction. The table is made even if that cannot be.
func (r *run) record(ctx context.Context, t *target, step wire.Step) error {
	reader, all := r.caller.Lineage(ctx), changes{}
	before := t.now()
	step.Author = r.caller.Name()
	before.Tree = t.Base.Tree // whose records can be read, unlike those that the transaction has made
	entered, err := reader.Enter(ctx, before, t.Tree(), step)
	for _, file := range slices.Sorted(maps.Keys(cmp.Or(entered, &lineage.Entered{}).Files)) {
		text := entered.Files[file]
		if all[file] = nil; err == nil && !t.grant.Writes(t.ref, file, text == nil) {
			err = invalid("you may not change %s", file)
		}
		if text != nil && err == nil {
			all[file], err = t.KeepText(ctx, text, table.YAML)
		}
	}
	if kind := fault.KindOf(err); kind == fault.Invalid || kind == fault.TooLarge {
		r.warn(fmt.Sprintf("the sources of %s are not recorded: %v", t.spec.Name, err))
		return nil
	} else if err != nil {
		return err
	}
	return cmp.Or(reader.Announce(ctx, t.Repo, &entered.Step), r.apply(ctx, t, all))
}

// forget adds to the changes that drop a table the deletion of its record.
func (r *run) forget(ctx context.Context, t *target, all changes) error {
	file := wire.RecordOf(t.spec.Path)
	e, err := t.Tree().Get(ctx, file)
	if e == nil || !t.grant.Writes(t.ref, file, true) {
		return err
	}
	if stored, err := t.Base.Get(ctx, file); err != nil {
		return err
	} else if stored.Identity() == e.Identity() {
		if record, err := lineage.Read(ctx, t.Repo, repo.Object{Path: file, Entry: e}); err != nil && !lineage.IsFlaw(err) || err == nil && len(record.Outputs) > 1 {
			return err
		}
	}
	all[file] = nil
	return nil
}

// recorded returns a place without the transaction's changes, for a caller who may list it.
func (p *place) recorded() (*lineage.Place, error) {
	at := p.now()
	at.Tree = p.Base.Tree
	return at, p.grant.MayList(p.ref)
}

// lineage answers lineage(path, ref). A table's name does for its path.
func (r *run) lineage(ctx context.Context, args []tokens) (tokens, error) {
	p, err := r.here(ctx)
	var path string
	if len(args) > 0 && err == nil {
		in := parse.NewReader(r.s).Within(args[0])
		if name := in.Table(); in.End() != nil {
			return nil, in.End()
		} else if p, path, err = r.locate(ctx, name); len(args) > 1 && err == nil {
			p, err = r.fixed(ctx, p, &parse.Version{Tokens: args[1], Bracket: true})
		}
	}
	if err != nil {
		return nil, err
	}
	at, err := p.recorded()
	if path != "" && !strings.ContainsAny(path, "./") && err == nil {
		var spec *table.Spec
		if spec, err = p.Find(ctx, path); err == nil {
			path = spec.Path
		} else if errors.Is(err, table.ErrNoTable) { // it may be a folder of other files
			err = nil
		}
	}
	if err != nil {
		return nil, err
	}
	g, err := r.caller.Lineage(ctx).Graph(ctx, at, path, lineage.MaxDepth, lineage.MaxDepth)
	if err != nil {
		return nil, err
	}
	for _, text := range g.Warnings {
		r.warn(text)
	}
	name, err := r.newTable(ctx, columnsOf("direction, depth INTEGER, source, target, how, recipe, stale BOOLEAN, source_commit"), func(add addRow) (err error) {
		for i, e := range slices.Concat(g.Upstream, g.Downstream) {
			direction := map[bool]string{true: "upstream", false: "downstream"}[i < len(g.Upstream)]
			err = cmp.Or(err, add(direction, e.Depth, e.Source.From(g.Dataset), e.Target.From(g.Dataset), e.How, orNull(e.Recipe), e.Stale, orNull(e.CommitID)))
		}
		return err
	})
	return sqltext.Build("SELECT * FROM %s", name), err
}

// metrics answers metrics(ref), with a row for each parameter and metric of each run in its history.
func (r *run) metrics(ctx context.Context, p *place) (string, error) {
	return r.newTable(ctx, columnsOf("vnum, path, ran_at TIMESTAMP, ran_by, kind, name, value DOUBLE, text"), func(add addRow) error {
		at, err := p.recorded()
		if err = cmp.Or(err, p.mayLog(ctx, p.ref)); err != nil {
			return err
		}
		return r.caller.Lineage(ctx).Runs(ctx, at, "", func(m wire.Measured) (err error) {
			for _, v := range m.Values() {
				var number any
				if n, is := v.Number(); is {
					number = n
				}
				err = cmp.Or(err, add(m.CommitID, m.Path, sqlTime(m.Time), m.User, v.Kind, v.Name, number, v.Text))
			}
			return err
		})
	})
}
