package hub

import (
	"cmp"
	"errors"
	"html/template"
	"path"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

const maxWorkbook = 8 << 20 // bytes of one that is shown, for which all of it is read

// imageTypes has the formats that a page shows, by extension. An SVG runs nothing inside an <img>.
var imageTypes = map[string]string{
	".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp",
	".avif": "image/avif", ".bmp": "image/bmp", ".ico": "image/x-icon", ".svg": "image/svg+xml",
}

func extension(name string) string { return strings.ToLower(path.Ext(name)) }

// KindOf returns "folder", "table", "image" or "file", which name icons too.
func (*visit) KindOf(path string) string {
	switch {
	case isFolder(path):
		return "folder"
	case table.IsFile(path) && isQueryable(path):
		return "table"
	case imageTypes[extension(path)] != "":
		return "image"
	}
	return "file"
}

// isQueryable is false for a path that SQL would take for another: it drops slashes at both ends, and reads URIs.
func isQueryable(path string) bool {
	return strings.Trim(path, "/") == strings.TrimSuffix(path, "/") && path != "/" && !strings.Contains(path, "://")
}

// IsTable reports whether the page's path is shown as a table.
func (v *visit) IsTable() bool {
	return v.KindOf(v.Path) == "table" || v.Path != "" && isFolder(v.Path) && isQueryable(v.Path) && (v.Param("as") == "table" || slices.Contains([]string{"columns", "blame", "charts"}, v.Page()))
}

// HasSource reports whether the page's file is text that is shown as something else.
func (v *visit) HasSource() bool {
	return slices.Contains([]string{".csv", ".tsv", ".jsonl", ".ndjson", ".md", ".markdown", ".svg"}, extension(v.Path)) && !isFolder(v.Path)
}

// browsed is a folder, or a file with one of its previews.
type browsed struct {
	Folder *folder
	File   *service.File

	Rows     *grid
	Sheet    *converted
	Markdown template.HTML
	Text     *text
	IsImage  bool
	// Unread is why there is no preview, or none as a table.
	Unread *failure
}

type folder struct {
	Items []repo.Object
	Head  *repo.Commit
	// HasTable means that its files may be the parts of a table.
	HasTable, HasChanges bool
	Readme               string // its path
}

func showFiles(v *visit) (_ any, err error) {
	v.Title = cmp.Or(v.Path, "Files")
	b := &browsed{}
	if isFolder(v.Path) && !v.IsTable() {
		return b, v.browseFolder(b)
	}
	if !isFolder(v.Path) {
		if b.File, err = v.repo.Open(v.ctx, v.Ref, v.Path); errors.Is(err, repo.ErrObjectNotFound) {
			if inside, _, _ := v.repo.List(v.ctx, v.Ref, repo.Page{Prefix: v.Path + "/", Limit: 1}, nil); len(inside) > 0 {
				return nil, redirect(v.Here("path", v.Path+"/"))
			}
		}
		if err != nil {
			return nil, err
		}
	}
	if v.IsTable() && v.Param("as") != "text" {
		if b.Rows, err = v.previewTable(); err == nil || b.File == nil {
			return b, err
		}
		b.Rows, b.Unread = nil, v.describe(err)
	}
	if extension(v.Path) == ".xlsx" && b.File.Size <= maxWorkbook {
		b.Sheet, err = v.convert(wire.IngestRequest{Source: v.Path})
		b.Unread = v.describe(err)
		return b, nil
	}
	if b.IsImage = v.KindOf(v.Path) == "image" && v.Param("as") != "text"; !b.IsImage {
		b.Unread = cmp.Or(b.Unread, v.describe(v.previewText(b, b.File)))
	}
	return b, nil
}

func (v *visit) browseFolder(b *browsed) error {
	p := v.listing(v.Path)
	p.Delimiter = "/"
	items, more, err := v.repo.List(v.ctx, v.Ref, p, nil)
	if err != nil {
		return err
	}
	if len(items) == 0 && v.Path != "" && p.After == "" {
		return fault.New(fault.NotFound, "%s has no folder %.1100s", v.Ref, v.Path)
	}
	paged(v, items, more, func(o repo.Object) string { return o.Path })
	f := &folder{Items: slices.DeleteFunc(items, func(o repo.Object) bool { return o.Path == v.Path })} // its own marker
	slices.SortStableFunc(f.Items, func(a, b repo.Object) int { return rank(isFolder(b.Path)) - rank(isFolder(a.Path)) })
	for _, o := range f.Items {
		name := nameOf(o.Path)
		f.HasTable = f.HasTable || v.Path != "" && isQueryable(v.Path) && (table.IsFile(name) || name == "_delta_log/" || isFolder(name) && strings.Contains(name, "="))
		if f.Readme == "" && slices.Contains([]string{"readme.md", "readme.txt", "readme"}, strings.ToLower(name)) &&
			v.session.Might(policy.ReadObject, policy.Object(v.Repo.Name, o.Path)) {
			f.Readme = o.Path
		}
	}
	b.Folder = f
	if v.might(policy.ReadCommit) {
		if f.Head, err = v.repo.Resolve(v.ctx, v.Ref); unlessDenied(err) != nil {
			return err
		}
	}
	if v.IsBranch() {
		changes, _, err := v.repo.Status(v.ctx, v.Ref, repo.Page{Limit: 1})
		if f.HasChanges = len(changes) > 0; err != nil {
			return err
		}
	}
	if f.Readme != "" {
		readme, err := v.repo.Open(v.ctx, v.Ref, f.Readme)
		if err == nil {
			err = v.previewText(b, readme)
		}
		b.Unread = v.describe(unlessDenied(err))
	}
	return nil
}

func rank(is bool) int {
	if is {
		return 1
	}
	return 0
}

func deleteFile(v *visit) (string, error) {
	return v.done(v.repo.Remove(v.ctx, v.Ref, v.Path, repo.Condition{}), v.To("changes"), "Deleted %s. That is not committed yet.", v.Path)
}
