package sign

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/s3/s3err"
)

// The keys, requests and signatures are the worked examples of Amazon's S3 API
// reference.
const (
	secret     = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"
	credential = "Authorization: AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request,"
	chunkedPut = "PUT /examplebucket/chunkObject.txt HTTP/1.1\nHost: s3.amazonaws.com\nx-amz-date: 20130524T000000Z\n" +
		"x-amz-storage-class: REDUCED_REDUNDANCY\nContent-Encoding: aws-chunked\nx-amz-decoded-content-length: 66560\n"
)

var (
	v4Day   = time.Date(2013, 5, 24, 0, 0, 0, 0, time.UTC)
	v2Day   = time.Date(2007, 3, 27, 19, 40, 0, 0, time.UTC)
	payload = strings.Repeat("a", 66560)
)

func chunks(signatures ...string) string {
	return "10000;chunk-signature=" + signatures[0] + "\r\n" + payload[:65536] + "\r\n400;chunk-signature=" + signatures[1] + "\r\n" + payload[65536:] +
		"\r\n0;chunk-signature=" + signatures[2] + "\r\n"
}

type example struct {
	head, body, bucket string
	at                 time.Time
}

var examples = map[string]example{
	"v4 header": {at: v4Day, head: "GET /test.txt HTTP/1.1\nHost: examplebucket.s3.amazonaws.com\nRange: bytes=0-9\nx-amz-date: 20130524T000000Z\nx-amz-content-sha256: " + emptyHash + "\n" +
		credential + "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date,Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"},
	"v4 query": {at: v4Day, head: "GET /test.txt?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=AKIAIOSFODNN7EXAMPLE%2F20130524%2Fus-east-1%2Fs3%2Faws4_request" +
		"&X-Amz-Date=20130524T000000Z&X-Amz-Expires=86400&X-Amz-SignedHeaders=host&X-Amz-Signature=aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404 HTTP/1.1\n" +
		"Host: examplebucket.s3.amazonaws.com"},
	"signed chunks": {
		at: v4Day,
		head: chunkedPut + "x-amz-content-sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD\n" + credential +
			"SignedHeaders=content-encoding;content-length;host;x-amz-content-sha256;x-amz-date;x-amz-decoded-content-length;x-amz-storage-class," +
			"Signature=4f232c4386841ef735655705268965c44a0e4690baa4adea153f7db9fa80a0a9",
		body: chunks("ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648", "0055627c9e194cb4542bae2aa5492e3c1575bbb81b612b7d234b86a503ef5497",
			"b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9") + "\r\n",
	},
	"signed trailer": {
		at: v4Day,
		head: chunkedPut + "x-amz-content-sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER\nx-amz-trailer: x-amz-checksum-crc32c\n" + credential +
			"SignedHeaders=content-encoding;host;x-amz-content-sha256;x-amz-date;x-amz-decoded-content-length;x-amz-storage-class;x-amz-trailer," +
			"Signature=106e2a8a18243abcf37539882f36619c00e2dfc72633413f02d3b74544bfeb8e",
		body: chunks("b474d8862b1487a5145d686f57f013e54db672cee1c953b3010fb58501ef5aa2", "1c1344b170168f8e65b41376b44b20fe354e373826ccbbe2c1d40a8cae51e5c7",
			"2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992") +
			"x-amz-checksum-crc32c:sOO8/Q==\r\nx-amz-trailer-signature:d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435\r\n\r\n",
	},
	"v2 header": {at: v2Day, bucket: "johnsmith", head: "GET /photos/puppy.jpg HTTP/1.1\nHost: johnsmith.s3.amazonaws.com\nDate: Tue, 27 Mar 2007 19:36:42 +0000\n" +
		"Authorization: AWS AKIAIOSFODNN7EXAMPLE:bWq2s1WEIj+Ydj0vQ697zp+IXMU="},
	"v2 query": {at: v2Day, bucket: "johnsmith", head: "GET /photos/puppy.jpg?AWSAccessKeyId=AKIAIOSFODNN7EXAMPLE&Signature=NpgCjnDzrM%2BWFzoENXmpNDUsSn8%3D&Expires=1175139620 HTTP/1.1\n" +
		"Host: johnsmith.s3.amazonaws.com"},
}

var errNotHTTP = errors.New("not HTTP")

// receive does with an example what the gateway does, and returns its payload.
func (e example) receive(secret string) (string, http.Header, error) {
	if e.body != "" {
		e.head += "\nContent-Length: " + strconv.Itoa(len(e.body))
	}
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(e.head + "\n\n" + e.body)))
	if err != nil {
		return "", nil, errNotHTTP
	}
	s, err := Parse(r, ParseQuery(r.URL.RawQuery), e.bucket, e.at)
	if err == nil {
		err = s.Verify(secret)
	}
	if err != nil {
		return "", nil, err
	}
	p, err := s.Payload()
	if err != nil {
		return "", nil, err
	}
	data, err := io.ReadAll(iotest.HalfReader(p))
	return string(data), p.Trailer, err
}

func code(err error) string {
	var e *s3err.Error
	if errors.As(err, &e) {
		return e.Name
	}
	return ""
}

func TestAmazonsExamples(t *testing.T) {
	for name, e := range examples {
		t.Run(name, func(t *testing.T) {
			data, trailer, err := e.receive(secret)
			check.OK(t, err)
			check.Equal(t, data == payload, e.body != "")
			check.Equal(t, trailer.Get("X-Amz-Checksum-Crc32c") == "sOO8/Q==", name == "signed trailer")
			_, _, err = e.receive("another secret")
			check.Equal(t, code(err), "SignatureDoesNotMatch")
			e.at = e.at.AddDate(0, 0, 8)
			_, _, err = e.receive(secret)
			check.Equal(t, code(err), map[bool]string{true: "AccessDenied", false: "RequestTimeTooSkewed"}[strings.HasSuffix(name, "query")])
		})
	}
}

func TestAPresignedURLCannotBeGivenASecondValue(t *testing.T) {
	for _, added := range []string{"&x-amz-a=1&X-Amz-A=2", "&x-amz-a=1&x-amz-a=2", "&x-amz-a=1%0Ax-amz-b:2", "&x-amz-a:1%0Ax-amz-b=2"} {
		e := examples["v2 query"]
		e.head = strings.Replace(e.head, " HTTP/1.1", added+" HTTP/1.1", 1)
		_, _, err := e.receive(secret)
		check.Equal(t, code(err), "InvalidArgument")
	}
	// Nor can a signed "a,b" be sent as two headers, to be read as "a".
	header := check.Value(effectiveHeader(http.Header{"X-Amz-Copy-Source": {"a", "b"}}, nil, true))(t)
	check.Equal(t, header.Get("X-Amz-Copy-Source"), "a,b")
}

func TestASignedBodyCannotBeAlteredOrCut(t *testing.T) {
	e := examples["signed trailer"]
	whole := e.body
	for _, change := range [][2]string{{"aaaa", "aaab"}, {"sOO8", "sOO9"}, {"d81f", "d81e"}, {"x-amz-trailer-signature", "x-other"}} {
		e.body = strings.Replace(whole, change[0], change[1], 1)
		_, _, err := e.receive(secret)
		check.Equal(t, code(err), "SignatureDoesNotMatch")
	}
	for n := 1; n < len(whole)-2; n++ {
		if n < 200 || n > len(whole)-1400 {
			e.body = whole[:n]
			if _, _, err := e.receive(secret); code(err) == "" {
				t.Fatalf("the first %d bytes gave %v", n, err)
			}
		}
	}
}

// No head may panic, fail with anything but an S3 error, or pass under a secret
// that it was not signed with.
func FuzzSignature(f *testing.F) {
	for _, e := range examples {
		f.Add(e.head, e.at.Equal(v2Day))
	}
	f.Fuzz(func(t *testing.T, head string, old bool) {
		e := example{head: head, at: map[bool]time.Time{true: v2Day, false: v4Day}[old]}
		if _, _, err := e.receive("another secret"); code(err) == "" && !errors.Is(err, errNotHTTP) {
			t.Fatalf("got %v", err)
		}
	})
}

// Whatever passes for a chunked body has the stated length, however it is read.
func FuzzChunkedBody(f *testing.F) {
	f.Add("3\r\nabc\r\n2\r\nde\r\n0\r\nx-amz-checksum-crc32:hYfYZQ==\r\n\r\n", int64(5), false)
	f.Add("0\r\n\r\n", int64(-1), false)
	f.Add("1;chunk-signature=00\r\na\r\n0;chunk-signature=00\r\n\r\n", int64(1), true)
	f.Fuzz(func(t *testing.T, body string, length int64, signed bool) {
		decode := func(wrap func(io.Reader) io.Reader) (string, string) {
			c := &chunkReader{in: bufio.NewReader(wrap(strings.NewReader(body))), payload: &Payload{Length: length, Trailer: http.Header{}}}
			if signed {
				c.chain, c.hash, c.signedTrailer = &chain{key: []byte("key")}, sha256.New(), true
			}
			data, err := io.ReadAll(wrap(c))
			if err != nil && code(err) == "" || err == nil && (signed || length >= 0 && int64(len(data)) != length) {
				t.Fatalf("got %d bytes and %v", len(data), err)
			}
			return string(data), code(err)
		}
		data, failure := decode(func(r io.Reader) io.Reader { return r })
		slowData, slowFailure := decode(iotest.OneByteReader)
		check.Equal(t, []string{slowData, slowFailure}, []string{data, failure})
	})
}
