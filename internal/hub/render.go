package hub

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/httpio"
)

// Each file of pages/ defines "main", which those of parts/ surround and share in.
//
//go:embed pages parts assets
var files embed.FS

// templates parses a page when it is first shown, so that commands of the same binary need not.
var templates = sync.OnceValue(func() map[string]func() (*template.Template, error) {
	all := map[string]func() (*template.Template, error){}
	names, _ := fs.Glob(files, "pages/*.html") // the pattern is well formed
	for _, name := range names {
		all[strings.TrimSuffix(path.Base(name), ".html")] = sync.OnceValues(func() (*template.Template, error) {
			return template.New(name).Funcs(functions()).ParseFS(files, "parts/*.html", name)
		})
	}
	return all
})

// render sends a page whole or not at all.
func (v *visit) render(name string) {
	var out bytes.Buffer
	t, err := templates()[name]()
	if err == nil && v.isPart() {
		err = t.ExecuteTemplate(&out, "part", v)
	} else if err == nil {
		err = t.ExecuteTemplate(&out, "layout", v)
	}
	if err != nil {
		httpio.LogFault(v.ctx, v.Log, fmt.Errorf("render the page %s: %w", name, err))
		http.Error(v.w, "the page could not be made; the server's log says why", http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(v.status)
	_, _ = out.WriteTo(v.w) // fails only if the browser has gone
}

// assetVersions has a hash of each asset. That goes in its URL, so browsers may keep it for good.
var assetVersions = sync.OnceValue(func() map[string]string {
	versions := map[string]string{}
	entries, _ := files.ReadDir("assets") // what is embedded can be read
	for _, e := range entries {
		data, _ := files.ReadFile("assets/" + e.Name())
		versions[e.Name()] = digest.Of(data).String()[:12]
	}
	return versions
})

func assetURL(name string) string { return link("assets/"+name, "v", assetVersions()[name]) }

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	version, exists := assetVersions()[name]
	if !exists {
		http.NotFound(w, r)
		return
	}
	if r.URL.Query().Get("v") == version { // or it is meant for a server of another release
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	http.ServeFileFS(w, r, files, "assets/"+name)
}
