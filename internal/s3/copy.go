package s3

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"net/http"
	"net/url"
	"strings"

	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/s3/checksum"
	"varve.example/varve/internal/s3/s3err"
	"varve.example/varve/internal/s3/sign"
	"varve.example/varve/internal/service"
)

const copySourceHeader = "X-Amz-Copy-Source"

// copySource is the object that a copy reads.
type copySource struct {
	bucket, key string
	*service.File
}

// openSource finds the source of a copy, if it meets the request's conditions.
func (r *request) openSource() (s copySource, err error) {
	escaped, query, _ := strings.Cut(r.Header.Get(copySourceHeader), "?")
	path, err := url.PathUnescape(strings.TrimPrefix(escaped, "/"))
	if s.bucket, s.key, _ = strings.Cut(strings.TrimPrefix(path, "/"), "/"); err != nil || s.key == "" || query != "" && !strings.HasPrefix(query, "versionId=") {
		return s, s3err.InvalidArgument.New("x-amz-copy-source must be BUCKET/KEY, percent-encoded.")
	}
	if err := checkVersion(sign.ParseQuery(query).Get("versionId")); err != nil {
		return s, err
	}
	s.File, err = r.openKey(s.bucket, s.key)
	if errors.Is(err, repo.ErrObjectNotFound) && strings.Contains(escaped, "+") { // some clients encode it as a form
		path, _ = url.QueryUnescape(escaped)
		_, s.key, _ = strings.Cut(strings.TrimPrefix(path, "/"), "/")
		s.File, err = r.openKey(s.bucket, s.key)
	}
	if err != nil {
		return s, err
	}
	return s, r.checkSource(s.Entry)
}

func (r *request) checkSource(e *repo.Entry) error {
	if httpio.Conditions(r.Header, copySourceHeader+"-", e.ETag, e.Modified) != http.StatusOK {
		return errPrecondition
	}
	return nil
}

// objectCopy is a CopyObject request.
type objectCopy struct {
	*request
	source                       copySource
	given                        repo.Attributes
	replaceMetadata, replaceTags bool
	algorithm                    *checksum.Algorithm // of the copy, if it is to have a new one
	condition                    repo.Condition
}

func (r *request) replaces(directive string) (bool, error) {
	value := r.Header.Get(directive)
	if value != "" && value != "COPY" && value != "REPLACE" {
		return false, s3err.InvalidArgument.New("%s must be COPY or REPLACE.", strings.ToLower(directive))
	}
	return value == "REPLACE", nil
}

func copyObject(r *request) error {
	c := &objectCopy{request: r}
	var errs [6]error
	c.given, errs[0] = r.attributes()
	c.replaceMetadata, errs[1] = r.replaces("X-Amz-Metadata-Directive")
	c.replaceTags, errs[2] = r.replaces("X-Amz-Tagging-Directive")
	c.algorithm, errs[3] = algorithmNamed(r.Header.Get("X-Amz-Checksum-Algorithm"))
	c.condition, errs[4] = r.condition()
	c.source, errs[5] = r.openSource()
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	if c.source.bucket == r.bucket && c.source.key == r.key && !c.replaceMetadata && !c.replaceTags && c.algorithm == nil && r.Header.Get(classHeader) == "" {
		return s3err.InvalidRequest.New("This copy request is illegal because it is trying to copy an object to itself without changing anything about it.")
	}
	return r.write(func(w *service.Writer) error {
		run := c.across
		if c.source.bucket == r.bucket {
			run = c.within
		}
		e, err := run(w)
		if err != nil {
			return err
		}
		return r.reply("CopyObjectResult", func(d *document) {
			d.time("LastModified", e.Modified)
			d.etag(e.ETag)
			d.checksum(e)
		})
	})
}

// merge returns the attributes of the copy. Its storage class is always the request's.
func (c *objectCopy) merge(source repo.Attributes) repo.Attributes {
	a := c.given
	if !c.replaceMetadata {
		a.ContentType, a.Metadata, a.Headers = source.ContentType, source.Metadata, map[string]string{}
		maps.Copy(a.Headers, source.Headers)
		if delete(a.Headers, classHeader); c.given.Headers[classHeader] != "" {
			a.Headers[classHeader] = c.given.Headers[classHeader]
		}
	}
	if !c.replaceTags {
		a.Tags = source.Tags
	}
	return a
}

// within copies inside a repository, which moves no bytes. They are read only
// if the copy is to have another kind of checksum.
func (c *objectCopy) within(w *service.Writer) (*repo.Entry, error) {
	var sum *repo.Checksum
	if old := c.source.Checksum; c.algorithm != nil && (c.algorithm.Name != old.Algorithm || old.Composite) {
		h := c.algorithm.New()
		if err := c.source.Read(c.ctx, h, 0, c.source.Size); err != nil {
			return nil, err
		}
		sum = &repo.Checksum{Algorithm: c.algorithm.Name, Sum: h.Sum(nil)}
	}
	ref, path, _ := strings.Cut(c.source.key, "/")
	return w.Copy(c.ctx, repo.Source{Ref: ref, Path: path}, c.ref, c.path, func(e *repo.Entry) error {
		if sum != nil && e.Content != c.source.Content {
			return s3err.ConditionalRequestConflict.New("The source changed while its checksum was being calculated; try again.")
		}
		if e.Attributes = c.merge(e.Attributes); sum != nil {
			e.SetChecksum(*sum)
		}
		return c.checkSource(e)
	}, repo.Origin{}, c.condition)
}

// across copies the bytes, as another repository may have another store.
func (c *objectCopy) across(w *service.Writer) (*repo.Entry, error) {
	if c.source.Size > maxUpload {
		return nil, s3err.InvalidRequest.New("A copy from another bucket may have 5 GiB at most; use a multipart upload.")
	}
	bytes := c.source.Stream(c.ctx, 0, c.source.Size)
	defer bytes.Close()
	sums := digests{algorithm: cmp.Or(c.algorithm, checksum.Named(c.source.Checksum.Algorithm))}
	return w.Put(c.ctx, c.ref, c.path, sums.body(bytes), c.merge(c.source.Attributes), c.condition)
}

// copyPart is UploadPartCopy.
func copyPart(r *request, w *service.Writer, u *repo.Upload, number int) error {
	source, err := r.openSource()
	if err != nil {
		return err
	}
	asked := r.Header.Get(copySourceHeader + "-Range")
	span, result := httpio.ParseRange(asked, source.Size)
	switch {
	case result == httpio.Malformed || strings.Contains(asked, "=-") || strings.HasSuffix(asked, "-"):
		return s3err.InvalidArgument.New("x-amz-copy-source-range must have the form bytes=FIRST-LAST.")
	case result == httpio.Unsatisfiable || result == httpio.Partial && span != unclamped(asked):
		return s3err.InvalidArgument.New("The range specified is not valid for a source object of size %d.", source.Size)
	case span.Length > maxUpload:
		return s3err.InvalidRequest.New("A part may have 5 GiB at most.")
	}
	sums := digests{algorithm: checksum.Named(u.Algorithm)}
	p, err := w.CopyPart(r.ctx, u, number, source.File, span.Offset, span.Length, sums.body)
	if err != nil {
		return err
	}
	return r.reply("CopyPartResult", func(d *document) {
		d.time("LastModified", p.Modified)
		d.etag(p.ETag())
		d.partChecksum(p)
	})
}

// unclamped returns a range as it was asked for, whatever the object's size.
func unclamped(header string) httpio.Range {
	span, _ := httpio.ParseRange(header, math.MaxInt64)
	return span
}
