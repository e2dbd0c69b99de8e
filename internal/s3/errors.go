package s3

import (
	"errors"
	"net/http"
	"strings"
	"unicode/utf8"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/s3/s3err"
	"varve.example/varve/internal/service"
)

// codes are for the errors that S3 has a code of its own for.
var codes = []struct {
	err  error
	code s3err.Code
}{
	{repo.ErrRepoNotFound, s3err.NoSuchBucket},
	{repo.ErrBranchNotFound, s3err.NoSuchBucket}, // only a write needs a branch; lakeFS answers so too
	{repo.ErrUploadNotFound, s3err.NoSuchUpload},
	{repo.ErrBadRef, s3err.NoSuchKey},
	{repo.ErrRepoExists, s3err.BucketAlreadyOwnedByYou},
	{repo.ErrProtected, s3err.ProtectedBranch},
	{service.ErrReadOnly, s3err.ReadOnlyRepository},
	{repo.ErrNotEmpty, s3err.BucketNotEmpty},
	{repo.ErrBadRepoName, s3err.InvalidBucketName},
	{repo.ErrPathTooLong, s3err.KeyTooLong},
	{repo.ErrBadPart, s3err.InvalidPart},
	{repo.ErrPartOrder, s3err.InvalidPartOrder},
	{repo.ErrPartTooSmall, s3err.EntityTooSmall},
	{httpio.ErrBodyCutShort, s3err.IncompleteBody},
	{httpio.ErrBodyTooSlow, s3err.RequestTimeout},
}

var kindCodes = map[fault.Kind]s3err.Code{
	fault.Internal:        s3err.InternalError,
	fault.Invalid:         s3err.InvalidArgument,
	fault.TooLarge:        s3err.EntityTooLarge,
	fault.Unauthenticated: s3err.InvalidAccessKeyID,
	fault.Denied:          s3err.AccessDenied,
	fault.Gone:            s3err.Gone,
	fault.Forbidden:       s3err.AccessDenied,
	fault.NotFound:        s3err.NoSuchKey,
	fault.Conflict:        s3err.ConditionalRequestConflict,
	fault.Precondition:    s3err.PreconditionFailed,
	fault.Unsupported:     s3err.NotImplemented,
	fault.Damaged:         s3err.InternalError,
	fault.Misconfigured:   s3err.StorageMisconfigured,
	fault.NoSpace:         s3err.InsufficientStorage,
	fault.Unavailable:     s3err.SlowDown,
}

// translate gives an error its S3 code, and logs it if the fault is the server's.
func (r *request) translate(err error) *s3err.Error {
	if e, ok := errors.AsType[*s3err.Error](err); ok {
		return e
	}
	for _, c := range codes {
		if errors.Is(err, c.err) {
			return c.code.New("%s", err)
		}
	}
	if httpio.IsWorthLogging(r.ctx, err) {
		r.log.ErrorContext(r.ctx, "an S3 request failed", "method", r.Method, "bucket", r.bucket, "key", r.key, "error", err)
	}
	return kindCodes[fault.KindOf(err)].New("%s", err)
}

func (r *request) fail(err error) {
	e := r.translate(err)
	if r.Method == http.MethodHead {
		r.w.WriteHeader(e.Status)
		return
	}
	doc := &document{root: "Error", buf: []byte(xmlHeader + "<Error>")} // the one reply without a namespace
	doc.text("Code", e.Name)
	doc.text("Message", printable(e.Message))
	if errors.Is(err, repo.ErrPrecondition) { // s3fs tells "exists already" by this
		condition := "If-Match"
		if r.Header.Get("If-None-Match") != "" {
			condition = "If-None-Match"
		}
		doc.text("Condition", condition)
	}
	doc.text("Resource", printable(r.URL.Path))
	doc.text("RequestId", r.w.Header().Get("X-Amz-Request-Id"))
	doc.send(r.w, e.Status)
}

// printable replaces what XML parsers refuse, so that an error is always read.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if c < ' ' || c == 0xfffe || c == 0xffff {
			return utf8.RuneError
		}
		return c
	}, text)
}

// noSuchRef reports whether err means that a key's first part names nothing.
func noSuchRef(err error) bool {
	return errors.Is(err, repo.ErrBadRef) || errors.Is(err, repo.ErrRefNotFound) || errors.Is(err, repo.ErrCommitNotFound)
}
