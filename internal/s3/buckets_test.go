package s3_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
)

func TestBuckets(t *testing.T) {
	c := start(t)
	c.do("PUT /lake", "").fails(409, "BucketAlreadyOwnedByYou")
	c.do("PUT /No_Good", "").fails(400, "InvalidBucketName")
	c.do("PUT /api", "<CreateBucketConfiguration/>").is(200)
	c.do("PUT /api/v1/repositories", "").fails(404, "NoSuchBucket") // signed, so not the REST API's
	c.do("GET /?max-buckets=1", "").has("Name", "api").has("ContinuationToken", "api")
	c.do("GET /?continuation-token=api", "").has("Name", "lake").has("ContinuationToken")
	c.do("PUT /other", "not XML").fails(400, "MalformedXML")
	c.do("HEAD /lake/", "").is(200).with("X-Amz-Bucket-Region", "us-east-1")
	c.do("GET /lake?location", "").is(200)
	c.do("GET /lake?policy", "").fails(404, "NoSuchBucketPolicy")
	c.do("PUT /lake?versioning", "<x/>").fails(501, "NotImplemented")

	c.put("main/a")
	c.do("DELETE /lake", "").fails(409, "BucketNotEmpty")
	c.commit()
	c.do("DELETE /lake/main/a", "").is(204)
	c.commit()
	c.do("DELETE /lake", "").fails(409, "BucketNotEmpty") // its history holds the object
	c.do("DELETE /api", "").is(204)
	c.do("HEAD /api", "").is(404)
}

// Every way to list is compared, page by page, with S3's rules applied to all keys.
func TestListingsFollowS3sRules(t *testing.T) {
	c := start(t)
	for _, name := range []string{"a", "a-b", "empty"} {
		c.rest("/branches", `{"name": "`+name+`", "source": "main"}`)
	}
	c.rest("/branches", `{"name": "hidden", "source": "main", "hidden": true}`)
	keys := []string{"a-b/x", "a/x", "a/y/1", "main/d-e", "main/d/", "main/d/1", "main/d/e/2", "main/d0", "main/z"}
	c.put(append(keys[:5:5], "hidden/x")...)
	c.commit()
	c.put(keys[5:]...)

	for _, prefix := range []string{"", "a", "m", "main", "main/", "main/d", "main/d/", "nothing/", "main@@/"} {
		for _, delimiter := range []string{"", "/", "-", "/d", "/x"} {
			for _, after := range []string{"", "a/", "a/x", "b", "main/d/", "main/d/1", "zzz/a"} {
				items := map[string]bool{}
				for _, key := range append(keys, "empty/") {
					rest, inside := strings.CutPrefix(key, prefix)
					i := strings.Index(rest, delimiter)
					if grouped := delimiter != "" && i >= 0; grouped {
						key = prefix + rest[:i+len(delimiter)]
					} else if key == "empty/" {
						continue // an empty branch is a folder, but no key
					}
					if inside && key > after {
						items[key] = true
					}
				}
				want := slices.Sorted(maps.Keys(items))
				query := "GET /lake?max-keys=2&" + url.Values{"prefix": {prefix}, "delimiter": {delimiter}}.Encode()
				check.Equal(t, c.pages(query, "marker", after, "marker", "NextMarker"), want)
				check.Equal(t, c.pages(query+"&list-type=2", "start-after", after, "continuation-token", "NextContinuationToken"), want)
				check.Equal(t, c.pages(query+"&versions", "key-marker", after, "key-marker", "NextKeyMarker"), want)
			}
		}
	}
	c.do("GET /lake?list-type=2&max-keys=0", "").has("KeyCount", "0").has("IsTruncated", "false")
	c.do("GET /lake?list-type=2&prefix=hidden/&fetch-owner=true", "").has("Key", "hidden/x").has("ID", "admin")
	for _, query := range []string{"max-keys=-1", "max-keys=x", "encoding-type=x", "list-type=3", "list-type=2&continuation-token=x"} {
		c.do("GET /lake?"+query, "").fails(400, "InvalidArgument")
	}
}

func (c client) pages(query, firstName, first, nextName, nextElement string) (items []string) {
	c.Helper()
	for at := "&" + firstName + "=" + url.QueryEscape(first); ; {
		r := c.do(query+at, "").is(200)
		page := slices.Sorted(slices.Values(append(r.all("Key"), r.all(common)...)))
		if items = append(items, page...); r.all("IsTruncated")[0] == "false" {
			return items
		}
		check.Equal(c, len(page), 2)
		at = "&" + nextName + "=" + url.QueryEscape(r.all(nextElement)[0])
	}
}

func TestAnObjectShowsOneTimeAndETagEverywhere(t *testing.T) {
	c := start(t)
	c.do("PUT"+object, digits).is(200)
	head := c.do("HEAD"+object, "").with("ETag", digitsETag)
	modified := check.Value(http.ParseTime(head.header.Get("Last-Modified")))(t)
	c.commit()
	c.do("GET /lake", "").has("ETag", digitsETag).has("LastModified", modified.Format("2006-01-02T15:04:05.000Z"))
}

func TestDeleteObjects(t *testing.T) {
	c := start(t)
	c.rest("/branches", `{"name": "dev", "source": "main"}`)
	c.put("main/a", "main/b", "main/kept", "dev/a")
	objects := func(keys ...string) string {
		return "<Object><Key>" + strings.Join(keys, "</Key></Object><Object><Key>") + "</Key></Object>"
	}
	c.do("POST /lake?delete", "<Delete>"+objects("main/a", "dev/a", "main/", "main/absent", "gone/a", "main@/a")+"</Delete>").
		has("Deleted><Key", "main/a", "dev/a", "main/", "main/absent", "gone/a").has("Code", "AccessDenied")
	c.do("POST /lake?delete", "<Delete><Quiet>true</Quiet>"+objects("main/b")+"<Object><Key>main/kept</Key><ETag>x</ETag></Object></Delete>").
		has("Key", "main/kept").has("Code", "PreconditionFailed")
	for _, body := range []string{"", "<Delete/>", "<Delete><Object/></Delete>", "<Delete>" + objects("main/kept") + strings.Repeat("<a/>", 200_000) + "</Delete>", "<Other>" + objects("main/kept") + "</Other>", "<Delete>" + strings.Repeat(objects("main/kept"), 1001) + "</Delete>"} {
		c.do("POST /lake?delete", body).fails(400, "MalformedXML")
	}
	c.do("POST /lake?delete", "<Delete>"+objects("main/kept")+"</Delete>", "X-Amz-Checksum-Crc32", digitsCRC).fails(400, "BadDigest")
	c.do("POST /lake?delete", fmt.Sprintf("<Delete>%s</Delete>", strings.Repeat(" ", 9<<20))).fails(400, "MaxMessageLengthExceeded")
	c.do("GET /lake", "").has("Key", "main/kept")
}
