package s3

import (
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/s3/checksum"
	"varve.example/varve/internal/s3/s3err"
	"varve.example/varve/internal/service"
)

// emptyETag is the MD5 of nothing.
const emptyETag = "d41d8cd98f00b204e9800998ecf8427e"

// open finds the object at the request's key.
func (r *request) open() (*service.File, error) { return r.openKey(r.bucket, r.key) }

func (r *request) openKey(bucket, key string) (*service.File, error) {
	reader, err := r.session.Repo(r.ctx, bucket)
	if err != nil {
		return nil, err
	}
	ref, path, _ := strings.Cut(key, "/")
	if path == "" {
		return nil, s3err.NoSuchKey.New("The key %.300q names no object: it must be a ref, a slash and a path.", key)
	}
	return reader.Open(r.ctx, ref, path)
}

// isRefFolder reports whether the key is a ref and a slash. To clients that is
// the marker of a folder, which must exist even for an empty branch. The ref
// alone must not, or they would take it for a file.
func (r *request) isRefFolder() bool { return r.key == r.ref+"/" }

func getRefFolder(r *request) error {
	reader, err := r.reader()
	if err != nil {
		return err
	}
	modified, err := reader.RefTime(r.ctx, r.ref)
	if err != nil {
		return err
	}
	header := httpio.ObjectHeader(emptyETag, "application/x-directory", modified)
	if answered, err := r.answerConditions(emptyETag, modified, header); answered {
		return err
	}
	return httpio.Send(r.w, r.Request, r.log, http.StatusOK, header, 0, func(io.Writer) error { return nil })
}

var errPrecondition = s3err.PreconditionFailed.New("At least one of the pre-conditions you specified did not hold.")

// answerConditions answers a read whose If-* headers stop it, and reports whether
// they do. header is for the reply that the object has not been modified.
func (r *request) answerConditions(etag string, modified time.Time, header http.Header) (bool, error) {
	switch httpio.Conditions(r.Header, "", etag, modified) {
	case http.StatusPreconditionFailed:
		return true, errPrecondition
	case http.StatusNotModified:
		maps.Copy(r.w.Header(), header)
		r.w.WriteHeader(http.StatusNotModified)
		return true, nil
	}
	return false, nil
}

func getObject(r *request) error {
	if r.isRefFolder() {
		return getRefFolder(r)
	}
	f, err := r.open()
	if err != nil {
		return err
	}
	header := objectHeader(f.Entry)
	for name := range r.query {
		wanted, overrides := strings.CutPrefix(name, "response-")
		if key := http.CanonicalHeaderKey(wanted); overrides && wanted == strings.ToLower(wanted) && r.query.Get(name) != "" && (key == "Content-Type" || slices.Contains(keptHeaders, key)) {
			header.Set(key, r.query.Get(name))
		}
	}
	if answered, err := r.answerConditions(f.ETag, f.Modified, header); answered {
		return err
	}
	span, partial, err := r.span(f, header)
	if err != nil {
		return err
	}
	status := http.StatusOK
	if partial {
		status = http.StatusPartialContent
		header.Set("Content-Range", span.ContentRange(f.Size))
	} else if r.wantsChecksum() && !r.query.Has("partNumber") { // with part of the object, clients would fail on the whole one's
		setChecksum(header, f.Entry)
	}
	return httpio.Send(r.w, r.Request, r.log, status, header, span.Length, func(w io.Writer) error {
		return f.Read(r.ctx, w, span.Offset, span.Length)
	})
}

func (r *request) wantsChecksum() bool {
	return strings.EqualFold(r.Header.Get("X-Amz-Checksum-Mode"), "ENABLED")
}

// span returns the bytes that the request asks for, by range or by part number.
func (r *request) span(f *service.File, header http.Header) (_ httpio.Range, partial bool, _ error) {
	if r.query.Has("partNumber") {
		span, err := r.partSpan(f, header)
		return span, span.Length > 0, err
	}
	span, result := httpio.ParseRange(httpio.RangeHeader(r.Header, f.ETag, f.Modified), f.Size)
	if result == httpio.Unsatisfiable {
		r.w.Header().Set("Content-Range", httpio.NoRange(f.Size))
		return span, false, s3err.InvalidRange.New("The requested range is not satisfiable: the object has %d bytes.", f.Size)
	}
	return span, result == httpio.Partial, nil
}

func (r *request) partNumber() (int, error) {
	n, err := r.number("partNumber", 0)
	if err != nil || n < 1 || n > repo.MaxParts {
		return 0, s3err.InvalidArgument.New("Part number must be an integer between 1 and %d, inclusive.", repo.MaxParts)
	}
	return n, nil
}

// partSpan returns the bytes of a part, and adds what header says about parts.
// An object that came in one piece is its own first part.
func (r *request) partSpan(f *service.File, header http.Header) (span httpio.Range, _ error) {
	n, err := r.partNumber()
	if err != nil {
		return span, err
	}
	if r.Header.Get("Range") != "" {
		return span, s3err.InvalidRequest.New("Cannot specify both the Range header and the partNumber parameter.")
	}
	parts, err := f.Parts(r.ctx)
	if err != nil {
		return span, err
	}
	if n > max(len(parts), 1) {
		return span, s3err.InvalidPartNumber.New("The requested part number is not satisfiable: the object has %d.", max(len(parts), 1))
	}
	sum := f.Checksum.Sum
	if span.Length = f.Size; parts != nil {
		for _, p := range parts[:n-1] {
			span.Offset += p.Size
		}
		span.Length, sum = parts[n-1].Size, parts[n-1].Sum
		header.Set("X-Amz-Mp-Parts-Count", strconv.Itoa(len(parts)))
	}
	if r.wantsChecksum() && len(sum) > 0 {
		header.Set(checksum.HeaderPrefix+f.Checksum.Algorithm, encodeSum(sum))
		header.Set("X-Amz-Checksum-Type", checksumType(f.Checksum.Composite))
	}
	return span, nil
}
