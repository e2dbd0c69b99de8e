// Package hub is the web pages. They are rendered here, from embedded templates, and reach
// repositories through a service.Session like any other protocol.
//
// A GET changes nothing. A form posts to the URL of its own page, which is shown again
// with the error, and with what was typed, if that fails.
package hub

import (
	"cmp"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"varve.example/varve/internal/call"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/service"
)

// Base starts the path of every page. No repository's name is so short, so it hides no bucket.
const Base = "/ui/"

const maxForm = 4 << 20 // bytes, of all but an upload

// Config is what the pages say about their server.
type Config struct {
	Version string
	MySQL   string // the host:port of that protocol, if it is served
	Log     *slog.Logger
}

type hub struct {
	Config
	service *service.Service
}

// page is one URL.
type page struct {
	// template names a file of pages/. A page without one writes its own reply.
	template string
	// tab is the entry of the navigation that it lies under.
	tab string
	// show returns the template's data.
	show func(*visit) (any, error)
	// do has its forms' actions, by the value of their field "do".
	do actions
	// public means that it needs no login.
	public bool
}

// An action makes a change, and returns where to go next, or nothing to show its own page.
type (
	action  func(*visit) (next string, _ error)
	actions map[string]action
)

// redirect is what a page returns as its error to send the browser elsewhere.
type redirect string

func (r redirect) Error() string { return "see " + string(r) }

// New returns the handler of all paths under Base, and of the entrance.
func New(s *service.Service, c Config) http.Handler {
	h, mux := &hub{c, s}, http.NewServeMux()
	for path, p := range routes() {
		mux.HandleFunc(Base+path, func(w http.ResponseWriter, r *http.Request) { h.serve(w, r, p) })
	}
	mux.HandleFunc("GET "+Base+"assets/{name}", serveAsset)
	mux.Handle("GET /{$}", http.RedirectHandler(Base, http.StatusFound))
	return mux
}

// IsEntrance reports whether a request is a browser's for the server's front page.
func IsEntrance(r *http.Request) bool {
	return r.Method == http.MethodGet && (r.URL.Path+"/" == Base || r.URL.Path == "/" && strings.Contains(r.Header.Get("Accept"), "text/html"))
}

func (h *hub) serve(w http.ResponseWriter, r *http.Request, p page) {
	call.From(r.Context()).Route = r.Pattern
	v := &visit{hub: h, ctx: r.Context(), w: w, r: r, query: r.URL.Query(), status: http.StatusOK, Tab: p.tab, Nonce: rand.Text()}
	guard(w.Header(), v.Nonce)
	err := v.enter(p)
	if err == nil && r.Method == http.MethodPost {
		err = v.act(p)
	}
	if err == nil {
		v.Data, err = p.show(v)
	}
	to, leaving := errors.AsType[redirect](err)
	switch {
	case leaving:
		http.Redirect(w, r, string(to), http.StatusSeeOther)
	case err != nil:
		v.fail(err)
		v.Title = headingOf(v.status)
		v.render("error")
	case p.template != "":
		v.render(p.template)
	}
}

// headingOf returns that of an error's page.
func headingOf(status int) string {
	switch {
	case status == http.StatusNotFound:
		return "Not found"
	case status == http.StatusForbidden:
		return "Not allowed"
	case status >= http.StatusInternalServerError:
		return "The server has failed"
	}
	return "This cannot be shown"
}

// guard lets a page run only the script and the style sheet that it names by nonce. 'self' would
// not do, as users' files are served from this origin too.
func guard(h http.Header, nonce string) {
	h.Set("Content-Security-Policy", "default-src 'none'; script-src 'nonce-"+nonce+"'; style-src 'nonce-"+nonce+
		"'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
}

// enter checks where a request is from, finds its user, and opens the repository that it names.
func (v *visit) enter(p page) error {
	switch r := v.r; {
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
	case r.Method != http.MethodPost:
		return fault.New(fault.Invalid, "pages take GET and POST only")
	case !httpio.IsSameOrigin(r) || r.Header.Get("Origin")+r.Header.Get("Sec-Fetch-Site") == "":
		return v.service.Reject(v.ctx, fault.New(fault.Forbidden, "this form was not sent from one of this server's pages"))
	}
	if p.public {
		return nil
	}
	if err := v.logIn(); err != nil {
		return err
	}
	if name := v.r.PathValue("repo"); name != "" {
		return v.openRepo(name)
	}
	return nil
}

// act runs a form's action. If that fails it notes why, and returns nil so that the page is shown.
func (v *visit) act(p page) error {
	if strings.HasPrefix(v.r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxForm)
		if err := v.r.ParseForm(); err != nil {
			return fault.New(fault.Invalid, "the form cannot be read, or has more than %d MiB: %w", maxForm>>20, err)
		}
	}
	do := p.do[cmp.Or(v.field("do"), v.Param("do"))]
	if do == nil {
		return fault.New(fault.Invalid, "this page has no such form")
	}
	next, err := do(v)
	switch {
	case err != nil && v.isPart():
		return err
	case err != nil:
		v.fail(err)
	case next != "":
		return redirect(next)
	}
	return nil
}
