package s3

import (
	"encoding/xml"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/s3/s3err"
	"varve.example/varve/internal/s3/sign"
	"varve.example/varve/internal/service"
)

// S3's limits on tags. Lengths are in characters.
const (
	maxTags     = 10
	maxTagKey   = 128
	maxTagValue = 256
)

type tag struct{ Key, Value string }

func tagSet(tags []tag) (map[string]string, error) {
	if len(tags) > maxTags {
		return nil, s3err.InvalidTag.New("An object may have %d tags at most.", maxTags)
	}
	set := map[string]string{}
	for _, t := range tags {
		if _, twice := set[t.Key]; twice {
			return nil, s3err.InvalidTag.New("Cannot provide multiple tags with the key %.140q.", t.Key)
		}
		if t.Key == "" || utf8.RuneCountInString(t.Key) > maxTagKey || utf8.RuneCountInString(t.Value) > maxTagValue ||
			!utf8.ValidString(t.Key+"="+t.Value) || strings.ContainsFunc(t.Key+t.Value, unicode.IsControl) {
			return nil, s3err.InvalidTag.New("A tag's key must have 1 to %d characters and its value up to %d, all printable.", maxTagKey, maxTagValue)
		}
		set[t.Key] = t.Value
	}
	return set, nil
}

// parseTagging reads an x-amz-tagging header.
func parseTagging(header string) (map[string]string, error) {
	var tags []tag
	for key, values := range sign.ParseQuery(header) {
		for _, value := range values {
			tags = append(tags, tag{key, value})
		}
	}
	return tagSet(tags)
}

func getTags(r *request) error {
	f, err := r.open()
	if err != nil {
		return err
	}
	return r.reply("Tagging", func(d *document) {
		d.within("TagSet", func() {
			for _, key := range slices.Sorted(maps.Keys(f.Tags)) {
				d.within("Tag", func() {
					d.text("Key", key)
					d.text("Value", f.Tags[key])
				})
			}
		})
	})
}

func (r *request) setTags(tags map[string]string) error {
	return r.write(func(w *service.Writer) error {
		return w.Amend(r.ctx, r.ref, r.path, func(a *repo.Attributes) { a.Tags = tags })
	})
}

func putTags(r *request) error {
	sums, err := r.digests()
	if err != nil {
		return err
	}
	var body struct {
		XMLName xml.Name `xml:"Tagging"`
		TagSet  *struct{ Tag []tag }
	}
	if err := r.readXML(sums, &body); err != nil {
		return err
	}
	if body.TagSet == nil {
		return s3err.MalformedXML.New("Tagging must hold a TagSet.")
	}
	tags, err := tagSet(body.TagSet.Tag)
	if err != nil {
		return err
	}
	return r.setTags(tags)
}

func deleteTags(r *request) error { return r.noContent(r.setTags(nil)) }
