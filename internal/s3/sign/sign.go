// Package sign checks the signatures of S3 requests, versions 4 and 2, in a
// header or presigned, and decodes the bodies that they cover.
package sign

import (
	"cmp"
	"crypto/subtle"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"varve.example/varve/internal/s3/s3err"
)

const (
	// maxSkew is how far a client's clock may be from the server's.
	maxSkew = 15 * time.Minute
	// maxLifetime is the longest that a presigned version 4 URL may last.
	maxLifetime = 7 * 24 * time.Hour
)

// Signature is what a request claims about its sender.
type Signature struct {
	KeyID string

	request *http.Request
	query   url.Values
	header  http.Header // as it is verified, and then used
	given   string
	// compute returns the signatures that a holder of the secret could have made.
	compute func(secret string) []string

	payload string // version 4's x-amz-content-sha256
	chain   chain  // set by Verify, for a body in signed chunks
}

// Present reports whether r claims to have a signature.
func Present(r *http.Request) bool {
	if strings.HasPrefix(r.Header.Get("Authorization"), "AWS") {
		return true
	}
	if !strings.Contains(r.URL.RawQuery, "Signature") {
		return false
	}
	return presigned(ParseQuery(r.URL.RawQuery))
}

func presigned(query url.Values) bool {
	return query.Has("X-Amz-Signature") || query.Has("AWSAccessKeyId")
}

// ParseQuery is url.ParseQuery for S3, where ";" is an ordinary character and a
// stray "%" stands for itself.
func ParseQuery(raw string) url.Values {
	query := url.Values{}
	for pair := range strings.SplitSeq(raw, "&") {
		if name, value, _ := strings.Cut(pair, "="); pair != "" {
			query.Add(unescape(name), unescape(value))
		}
	}
	return query
}

func unescape(s string) string {
	if decoded, err := url.QueryUnescape(s); err == nil {
		return decoded
	}
	return s
}

// Parse reads the signature of r, whose query is given, and checks its form and
// its time. hostBucket is the bucket that r's host names, if it names one.
//
// A presigned URL may carry x-amz-* headers as parameters. Verify copies those
// to r's header.
func Parse(r *http.Request, query url.Values, hostBucket string, now time.Time) (*Signature, error) {
	s := &Signature{request: r, query: query, payload: unsignedPayload}
	scheme, params, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	inQuery := presigned(query)
	var err error
	switch s.header, err = effectiveHeader(r.Header, query, inQuery); {
	case err != nil:
	case inQuery && strings.HasPrefix(scheme, "AWS"):
		err = s3err.InvalidArgument.New("Only one auth mechanism allowed: sign in the header or in the query, not both.")
	case query.Has("X-Amz-Signature"):
		err = s.parseV4Query(now)
	case inQuery:
		err = s.parseV2Query(hostBucket, now)
	case scheme == v4Algorithm:
		err = s.parseV4Header(params, now)
	case scheme == "AWS":
		err = s.parseV2Header(params, hostBucket, now)
	case scheme == "":
		err = s3err.AccessDenied.New("The request is not signed, and Varve allows no anonymous access.")
	default:
		err = s3err.InvalidArgument.New("Unsupported Authorization type %.40q: sign with AWS Signature Version 4 or 2.", scheme)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

var errMismatch = s3err.SignatureDoesNotMatch.New("The request signature we calculated does not match the signature you provided. Check your secret key and signing method.")

// Verify checks that the signature was made with secret.
func (s *Signature) Verify(secret string) error {
	for _, expected := range s.compute(secret) {
		if equal(expected, s.given) {
			s.request.Header = s.header
			return nil
		}
	}
	return errMismatch
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// effectiveHeader returns a request's header with one value for each x-amz-*
// name, and with the x-amz-* parameters of a presigned URL among them. A
// signature covers a joined list of values, so anything that could be read in
// two ways is joined likewise, or refused.
func effectiveHeader(sent http.Header, query url.Values, inQuery bool) (http.Header, error) {
	changes := http.Header{}
	for name, values := range sent {
		if len(values) > 1 && isAmz(name) {
			changes.Set(name, strings.Join(values, ","))
		}
	}
	lifted := map[string]bool{}
	for name, values := range query {
		if !isAmz(name) {
			continue
		}
		if !inQuery {
			return nil, s3err.InvalidArgument.New("%.80q can be a query parameter only in a presigned URL; send it as a header.", name)
		}
		name = http.CanonicalHeaderKey(name)
		if lifted[name] || len(values) > 1 || strings.ContainsAny(name, ": \r\n") || strings.ContainsAny(values[0], "\r\n") {
			return nil, s3err.InvalidArgument.New("The query parameter %.80q is given twice, or cannot be a header.", name)
		}
		changes[name], lifted[name] = values, true
	}
	if len(changes) == 0 {
		return sent, nil
	}
	header := maps.Clone(sent)
	maps.Copy(header, changes)
	return header, nil
}

func isAmz(name string) bool { return len(name) > 6 && strings.EqualFold(name[:6], "x-amz-") }

var errNoDate = s3err.AccessDenied.New("AWS authentication requires a valid Date or x-amz-date header.")

// requestTime returns the time at which a request signed in its header was
// made, if that is about now.
func requestTime(h http.Header, now time.Time) (time.Time, error) {
	text := cmp.Or(h.Get("X-Amz-Date"), h.Get("Date"))
	for _, layout := range []string{v4Time, http.TimeFormat, time.RFC1123Z, time.RFC1123, time.RFC850, time.ANSIC} {
		if t, err := time.Parse(layout, text); err == nil && t.Unix() >= 0 {
			if t.Sub(now).Abs() > maxSkew {
				return t, s3err.RequestTimeTooSkewed.New("The request's time, %s, is over 15 minutes from the server's, %s.", text, now.UTC().Format(v4Time))
			}
			return t.UTC(), nil
		}
	}
	return time.Time{}, errNoDate
}

var errExpired = s3err.AccessDenied.New("Request has expired.")

// rawPath returns the path as the client wrote it.
func rawPath(r *http.Request) string {
	if path, _, _ := strings.Cut(r.RequestURI, "?"); strings.HasPrefix(path, "/") {
		return path
	}
	return cmp.Or(r.URL.EscapedPath(), "/")
}
