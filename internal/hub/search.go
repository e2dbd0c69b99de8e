package hub

import (
	"strings"
	"time"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/search"
	"varve.example/varve/internal/usertime"
	"varve.example/varve/internal/wire"
)

const hitsPerPage = 20

type results struct {
	search.Found
	Kinds []string
}

func showSearch(v *visit) (_ any, err error) {
	v.Title = "Search"
	r := &results{Kinds: wire.HitKinds()}
	q := search.Query{
		Text: strings.TrimSpace(v.Param("q")), Author: strings.TrimSpace(v.Param("author")), Kinds: strings.Fields(v.Param("kind")),
		Skip: v.skipped(), Limit: hitsPerPage, Wait: time.Second,
	}
	if q.Since, q.Until, err = v.days(); err == nil && q.Text != "" {
		r.Found, err = v.session.Search(v.ctx, strings.Fields(v.Param("repo")), q)
	}
	if err != nil {
		v.fail(err)
	}
	v.pagedByCount(hitsPerPage, r.More)
	return r, nil
}

// days returns the start of the day in "since", and the end of that in "until".
func (v *visit) days() (since, until time.Time, _ error) {
	for name, into := range map[string]*time.Time{"since": &since, "until": &until} {
		var ok bool
		if *into, ok = usertime.Parse(v.Param(name)); !ok && v.Param(name) != "" {
			return time.Time{}, time.Time{}, fault.New(fault.Invalid, "invalid date %.40q: write it as 2026-03-01", v.Param(name))
		}
	}
	if !until.IsZero() {
		until = until.Add(24*time.Hour - time.Nanosecond)
	}
	return since, until, nil
}

// HitURL returns the page of what a search has found: on a ref that has it, or else in the last commit that did.
func (*visit) HitURL(h wire.Hit) string {
	var ref, name string
	for _, version := range h.History {
		if version.Change != wire.HitRemoved {
			ref = version.CommitID
		}
	}
	if h.Version != nil && h.Version.Change != wire.HitRemoved {
		ref = h.Version.CommitID
	}
	if len(h.Matches) > 0 {
		name = h.Matches[0]
	}
	switch {
	case h.Kind == wire.HitBranch || h.Kind == wire.HitTag:
		return linkIn(h.Repository, "files", "ref", name)
	case h.Path == "" && ref != "":
		return linkIn(h.Repository, "commit", "id", ref)
	case len(h.Branches) > 0:
		ref = h.Branches[0]
	}
	if h.Kind == wire.HitColumn {
		return linkIn(h.Repository, "columns", "ref", ref, "path", h.Path)
	}
	return linkIn(h.Repository, "files", "ref", ref, "path", h.Path)
}
