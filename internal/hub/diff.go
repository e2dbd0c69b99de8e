package hub

import (
	"cmp"
	"slices"
	"strings"

	"varve.example/varve/internal/display"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

const (
	rowsInList  = 15 // of one table among the changes
	linesInList = 60 // likewise
	linesInPage = 1000
)

// fileDiff is how one table or file differs.
type fileDiff struct {
	Rows  *rowDiff
	Lines []patchLine
	// Change has both entries of a file that is no table, and Before and After the URLs of an image's.
	Change        *repo.Change
	Before, After string
	Note          string
	// Drift is the URL of the charts of a table's columns that have moved.
	Drift string
}

type patchLine struct{ Kind, Text string }

type rowDiff struct {
	wire.RowSummary
	Head   []diffColumn
	Rows   []diffRow
	Hidden int // columns
}

type diffColumn struct {
	Name, Change string
	IsKey        bool
}

type diffRow struct {
	Change string
	Cells  []diffCell
}

// diffCell has Old only if it is Changed.
type diffCell struct {
	Old, New *string
	Changed  bool
}

func showDiff(v *visit) (any, error) {
	v.Title = "Changes to " + v.Path
	s, d := sides{Left: v.Param("left"), Right: v.Param("right"), ThreeDot: v.Param("since") != ""}, &fileDiff{}
	found, _, err := v.repo.ChangedTables(v.ctx, table.Comparison(s), v.Path, "", 1)
	if err != nil || len(found) == 0 {
		d.Note = "It is the same in both versions."
		return d, err
	}
	if found[0].Kind == wire.KindTable {
		err := v.diffRows(d, s)
		if kind := fault.KindOf(err); err == nil || isFolder(v.Path) || kind != fault.Invalid && kind != fault.TooLarge {
			return d, err
		}
		d.Note = "It cannot be compared by rows: " + err.Error()
	}
	return d, v.diffFile(d, s)
}

func (v *visit) diffRows(d *fileDiff, s sides) error {
	limit := pageSize
	if v.isPart() {
		limit = rowsInList
	}
	page, err := v.repo.DiffRows(v.ctx, table.Comparison(s), table.Query{Path: v.Path, Key: v.query["key"], After: v.Param("after"), Limit: limit})
	if err != nil {
		return err
	}
	if page.Pagination.HasMore {
		v.Next = v.Here("after", page.Pagination.NextOffset)
	}
	d.Rows = layOut(page)
	if _, _, foreign := repo.CutRepo(s.Right); foreign || page.Removed+page.Modified == 0 && page.Added < pageSize {
		return nil
	}
	before, err := v.leftOf(s)
	if from, to := asCompared(before), asCompared(s.Right); before != "" && v.hasPath(from) && v.hasPath(to) {
		d.Drift = v.To("charts", "ref", to, "path", v.Path, "against", from)
	}
	return unlessDenied(err)
}

// asCompared returns the ref that reads what a side of a comparison means. There a branch's bare
// name leaves out its uncommitted changes, which a read would have.
func asCompared(side string) string {
	if branch, whole := strings.CutSuffix(side, "$"); whole {
		return branch
	}
	if repo.RefName(side) == side && display.ShortRef(side) == side {
		return side + "~0"
	}
	return side
}

// hasPath reports whether a ref has the page's file or folder.
func (v *visit) hasPath(ref string) bool {
	found, _, err := v.repo.List(v.ctx, ref, repo.Page{Prefix: v.Path, Limit: 1}, nil)
	return err == nil && len(found) > 0 && (found[0].Path == v.Path || isFolder(v.Path))
}

// layOut puts changed rows in a grid. Of a table with too many columns it has the key and those that changed.
func layOut(page *wire.RowDiff) *rowDiff {
	d, names := &rowDiff{RowSummary: page.RowSummary}, page.Columns
	if len(names) > maxGridColumns {
		matters := map[string]int{}
		for _, row := range append(slices.Clip(page.Results), wire.RowChange{Changed: page.Key}) {
			for _, name := range row.Changed {
				matters[name] = 1
			}
		}
		names = slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return matters[b] - matters[a] })[:maxGridColumns]
	}
	d.Hidden = len(page.Columns) - len(names)
	for _, name := range names {
		c := diffColumn{Name: name, IsKey: slices.Contains(page.Key, name)}
		if i := slices.IndexFunc(page.SchemaChanges, func(s wire.SchemaChange) bool { return s.Column == name }); i >= 0 {
			c.Change = page.SchemaChanges[i].Change
		}
		d.Head = append(d.Head, c)
	}
	for _, row := range page.Results {
		cells := make([]diffCell, len(names))
		for i, name := range names {
			value, has := row.New[name]
			if !has {
				value = row.Old[name]
			}
			if cells[i].New = value; slices.Contains(row.Changed, name) {
				cells[i] = diffCell{row.Old[name], row.New[name], true}
			}
		}
		d.Rows = append(d.Rows, diffRow{row.Change, cells})
	}
	return d
}

// leftOf returns the ref that a comparison starts from, or nothing if the sides share no history.
func (v *visit) leftOf(s sides) (string, error) {
	if !s.ThreeDot {
		return s.Left, nil
	}
	_, bases, err := v.repo.MergeBases(v.ctx, [2]string{s.Left, s.Right})
	if len(bases) == 0 {
		return "", err
	}
	return bases[0].ID.String(), nil
}

func (v *visit) diffFile(d *fileDiff, s sides) error {
	before, err := v.leftOf(s)
	if unlessDenied(err) != nil {
		return err
	}
	changes, _, err := v.repo.Diff(v.ctx, cmp.Or(before, s.Left), s.Right, repo.Page{Prefix: v.Path, Limit: 1})
	if err != nil {
		return err
	}
	if len(changes) > 0 && changes[0].Path == v.Path {
		d.Change = &changes[0]
	}
	if d.Change != nil && v.KindOf(v.Path) == "image" {
		if d.Change.Left != nil {
			d.Before, err = v.imageAt(cmp.Or(before, s.Left), v.Path)
		}
		if d.Change.Right != nil && err == nil {
			d.After, err = v.imageAt(s.Right, v.Path)
		}
		return err
	}
	patch, err := v.repo.DiffLines(v.ctx, table.Comparison(s), v.Path)
	if err != nil {
		return err
	}
	d.Note = cmp.Or(d.Note, sentence(patch.Skipped))
	v.pageOfPatch(d, patch.Patch)
	return nil
}

// imageAt returns the URL of an image on a side of a comparison, which may be a relative's or a pull request's.
func (v *visit) imageAt(ref, path string) (string, error) {
	in, ref, _ := repo.CutRepo(ref)
	if in == "pr" {
		p, err := v.repo.Pull(v.ctx, ref)
		if err != nil {
			return "", err
		}
		in, ref = p.From, p.Head
	}
	return linkIn(cmp.Or(in, v.Repo.Name), "raw", "ref", asCompared(ref), "path", path, "show", "1"), nil
}

func (v *visit) pageOfPatch(d *fileDiff, patch string) {
	const maxLine = 2000 // characters
	limit, skip, inHunks := linesInPage, v.skipped(), false
	if v.isPart() {
		limit = linesInList
	}
	for line := range strings.Lines(patch) {
		if inHunks = inHunks || line[0] == '@'; !inHunks { // the files' names
			continue
		}
		if skip--; skip >= 0 {
			continue
		}
		if len(d.Lines) == limit {
			v.pagedByCount(limit, true)
			return
		}
		kind := map[byte]string{'+': wire.Added, '-': wire.Removed, '@': "hunk", '\\': "hunk"}[line[0]]
		d.Lines = append(d.Lines, patchLine{kind, clip(maxLine, strings.TrimRight(line, "\r\n"))})
	}
}
