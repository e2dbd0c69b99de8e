package s3

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/s3/s3err"
)

var attributeNames = []string{"ETag", "Checksum", "ObjectParts", "StorageClass", "ObjectSize"}

func getAttributes(r *request) error {
	wanted := map[string]bool{}
	for name := range strings.SplitSeq(strings.Join(r.Header.Values("X-Amz-Object-Attributes"), ","), ",") {
		if name = strings.TrimSpace(name); !slices.Contains(attributeNames, name) {
			return s3err.InvalidArgument.New("x-amz-object-attributes must list some of %s.", strings.Join(attributeNames, ", "))
		}
		wanted[name] = true
	}
	limit, limitErr := parseNumber("x-amz-max-parts", r.Header.Get("X-Amz-Max-Parts"), maxKeys)
	after, afterErr := parseNumber("x-amz-part-number-marker", r.Header.Get("X-Amz-Part-Number-Marker"), 0)
	f, err := r.open()
	if err = cmp.Or(limitErr, afterErr, err); err != nil {
		return err
	}
	if answered, err := r.answerConditions(f.ETag, f.Modified, http.Header{}); answered {
		return err
	}
	var parts []repo.Part
	if wanted["ObjectParts"] {
		if parts, err = f.Parts(r.ctx); err != nil {
			return err
		}
	}
	r.w.Header().Set("Last-Modified", f.Modified.Format(http.TimeFormat))
	return r.reply("GetObjectAttributesResponse", func(d *document) {
		if wanted["ETag"] {
			d.text("ETag", f.ETag) // here alone, S3 does not quote it
		}
		if c := f.Checksum; wanted["Checksum"] && c.Algorithm != "" {
			d.within("Checksum", func() {
				d.text("Checksum"+c.Algorithm, encodeSum(c.Sum)) // and gives no count of parts
				d.text("ChecksumType", checksumType(c.Composite))
			})
		}
		if parts != nil {
			d.within("ObjectParts", func() { d.objectParts(parts, after, min(limit, maxKeys)) })
		}
		if wanted["StorageClass"] {
			d.text("StorageClass", storageClass(f.Attributes))
		}
		if wanted["ObjectSize"] {
			d.size("ObjectSize", f.Size)
		}
	})
}

func (d *document) objectParts(parts []repo.Part, after, limit int) {
	start := min(after, len(parts))
	end := min(start+limit, len(parts))
	d.count("PartsCount", len(parts))
	d.count("PartNumberMarker", after)
	d.count("NextPartNumberMarker", end)
	d.count("MaxParts", limit)
	d.flag("IsTruncated", end < len(parts))
	for _, p := range parts[start:end] {
		d.within("Part", func() {
			d.count("PartNumber", p.Number)
			d.size("Size", p.Size)
			d.partChecksum(&p)
		})
	}
}
