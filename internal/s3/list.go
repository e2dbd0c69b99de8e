package s3

import (
	"encoding/base64"
	"slices"
	"strings"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/s3/s3err"
	"varve.example/varve/internal/s3/sign"
)

// maxKeys is the most items in one page of a listing.
const maxKeys = 1000

// listing is what the kinds of listing have in common.
type listing struct {
	*request
	repo.Page
	asked    int // the limit, before it was capped
	encoding string
}

func (r *request) listing(limitName, afterName string) (l listing, err error) {
	l = listing{request: r, encoding: r.query.Get("encoding-type")}
	if l.encoding != "" && l.encoding != "url" {
		return l, s3err.InvalidArgument.New("encoding-type can only be url.")
	}
	l.asked, err = r.number(limitName, maxKeys)
	l.Page = repo.Page{Prefix: r.query.Get("prefix"), Delimiter: r.query.Get("delimiter"), After: r.query.Get(afterName), Limit: min(l.asked, maxKeys)}
	return l, err
}

func (l listing) encode(key string) string {
	if l.encoding == "" {
		return key
	}
	return sign.Escape(key, true)
}

// echo writes back the parameters of the request.
func (l listing) echo(d *document, bucketName, limitName string, more bool) {
	d.text(bucketName, l.bucket)
	d.text("Prefix", l.encode(l.Prefix))
	d.count(limitName, l.asked)
	d.optional("Delimiter", l.encode(l.Delimiter))
	d.optional("EncodingType", l.encoding)
	d.flag("IsTruncated", more)
}

func (l listing) commonPrefix(d *document, prefix string) {
	d.within("CommonPrefixes", func() { d.text("Prefix", l.encode(prefix)) })
}

// items writes the objects, each as an element that extra adds to, and then the
// common prefixes.
func (l listing) items(d *document, keys []repo.Object, element string, extra func()) {
	d.buf = slices.Grow(d.buf, 320*len(keys))
	for _, o := range keys {
		if o.Entry == nil {
			continue
		}
		d.within(element, func() {
			d.text("Key", l.encode(o.Path))
			d.time("LastModified", o.Modified)
			d.etag(o.ETag)
			if o.Checksum.Algorithm != "" {
				d.text("ChecksumAlgorithm", o.Checksum.Algorithm)
				d.text("ChecksumType", checksumType(o.Checksum.Composite))
			}
			d.size("Size", o.Size)
			extra()
			d.text("StorageClass", storageClass(o.Attributes))
		})
	}
	for _, o := range keys {
		if o.Entry == nil {
			l.commonPrefix(d, o.Path)
		}
	}
}

// listByMarker serves the two listings that go on from a key in clear.
func listByMarker(r *request, root, parameter, marker string, write func(listing, *document, []repo.Object)) error {
	l, err := r.listing("max-keys", parameter)
	if err != nil {
		return err
	}
	keys, more, err := r.listKeys(l.Page, nil)
	if err != nil {
		return err
	}
	return r.reply(root, func(d *document) {
		l.echo(d, "Name", "MaxKeys", more)
		if d.text(marker, l.encode(l.After)); more {
			d.text("Next"+marker, l.encode(keys[len(keys)-1].Path))
		}
		write(l, d, keys)
	})
}

func listObjectsV1(r *request) error {
	return listByMarker(r, "ListBucketResult", "marker", "Marker", func(l listing, d *document, keys []repo.Object) {
		l.items(d, keys, "Contents", func() { d.user("Owner", r.session.User) })
	})
}

// listVersions answers as S3 does for a bucket without versioning.
func listVersions(r *request) error {
	return listByMarker(r, "ListVersionsResult", "key-marker", "KeyMarker", func(l listing, d *document, keys []repo.Object) {
		d.text("VersionIdMarker", r.query.Get("version-id-marker"))
		if len(keys) > 0 && len(keys) == l.Limit {
			d.text("NextVersionIdMarker", "null")
		}
		l.items(d, keys, "Version", func() {
			d.text("VersionId", "null")
			d.flag("IsLatest", true)
			d.user("Owner", r.session.User)
		})
	})
}

// A continuation token is, in base64, the commit that the listing is pinned to
// and then the last key.
func listObjectsV2(r *request) error {
	l, err := r.listing("max-keys", "start-after")
	if err != nil {
		return err
	}
	if r.query.Get("list-type") != "2" {
		return s3err.InvalidArgument.New("list-type can only be 2.")
	}
	var pin digest.ID
	token := r.query.Get("continuation-token")
	if token != "" {
		state, err := base64.RawURLEncoding.DecodeString(token)
		if err != nil || len(state) <= digest.Size {
			return s3err.InvalidArgument.New("The continuation token provided is incorrect.")
		}
		pin, l.After = digest.ID(state), string(state[digest.Size:])
	}
	keys, more, err := r.listKeys(l.Page, &pin)
	if err != nil {
		return err
	}
	return r.reply("ListBucketResult", func(d *document) {
		l.echo(d, "Name", "MaxKeys", more)
		d.count("KeyCount", len(keys))
		d.optional("StartAfter", l.encode(r.query.Get("start-after")))
		if r.query.Has("continuation-token") {
			d.text("ContinuationToken", token)
		}
		if more {
			d.text("NextContinuationToken", base64.RawURLEncoding.EncodeToString(append(pin[:], keys[len(keys)-1].Path...)))
		}
		withOwner := strings.EqualFold(r.query.Get("fetch-owner"), "true")
		l.items(d, keys, "Contents", func() {
			if withOwner {
				d.user("Owner", r.session.User)
			}
		})
	})
}
