package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/table/split"
)

// newFileName returns one that no other writer picks, and that sorts after the earlier ones.
func newFileName(extension string) string {
	return fmt.Sprintf("part-%016x-%.8s%s", time.Now().UnixNano(), digest.NewToken(), extension)
}

// cut adds to some changes the files that a job makes, in place of old ones.
func (r *run) cut(ctx context.Context, t *target, job *split.Cut, old []*table.File, all changes) error {
	pieces, err := r.work.Cut(ctx, job)
	for _, f := range old {
		all[f.Path] = nil
	}
	for i := 0; i < len(pieces) && err == nil; i++ {
		name := newFileName(".parquet")
		if t.numbered {
			name = fmt.Sprintf("part-%016x-00000000.parquet", i)
		}
		at := t.spec.Path + "/" + cmp.Or(pieces[i].Name, name)
		if same := slices.IndexFunc(old, func(f *table.File) bool { return f.Path == at }); same >= 0 && old[same].Object.ETag == pieces[i].MD5 && old[same].Bounds != nil && slices.Equal(job.Key, t.spec.Key()) {
			delete(all, at)
		} else {
			all[at], err = t.Keep(ctx, pieces[i].Local, table.PieceAttributes(pieces[i], job.Key))
		}
	}
	return classify(err)
}

// replace gives a split table a query's rows in place of all its own, and a declaration.
func (r *run) replace(ctx context.Context, t *target, d *table.Declaration, query tokens) error {
	local, count, err := r.saveRows(ctx, sortedBy(query, d.Key))
	if err != nil {
		return err
	}
	all := changes{}
	t.rows = count
	if err := r.cut(ctx, t, &split.Cut{Key: d.Key, Like: []string{local}, Added: local, Final: true, Sole: true}, t.files, all); err != nil {
		return err
	}
	return r.redeclare(ctx, t, d, all)
}

// route returns the files of a split table that the keys in some Parquet belong to.
func (r *run) route(ctx context.Context, t *target, added, removed string) (touched []*table.File, _ error) {
	job := &split.Route{Key: t.spec.Key(), Added: added, Removed: removed}
	for _, f := range t.files {
		job.Lasts = append(job.Lasts, f.Bounds.Last)
	}
	numbers, err := r.work.Route(ctx, job)
	for _, n := range numbers {
		touched = append(touched, t.files[n])
	}
	return touched, classify(err)
}

func (r *run) writeSplit(ctx context.Context, t *target, d delta, key []*column) (err error) {
	job, added := &split.Cut{Key: t.spec.Key()}, sqltext.Build("SELECT %s FROM %s WHERE %s", each(d.columns, "@", ", "), d.table, !d.removes)
	job.Added, _, err = r.saveRows(ctx, sortedBy(added, job.Key))
	if !d.insert && err == nil {
		var olds []string
		for i, c := range key {
			olds = append(olds, oldKey(i)+" AS "+c.quoted())
		}
		job.Removed, _, err = r.saveRows(ctx, sortedBy(sqltext.Build("SELECT %s FROM %s", strings.Join(olds, ", "), d.table), job.Key))
	}
	if err != nil {
		return err
	}
	// A row that keeps its key cannot make its file join the next.
	removed := job.Removed
	if !d.removes && !slices.ContainsFunc(key, func(c *column) bool { return slices.Contains(d.set, c) }) {
		removed = ""
	}
	touched, err := r.route(ctx, t, job.Added, removed)
	if err = cmp.Or(err, r.work.Fetch(ctx, t.View, touched)); err != nil || touched == nil {
		return err
	}
	is := setOf(touched)
	for _, f := range t.files {
		if is[f] {
			job.Kept = append(job.Kept, f.Local)
		} else {
			job.Fences = append(job.Fences, f.Bounds.First)
		}
	}
	job.Like, job.Final, job.Sole = job.Kept[:1], is[t.files[len(t.files)-1]], job.Fences == nil
	all := changes{}
	if err := r.cut(ctx, t, job, touched, all); err != nil {
		return err
	}
	return r.apply(ctx, t, all)
}

// appendRows adds to a split table without a key. It writes the last file again only if that is small and nobody
// else can have it: so two branches, or two transactions, that both add rows still merge.
func (r *run) appendRows(ctx context.Context, t *target, d delta) error {
	local, _, err := r.saveRows(ctx, sqltext.Build("SELECT %s FROM %s ORDER BY %s", each(d.columns, "@", ", "), d.table, rowColumn))
	if err != nil {
		return err
	}
	job, all, shared := &split.Cut{Like: []string{local}, Added: local}, changes{}, t.Base.Tree
	if !r.txn.explicit && r.state.Autocommit { // which is run again if it clashes
		shared = t.Repo.TreeOf(t.Base.Head)
	}
	last := slices.MaxFunc(t.files, func(a, b *table.File) int { return strings.Compare(a.Path, b.Path) })
	var old []*table.File
	if e, err := shared.Get(ctx, last.Path); err != nil {
		return err
	} else if e == nil && last.Bounds != nil && last.Bounds.Rows < split.MaxRows/8 {
		old = []*table.File{last}
		if err := r.work.Fetch(ctx, t.View, old); err != nil {
			return err
		}
		job.Kept = []string{last.Local}
	}
	if err := r.cut(ctx, t, job, old, all); err != nil {
		return err
	}
	return r.apply(ctx, t, all)
}
