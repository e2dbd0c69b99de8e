package httpio

import (
	"cmp"
	"net/http"
	"strings"
	"time"
)

// Quote returns an ETag as headers and S3's XML have it.
func Quote(etag string) string { return `"` + etag + `"` }

// Unquote takes an ETag in any of the forms that clients send.
func Unquote(etag string) string {
	return strings.Trim(strings.TrimPrefix(strings.TrimSpace(etag), "W/"), `"`)
}

func matches(list, etag string) bool {
	for candidate := range strings.SplitSeq(list, ",") {
		if candidate = Unquote(candidate); candidate == "*" || candidate == etag {
			return true
		}
	}
	return false
}

// Conditions applies the If-* headers of a read, whose names start with prefix,
// as RFC 9110 orders them. It returns 200, 304 or 412.
func Conditions(h http.Header, prefix, etag string, modified time.Time) int {
	changedSince := func(name string) (changed, asked bool) {
		value := h.Get(prefix + name)
		if value == "" {
			return false, false
		}
		t, err := http.ParseTime(value)
		return modified.Truncate(time.Second).After(t), err == nil
	}
	if want := h.Get(prefix + "If-Match"); want != "" {
		if !matches(want, etag) {
			return http.StatusPreconditionFailed
		}
	} else if changed, asked := changedSince("If-Unmodified-Since"); asked && changed {
		return http.StatusPreconditionFailed
	}
	if have := h.Get(prefix + "If-None-Match"); have != "" {
		if matches(have, etag) {
			return http.StatusNotModified
		}
	} else if changed, asked := changedSince("If-Modified-Since"); asked && !changed {
		return http.StatusNotModified
	}
	return http.StatusOK
}

// RangeHeader returns a request's Range header, or nothing if its If-Range says
// that the client holds the start of another version.
func RangeHeader(h http.Header, etag string, modified time.Time) string {
	if have := h.Get("If-Range"); have != "" && Unquote(have) != etag && have != modified.UTC().Format(http.TimeFormat) {
		return ""
	}
	return h.Get("Range")
}

// WantedETag returns the ETag that a write's If-Match header asks for. It is
// empty only if the header is: a header of two quotes must still fail the write.
func WantedETag(ifMatch string) string { return cmp.Or(Unquote(ifMatch), ifMatch) }
