package hub

import (
	"cmp"
	"slices"

	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
)

type listedRef struct {
	repo.Ref
	Head      *repo.Commit // nil for a user who may not read commits
	Protected bool
}

func (v *visit) withHeads(refs []repo.Ref) (listed []listedRef, err error) {
	for _, r := range refs {
		l := listedRef{Ref: r, Protected: v.Repo.Protection.Of(r.Name) != nil}
		if err == nil && v.might(policy.ReadCommit) {
			l.Head, err = v.repo.Resolve(v.ctx, r.Commit.String())
		}
		listed = append(listed, l)
	}
	return listed, unlessDenied(err)
}

func nameOfRef(r repo.Ref) string { return r.Name }

func showBranches(v *visit) (any, error) {
	v.Title = "Branches"
	refs, more, err := v.repo.Branches(v.ctx, v.listing(v.Param("filter")), false)
	if err != nil {
		return nil, err
	}
	paged(v, refs, more, nameOfRef)
	if v.Param("filter") == "" {
		refs = v.defaultFirst(refs, v.Param("after") == "")
	}
	return v.withHeads(refs)
}

func showTags(v *visit) (any, error) {
	v.Title = "Tags"
	refs, more, err := v.repo.Tags(v.ctx, v.listing(v.Param("filter")))
	if err != nil {
		return nil, err
	}
	paged(v, refs, more, nameOfRef)
	return v.withHeads(refs)
}

// refChoice is the first branches and tags, to choose from.
type refChoice struct {
	Branches, Tags []repo.Ref
	More           bool
	// Page is the one that a choice leads to.
	Page string
}

// firstRefs returns up to so many branches and tags, as far as the user may list those.
func (v *visit) firstRefs(limit int) (*refChoice, error) {
	c, page := &refChoice{Page: "files"}, repo.Page{Limit: limit}
	var branchErr, tagErr error
	var moreTags bool
	if v.might(policy.ListBranches) {
		c.Branches, c.More, branchErr = v.repo.Branches(v.ctx, page, false)
		c.Branches = v.defaultFirst(c.Branches, true)
	}
	if v.might(policy.ListTags) {
		c.Tags, moreTags, tagErr = v.repo.Tags(v.ctx, page)
	}
	c.More = c.More || moreTags
	return c, cmp.Or(unlessDenied(branchErr), unlessDenied(tagErr))
}

// defaultFirst takes the default branch from its place in a page of branches, and puts it at the top of the first.
func (v *visit) defaultFirst(branches []repo.Ref, isFirst bool) []repo.Ref {
	if len(branches) == 0 {
		return nil
	}
	found, _, err := v.repo.Branches(v.ctx, repo.Page{Prefix: v.Repo.DefaultBranch, Limit: 1}, false)
	if err != nil || len(found) == 0 || found[0].Name != v.Repo.DefaultBranch {
		return branches // which are still right, in the order of their names
	}
	others := slices.DeleteFunc(branches, func(b repo.Ref) bool { return b.Name == v.Repo.DefaultBranch })
	if isFirst {
		return append(found, others...)
	}
	return others
}

// Refs returns what a field for a ref suggests.
func (v *visit) Refs() (*refChoice, error) { return v.firstRefs(pageSize) }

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
