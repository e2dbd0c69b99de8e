package sign

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"time"

	"varve.example/varve/internal/s3/s3err"
)

// v2Parameters are the query parameters that version 2 signs, in order.
var v2Parameters = []string{
	"accelerate", "acl", "analytics", "cors", "delete", "inventory", "lifecycle", "location", "logging", "metrics",
	"notification", "object-lock", "partNumber", "policy", "replication", "requestPayment",
	"response-cache-control", "response-content-disposition", "response-content-encoding", "response-content-language",
	"response-content-type", "response-expires", "restore", "select", "select-type", "storageClass", "tagging", "torrent",
	"uploadId", "uploads", "versionId", "versioning", "versions", "website",
}

func (s *Signature) parseV2Header(params, hostBucket string, now time.Time) error {
	id, signature, _ := strings.Cut(params, ":")
	if id == "" || signature == "" {
		return s3err.InvalidArgument.New("The Authorization header must have the form AWS KEY:SIGNATURE.")
	}
	date := s.request.Header.Get("Date")
	if s.request.Header.Get("X-Amz-Date") != "" {
		date = "" // it is signed among the x-amz headers
	}
	s.setV2(id, signature, date, hostBucket)
	_, err := requestTime(s.request.Header, now)
	return err
}

func (s *Signature) parseV2Query(hostBucket string, now time.Time) error {
	expires, err := strconv.ParseInt(s.query.Get("Expires"), 10, 64)
	if err != nil || !s.query.Has("Signature") {
		return s3err.AccessDenied.New("Query-string authentication requires the Signature, Expires and AWSAccessKeyId parameters.")
	}
	if now.Unix() > expires {
		return errExpired
	}
	s.setV2(s.query.Get("AWSAccessKeyId"), s.query.Get("Signature"), s.query.Get("Expires"), hostBucket)
	return nil
}

func (s *Signature) setV2(id, signature, date, hostBucket string) {
	s.KeyID, s.given = id, signature
	s.compute = func(secret string) (candidates []string) {
		header := s.header
		lines := []string{s.request.Method, header.Get("Content-MD5"), header.Get("Content-Type"), date}
		var names []string
		for name := range header {
			if isAmz(name) {
				names = append(names, strings.ToLower(name))
			}
		}
		for _, name := range slices.Sorted(slices.Values(names)) {
			lines = append(lines, name+":"+header.Get(name))
		}
		for _, resource := range s.v2Resources(hostBucket) {
			h := hmac.New(sha1.New, []byte(secret))
			h.Write([]byte(strings.Join(append(lines, resource), "\n")))
			candidates = append(candidates, base64.StdEncoding.EncodeToString(h.Sum(nil)))
		}
		return candidates
	}
}

// v2Resources returns the ways to spell what the request is about. Clients
// differ on whether a bucket's name ends in a slash.
func (s *Signature) v2Resources(hostBucket string) []string {
	path := rawPath(s.request)
	if hostBucket != "" {
		path = "/" + hostBucket + path
	}
	query, separator := "", "?"
	for _, name := range v2Parameters {
		if s.query.Has(name) {
			query, separator = query+separator+name, "&"
		}
		if value := s.query.Get(name); value != "" {
			query += "=" + value
		}
	}
	if path != "/" && strings.Count(path, "/") == 1 {
		return []string{path + query, path + "/" + query}
	}
	return []string{path + query}
}
