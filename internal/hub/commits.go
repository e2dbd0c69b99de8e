package hub

import (
	"cmp"
	"strconv"

	"varve.example/varve/internal/display"
	"varve.example/varve/internal/repo"
)

const (
	commitsPerPage = 50
	maxLabels      = 1000 // branches, and as many tags, that are looked through for those of a commit
)

type logged struct {
	*repo.Commit
	Graph          graphRow
	Branches, Tags []string
}

type history struct {
	Commits []logged
	// Width is that of the graph, which the history of a path does not have.
	Width int
}

func showCommits(v *visit) (any, error) {
	v.Title = "Commits"
	q := repo.LogQuery{After: v.Param("after"), Limit: commitsPerPage}
	if v.Path != "" {
		if v.Title, q.Paths = "History of "+v.Path, []string{v.Path}; isFolder(v.Path) {
			q.Paths, q.Prefixes = nil, q.Paths
		}
	}
	commits, more, err := v.repo.Log(v.ctx, v.Ref, q)
	if err != nil {
		return nil, err
	}
	paged(v, commits, more, func(c *repo.Commit) string { return c.ID.String() })
	refs, err := v.firstRefs(maxLabels)
	h, g := &history{}, &graph{}
	for _, c := range commits {
		h.Commits = append(h.Commits, logged{c, g.add(c), namesAt(refs.Branches, c), namesAt(refs.Tags, c)})
	}
	if v.Path == "" {
		h.Width = g.width()
	}
	return h, err
}

func namesAt(refs []repo.Ref, c *repo.Commit) (names []string) {
	const most = 3
	for _, r := range refs {
		if r.Commit == c.ID && len(names) < most {
			names = append(names, r.Name)
		}
	}
	return names
}

func showCommit(v *visit) (any, error) {
	c, err := v.repo.Resolve(v.ctx, cmp.Or(v.Param("id"), v.Ref))
	if err != nil {
		return nil, err
	}
	v.Title = cmp.Or(display.Subject(c.Message), "Commit")
	data := struct {
		*repo.Commit
		Changes *changeList
	}{Commit: c}
	if len(c.Parents) > 0 {
		data.Changes, err = v.changesBetween(sides{Left: c.Parents[0].String(), Right: c.ID.String()})
	}
	return data, err
}

func revertCommit(v *visit) (string, error) {
	branch := v.field("branch")
	parent, _ := strconv.Atoi(v.field("parent")) // which only a merge has
	c, err := v.repo.Revert(v.ctx, branch, repo.Pick{Ref: cmp.Or(v.Param("id"), v.Ref), Parent: parent}, repo.Resolution{}, repo.Note{})
	if err != nil {
		return "", err
	}
	return v.done(nil, v.To("commit", "ref", branch, "id", c.ID.String()), "Reverted on %s.", branch)
}

func showChanges(v *visit) (any, error) {
	v.Title = "Uncommitted changes"
	if !v.IsBranch() {
		_, err := v.repo.RefTime(v.ctx, v.Ref)
		return nil, err
	}
	return v.changesBetween(sides{Left: v.Ref + "@", Right: v.Ref + "$"})
}

func commitChanges(v *visit) (string, error) {
	c, err := v.repo.Commit(v.ctx, v.Ref, repo.Note{Message: v.field("message")}, nil)
	if err != nil {
		return "", err
	}
	return v.done(nil, v.To("commit", "id", c.ID.String()), "Committed to %s.", v.Ref)
}

// discardChanges drops those of a file, of a folder, or all.
func discardChanges(v *visit) (string, error) {
	reset := v.repo.ResetPath
	if isFolder(v.Path) {
		reset = v.repo.Reset
	}
	return v.done(reset(v.ctx, v.Ref, v.Path), v.To("changes"), "Discarded the uncommitted changes to %s.", cmp.Or(v.Path, v.Ref))
}
