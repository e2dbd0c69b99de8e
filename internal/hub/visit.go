package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/quality"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

const (
	pageSize = 100 // items of a listing

	noticeCookie = "varve_notice"
	themeCookie  = "varve_theme" // which the script sets
	// partHeader is on the script's requests for a page without what surrounds it.
	partHeader = "X-Varve-Part"
)

// visit is one request. It is what templates get, so they can use all that it exports.
type visit struct {
	*hub
	ctx     context.Context
	w       http.ResponseWriter
	r       *http.Request
	query   url.Values
	status  int
	session *service.Session
	repo    *service.Writer

	Title, Tab, Nonce, User string
	// Repo, Ref and Path are what a repository's page is about.
	Repo      *repo.Info
	Ref, Path string
	Failure   *failure
	// Next is the URL of a listing's next page, if it has one.
	Next string
	Data any
}

// failure is an error as a page shows it.
type failure struct {
	Message string
	Checks  *wire.CheckReport
}

// describe logs an error if the fault is the server's.
func (v *visit) describe(err error) *failure {
	if err == nil {
		return nil
	}
	httpio.LogFault(v.ctx, v.Log, err)
	f := &failure{Message: err.Error()}
	if failed, ok := errors.AsType[*quality.Failed](err); ok {
		f.Checks = &wire.CheckReport{CommitID: failed.Commit, Results: failed.Results}
	}
	return f
}

// fail keeps the first error, which is the one that the user has caused.
func (v *visit) fail(err error) {
	if f := v.describe(err); v.Failure == nil {
		v.Failure, v.status = f, httpio.StatusOf(err)
	}
}

// unlessDenied is for the parts of a page that it can do without.
func unlessDenied(err error) error {
	if kind := fault.KindOf(err); kind == fault.Denied || kind == fault.NotFound {
		return nil
	}
	return err
}

func (v *visit) openRepo(name string) (err error) {
	if v.repo, err = v.session.Writer(v.ctx, name, false); err != nil {
		return err
	}
	info, err := v.repo.Outline(v.ctx)
	if err == nil {
		v.Repo, v.Ref, v.Path = &info, cmp.Or(strings.TrimSpace(v.Param("ref")), info.DefaultBranch), v.Param("path")
	}
	return err
}

func (v *visit) isPart() bool { return v.r.Header.Get(partHeader) != "" }

// Param returns a value of the URL's query.
func (v *visit) Param(name string) string { return v.query.Get(name) }

// skipped returns how many items lie before the page, and 0 if the URL has no such count.
func (v *visit) skipped() int {
	n, _ := strconv.ParseUint(v.Param("skip"), 10, 31)
	return int(n)
}

// text returns a field of the form as it was typed. Browsers send each line break as CRLF.
func (v *visit) text(name string) string {
	return strings.ReplaceAll(v.r.PostForm.Get(name), "\r\n", "\n")
}

func (v *visit) field(name string) string { return strings.TrimSpace(v.text(name)) }

// Typed returns what a field had in the form that was sent, or else a default.
func (v *visit) Typed(name, otherwise string) string {
	if v.r.PostForm.Has(name) {
		return v.text(name)
	}
	return otherwise
}

// With returns the visit with other data, for a template that shows a part of a page.
func (v *visit) With(data any) *visit {
	part := *v
	part.Data = data
	return &part
}

// IsAdmin reports whether the page is one of the administration's.
func (v *visit) IsAdmin() bool { return strings.HasPrefix(v.r.URL.Path, Base+"admin/") }

// Theme returns the one that the user has chosen, if any.
func (v *visit) Theme() string {
	if c, err := v.r.Cookie(themeCookie); err == nil && (c.Value == "light" || c.Value == "dark") {
		return c.Value
	}
	return ""
}

// tell has the next page say that something was done.
func (v *visit) tell(format string, args ...any) {
	text := url.QueryEscape(fmt.Sprintf("%.250s", fmt.Sprintf(format, args...)))
	http.SetCookie(v.w, new(httpio.Cookie(v.ctx, noticeCookie, text, time.Now().Add(time.Minute))))
}

// done ends an action: if it has succeeded, the page at next says so.
func (v *visit) done(err error, next, format string, args ...any) (string, error) {
	if err != nil {
		return "", err
	}
	v.tell(format, args...)
	return next, nil
}

// Notice returns what tell has left, once.
func (v *visit) Notice() string {
	c, err := v.r.Cookie(noticeCookie)
	if err != nil {
		return ""
	}
	http.SetCookie(v.w, new(httpio.Cookie(v.ctx, noticeCookie, "", time.Time{})))
	text, _ := url.QueryUnescape(c.Value) // what is malformed is not shown
	return text
}
