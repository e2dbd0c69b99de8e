// Package dvc translates DVC's HTTP remote to the service. That has no listing and no
// deletion: an object is fetched from its URL, or sent to it.
package dvc

import (
	"encoding/hex"
	"io/fs"
	"log/slog"
	"net/http"
	"regexp"
	"strings"

	"varve.example/varve/internal/call"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
)

// Base starts every path. A repository's name follows it, and then an object's.
const Base = "/dvc/"

var routes = map[string]string{http.MethodGet: "download", http.MethodHead: "download", http.MethodPost: "upload", http.MethodPut: "upload"}

type remote struct {
	service *service.Service
	log     *slog.Logger
}

// New returns the handler of everything under Base.
func New(svc *service.Service, log *slog.Logger) http.Handler { return &remote{svc, log} }

func (d *remote) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	info := call.From(r.Context())
	if info.Route = routes[r.Method]; info.Route == "" {
		w.Header().Set("Allow", "GET, HEAD, POST, PUT")
		http.Error(w, "a DVC remote takes GET, HEAD, POST and PUT; objects are deleted on the branch "+repo.DVC.Branch(), http.StatusMethodNotAllowed)
	} else if err := d.serve(w, r, info.Route == "upload"); err != nil {
		httpio.LogFault(r.Context(), d.log, err)
		http.Error(w, err.Error(), httpio.StatusOf(err))
	}
}

func (d *remote) serve(w http.ResponseWriter, r *http.Request, upload bool) error {
	ctx := r.Context()
	session, err := httpio.Authenticate(r, d.service)
	if err != nil {
		return err
	}
	repository, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, Base), "/")
	md5, err := parseName(name)
	if err != nil {
		return err
	}
	at, err := session.Writer(ctx, repository, false) // which grants nothing yet
	switch {
	case err != nil:
		return err
	case upload && r.ContentLength > repo.MaxObject:
		return fault.New(fault.TooLarge, "an object may have %d TiB at most", repo.MaxObject>>40)
	case upload:
		return at.Shelve(ctx, repo.DVC, name, repo.Body{Reader: r.Body, Verify: mustHave(md5)})
	}
	f, err := at.OpenShelved(ctx, repo.DVC, name)
	if err != nil {
		return err
	}
	return httpio.Serve(w, r, d.log, f)
}

// hashed is the name of a file or a directory in DVC 3's layout, under any folder.
var hashed = regexp.MustCompile(`(?:^|/)files/md5/([0-9a-f]{2})/([0-9a-f]{30})(\.dir)?$`)

// parseName returns the MD5 that an object of that name must have, if any. DVC 2 hashed text
// with other line endings than it stored, and a .dir object has several forms under one name.
func parseName(name string) (md5 string, _ error) {
	parts := hashed.FindStringSubmatch(name)
	switch {
	case !fs.ValidPath(name) || name == ".":
		return "", fault.New(fault.Invalid, `invalid name %.200q: a path must follow %sREPOSITORY/, in UTF-8 and with no part that is empty, "." or ".."`, name, Base)
	case parts == nil && strings.Contains("/"+name, "/files/md5/"):
		return "", fault.New(fault.Invalid, "invalid name %.200q: under files/md5/ it must be an MD5, as 2 lower-case hexadecimal digits, a slash and 30 more", name)
	case parts == nil || parts[3] != "":
		return "", nil
	}
	return parts[1] + parts[2], nil
}

func mustHave(md5 string) func([]byte) (repo.Checksum, error) {
	return func(sum []byte) (repo.Checksum, error) {
		if got := hex.EncodeToString(sum); md5 != "" && got != md5 {
			return repo.Checksum{}, fault.New(fault.Invalid, "the name says that the MD5 is %s, but the bytes that arrived have %s", md5, got)
		}
		return repo.Checksum{}, nil
	}
}
