package api

import (
	"context"
	"errors"

	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

func (a *api) tableRoutes() {
	const diff = refPath + "/diff/{right}"
	reads(a, op{"GET", diff + "/tables", "diffTables", "List the tables and the other files that differ between two refs", 200}, diffTables)
	reads(a, op{"GET", diff + "/rows", "diffRows", "List the rows of a table that differ between two refs", 200}, diffRows)
	reads(a, op{"GET", diff + "/lines", "diffLines", "Compare a text file between two refs", 200}, diffLines)
	reads(a, op{"GET", refPath + "/tables/joins", "suggestJoins", "Suggest tables that one can be joined with", 200}, suggestJoins)
	writes(a, op{"PUT", branchPath + "/tables/key", "declareKey", "Check a table's key, and stage its declaration", 200}, declareKey)
}

// Compared is the parameters that name two versions.
type Compared struct {
	AtRef
	Right string `path:"right" doc:"As branch$, with its uncommitted changes."`
	Type  string `query:"type" enum:"two_dot,three_dot" default:"two_dot" doc:"three_dot compares the right with where it parted from the left."`
}

func (in Compared) comparison() table.Comparison {
	return table.Comparison{Left: in.Ref, Right: in.Right, ThreeDot: in.Type == "three_dot"}
}

func diffTables(ctx context.Context, r *service.Reader, in *struct {
	Compared
	Paged
	Path string `query:"path" doc:"Only the object or the folder of this name."`
},
) (*reply[wire.List[wire.ChangedTable]], error) {
	found, more, err := r.ChangedTables(ctx, in.comparison(), in.Path, in.After, in.limit())
	return listOf(found, more, func(t wire.ChangedTable) (wire.ChangedTable, string) { return t, t.Path }), err
}

func diffRows(ctx context.Context, r *service.Reader, in *struct {
	Compared
	Path   string   `query:"path" required:"true" minLength:"1" doc:"A file, a folder or a Delta table."`
	Key    []string `query:"key,explode" doc:"A column of the key, in place of the declared one; repeatable."`
	After  string   `query:"after"`
	Amount int      `query:"amount" minimum:"0" default:"100" doc:"10,000 at most; 0 for the counts alone."`
},
) (*reply[*wire.RowDiff], error) {
	page, err := r.DiffRows(ctx, in.comparison(), table.Query{Path: in.Path, Key: in.Key, After: in.After, Limit: min(in.Amount, table.MaxPage)})
	return replyWith(page), err
}

func diffLines(ctx context.Context, r *service.Reader, in *struct {
	Compared
	Path string `query:"path" required:"true" minLength:"1"`
},
) (*reply[*wire.LineDiff], error) {
	lines, err := r.DiffLines(ctx, in.comparison(), in.Path)
	return replyWith(lines), err
}

func suggestJoins(ctx context.Context, r *service.Reader, in *struct {
	AtRef
	Path string `query:"path" required:"true" minLength:"1" doc:"A table's path, name or pattern, as in SQL."`
},
) (*reply[*wire.JoinReport], error) {
	report, err := r.JoinReport(ctx, in.Ref, in.Path)
	return replyWith(report), err
}

func declareKey(ctx context.Context, w *service.Writer, in *branchBody[wire.TableKey]) (*reply[wire.Declaration], error) {
	d, err := w.DeclareKey(ctx, in.Branch, in.Body.Path, in.Body.Key)
	return replyWith(d), err
}

// describeConflicts adds to an error's body what stopped a merge.
func describeConflicts(body *wire.Error, conflict *repo.ConflictError) {
	body.Conflicts, body.ConflictCount = conflict.Paths, conflict.Total
	for _, why := range conflict.Why {
		if inside, ok := errors.AsType[*table.Conflicts](why); ok {
			room := repo.MaxConflicts - len(body.TableConflicts)
			body.TableConflicts = append(body.TableConflicts, inside.First[:min(len(inside.First), room)]...)
			body.TableConflictCount += inside.Count
		}
	}
}
