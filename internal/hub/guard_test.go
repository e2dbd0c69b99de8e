package hub_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/clienttest"
	"varve.example/varve/internal/hub"
	"varve.example/varve/internal/oidc/oidctest"
	"varve.example/varve/internal/server"
)

func TestAStrangerGetsOnlyTheLoginPage(t *testing.T) {
	l, _ := start(t)
	b := stranger(t, l.Admin().URL)
	for _, pattern := range hub.Patterns() {
		page := strings.NewReplacer("{repo}", "lake", "{pull}", "1", "{run}", "1", "{$}", "").Replace(pattern)
		check.Equal(t, b.open(page).shows("Log in to Varve").url.Path, "/ui/login")
		if page != "login" {
			check.Equal(t, b.post(page, url.Values{"do": {"delete"}, "name": {"lake"}}).url.Path, "/ui/login")
		}
	}
	b.send(http.MethodGet, "r/lake/refs", nil, "X-Varve-Part", "1").is(http.StatusUnauthorized).says("Your login has ended")
	b.send(http.MethodGet, "/", nil, "Accept", "text/html").shows("Log in to Varve")
	b.open("/").is(http.StatusForbidden).says("AccessDenied") // which is the S3 gateway's
}

func TestLoginLeadsBackToAPageOfThisServerOnly(t *testing.T) {
	l, _ := start(t)
	admin := l.Admin()
	for next, want := range map[string]string{"/ui/r/lake/tags?filter=v": "/ui/r/lake/tags?filter=v", "//example.com": "/ui/", "/\\example.com": "/ui/", "https://example.com/": "/ui/"} {
		b := stranger(t, admin.URL)
		b.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		refused := b.open("login", "next", next).submit("login", "key", admin.Key, "secret", "a-wrong-one").is(http.StatusUnauthorized)
		check.Equal(t, strings.Contains(refused.body, "a-wrong-one"), false)
		header := refused.submit("login", "secret", admin.Secret).is(http.StatusSeeOther).header
		check.Equal(t, header.Get("Location"), want)
		cookie := check.Value(http.ParseSetCookie(header.Get("Set-Cookie")))(t)
		check.Equal(t, []any{cookie.Value != "", cookie.HttpOnly, cookie.SameSite}, []any{true, true, http.SameSiteLaxMode})
	}
}

func TestALoginEndsByLoggingOutOrWithItsKey(t *testing.T) {
	l, admin := start(t)
	user := l.User("ann", "Viewers")
	b := logIn(user)
	b.open("").submit("logout").shows("You have logged out").open("r/lake/files").shows("Log in to Varve")
	b = logIn(user)
	admin.open("admin/user", "name", "ann").submit("remove-key").shows("None yet")
	b.open("r/lake/files").shows("Log in to Varve")
}

func TestAFormFromAnotherSiteIsRefused(t *testing.T) {
	_, b := start(t)
	for _, headers := range [][]string{{"Origin", "https://example.com"}, {"Origin", "null"}, {"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {}} {
		for _, page := range []string{"r/lake/delete", "login"} {
			b.send(http.MethodPost, page, strings.NewReader("do=delete&name=lake"), append(headers, "Content-Type", "application/x-www-form-urlencoded")...).
				is(http.StatusForbidden).says("not sent from one of this server's pages")
		}
	}
	b.open("r/lake/delete", "do", "delete", "name", "lake").shows("Type lake to confirm")
	b.open("").shows("lake")
}

func TestALinkRunsNoStatementThatWrites(t *testing.T) {
	_, b := start(t)
	b.commit("main", "Add", "t.csv", "id\n1\n")
	for _, sql := range []string{
		"DELETE FROM t", "SELECT 1; DELETE FROM t", "WITH x AS (SELECT 1) DELETE FROM t", "WITH x AS (SELECT 2) INSERT INTO t SELECT * FROM x",
		"EXPLAIN ANALYZE DELETE FROM t", "CREATE TABLE u AS SELECT 1", "DROP TABLE t", "CALL varve_branch('made')", "SELECT varve_branch('made')", "FROM varve_branch('made')",
	} {
		b.open("r/lake/sql", "q", sql).lacks("row changed")
		b.open("r/lake/charts", "q", sql)
		b.open("r/lake/export", "q", sql, "format", "csv")
		b.open("r/lake/changes").shows("Everything is committed")
		b.open("r/lake/branches").lacks("made")
	}
	b.open("r/lake/sql", "q", "DELETE FROM t").shows("a link runs only a query that reads").submit("run").shows("1 row changed")
	b.sql("CALL varve_branch('made')").open("r/lake/branches").shows("made")
}

func TestAnUploadedPageOrDrawingNeverRunsInThisOrigin(t *testing.T) {
	_, b := start(t)
	const script = "<script>x()</script>"
	b.upload("main", "", "a.html", script, "a.svg", "<svg>"+script+"</svg>", "a.png", script)
	for path, want := range map[string]string{"a.html": "application/octet-stream", "a.svg": "image/svg+xml", "a.png": "image/png"} {
		h := b.open("r/lake/raw", "path", path, "show", "1").is(http.StatusOK).header
		check.Equal(t, []any{h.Get("Content-Type"), h.Get("X-Content-Type-Options"), strings.Contains(h.Get("Content-Security-Policy"), "sandbox")}, []any{want, "nosniff", true})
		check.Equal(t, b.open("r/lake/raw", "path", path).header.Get("Content-Disposition"), "attachment; filename="+path)
		mustBeSealed(b.open("r/lake/files", "path", path, "as", "text").shows(script))
	}
}

func TestPagesKeepToTheUsersPermissions(t *testing.T) {
	l, admin := start(t)
	l.Put("open/a.csv", "id\n1\n")
	l.Put("closed/b.csv", "id\nclassified\n")
	admin.open("r/lake/changes").submit("commit", "message", "Add")

	viewer := logIn(l.User("ann", "Viewers"))
	viewer.open("r/lake/files", "path", "closed/b.csv").shows("classified").lacks("Delete")
	viewer.post("r/lake/files?path=closed/b.csv", url.Values{"do": {"delete"}}).is(http.StatusForbidden).says("fs:DeleteObject")
	viewer.upload("main", "", "c.txt", "c").is(http.StatusForbidden)
	viewer.sql("DELETE FROM 'open/a.csv'").says("fs:WriteObject")
	viewer.open("admin/users").is(http.StatusForbidden).follow("Go to your own keys").submit("add-key").shows("Save this secret now")
	viewer.post("admin/user?name=admin", url.Values{"do": {"add-key"}}).is(http.StatusForbidden).lacks("VARVE_SECRET")
	viewer.post("admin/user?name=ann", url.Values{"do": {"add-group"}, "other": {"Admins"}}).is(http.StatusForbidden)
	admin.open("r/lake/changes").shows("Everything is committed")

	partial := logIn(l.User("bob", "Viewers"))
	admin.open("admin/policy").submit("save", "name", "NotClosed", "statements",
		`[{"effect": "deny", "action": ["fs:ReadObject"], "resource": "arn:lakefs:fs:::repository/lake/object/closed/*"}]`).shows("Saved the policy")
	admin.open("admin/user", "name", "bob").submit("add-policy", "other", "NotClosed").shows("NotClosed")
	crawl(partial, func(v view) {
		if strings.Contains(v.body, "classified") || v.status >= http.StatusInternalServerError {
			t.Errorf("%s: status %d: %s", v.url, v.status, textOf(v.doc))
		}
	}, "/ui/r/lake/files?path=closed/b.csv", "/ui/r/lake/charts?path=closed/b.csv", "/ui/r/lake/columns?path=closed/b.csv", "/ui/r/lake/export?format=csv&q=FROM+'closed/b.csv'", "/ui/")
	partial.open("r/lake/files", "path", "open/a.csv").shows("1 row")

	nobody := logIn(l.User("cat"))
	nobody.open("").shows("You may not list the repositories").lacks("lake").open("r/lake/files").is(http.StatusForbidden)
}

func TestLoginThroughTheProviderLeadsToThePageThatWasAskedFor(t *testing.T) {
	t.Parallel()
	provider := oidctest.Start(t)
	provider.As(map[string]any{"email": "ann@example.com", "groups": "analysts"})
	b := stranger(t, clienttest.NewWith(t, server.Config{Data: t.TempDir(), OIDC: provider.Config("analysts=Viewers")}).Admin().URL)
	b.open("r/lake/tags").follow("Log in with single sign-on").shows("ann@example.com", "No tags yet").submit("logout").open("r/lake/tags").shows("Log in to Varve")
}
