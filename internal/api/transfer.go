package api

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

func (a *api) transferRoutes() {
	reads(a, op{"GET", refPath + "/objects", "getObject", "Download an object; honours Range and If-*", 200}, a.getObject)
	reads(a, op{"HEAD", refPath + "/objects", "headObject", "Get an object's headers", 200}, a.getObject)
	writes(a, op{"POST", branchPath + "/objects", "uploadObject", "Upload an object: the raw body, or the form part named content", 201}, uploadObject)
	route(a, op{"POST", branchPath + "/changesets", "commitChangeSet", "Commit puts and deletes that were made against a base commit", 201}, commitChangeSet)
}

// Streamed gives a handler the request itself, whose body huma then leaves unread.
type Streamed struct {
	request *http.Request
}

// Resolve implements huma.Resolver.
func (s *Streamed) Resolve(ctx huma.Context) []error {
	s.request, _ = humago.Unwrap(ctx)
	return nil
}

type getInput struct {
	AtRef
	AtPath
}

func (a *api) getObject(ctx context.Context, r *service.Reader, in *getInput) (*huma.StreamResponse, error) {
	f, err := r.Open(ctx, in.Ref, in.Path)
	return &huma.StreamResponse{Body: func(hctx huma.Context) {
		req, w := humago.Unwrap(hctx)
		if err := a.send(w, req, f); err != nil {
			a.fail(w, req, err)
		}
	}}, err
}

func (a *api) send(w http.ResponseWriter, r *http.Request, f *service.File) error {
	switch httpio.Conditions(r.Header, "", f.ETag, f.Modified) {
	case http.StatusPreconditionFailed:
		return fault.New(fault.Precondition, "precondition failed: %s has the ETag %s", f.Path, f.ETag)
	case http.StatusNotModified:
		w.Header().Set("ETag", httpio.Quote(f.ETag))
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	status, header := http.StatusOK, httpio.ObjectHeader(f.ETag, f.ContentType, f.Modified)
	span, result := httpio.ParseRange(httpio.RangeHeader(r.Header, f.ETag, f.Modified), f.Size)
	switch result {
	case httpio.Unsatisfiable, httpio.Malformed:
		w.Header().Set("Content-Range", httpio.NoRange(f.Size))
		return &failure{Body{Message: "the range is malformed or lies outside the object"}, http.StatusRequestedRangeNotSatisfiable}
	case httpio.Partial:
		status = http.StatusPartialContent
		header.Set("Content-Range", span.ContentRange(f.Size))
	}
	return httpio.Send(w, r, a.log, status, header, span.Length, func(out io.Writer) error {
		return f.Read(r.Context(), out, span.Offset, span.Length)
	})
}

type uploadInput struct {
	OnBranch
	AtPath
	Forced
	IfNoneMatch string `header:"If-None-Match" doc:"* to write only if the path has no object."`
	IfMatch     string `header:"If-Match" doc:"Write only if the object there has this ETag."`
	ContentMD5  string `header:"Content-MD5" doc:"Write only if the bytes have this MD5, in base64."`
	Streamed
}

func uploadObject(ctx context.Context, w *service.Writer, in *uploadInput) (*reply[wire.ObjectStats], error) {
	if in.IfNoneMatch != "" && in.IfNoneMatch != "*" {
		return nil, fault.New(fault.Unsupported, "If-None-Match can only be * in an upload")
	}
	r := in.request
	attributes := repo.Attributes{ContentType: httpio.Text(r.Header.Get("Content-Type")), Metadata: uploadMetadata(r.Header)}
	body := verified(r.Body, in.ContentMD5)
	if form := formOf(r); form != nil {
		part, err := form.next()
		for err == nil && part.FormName() != "content" {
			part, err = form.next()
		}
		if errors.Is(err, io.EOF) {
			err = fault.New(fault.Invalid, "the form has no part named content")
		}
		if err != nil {
			return nil, err
		}
		body.Reader, attributes.ContentType = part, httpio.Text(part.Header.Get("Content-Type"))
	}
	e, err := w.Put(ctx, in.Branch, in.Path, body, attributes, repo.Condition{Absent: in.IfNoneMatch != "", ETag: httpio.WantedETag(in.IfMatch)})
	return replyStats(w.Info, in.Path, e, err)
}

func uploadMetadata(h http.Header) map[string]string {
	metadata := orEmpty(httpio.Metadata(h, wire.MetadataHeader))
	for key, value := range httpio.Metadata(h, "X-Lakefs-Internal-") {
		metadata["::lakefs::"+key] = value
	}
	return metadata
}

// verified returns a body that must have the MD5 of a Content-MD5 header, if
// there is one.
func verified(r io.Reader, contentMD5 string) repo.Body {
	return repo.Body{Reader: r, Verify: func(md5 []byte) (repo.Checksum, error) {
		if got := base64.StdEncoding.EncodeToString(md5); contentMD5 != "" && got != contentMD5 {
			return repo.Checksum{}, fault.New(fault.Invalid, "Content-MD5 is %.40s, but the bytes that arrived have %s", contentMD5, got)
		}
		return repo.Checksum{}, nil
	}}
}

// form streams a multipart/form-data body, and reports its faults as the client's.
type form struct{ parts *multipart.Reader }

// formOf returns nil if r's body is not a form.
func formOf(r *http.Request) *form {
	kind, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if kind != "multipart/form-data" {
		return nil
	}
	return &form{multipart.NewReader(r.Body, params["boundary"])}
}

func (f *form) next() (formPart, error) {
	part, err := f.parts.NextRawPart()
	return formPart{part}, formError(err)
}

type formPart struct{ *multipart.Part }

func (p formPart) Read(buf []byte) (int, error) {
	n, err := p.Part.Read(buf)
	return n, formError(err)
}

func formError(err error) error {
	if err == nil || err == io.EOF { //nolint:errorlint // a wrapped EOF is a form cut short
		return err
	}
	return fault.New(fault.Invalid, "the form is malformed or cut short: %s", err.Error())
}
