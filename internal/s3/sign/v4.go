package sign

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"varve.example/varve/internal/lru"
	"varve.example/varve/internal/s3/s3err"
)

const (
	v4Algorithm = "AWS4-HMAC-SHA256"
	v4Time      = "20060102T150405Z"
	emptyHash   = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
)

func (s *Signature) parseV4Header(params string, now time.Time) error {
	var credential, signedHeaders, signature string
	for field := range strings.SplitSeq(params, ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(field), "="); name {
		case "Credential":
			credential = value
		case "SignedHeaders":
			signedHeaders = value
		case "Signature":
			signature = value
		}
	}
	at, err := requestTime(s.request.Header, now)
	if err != nil {
		return err
	}
	if s.payload = s.request.Header.Get("X-Amz-Content-Sha256"); s.payload == "" {
		if s.request.ContentLength != 0 {
			return s3err.InvalidRequest.New("Missing required header for this request: x-amz-content-sha256.")
		}
		s.payload = emptyHash
	}
	return s.setV4(credential, signedHeaders, signature, at, s3err.AuthorizationHeaderMalformed)
}

func (s *Signature) parseV4Query(now time.Time) error {
	q, malformed := s.query, s3err.AuthorizationQueryParameters
	at, timeErr := time.Parse(v4Time, q.Get("X-Amz-Date"))
	seconds, secondsErr := strconv.ParseUint(q.Get("X-Amz-Expires"), 10, 32)
	lifetime := time.Duration(seconds) * time.Second
	switch {
	case q.Get("X-Amz-Algorithm") != v4Algorithm:
		return malformed.New("X-Amz-Algorithm must be %s.", v4Algorithm)
	case timeErr != nil:
		return malformed.New("X-Amz-Date must have the form yyyyMMddTHHmmssZ.")
	case secondsErr != nil || lifetime > maxLifetime:
		return malformed.New("X-Amz-Expires must be from 0 to 604800 seconds.")
	case at.Sub(now) > maxSkew:
		return s3err.AccessDenied.New("Request is not valid yet.")
	case now.After(at.Add(lifetime)):
		return errExpired
	}
	s.payload = cmp.Or(q.Get("X-Amz-Content-Sha256"), unsignedPayload)
	if signed := strings.Split(q.Get("X-Amz-SignedHeaders"), ";"); slices.Contains(signed, "x-amz-content-sha256") {
		s.payload = s.request.Header.Get("X-Amz-Content-Sha256")
	}
	return s.setV4(q.Get("X-Amz-Credential"), q.Get("X-Amz-SignedHeaders"), q.Get("X-Amz-Signature"), at, malformed)
}

func (s *Signature) setV4(credential, signedHeaders, signature string, at time.Time, malformed s3err.Code) error {
	// The region is whatever the client says: Varve has none.
	parts, signed := strings.Split(credential, "/"), strings.Split(signedHeaders, ";")
	timestamp := at.Format(v4Time)
	switch {
	case len(parts) != 5 || parts[3] != "s3" || parts[4] != "aws4_request":
		return malformed.New("The credential must have the form KEY/yyyyMMdd/REGION/s3/aws4_request.")
	case parts[1] != timestamp[:8]:
		return malformed.New("The credential's date is not that of the request.")
	case signature == "" || !slices.Contains(signed, "host"):
		return malformed.New("The signature must be given, and its signed headers must include host.")
	}
	// Or the holder of a presigned URL could turn a write into a copy of anything.
	for name := range s.request.Header {
		if isAmz(name) && name != "X-Amz-Content-Sha256" && !slices.Contains(signed, strings.ToLower(name)) {
			return s3err.AccessDenied.New("There were headers present in the request which were not signed: %.80s.", name)
		}
	}
	s.KeyID, s.given = parts[0], signature
	s.compute = func(secret string) (candidates []string) {
		scope := credential[len(parts[0])+1:]
		s.chain = chain{key: signingKey(secret, scope), context: timestamp + "\n" + scope, previous: signature}
		// Some clients sign the path as they send it, with other characters escaped;
		// and some take a tab in a header for a space, while others do not.
		paths := slices.Compact([]string{Escape(cmp.Or(s.request.URL.Path, "/"), true), rawPath(s.request)})
		query, spellings := s.canonicalQuery(), []string{canonicalHeaders(s.request, signed, " ")}
		if strings.Contains(spellings[0], "\t") {
			spellings = append(spellings, canonicalHeaders(s.request, signed, " \t"))
		}
		for _, path := range paths {
			for _, headers := range spellings {
				request := sha256.Sum256([]byte(strings.Join([]string{s.request.Method, path, query, headers, signedHeaders, s.payload}, "\n")))
				candidates = append(candidates, s.chain.sign(v4Algorithm, hex.EncodeToString(request[:])))
			}
		}
		return candidates
	}
	return nil
}

// signingKeys has them by secret and scope, as a client uses one for a day.
var signingKeys = lru.New[[2]string, []byte](1 << 20)

func signingKey(secret, scope string) []byte {
	key, known := signingKeys.Get([2]string{secret, scope})
	if !known {
		key = []byte("AWS4" + secret)
		for part := range strings.SplitSeq(scope, "/") {
			key = mac(key, part)
		}
		signingKeys.Add([2]string{secret, strings.Clone(scope)}, key, 256+len(scope))
	}
	return key
}

func mac(key []byte, text string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

// chain signs a request, and then each chunk of its body in turn.
type chain struct {
	key      []byte
	context  string // the time and the scope
	previous string
}

func (c *chain) sign(kind, subject string) string {
	return hex.EncodeToString(mac(c.key, kind+"\n"+c.context+"\n"+subject))
}

// next checks the signature that follows the previous one.
func (c *chain) next(kind, hashes, given string) error {
	if c.previous = c.sign(kind, c.previous+"\n"+hashes); !equal(c.previous, given) {
		return errMismatch
	}
	return nil
}

// Escape percent-encodes all but RFC 3986's unreserved characters and, if asked,
// slashes.
func Escape(s string, keepSlash bool) string {
	const digits = "0123456789ABCDEF"
	out := make([]byte, 0, len(s)+16)
	for _, c := range []byte(s) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_' || c == '.' || c == '~' || c == '/' && keepSlash {
			out = append(out, c)
		} else {
			out = append(out, '%', digits[c>>4], digits[c&15])
		}
	}
	return string(out)
}

func (s *Signature) canonicalQuery() string {
	var pairs [][2]string
	for name, values := range s.query {
		for _, value := range values {
			if name != "X-Amz-Signature" {
				pairs = append(pairs, [2]string{Escape(name, false), Escape(value, false)})
			}
		}
	}
	slices.SortFunc(pairs, func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
	joined := make([]string, len(pairs))
	for i, p := range pairs {
		joined[i] = p[0] + "=" + p[1]
	}
	return strings.Join(joined, "&")
}

func canonicalHeaders(r *http.Request, names []string, blanks string) string {
	var out strings.Builder
	out.Grow(256)
	for _, name := range names {
		values := r.Header.Values(name)
		switch name { // net/http moves these out of the header
		case "host":
			values = []string{r.Host}
		case "transfer-encoding":
			values = r.TransferEncoding
		}
		out.WriteString(name + ":")
		for i, value := range values {
			if i > 0 {
				out.WriteByte(',')
			}
			if strings.ContainsAny(value, blanks) {
				value = strings.Join(strings.FieldsFunc(value, func(c rune) bool { return strings.ContainsRune(blanks, c) }), " ")
			}
			out.WriteString(value)
		}
		out.WriteByte('\n')
	}
	return out.String()
}
