package s3_test

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	neturl "net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/s3/sign"
)

const (
	digits     = "0123456789"
	digitsETag = `"781e5e245d69b566979b86e28d23f2c7"`
	digitsCRC  = "poTHxg==" // CRC32
	object     = " /lake/main/digits"
)

func TestOddKeysAreDistinctAndWorkEverywhere(t *testing.T) {
	c := start(t)
	paths := []string{"../up", "./a", "/lead", "a b", "a#b", "a%20b", "a%b", "a&<b>'\"", "a+b", "a//b", "a/b", "a;b", "a?b", "e\u0301", "tab\t\x01\r\n", "\u00e9"}
	var keys, encoded []string
	deletion := "<Delete>"
	for _, path := range paths {
		key := sign.Escape("main/"+path, true)
		keys, encoded = append(keys, "main/"+path), append(encoded, key)
		c.do("PUT /lake/"+key, path).is(200)
	}
	c.commit()
	c.do("GET /lake?list-type=2&prefix=main/", "").has("Key", keys...)
	c.do("GET /lake?prefix=main/&encoding-type=url", "").has("Key", encoded...).has("EncodingType", "url")
	for i, key := range encoded {
		c.holds(key, paths[i])
		c.do("GET /lake?list-type=2&max-keys=1&prefix="+key, "").has("Key", keys[i])
		c.do("PUT /lake/"+key+"2", "", "X-Amz-Copy-Source", "lake/"+key).is(200)
		c.holds(key+"2", paths[i])
		id := c.upload(key + "2")
		c.do("GET /lake?uploads", "").has("Key", keys[i]+"2")
		c.complete(key+"2", id, c.part(key+"2", id, 1, "x")).is(200)
		if c.do("DELETE /lake/"+key+"2", "").is(204); strings.Contains(key, "%01") {
			c.do("DELETE /lake/"+key, "").is(204) // XML cannot carry it
		} else {
			deletion += "<Object><Key>" + html.EscapeString(keys[i]) + "</Key></Object>"
		}
	}
	c.do("POST /lake?delete", deletion+"</Delete>").is(200).has("Code")
	c.do("GET /lake?list-type=2", "").has("KeyCount", "0")

	c.do("PUT /lake/main/"+strings.Repeat("k", 1024), "").is(200)
	c.do("PUT /lake/main/"+strings.Repeat("k", 1025), "").fails(400, "KeyTooLongError")
	c.do("PUT /lake/main/%FF", "").fails(400, "InvalidURI")
}

func TestFolderMarkersAndTheRefLevel(t *testing.T) {
	c := start(t)
	c.do("HEAD /lake/main", "").is(404)
	c.do("HEAD /lake/main/", "").is(200).with("Content-Length", "0", "Content-Type", "application/x-directory")
	c.do("HEAD /lake/nothing/", "").is(404)
	c.do("PUT /lake/main/", "").is(200)
	c.do("PUT /lake/main/", "data").fails(400, "InvalidArgument")
	c.do("PUT /lake/file.txt", "data").fails(400, "InvalidArgument")
	c.do("PUT /lake/nothing/a", "").fails(404, "NoSuchBucket")
	c.do("PUT /lake/main/dir/", "").is(200)
	c.put("main/dir/a")
	c.commit()
	c.do("DELETE /lake/main/", "").is(204)
	c.do("DELETE /lake/nothing/a", "").is(204)
	c.do("GET /lake?prefix=main@/", "").has("Key", "main@/dir/", "main@/dir/a")

	c.rest("/tags", `{"id": "v1", "ref": "main"}`)
	c.do("PUT /lake/v1/dir/a", "x").fails(403, "AccessDenied")
	c.do("DELETE /lake/v1/dir/a", "").fails(403, "AccessDenied")
	c.holds("v1/dir/a", "main/dir/a")
	for _, key := range []string{"main~1/dir/a", "main~9/dir/a", "main@@/dir/a", "nothing/a", "main/dir"} {
		c.do("GET /lake/"+sign.Escape(key, true), "").fails(404, "NoSuchKey")
	}
	c.do("GET /missing/main/a", "").fails(404, "NoSuchBucket")
}

func TestRanges(t *testing.T) {
	c := start(t)
	c.do("PUT"+object, digits, "X-Amz-Checksum-Crc32", digitsCRC).is(200).with("ETag", digitsETag)
	for header, want := range map[string]string{
		"bytes=0-0": "206 bytes 0-0/10 0", "bytes=5-99": "206 bytes 5-9/10 56789", "bytes=7-": "206 bytes 7-9/10 789",
		"bytes=-3": "206 bytes 7-9/10 789", "bytes=-99": "206 bytes 0-9/10 " + digits, "bytes=0-99999999999999999999": "206 bytes 0-9/10 " + digits,
		"bytes=5-2": "200  " + digits, "bytes=0-1,3-4": "200  " + digits, "bytes=-": "200  " + digits, "lines=1-2": "200  " + digits,
	} {
		r := c.do("GET"+object, "", "Range", header, "X-Amz-Checksum-Mode", "ENABLED")
		check.Equal(t, fmt.Sprint(r.status, " ", r.header.Get("Content-Range"), " ", r.body), want)
		check.Equal(t, r.header.Get("X-Amz-Checksum-Crc32") == digitsCRC, r.status == 200)
	}
	for _, header := range []string{"bytes=10-", "bytes=-0"} {
		c.do("GET"+object, "", "Range", header).fails(416, "InvalidRange").with("Content-Range", "bytes */10")
	}
	c.do("GET"+object, "", "Range", "bytes=5-", "If-Range", `"older"`).is(200)
	c.do("PUT /lake/main/empty", "").is(200)
	c.do("GET /lake/main/empty", "", "Range", "bytes=0-").fails(416, "InvalidRange")
}

func TestConditions(t *testing.T) {
	c := start(t)
	c.do("PUT"+object, digits).is(200)
	now := c.do("HEAD"+object, "").header.Get("Last-Modified")
	const past = "Sat, 29 Oct 1994 19:43:31 GMT"
	for _, x := range []struct {
		status  int
		headers []string
	}{
		{200, []string{"If-Match", `"other", ` + digitsETag}}, {200, []string{"If-Match", strings.Trim(digitsETag, `"`)}}, {412, []string{"If-Match", `"other"`}},
		{304, []string{"If-None-Match", digitsETag}}, {304, []string{"If-None-Match", "*"}}, {200, []string{"If-None-Match", `"other"`}},
		{304, []string{"If-Modified-Since", now}}, {200, []string{"If-Modified-Since", past}}, {200, []string{"If-Modified-Since", "soon"}},
		{200, []string{"If-Unmodified-Since", now}}, {412, []string{"If-Unmodified-Since", past}},
		{200, []string{"If-Match", digitsETag, "If-Unmodified-Since", past}}, {304, []string{"If-None-Match", digitsETag, "If-Modified-Since", past}},
	} {
		c.do("GET"+object, "", x.headers...).is(x.status)
		c.do("HEAD"+object, "", x.headers...).is(x.status)
		c.do("GET"+object+"?attributes", "", append(x.headers, "X-Amz-Object-Attributes", "ETag")...).is(x.status)
		for i := 0; i < len(x.headers); i += 2 {
			x.headers[i] = "X-Amz-Copy-Source-" + x.headers[i]
		}
		c.do("PUT /lake/main/copy", "", append(x.headers, "X-Amz-Copy-Source", object[1:])...).is(map[bool]int{true: 200, false: 412}[x.status == 200])
	}
	for _, headers := range [][]string{{"If-None-Match", "*"}, {"If-Match", `"other"`}, {"If-Match", `""`}} {
		c.do("PUT"+object, strings.Repeat("refused", 200_000), headers...).fails(412, "PreconditionFailed").has("Condition", headers[0])
		c.do("PUT"+object, "", append(headers, "X-Amz-Copy-Source", "lake/main/copy")...).fails(412, "PreconditionFailed")
	}
	c.do("PUT"+object, "x", "If-None-Match", digitsETag).fails(501, "NotImplemented")
	c.do("PUT /lake/main/absent", "x", "If-Match", "*").fails(404, "NoSuchKey")
	c.do("DELETE"+object, "", "If-Match", `"other"`).fails(412, "PreconditionFailed")
	c.holds("main/digits", digits)
	c.do("PUT"+object, "next", "If-Match", digitsETag).is(200)
}

func TestTwentyCreatorsHaveOneWinner(t *testing.T) {
	c := start(t)
	var statuses [20]int
	var ready, done sync.WaitGroup
	ready.Add(len(statuses))
	for i := range statuses {
		create := func() response { return c.do("PUT /lake/main/lock", fmt.Sprint(i), "If-None-Match", "*") }
		if i%2 == 0 {
			id := c.upload("main/lock")
			part := c.part("main/lock", id, 1, fmt.Sprint(i))
			create = func() response { return c.complete("main/lock", id, part, "If-None-Match", "*") }
		}
		done.Go(func() {
			ready.Done()
			ready.Wait()
			statuses[i] = create().status
		})
	}
	done.Wait()
	winner := c.do("GET /lake/main/lock", "").body
	for i, status := range statuses {
		check.Equal(t, status, map[bool]int{true: 200, false: 412}[fmt.Sprint(i) == winner])
	}
}

func TestHeadersMetadataAndTags(t *testing.T) {
	c := start(t)
	kept := []string{
		"Content-Type", "text/csv", "Cache-Control", "max-age=60", "Content-Encoding", "gzip", "Content-Disposition", `attachment; filename="a b.csv"`,
		"Content-Language", "de", "Expires", "Sat, 29 Oct 2094 19:43:31 GMT", "X-Amz-Meta-Empty", "", "X-Amz-Meta-Two", "a  b\tc=?", "X-Amz-Storage-Class", "STANDARD_IA",
	}
	c.do("PUT"+object, digits, append(kept, "X-Amz-Tagging", "team=data%20eng&bare")...).is(200)
	c.commit()
	c.do("GET"+object, "").with(kept...).with("X-Amz-Tagging-Count", "2")
	c.do("GET"+object+"?response-content-type=a/b&response-expires=0", "").with("Content-Type", "a/b", "Expires", "0")
	c.do("GET"+object+"?tagging", "").has("Key", "bare", "team").has("Value", "", "data eng")

	c.do("PUT /other", "").is(200)
	for _, to := range []string{" /lake/main/copy", " /other/main/copy"} {
		from := []string{"X-Amz-Copy-Source", "/lake/main%40/digits?versionId=null", "Content-Type", "new/type", "X-Amz-Tagging", "new=tag"}
		c.do("PUT"+to, "", from...).is(200).has("ETag", digitsETag)
		c.do("GET"+to, "").with(kept[:len(kept)-2]...).with("X-Amz-Tagging-Count", "2", "X-Amz-Storage-Class", "")
		c.do("PUT"+to, "", append(from, "X-Amz-Metadata-Directive", "REPLACE", "X-Amz-Tagging-Directive", "REPLACE", "X-Amz-Checksum-Algorithm", "CRC32")...).has("ChecksumCRC32", digitsCRC)
		c.do("GET"+to, "").with("Content-Type", "new/type", "Cache-Control", "", "X-Amz-Meta-Two", "", "X-Amz-Tagging-Count", "1")
	}
	c.do("PUT"+object, "", "X-Amz-Copy-Source", object[1:]).fails(400, "InvalidRequest")
	c.do("PUT"+object, "", "X-Amz-Copy-Source", "lake/main/absent").fails(404, "NoSuchKey")
	c.do("PUT"+object, "", "X-Amz-Copy-Source", "").fails(400, "InvalidArgument")

	tagging := func(tags string) string { return "<Tagging><TagSet>" + tags + "</TagSet></Tagging>" }
	c.do("PUT"+object+"?tagging", tagging("<Tag><Key>k</Key><Value>é</Value></Tag>")).is(200)
	c.do("PUT"+object+"?tagging", tagging(strings.Repeat("<Tag><Key>k</Key><Value/></Tag>", 2))).fails(400, "InvalidTag")
	c.do("PUT"+object, "", "X-Amz-Tagging", "a&b&c&d&e&f&g&h&i&j&k").fails(400, "InvalidTag")
	c.do("GET"+object+"?tagging", "").has("Value", "é")
	c.do("DELETE"+object+"?tagging", "").is(204)
	c.do("GET"+object, "").with("X-Amz-Tagging-Count", "", "ETag", digitsETag)
	c.do("PUT"+object, "", "X-Amz-Meta-K", strings.Repeat("v", 2048)).fails(400, "MetadataTooLarge")
}

func TestMetadataIsTheSameThroughS3AndREST(t *testing.T) {
	c := start(t)
	const word = "=?UTF-8?B?WsO8cmljaA==?="
	c.do("PUT /lake/main/word", "", "X-Amz-Meta-City", word).is(200)
	c.do("PUT /lake/main/raw", "", "X-Amz-Meta-CITY", "Zürich").is(200)
	c.rest("/branches/main/objects?path=rest", "", "X-Lakefs-Meta-City", "Zürich", "X-Lakefs-Internal-Own", "x")
	for _, path := range []string{"word", "raw", "rest"} {
		c.do("HEAD /lake/main/"+path, "").with("X-Amz-Meta-City", word)
		check.Equal(t, strings.Contains(c.rest("/branches/main/objects/copy?dest_path=x", `{"src_path": "`+path+`"}`).body, `"city":"Zürich"`), true)
	}
	c.do("HEAD /lake/main/rest", "").with("X-Amz-Missing-Meta", "1")
}

func TestWhatIsUnsupportedIsNeverTakenForAWrite(t *testing.T) {
	c := start(t)
	c.do("PUT"+object, digits).is(200)
	for _, query := range []string{"acl", "retention", "legal-hold", "renameObject", "restore", "made-up", "made-up=1", "partNumber=1", "uploads", "attributes", "tagging&acl"} {
		c.do("PUT"+object+"?"+query, "<x/>").fails(501, "NotImplemented")
		c.do("DELETE"+object+"?"+query, "").fails(501, "NotImplemented")
		c.do("DELETE /lake?"+query, "").fails(501, "NotImplemented")
	}
	for _, header := range []string{"X-Amz-Write-Offset-Bytes", "X-Amz-Server-Side-Encryption", "X-Amz-Object-Lock-Mode", "X-Amz-Grant-Read"} {
		c.do("PUT"+object, "x", header, "10").fails(501, "NotImplemented")
	}
	for _, header := range [][]string{{"If-Unmodified-Since", "Sat, 29 Oct 1994 19:43:31 GMT"}, {"Content-Range", "bytes 2-2/10"}, {"If-None-Match", digitsETag}} {
		c.do("PUT"+object, "x", header...).fails(501, "NotImplemented")
		c.do("DELETE"+object, "", header...).fails(501, "NotImplemented")
	}
	c.do("DELETE"+object, "", "If-None-Match", "*").fails(501, "NotImplemented")
	c.do("PUT"+object+"?x-amz-copy-source=lake/main/a", "").fails(400, "InvalidArgument")
	c.do("PUT"+object+"?tagging", "<Tagging/>").fails(400, "MalformedXML")
	c.do("PUT"+object, "x", "X-Amz-Acl", "public-read").fails(400, "AccessControlListNotSupported")
	c.do("PUT"+object, "x", "X-Amz-Storage-Class", "GLACIER").fails(400, "InvalidStorageClass")
	c.do("PUT"+object+"?tagging", "not XML").fails(400, "MalformedXML")
	c.do("PUT"+object+"?uploadId=&partNumber=1", "x").fails(404, "NoSuchUpload")
	c.do("DELETE"+object+"?uploadId=", "").fails(404, "NoSuchUpload")
	c.do("DELETE"+object+"?versionId=3", "").fails(400, "InvalidArgument")
	c.do("POST"+object, "x").fails(405, "MethodNotAllowed")
	c.do("GET"+object+"?torrent", "").fails(501, "NotImplemented")
	check.Equal(t, c.do("GET"+object+"?x-id=GetObject&cache=1&1700000000", "").body, digits)
}

// raw sends a signed request's head and then body, as they are, and ends there.
func (c client) raw(req *http.Request, framing, body string) response {
	c.Helper()
	conn := check.Value(net.Dial("tcp", req.Host))(c)
	defer conn.Close() //nolint:errcheck // the reply has been read by then
	var head strings.Builder
	check.OK(c, req.Header.Write(&head))
	check.Value(fmt.Fprintf(conn, "PUT %s HTTP/1.1\r\nHost: %s\r\n%s%s\r\n%s", req.URL.Path, req.Host, &head, framing, body))(c)
	check.OK(c, conn.(*net.TCPConn).CloseWrite())
	resp, err := http.ReadResponse(bufio.NewReader(conn), req)
	check.OK(c, err)
	defer resp.Body.Close()
	return response{c.T, framing, resp.StatusCode, resp.Header, string(check.Value(io.ReadAll(resp.Body))(c))}
}

func TestABadBodyOrSignatureStoresNothing(t *testing.T) {
	c := start(t)
	c.do("PUT"+object, digits).is(200)
	now, put := time.Now(), func() *http.Request { return c.request("PUT"+object, "x") }
	c.send(put()).fails(403, "AccessDenied")
	c.send(c.sign(put(), aws.Credentials{AccessKeyID: "nobody", SecretAccessKey: "s"}, now)).fails(403, "InvalidAccessKeyId")
	c.send(c.sign(put(), aws.Credentials{AccessKeyID: keys.AccessKeyID, SecretAccessKey: "s"}, now)).fails(403, "SignatureDoesNotMatch")
	c.send(c.sign(put(), keys, now.Add(-16*time.Minute))).fails(403, "RequestTimeTooSkewed")
	added := c.sign(put(), keys, now)
	added.Header.Set("X-Amz-Copy-Source", "lake/main/secret")
	c.send(added).fails(403, "AccessDenied")

	for _, body := range []string{"x", string(check.Noise(1, 5<<20))} {
		c.do("PUT"+object, body, "X-Amz-Content-Sha256", strings.Repeat("0", 64)).fails(400, "XAmzContentSHA256Mismatch")
		c.do("PUT"+object, body, "Content-MD5", "AAAAAAAAAAAAAAAAAAAAAA==").fails(400, "BadDigest")
		c.do("PUT"+object, body, "X-Amz-Checksum-Crc32", digitsCRC).fails(400, "BadDigest")
		c.do("PUT"+object, body, "Content-MD5", "short").fails(400, "InvalidDigest")
		c.do("PUT"+object, body, "X-Amz-Checksum-Sha256", digitsCRC).fails(400, "InvalidRequest")
		c.do("PUT"+object, body, "X-Amz-Checksum-Xxhash3", digitsCRC).fails(400, "InvalidRequest")
		unsigned := c.sign(c.request("PUT"+object, "", "X-Amz-Content-Sha256", "UNSIGNED-PAYLOAD"), keys, now)
		c.raw(unsigned, fmt.Sprintf("Content-Length: %d\r\n", len(body)+1), body).fails(400, "IncompleteBody")
		c.raw(unsigned, "Transfer-Encoding: chunked\r\n", fmt.Sprintf("%x\r\n%s\r\n", len(body), body)).fails(400, "IncompleteBody")
		c.raw(unsigned, "", "").fails(411, "MissingContentLength")
		c.raw(unsigned, "Content-Length: 5368709121\r\n", "").fails(400, "EntityTooLarge")
	}
	c.holds("main/digits", digits)
	packs := check.Value(filepath.Glob(c.Data + "/store/stores/*/packs/*/*"))(t)
	check.Equal(t, len(packs) <= 1, true) // that of the first object, once shipped
}

func TestAChunkedUploadStoresOnlyItsPayload(t *testing.T) {
	c := start(t)
	upload := func(body string) response {
		return c.do("PUT"+object, body, "X-Amz-Content-Sha256", "STREAMING-UNSIGNED-PAYLOAD-TRAILER", "Content-Encoding", "aws-chunked, gzip",
			"X-Amz-Trailer", "x-amz-checksum-crc32", "X-Amz-Decoded-Content-Length", "10")
	}
	const chunks = "4\r\n0123\r\n6\r\n456789\r\n0\r\n"
	upload(chunks+"x-amz-checksum-crc32:AAAAAA==\r\n\r\n").fails(400, "BadDigest")
	upload(chunks+"\r\n").fails(400, "MalformedTrailerError")
	upload("4\r\n0123\r\n0\r\nx-amz-checksum-crc32:"+digitsCRC+"\r\n\r\n").fails(400, "IncompleteBody")
	c.do("PUT"+object, chunks, "Content-Encoding", "aws-chunked", "X-Amz-Decoded-Content-Length", "10").fails(400, "InvalidRequest")
	c.do("PUT"+object, chunks+"x-amz-checksum-crc32:AAAAAA==\r\n\r\n", "X-Amz-Content-Sha256", "STREAMING-UNSIGNED-PAYLOAD-TRAILER").fails(400, "MalformedTrailerError")
	c.do("HEAD"+object, "").is(404)
	upload(chunks+"x-amz-checksum-crc32:"+digitsCRC+"\n\r\n\r\n").is(200).with("X-Amz-Checksum-Crc32", digitsCRC, "ETag", digitsETag)
	c.do("HEAD"+object, "", "X-Amz-Checksum-Mode", "ENABLED").with("Content-Encoding", "gzip", "Content-Length", "10", "X-Amz-Checksum-Crc32", digitsCRC)
}

func TestPresignedURLsAndVirtualHosts(t *testing.T) {
	c := start(t)
	presigned := func(line, body string, at time.Time) *http.Request {
		req := c.request(line, "")
		req.Header, req.Host = http.Header{}, "lake.localhost"
		url, _, err := signer().PresignHTTP(t.Context(), keys, req, "UNSIGNED-PAYLOAD", "s3", "any-region", at)
		check.OK(t, err)
		req = c.request(req.Method+" "+check.Value(neturl.Parse(url))(t).RequestURI(), body)
		req.Header, req.Host = http.Header{}, "lake.localhost"
		return req
	}
	earlier := time.Now().Add(-time.Hour) // past the limit on skew
	c.send(presigned("PUT /main/a%20b?X-Amz-Expires=7200&x-amz-meta-k=v&x-amz-checksum-crc32=AAAAAA%3D%3D", digits, earlier)).is(200).with("X-Amz-Checksum-Crc32", digitsCRC)
	c.send(presigned("PUT /main/a%20b?X-Amz-Expires=7200&x-amz-checksum-crc32=AAAAAQ%3D%3D", digits, earlier)).fails(400, "BadDigest")
	c.do("PUT /lake/main/copy", "", "X-Amz-Copy-Source", "lake/main/a+b").has("ETag", digitsETag)
	c.send(presigned("GET /main/a%20b?X-Amz-Expires=7200", "", earlier)).is(200).with("X-Amz-Meta-K", "v", "ETag", digitsETag)
	c.send(presigned("GET /main/a%20b?X-Amz-Expires=60", "", earlier)).fails(403, "AccessDenied")
	c.send(presigned("GET /main/a%20b?X-Amz-Expires=604801", "", earlier)).fails(400, "AuthorizationQueryParametersError")
	other := presigned("GET /main/a%20b?X-Amz-Expires=7200", "", earlier)
	other.Method = http.MethodDelete
	c.send(other).fails(403, "SignatureDoesNotMatch")
}

func TestDamageMidwayBreaksTheDownload(t *testing.T) {
	c, data := start(t), check.Noise(1, 20<<20)
	c.do("PUT /lake/main/big", string(data)).is(200)
	file := check.Value(filepath.Glob(c.Data + "/store/stores/*/packs/*/*"))(t)[0]
	pack := check.Value(os.ReadFile(file))(t)
	pack[19<<20] ^= 1
	check.OK(t, os.WriteFile(file, pack, 0o600))
	c.do("GET /lake/main/big", "", "Range", "bytes=-1100000").fails(500, "InternalError")
	resp, err := plain.Do(c.sign(c.request("GET /lake/main/big", ""), keys, time.Now()))
	check.OK(t, err)
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	check.Is(t, err, io.ErrUnexpectedEOF)
	check.Equal(t, strings.HasPrefix(string(data), string(got)), true)
}

// signedChunks signs a request whose body is one chunk and a trailer with a CRC32.
func (c client) signedChunks(data, crc string) *http.Request {
	mac := func(key []byte, text string) []byte {
		h := hmac.New(sha256.New, key)
		h.Write([]byte(text))
		return h.Sum(nil)
	}
	now := time.Now().UTC()
	req := c.sign(c.request("PUT"+object, "", "X-Amz-Content-Sha256", "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER",
		"X-Amz-Trailer", "x-amz-checksum-crc32", "X-Amz-Decoded-Content-Length", fmt.Sprint(len(data))), keys, now)
	scope, key := now.Format("20060102")+"/any-region/s3/aws4_request", []byte("AWS4"+keys.SecretAccessKey)
	for part := range strings.SplitSeq(scope, "/") {
		key = mac(key, part)
	}
	_, signature, _ := strings.Cut(req.Header.Get("Authorization"), "Signature=")
	next := func(kind string, signed ...string) string {
		text := strings.Join([]string{"AWS4-HMAC-SHA256-" + kind, req.Header.Get("X-Amz-Date"), scope, signature}, "\n")
		for _, s := range signed {
			text += fmt.Sprintf("\n%x", sha256.Sum256([]byte(s)))
		}
		signature = hex.EncodeToString(mac(key, text))
		return signature
	}
	trailer := "x-amz-checksum-crc32:" + crc
	body := fmt.Sprintf("%x;chunk-signature=%s\r\n%s\r\n0;chunk-signature=%s\r\n%s\r\nx-amz-trailer-signature:%s\r\n\r\n",
		len(data), next("PAYLOAD", "", data), data, next("PAYLOAD", "", ""), trailer, next("TRAILER", trailer+"\n"))
	req.Body, req.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	return req
}

func TestASignedTrailerIsChecked(t *testing.T) {
	c := start(t)
	c.send(c.signedChunks("other bytes", digitsCRC)).fails(400, "BadDigest")
	c.do("HEAD"+object, "").is(404)
	c.send(c.signedChunks(digits, digitsCRC)).is(200)
	c.holds("main/digits", digits)
}
