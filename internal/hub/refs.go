package hub

import (
	"cmp"
	"slices"

	"varve.example/varve/internal/repo"
)

type listedRef struct {
	repo.Ref
	Head      *repo.Commit // nil for a user who may not read commits
	Protected bool
}

func (v *visit) withHeads(refs []repo.Ref, more bool) (listed []listedRef, err error) {
	paged(v, refs, more, func(r repo.Ref) string { return r.Name })
	for _, r := range refs {
		l := listedRef{Ref: r, Protected: v.Repo.Protection.Of(r.Name) != nil}
		if err == nil {
			l.Head, err = v.repo.Resolve(v.ctx, r.Commit.String())
		}
		listed = append(listed, l)
	}
	return listed, unlessDenied(err)
}

func showBranches(v *visit) (any, error) {
	v.Title = "Branches"
	refs, more, err := v.repo.Branches(v.ctx, v.listing(v.Param("filter")), false)
	if err != nil {
		return nil, err
	}
	return v.withHeads(refs, more)
}

func showTags(v *visit) (any, error) {
	v.Title = "Tags"
	refs, more, err := v.repo.Tags(v.ctx, v.listing(v.Param("filter")))
	if err != nil {
		return nil, err
	}
	return v.withHeads(refs, more)
}

// refChoice is the first branches and tags, to choose from.
type refChoice struct {
	Branches, Tags []repo.Ref
	More           bool
	// Page is the one that a choice leads to.
	Page string
}

// Refs returns what a field for a ref suggests.
func (v *visit) Refs() (*refChoice, error) {
	branches, moreBranches, branchErr := v.repo.Branches(v.ctx, repo.Page{Limit: pageSize}, false)
	tags, moreTags, tagErr := v.repo.Tags(v.ctx, repo.Page{Limit: pageSize})
	return &refChoice{branches, tags, moreBranches || moreTags, "files"}, cmp.Or(unlessDenied(branchErr), unlessDenied(tagErr))
}

func showRefChoice(v *visit) (any, error) {
	v.Title = "Choose a version"
	choice, err := v.Refs()
	if to := v.Param("for"); slices.Contains([]string{"columns", "charts", "blame", "history", "changes", "commits", "sql", "lineage", "checks", "connect", "upload"}, to) {
		choice.Page = to
	}
	return choice, err
}

func createBranch(v *visit) (string, error) {
	b, err := v.repo.CreateBranch(v.ctx, v.field("name"), cmp.Or(v.field("from"), v.Ref), false)
	return v.done(err, v.To("files", "ref", b.Name), "Created the branch %s.", b.Name)
}

func createTag(v *visit) (string, error) {
	t, err := v.repo.CreateTag(v.ctx, v.field("name"), cmp.Or(v.field("from"), v.Ref))
	return v.done(err, v.To("tags"), "Created the tag %s.", t.Name)
}

func deleteBranch(v *visit) (string, error) {
	return v.done(v.repo.DeleteBranch(v.ctx, v.field("ref")), linkIn(v.Repo.Name, "branches"), "Deleted the branch %s.", v.field("ref"))
}

func deleteTag(v *visit) (string, error) {
	return v.done(v.repo.DeleteTag(v.ctx, v.field("ref")), linkIn(v.Repo.Name, "tags"), "Deleted the tag %s.", v.field("ref"))
}
