package service

import (
	"bytes"
	"context"

	"varve.example/varve/internal/lineage"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

// comparing lets a comparison read what the caller may.
func (r *Reader) comparing(ctx context.Context, c table.Comparison) (table.Comparison, error) {
	c.May = r.readGuard(ctx, c.Right)
	in, err := r.listing(ctx, &c.Left, &c.Right)
	if err == nil {
		c.Repo = in.repo
	}
	return c, err
}

func (r *Reader) readGuard(ctx context.Context, ref string) table.Guard {
	return func(path string) error { return r.mayOpen(ctx, ref, path) }
}

// ChangedTables lists the tables and the other files that differ.
func (r *Reader) ChangedTables(ctx context.Context, c table.Comparison, under, after string, limit int) (_ []wire.ChangedTable, more bool, err error) {
	if c, err = r.comparing(ctx, c); err != nil {
		return nil, false, err
	}
	return r.session.c.Tables.Changed(ctx, c, under, after, limit)
}

// DiffRows lists the rows of a table that differ.
func (r *Reader) DiffRows(ctx context.Context, c table.Comparison, q table.Query) (_ *wire.RowDiff, err error) {
	if c, err = r.comparing(ctx, c); err != nil {
		return nil, err
	}
	return r.session.c.Tables.Rows(ctx, c, q)
}

// DiffLines compares a file as text.
func (r *Reader) DiffLines(ctx context.Context, c table.Comparison, path string) (_ *wire.LineDiff, err error) {
	if c, err = r.comparing(ctx, c); err != nil {
		return nil, err
	}
	return r.session.c.Tables.Lines(ctx, c, path)
}

// DeclareKey checks a table's key, and writes its declaration like any other object.
func (w *Writer) DeclareKey(ctx context.Context, branch, path string, key []string) (wire.Declaration, error) {
	if err := w.intent("declare-key", branch, path).needing(policy.ListObjects, w.arn()).check(ctx); err != nil {
		return wire.Declaration{}, err
	}
	if _, err := w.repo.Branch(ctx, branch); err != nil {
		return wire.Declaration{}, err
	}
	d, err := w.session.c.Tables.Declare(ctx, w.repo, w.readGuard(ctx, branch), branch, path, key)
	if err != nil {
		return wire.Declaration{}, err
	}
	_, err = w.Put(ctx, branch, d.File, repo.Body{Reader: bytes.NewReader(d.Text)}, table.YAML, d.If)
	return d.Declaration, err
}

// intoTables has a merge look inside tables.
func (r *Reader) intoTables(ctx context.Context, how repo.Resolution) repo.Resolution {
	how.Inside = lineage.Merging{Combiner: r.session.c.Tables.Combiner(r.quietGuard(ctx))}
	return how
}

// quietGuard is readGuard without a record of refusals, for what only decides how much to show.
func (r *Reader) quietGuard(ctx context.Context) table.Guard {
	return func(path string) error {
		return r.session.decide(ctx, need{policy.ReadObject, policy.Object(r.Name, path)}, "")
	}
}
