package hub_test

import (
	"bytes"
	"cmp"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/clienttest"
	"varve.example/varve/internal/hub"
	"varve.example/varve/internal/server"
)

func TestMain(m *testing.M) {
	server.WorkerMain()
	m.Run()
}

// browser has cookies, follows redirects and sends the forms that a page has. It runs no script:
// test/clients/test_hub.py drives a real one.
type browser struct {
	t      *testing.T
	origin string
	client *http.Client
}

// view is a page that a browser has loaded.
type view struct {
	*browser
	url    *url.URL
	status int
	header http.Header
	body   string
	doc    *html.Node
}

func stranger(t *testing.T, origin string) *browser {
	return &browser{t, origin, &http.Client{Jar: check.Value(cookiejar.New(nil))(t)}}
}

func logIn(c clienttest.Caller) *browser {
	c.T.Helper()
	b := stranger(c.T, c.URL)
	b.open("login").submit("login", "key", c.Key, "secret", c.Secret).shows("Log out")
	return b
}

// start returns a server with the repository lake, and its administrator.
func start(t *testing.T) (*clienttest.Lake, *browser) {
	t.Helper()
	t.Parallel()
	l := clienttest.New(t)
	return l, logIn(l.Admin())
}

// send takes a path that is absolute or lies below hub.Base, and headers as names and values.
func (b *browser) send(method, to string, body io.Reader, headers ...string) view {
	b.t.Helper()
	if !strings.HasPrefix(to, "/") {
		to = hub.Base + to
	}
	r := check.Value(http.NewRequestWithContext(b.t.Context(), method, b.origin+to, body))(b.t)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	reply, err := b.client.Do(r)
	check.OK(b.t, err)
	defer reply.Body.Close()
	data := check.Value(io.ReadAll(reply.Body))(b.t)
	return view{b, reply.Request.URL, reply.StatusCode, reply.Header, string(data), check.Value(html.Parse(bytes.NewReader(data)))(b.t)}
}

// open loads a page, with the names and values of its query.
func (b *browser) open(page string, query ...string) view {
	b.t.Helper()
	if len(query) > 0 {
		page += "?" + values(query).Encode()
	}
	return b.send(http.MethodGet, page, nil)
}

func (b *browser) post(to string, form url.Values) view {
	b.t.Helper()
	return b.send(http.MethodPost, to, strings.NewReader(form.Encode()), "Content-Type", "application/x-www-form-urlencoded", "Origin", b.origin)
}

// upload sends files, as names and contents, to a branch of lake.
func (b *browser) upload(branch, folder string, files ...string) view {
	b.t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	check.OK(b.t, form.WriteField("folder", folder))
	for file := range slices.Chunk(files, 2) {
		check.Value(io.WriteString(check.Value(form.CreateFormFile("files", file[0]))(b.t), file[1]))(b.t)
	}
	check.OK(b.t, form.Close())
	return b.send(http.MethodPost, "r/lake/upload?do=upload&ref="+branch, &body, "Content-Type", form.FormDataContentType(), "Origin", b.origin)
}

// commit uploads files and commits them.
func (b *browser) commit(branch, message string, files ...string) {
	b.t.Helper()
	b.upload(branch, "", files...).submit("commit", "message", message).shows("Committed to " + branch)
}

func (b *browser) branch(name string) {
	b.t.Helper()
	b.open("r/lake/branches").submit("create", "name", name).shows("Created the branch " + name)
}

func (b *browser) sql(script string) view {
	b.t.Helper()
	return b.open("r/lake/sql").submit("run", "sql", script)
}

// file returns the content of one of lake's.
func (b *browser) file(ref, path string) string {
	b.t.Helper()
	return b.open("r/lake/raw", "ref", ref, "path", path).is(http.StatusOK).body
}

func values(pairs []string) url.Values {
	all := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		all.Add(pair[0], pair[1])
	}
	return all
}

func lookUp(n *html.Node, name string) (_ string, has bool) {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}

func attribute(n *html.Node, name string) string {
	value, _ := lookUp(n, name)
	return value
}

// elements returns those with one of some tags.
func elements(within *html.Node, tags ...string) (found []*html.Node) {
	for n := range within.Descendants() {
		if n.Type == html.ElementNode && (len(tags) == 0 || slices.Contains(tags, n.Data)) {
			found = append(found, n)
		}
	}
	return found
}

func rawText(n *html.Node) string {
	var text strings.Builder
	for inside := range n.Descendants() {
		if inside.Type == html.TextNode && inside.Parent.Data != "time" { // which depends on how long a test takes
			text.WriteString(inside.Data)
		} else if slices.Contains([]string{"td", "th", "li", "dd", "dt", "small"}, inside.Data) {
			text.WriteByte(' ')
		}
	}
	return text.String()
}

func textOf(n *html.Node) string { return strings.Join(strings.Fields(rawText(n)), " ") }

func (v view) is(status int) view {
	v.t.Helper()
	if v.status != status {
		v.t.Fatalf("%s: got %d, want %d: %.1500s", v.url, v.status, status, textOf(v.doc))
	}
	return v
}

// says expects texts, whatever the status.
func (v view) says(texts ...string) view {
	v.t.Helper()
	for _, text := range texts {
		if !strings.Contains(textOf(v.doc), text) {
			v.t.Fatalf("%s lacks %q: %.3000s", v.url, text, textOf(v.doc))
		}
	}
	return v
}

func (v view) shows(texts ...string) view {
	v.t.Helper()
	return v.is(http.StatusOK).says(texts...)
}

func (v view) lacks(texts ...string) view {
	v.t.Helper()
	for _, text := range texts {
		if strings.Contains(textOf(v.doc), text) {
			v.t.Fatalf("%s has %q: %.3000s", v.url, text, textOf(v.doc))
		}
	}
	return v
}

// link returns the URL of the first link in the content that has a text, if there is one.
func (v view) link(text string) string {
	for _, a := range elements(elements(v.doc, "main")[0], "a") {
		if textOf(a) == text {
			return attribute(a, "href")
		}
	}
	return ""
}

func (v view) follow(text string) view {
	v.t.Helper()
	if v.link(text) == "" {
		v.t.Fatalf("%s has no link %q: %.3000s", v.url, text, textOf(v.doc))
	}
	return v.open(v.link(text))
}

// submit presses the first button with a value. What is typed, as names and values, must have fields in its form.
func (v view) submit(do string, typed ...string) view {
	v.t.Helper()
	for _, form := range elements(v.doc, "form") {
		if !slices.ContainsFunc(elements(form, "button"), func(b *html.Node) bool { return attribute(b, "value") == do }) {
			continue
		}
		sent := fieldsOf(form)
		for name, given := range values(typed) {
			if _, has := sent[name]; !has {
				v.t.Fatalf("%s: the form %s has no field %q", v.url, do, name)
			}
			sent[name] = given
		}
		sent.Set("do", do)
		return v.post(check.Value(v.url.Parse(attribute(form, "action")))(v.t).RequestURI(), sent)
	}
	v.t.Fatalf("%s has no button %s: %.3000s", v.url, do, textOf(v.doc))
	return v
}

// fieldsOf returns what a form would send. A box that is not ticked has no values.
func fieldsOf(form *html.Node) url.Values {
	sent := url.Values{}
	for _, field := range elements(form, "input", "textarea", "select") {
		name, kind := attribute(field, "name"), attribute(field, "type")
		_, checked := lookUp(field, "checked")
		switch {
		case field.Data == "textarea":
			sent.Add(name, strings.ReplaceAll(rawText(field), "\n", "\r\n"))
		case kind != "radio" && kind != "checkbox":
			sent.Add(name, attribute(field, "value"))
		case checked:
			sent.Add(name, cmp.Or(attribute(field, "value"), "on"))
		case sent[name] == nil:
			sent[name] = nil
		}
	}
	return sent
}

// rows returns the text of each row of the page's tables.
func (v view) rows() (rows []string) {
	for _, body := range elements(v.doc, "tbody") {
		for _, row := range elements(body, "tr") {
			rows = append(rows, textOf(row))
		}
	}
	return rows
}
