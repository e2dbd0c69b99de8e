package hub

import (
	"maps"
	"net/url"
	"strconv"
	"strings"

	"varve.example/varve/internal/repo"
)

// withQuery sets the names and values of pairs in a query, and removes those that are empty.
func withQuery(path string, query url.Values, pairs []string) string {
	for i := 0; i+1 < len(pairs); i += 2 {
		if query.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + strings.ReplaceAll(query.Encode(), "%2F", "/")
}

// link returns the URL of a page, with the names and values of its query.
func link(page string, pairs ...string) string { return withQuery(Base+page, url.Values{}, pairs) }

// linkIn is link for a repository's page.
func linkIn(repository, page string, pairs ...string) string {
	return link("r/"+url.PathEscape(repository)+"/"+page, pairs...)
}

// To returns the URL of a page of this repository, at this ref unless pairs has another.
func (v *visit) To(page string, pairs ...string) string {
	if v.Ref != v.Repo.DefaultBranch {
		pairs = append([]string{"ref", v.Ref}, pairs...)
	}
	return linkIn(v.Repo.Name, page, pairs...)
}

// Here returns the URL of this page, with some of its query changed.
func (v *visit) Here(pairs ...string) string {
	return withQuery(v.r.URL.EscapedPath(), maps.Clone(v.query), pairs)
}

// Keyed returns the URL of this page with rows matched by some columns.
func (v *visit) Keyed(columns []string) string {
	query := maps.Clone(v.query)
	query["key"] = columns
	return withQuery(v.r.URL.EscapedPath(), query, []string{"after", ""})
}

// Page returns the last element of this page's path.
func (v *visit) Page() string { return v.r.URL.Path[strings.LastIndex(v.r.URL.Path, "/")+1:] }

// listing returns the page of a listing that the URL asks for.
func (v *visit) listing(prefix string) repo.Page {
	return repo.Page{Prefix: prefix, After: v.Param("after"), Limit: pageSize}
}

// paged offers a next page, after the last of items, if more follow.
func paged[T any](v *visit, items []T, more bool, key func(T) string) {
	if more && len(items) > 0 {
		v.Next = v.Here("after", key(items[len(items)-1]))
	}
}

// pagedByCount is paged for what is numbered, of which a page has size.
func (v *visit) pagedByCount(size int, more bool) {
	if more {
		v.Next = v.Here("skip", strconv.Itoa(v.skipped()+size))
	}
}

// First returns the URL of a listing's first page, unless this is that.
func (v *visit) First() string {
	if v.Param("after") == "" && v.skipped() == 0 {
		return ""
	}
	return v.Here("after", "", "skip", "")
}

// crumb is a folder above a path, or that path itself.
type crumb struct{ Name, Path string }

// Crumbs returns those of the page's path.
func (v *visit) Crumbs() (crumbs []crumb) {
	end := 0
	for name := range strings.SplitAfterSeq(v.Path, "/") {
		if end += len(name); name != "" {
			crumbs = append(crumbs, crumb{strings.TrimSuffix(name, "/"), v.Path[:end]})
		}
	}
	return crumbs
}

// folderOf returns the folder that a file or another folder is in, with its slash.
func folderOf(path string) string {
	return path[:strings.LastIndex(strings.TrimSuffix(path, "/"), "/")+1]
}

func isFolder(path string) bool { return path == "" || strings.HasSuffix(path, "/") }

// nameOf returns the last element of a path. That of a folder ends in a slash.
func nameOf(path string) string { return path[len(folderOf(path)):] }
