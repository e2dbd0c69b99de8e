package hub

import (
	"cmp"
	"strings"

	"varve.example/varve/internal/pull"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

const changesPerPage = 20

// sides is two versions. Right may be a relative's, or a branch with its uncommitted changes.
type sides table.Comparison

func (s sides) query() []string {
	pairs := []string{"left", s.Left, "right", s.Right}
	if s.ThreeDot {
		pairs = append(pairs, "since", "parting")
	}
	return pairs
}

// changeList is a page of the tables and files that differ. Each one's diff is a page of its own, which the script fetches.
type changeList struct {
	Items []change
	// Uncommitted means that each can be discarded.
	Uncommitted bool
}

type change struct {
	wire.ChangedTable
	Diff string // a URL
}

func (v *visit) changesBetween(s sides) (*changeList, error) {
	found, more, err := v.repo.ChangedTables(v.ctx, table.Comparison(s), "", v.Param("after"), changesPerPage)
	paged(v, found, more, func(t wire.ChangedTable) string { return t.Path })
	list := &changeList{Uncommitted: strings.HasSuffix(s.Right, "$")}
	for _, t := range found {
		list.Items = append(list.Items, change{t, v.To("diff", append(s.query(), "path", t.Path)...)})
	}
	return list, err
}

type comparison struct {
	Base, Head string
	Changes    *changeList
	// CanMerge means that Base is a branch, and that Head has commits which it lacks.
	CanMerge bool
	Subject  string // of Head's last commit, if it may be read
}

// showComparison shows what head has changed since it parted from base, or with direct, all that differs.
func showComparison(v *visit) (_ any, err error) {
	v.Title = "Compare"
	c := &comparison{Base: cmp.Or(strings.TrimSpace(v.Param("base")), v.Repo.DefaultBranch), Head: cmp.Or(strings.TrimSpace(v.Param("head")), v.Ref)}
	if c.Base == c.Head {
		return c, nil
	}
	if c.Changes, err = v.changesBetween(sides{Left: c.Base, Right: c.Head, ThreeDot: v.Param("direct") == ""}); err != nil {
		v.fail(err) // the form is still needed, to name other refs
		c.Changes = nil
		return c, nil
	}
	ends, bases, err := v.repo.MergeBases(v.ctx, [2]string{c.Base, c.Head})
	if err != nil {
		return c, unlessDenied(err)
	}
	c.CanMerge, c.Subject = v.repo.HasBranch(v.ctx, c.Base) == nil && (len(bases) == 0 || bases[0].ID != ends[1].ID), ends[1].Message
	return c, nil
}

func openPull(v *visit) (string, error) {
	from, source, _ := repo.CutRepo(v.field("head"))
	p, err := v.repo.OpenPull(v.ctx, pull.Pull{Title: v.field("title"), Description: v.field("description"), From: from, Source: source, Dest: v.field("base")})
	if err != nil {
		return "", err
	}
	return linkIn(v.Repo.Name, "pulls/"+p.ID()), nil
}
