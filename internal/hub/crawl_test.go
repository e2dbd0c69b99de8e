package hub_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/clienttest"
	"varve.example/varve/internal/hub"
	"varve.example/varve/internal/server"
)

// crawl loads all that can be reached from some pages, but of those that differ only in their
// query's values just a few. It returns the patterns of the pages that it has seen.
func crawl(b *browser, inspect func(view), queue ...string) map[string]bool {
	b.t.Helper()
	mux, reached, seen, alike := http.NewServeMux(), map[string]bool{}, map[string]bool{}, map[string]int{}
	for _, pattern := range hub.Patterns() {
		mux.Handle(hub.Base+pattern, http.NotFoundHandler())
	}
	for ; len(queue) > 0; queue = queue[1:] {
		to, isPart := strings.CutPrefix(queue[0], "part ")
		u := check.Value(url.Parse(to))(b.t)
		_, pattern := mux.Handler(&http.Request{Method: http.MethodGet, URL: u})
		query := u.Query()
		query.Del("ref")
		kind := fmt.Sprint(pattern, isPart, slices.Sorted(maps.Keys(query)), path.Ext(query.Get("path")))
		if seen[queue[0]] || alike[kind] == 2 {
			continue
		}
		seen[queue[0]], reached[strings.TrimPrefix(pattern, hub.Base)] = true, true
		alike[kind]++
		v := b.send(http.MethodGet, to, nil, "X-Varve-Part", map[bool]string{true: "1"}[isPart])
		if inspect(v); !strings.HasPrefix(v.header.Get("Content-Type"), "text/html") {
			continue
		}
		for _, n := range elements(v.doc) {
			for name, prefix := range map[string]string{"href": "", "src": "", "data-load": "part "} {
				if next := attribute(n, name); strings.HasPrefix(next, hub.Base) {
					queue = append(queue, prefix+next)
				}
			}
		}
	}
	return reached
}

// mustBeSealed fails for a page that would load anything from outside, or has anything that its policy forbids.
func mustBeSealed(v view) {
	v.t.Helper()
	if !strings.HasPrefix(v.header.Get("Content-Type"), "text/html") {
		return
	}
	policy := v.header.Get("Content-Security-Policy")
	if !strings.HasPrefix(policy, "default-src 'none'; script-src 'nonce-") || strings.Contains(policy, "unsafe") || strings.Contains(v.body, "ZgotmplZ") {
		v.t.Fatalf("%s has the policy %q, or a value that was not fit for its place", v.url, policy)
	}
	for _, n := range elements(v.doc) {
		bad := slices.Contains([]string{"iframe", "object", "embed", "base", "marquee"}, n.Data) ||
			n.Data == "script" && (n.FirstChild != nil || !strings.Contains(policy, "'nonce-"+attribute(n, "nonce")+"'"))
		for _, a := range n.Attr {
			loads := a.Key == "src" || a.Key == "data-load" || a.Key == "href" && n.Data != "a"
			bad = bad || a.Key == "style" || strings.HasPrefix(a.Key, "on") || loads && !strings.HasPrefix(a.Val, hub.Base) ||
				a.Key == "href" && strings.HasPrefix(strings.ToLower(a.Val), "javascript:")
		}
		if bad || n.Data == "style" {
			v.t.Fatalf("%s has <%s %v>", v.url, n.Data, n.Attr)
		}
	}
}

func TestEveryPageOfTheDemoIsLinkedAndWorks(t *testing.T) {
	t.Parallel()
	b := logIn(clienttest.NewWith(t, server.Config{Data: t.TempDir(), Demo: true}).Admin())
	reached := crawl(b, func(v view) {
		mustBeSealed(v.is(http.StatusOK))
		for _, n := range elements(v.doc) {
			if attribute(n, "role") == "alert" {
				t.Errorf("%s: %s", v.url, textOf(n))
			}
		}
	}, "/ui/r/demo", "/ui/r/demo/", "/ui/", "/ui/login", "/ui/search?q=station", "/ui/r/demo/changes?ref=january", "/ui/r/demo/compare?head=new-fares")
	for _, pattern := range hub.Patterns() {
		if !reached[pattern] {
			t.Errorf("no link leads to %s", pattern)
		}
	}
}

func TestUsersTextStaysTextInEveryPage(t *testing.T) {
	l, b := start(t)
	const hostile = `"'><marquee onstart=x()>{{.}}&amp;`
	quoted := `"` + strings.ReplaceAll(hostile, `"`, `""`) + `"`
	rows := func(changed string) string {
		text := "id," + quoted + ",n\n1," + quoted[:len(quoted)-1] + changed + "\",1\n"
		for i := 2; i < 40; i++ {
			text += fmt.Sprintf("%d,%s,%d\n", i, []string{quoted, "b"}[i%2], i%2*100+i)
		}
		return text
	}
	table, literal := hostile+".csv", "'"+strings.ReplaceAll(hostile, "'", "''")+".csv'"
	l.Put(hostile+"/"+hostile+".txt", hostile)
	b.upload("main", "", table, rows(""), "README.md", hostile+"\n\n<script>x()</script> [a](javascript:x()) ![b](https://example.com/b.png)", hostile+".svg", "<svg/>")
	b.open("r/lake/blame", "path", table).submit("key", "key", "id").shows("Declared the key")
	b.open("r/lake/changes").submit("commit", "message", hostile+"\n\n"+hostile).shows(hostile)
	b.sql("CREATE TABLE copy AS SELECT * FROM " + literal).shows("39 rows changed")
	b.branch("theirs")
	b.commit("theirs", hostile, table, rows("theirs"), hostile+".svg", "<svg></svg>")
	b.commit("main", hostile, table, rows("ours"), hostile+".svg", "<svg> </svg>")
	b.open("r/lake/compare", "head", "theirs").submit("open", "title", hostile, "description", hostile).submit("comment", "text", hostile).shows(hostile)
	b.open("admin/groups").submit("create", "name", "team", "description", hostile).shows(hostile)
	b.open("r/lake/retention").submit("add", "kind", "prefix", "match", hostile, "days", "9").shows(hostile)

	with := map[string]bool{}
	crawl(b, func(v view) {
		if mustBeSealed(v.is(http.StatusOK)); strings.Contains(textOf(v.doc), hostile) {
			with[path.Base(v.url.Path)] = true
		}
	}, "/ui/r/lake/charts?path="+url.QueryEscape(table), "/ui/r/lake/blame?path="+url.QueryEscape(table), "/ui/r/lake/columns?path="+url.QueryEscape(table),
		"/ui/admin/group?name=team", "/ui/", "/ui/search?q=marquee")
	for page := range strings.FieldsSeq("files columns charts blame history ingest commits commit branches diff merge pulls 1 changes sql lineage search retention group audit") {
		if !with[page] {
			t.Errorf("the page %s did not show the text", page)
		}
	}
	for _, page := range []string{"r/lake/files", "r/lake/sql", "r/lake/compare", "r/lake/connect", "r/lake/refs", "search", "login", "admin/user", "admin/audit"} {
		for _, name := range []string{"ref", "path", "q", "head", "for", "next", "name", "after", "skip", "since"} {
			v := b.open(page, name, hostile)
			if mustBeSealed(v); v.status >= http.StatusInternalServerError {
				t.Errorf("%s: status %d", v.url, v.status)
			}
		}
	}
}
