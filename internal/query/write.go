package query

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"

	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/split"
)

// target is a table that a statement changes.
type target struct {
	*place
	spec  *table.Spec
	files []*table.File
	rows  int64 // after replace
	// numbered gives files without a key the same names each time.
	numbered bool
}

type changes = map[string]*repo.Entry

// writable returns the place that a name starts with, if the transaction may change it.
func (r *run) writable(ctx context.Context, name parse.Name) (*place, string, error) {
	p, rest, err := r.locate(ctx, name)
	switch {
	case err != nil:
	case r.txn.readOnly:
		err = invalid("the transaction is READ ONLY")
	case p.Base.Branch == "":
		err = invalid("%s is not a branch, so its tables cannot be changed", p.ref)
	case r.txn.writing != nil && r.txn.writing != p && (r.txn.writing.Changed() || len(r.txn.saves) > 0):
		err = invalid("a transaction changes one branch, and this one has begun on %s/%s", r.txn.writing.Repo.Name, r.txn.writing.ref)
	default:
		r.txn.writing = p
	}
	return p, rest, r.s.Blame(name[0], err)
}

// findTarget returns a table as it is.
func (r *run) findTarget(ctx context.Context, name parse.Name) (*target, error) {
	p, rest, err := r.writable(ctx, name)
	if err != nil {
		return nil, err
	}
	t := &target{place: p}
	if t.spec, err = r.find(ctx, rest, p); err == nil && !t.spec.IsWhole() {
		err = invalid("%s is a pattern or a part of a table, and only a whole one can be changed", rest)
	}
	if err == nil {
		t.files, err = r.tableWork().Files(ctx, p.View, t.spec, p.Tree())
	}
	return t, r.s.Blame(name[0], err)
}

// target returns a table whose rows can be written.
func (r *run) target(ctx context.Context, name parse.Name) (*target, error) {
	t, err := r.findTarget(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case r.work.DeltaColumns[t.spec] != nil:
		return nil, unsupported("%s is a Delta table, which SQL can read and not change", t.spec.Name)
	case t.files == nil:
		return nil, fmt.Errorf("%w: %s is declared, but has no files", table.ErrNoTable, t.spec.Name)
	}
	if err := t.grant.MayChange(t.ref, t.files[0].Path, false); err != nil || !t.isKeySplit() || t.inShape() {
		return t, err
	}
	rel, err := r.relate(ctx, t.place, t.spec, t.files)
	if err == nil {
		err = r.replace(ctx, t, t.spec.Declaration, rel.query(nil))
	}
	return t, err
}

// outline returns a table for a statement that needs none of a split one's rows, but just its columns.
func (r *run) outline(ctx context.Context, t *target) (*relation, error) {
	if t.spec.IsSplit() {
		return r.relate(ctx, t.place, t.spec, examples(t.files))
	}
	return r.relate(ctx, t.place, t.spec, t.files)
}

func (t *target) isKeySplit() bool { return t.spec.IsSplit() && len(t.spec.Key()) > 0 }

// inShape reports whether the files are as SQL leaves them. Another program may have written some.
func (t *target) inShape() bool {
	for i, f := range t.files {
		if f.Bounds == nil || f.Bounds.Signature != t.files[0].Bounds.Signature || path.Dir(f.Path) != t.spec.Path ||
			i > 0 && (t.files[i-1].Bounds.Rows == 0 || bytes.Compare(t.files[i-1].Bounds.Last, f.Bounds.First) >= 0 || path.Base(t.files[i-1].Path) == split.Tail) {
			return false
		}
	}
	return true
}

// apply lays changes over the transaction's view.
func (r *run) apply(ctx context.Context, t *target, all changes) (err error) {
	for path, e := range all {
		if err := t.grant.MayChange(t.ref, path, e == nil); err != nil {
			return err
		}
	}
	if err = t.Apply(ctx, t.spec, all); err == nil {
		t.spec, err = t.Again(ctx, t.spec)
	}
	if err == nil {
		t.files, err = r.work.Files(ctx, t.View, t.spec, t.Tree())
	}
	return err
}

// saveRows writes a query's rows to a Parquet file for the worker.
func (r *run) saveRows(ctx context.Context, query tokens) (local string, count int64, err error) {
	if local, err = r.tempFile(ctx); err != nil {
		return "", 0, err
	}
	written, err := r.execf(ctx, "COPY (%s) TO %s (FORMAT parquet, WRITE_BLOOM_FILTER false, DICTIONARY_SIZE_LIMIT 0, COMPRESSION snappy)", query, sqltext.Literal(local))
	if err == nil {
		count, err = strconv.ParseInt(written[0], 10, 64)
	}
	return local, count, err
}

func quoteAll(names []string) string { return sqltext.List(names, ", ", sqltext.Quote) }

func sortedBy(query tokens, key []string) tokens {
	if len(key) == 0 {
		return query
	}
	return sqltext.Build("FROM (%s) ORDER BY %s", query, quoteAll(key))
}

// redeclare applies some changes, with a declaration if that is another.
func (r *run) redeclare(ctx context.Context, t *target, d *table.Declaration, all changes) error {
	if !d.Equal(t.spec.Declaration.Clone(t.spec.Path)) {
		if err := t.Declare(ctx, d, all); err != nil {
			return err
		}
	}
	return r.apply(ctx, t, all)
}

// delta is a table in the database with some rows that a statement changes. It has all of a relation's
// columns as they are to be. New rows have their order in rowColumn, and others fileColumn, rowColumn and the old key.
type delta struct {
	*relation
	table           string
	set             []*column
	insert, removes bool
}

func oldKey(i int) string { return fmt.Sprint(own, "key", i) }

// write makes a delta's changes.
func (r *run) write(ctx context.Context, t *target, d delta) error {
	key, err := d.key()
	switch {
	case err != nil:
		return err
	case t.isKeySplit():
		return r.writeSplit(ctx, t, d, key)
	case t.spec.IsSplit() && d.insert:
		return r.appendRows(ctx, t, d)
	case slices.ContainsFunc(key, func(c *column) bool { return slices.Contains(d.set, c) }):
		if err := r.mustBeUnique(ctx, d, key); err != nil {
			return err
		}
	}
	if d.insert {
		return r.insertInto(ctx, t, d)
	}
	numbers, err := r.exec(ctx, sqltext.Build("SELECT DISTINCT %s FROM %s ORDER BY 1", fileColumn, d.table))
	job := &rows.Edit{Delete: d.removes}
	for _, row := range numbers {
		n, _ := strconv.Atoi(*row[0]) // as it is one
		job.Files = append(job.Files, rows.Target{Number: int64(n)})
	}
	if err != nil {
		return err
	}
	return r.edit(ctx, t, d.relation, job, sqltext.Build("SELECT %s, %s%s FROM %s ORDER BY 1, 2", fileColumn, rowColumn, each(d.set, ", @", ""), d.table), t.spec.Declaration.Clone(t.spec.Path))
}
