package hub

import (
	"cmp"
	"errors"
	"io"
	"mime"
	"strings"
	"time"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
)

// served is a file with the type that the pages give it, whatever its writer has claimed.
type served struct {
	*service.File
	contentType string
}

func (s served) Facts() (etag, contentType string, modified time.Time, size int64) {
	return s.ETag, s.contentType, s.Modified, s.Size
}

func attachment(name string) string {
	return cmp.Or(mime.FormatMediaType("attachment", map[string]string{"filename": name}), "attachment")
}

// download sends a file to be saved, or an image to be shown. Both come with a policy that
// makes a sandbox of them, in case they are opened on their own.
func download(v *visit) (any, error) {
	f, err := v.repo.Open(v.ctx, v.Ref, v.Path)
	if err != nil {
		return nil, err
	}
	out := served{f, imageTypes[extension(v.Path)]}
	if out.contentType == "" || v.Param("show") == "" {
		out.contentType = repo.DefaultContentType
		v.w.Header().Set("Content-Disposition", attachment(nameOf(v.Path)))
	}
	v.w.Header().Set("Cache-Control", "private, no-cache")
	return nil, httpio.Serve(v.w, v.r, v.Log, out)
}

// upload stages the files of a form as they arrive. The field "folder" says where those after it go.
// The script sends one file at a time, with its exact name in the query.
func upload(v *visit) (string, error) {
	form, err := v.r.MultipartReader()
	if err != nil {
		return "", fault.New(fault.Invalid, "the upload cannot be read: %w", err)
	}
	const maxFolder = 4096 // more than any path may have
	var done int64
	for folder := v.Path; ; {
		part, err := form.NextPart()
		switch {
		case errors.Is(err, io.EOF) && done == 0:
			return "", fault.New(fault.Invalid, "choose a file to upload")
		case errors.Is(err, io.EOF) && v.isPart():
			return "", nil
		case errors.Is(err, io.EOF):
			return v.done(nil, v.To("changes"), "Uploaded %s.", count(done, "file"))
		case err != nil:
			return "", fault.New(fault.Invalid, "the upload broke off after %s: %w", count(done, "file"), err)
		case part.FormName() == "folder":
			typed, err := io.ReadAll(io.LimitReader(part, maxFolder))
			if err != nil {
				return "", fault.New(fault.Invalid, "the upload broke off: %w", err)
			}
			if folder = strings.TrimLeft(string(typed), "/"); !isFolder(folder) {
				folder += "/"
			}
		case part.FileName() != "":
			path := folder + cmp.Or(v.Param("name"), part.FileName())
			if _, err := v.repo.Put(v.ctx, v.Ref, path, repo.Body{Reader: part}, repo.Attributes{ContentType: part.Header.Get("Content-Type")}, repo.Condition{}); err != nil {
				return "", fault.About(err, "upload %.300s", path)
			}
			done++
		}
	}
}
