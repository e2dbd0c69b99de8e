package repo

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

// DefaultContentType is the type of an object that was given none.
const DefaultContentType = "application/octet-stream"

// maxAttributes is the most bytes that an object's Attributes may have.
const maxAttributes = 64 << 10

// Attributes is what a writer says about an object.
type Attributes struct {
	ContentType string
	Metadata    map[string]string // the user's own
	Headers     map[string]string // such as Cache-Control, by canonical name
	Tags        map[string]string
}

// Checksum is an S3 checksum that was verified when the object was written.
type Checksum struct {
	Algorithm string // as S3 names it; empty if there is none
	Sum       []byte
	// Composite means that Sum is over the checksums of the object's parts.
	Composite bool
}

// Location is where a plain object lies, and what proves it unchanged. It is
// empty for an object whose bytes were collected before it was migrated.
type Location struct {
	// Address is a URL for an imported object, and a name in the repository's store
	// for one of its own.
	Address, Pin string
	Sum          string // of one of its own, as in store.Plain
}

func (l *Location) append(w *codec.Writer) {
	w.Text(l.Address)
	w.Text(l.Pin)
	w.Text(l.Sum)
}

func readLocation(r *codec.Reader) *Location { return &Location{r.Text(), r.Text(), r.Text()} }

// Entry is an object, apart from its path. Its Content, ETag and Attributes are
// its identity: they decide whether it has changed.
type Entry struct {
	store.Content
	ETag string // unquoted
	Attributes

	Modified time.Time // to the millisecond
	Checksum Checksum
	// partSums is, for each part of a multipart upload, its MD5 and then its
	// checksum by the upload's algorithm. Sizes are in the content's manifest.
	partSums store.Content
	Plain    *Location // set for a plain object, whose content id is zero
}

// An entry is stored with its identity first, so that two can be compared
// without being decoded:
//
//	bytes identity | int modified, in milliseconds | flags (1 byte) | [checksum] | [parts] | [location]
//
//	identity: flags (1 byte) | uint size | [id of the content] | etag | content type
//	          | [map metadata] | [map headers] | [map tags]
//	etag:     MD5 (16 bytes) | uint parts, 0 for a single upload     with flagMD5
//	          bytes                                                  otherwise
//	content type: its place in commonTypes, from 1 (1 byte), or 0 | bytes
//	checksum: bytes algorithm | bytes sum | composite (1 byte)
//	parts:    id | uint size of the content that holds their sums
//	location: bytes address | bytes pin | bytes sum
const (
	flagPacked = 1 << iota
	flagMD5
	flagMetadata
	flagHeaders
	flagTags
)

const (
	flagChecksum = 1 << iota
	flagParts
	flagLocation
)

// commonTypes can never change: equal entries must have equal bytes.
var commonTypes = []string{
	DefaultContentType, "binary/octet-stream", "application/x-directory", "application/json",
	"application/vnd.apache.parquet", "text/csv", "text/plain", "image/jpeg", "image/png",
}

func flagIf(flag byte, set bool) byte {
	if set {
		return flag
	}
	return 0
}

// etagOf returns the ETag of an object with that MD5 and number of parts.
func etagOf(sum []byte, parts int64) string {
	etag := hex.AppendEncode(make([]byte, 0, 64), sum)
	if parts != 0 {
		etag = strconv.AppendInt(append(etag, '-'), parts, 10)
	}
	return string(etag)
}

// splitETag undoes etagOf, if that could have made etag.
func splitETag(etag string) (sum []byte, parts int64, ok bool) {
	digits, count, _ := strings.Cut(etag, "-")
	sum, _ = hex.DecodeString(digits)
	parts, _ = strconv.ParseInt(count, 10, 32)
	return sum, parts, len(sum) == md5.Size && parts >= 0 && etagOf(sum, parts) == etag
}

// PartCount returns how many parts the object was uploaded in, or 0.
func (e *Entry) PartCount() int {
	if _, parts, ok := splitETag(e.ETag); ok {
		return int(parts)
	}
	return 0
}

func (a *Attributes) check() error {
	if size := len(a.ContentType) + sizeOf(a.Metadata) + sizeOf(a.Headers) + sizeOf(a.Tags); size > maxAttributes {
		return fault.New(fault.TooLarge, "an object's content type, metadata, headers and tags may have %d bytes together, not %d", maxAttributes, size)
	}
	if strings.ContainsFunc(a.ContentType, func(c rune) bool { return c < ' ' && c != '\t' || c == 0x7f }) {
		return fault.New(fault.Invalid, "invalid content_type %.80q: it has a control character, which no header can carry", a.ContentType)
	}
	return nil
}

func sizeOf(m map[string]string) (size int) {
	for k, v := range m {
		size += len(k) + len(v) + 2
	}
	return size
}

func (e *Entry) encode() []byte {
	sum, parts, isMD5 := splitETag(e.ETag)
	id := make(codec.Writer, 0, 64)
	id.Byte(flagIf(flagPacked, e.Plain == nil) | flagIf(flagMD5, isMD5) | flagIf(flagMetadata, len(e.Metadata) > 0) |
		flagIf(flagHeaders, len(e.Headers) > 0) | flagIf(flagTags, len(e.Tags) > 0))
	if id.Uint(e.Size); e.Plain == nil {
		id.ID(e.ID)
	}
	if isMD5 {
		id.Raw(sum)
		id.Uint(parts)
	} else {
		id.Text(e.ETag)
	}
	common := slices.Index(commonTypes, cmp.Or(e.ContentType, DefaultContentType))
	if id.Byte(byte(common + 1)); common < 0 {
		id.Text(e.ContentType)
	}
	for _, m := range []map[string]string{e.Metadata, e.Headers, e.Tags} {
		if len(m) > 0 {
			id.Map(m)
		}
	}

	w := make(codec.Writer, 0, len(id)+32)
	w.Bytes(id)
	w.Int(e.Modified.UnixMilli())
	w.Byte(flagIf(flagChecksum, e.Checksum.Algorithm != "") | flagIf(flagParts, e.partSums.Size > 0) | flagIf(flagLocation, e.Plain != nil))
	if c := e.Checksum; c.Algorithm != "" {
		w.Text(c.Algorithm)
		w.Bytes(c.Sum)
		w.Bool(c.Composite)
	}
	if e.partSums.Size > 0 {
		w.ID(e.partSums.ID)
		w.Uint(e.partSums.Size)
	}
	if e.Plain != nil {
		e.Plain.append(&w)
	}
	return w
}

// decodeEntry returns nil for an absent value.
func decodeEntry(path string, value []byte) (*Entry, error) {
	if value == nil {
		return nil, nil
	}
	return new(Entry).decode(path, value)
}

// decode fills an empty entry, and returns it.
func (e *Entry) decode(path string, value []byte) (*Entry, error) {
	r := codec.NewReader(value)
	id := codec.NewReader(r.Bytes())
	packed := e.decodeIdentity(id)
	if id.Failed() {
		return nil, id.Done("the entry of " + path)
	}
	e.Modified = time.UnixMilli(r.Int()).UTC()
	flags := r.Byte()
	if flags&flagChecksum != 0 {
		if e.Checksum = (Checksum{r.Text(), bytes.Clone(r.Bytes()), r.Bool()}); e.Checksum.Algorithm == "" {
			r.Fail("its checksum has no algorithm")
		}
	}
	if flags&flagParts != 0 {
		if e.partSums = (store.Content{ID: r.ID(), Size: r.Uint()}); e.partSums.Size == 0 {
			r.Fail("the sums of its parts are empty")
		}
	}
	if flags&flagLocation != 0 {
		e.Plain = readLocation(r)
	}
	if packed == (e.Plain != nil) {
		r.Fail("it must have either a content or a location")
	}
	if r.Failed() {
		return nil, r.Done("the entry of " + path)
	}
	return e, nil
}

func (e *Entry) decodeIdentity(r *codec.Reader) (packed bool) {
	flags := r.Byte()
	if e.Size = r.Uint(); flags&flagPacked != 0 {
		e.ID = r.ID()
	}
	if flags&flagMD5 != 0 {
		e.ETag = etagOf(r.Raw(md5.Size), r.Uint())
	} else {
		e.ETag = r.Text()
	}
	switch common := int(r.Byte()); {
	case common == 0:
		if e.ContentType = r.Text(); e.ContentType == "" {
			r.Fail("its content type is empty")
		}
	case common <= len(commonTypes):
		e.ContentType = commonTypes[common-1]
	default:
		r.Fail("its content type is unknown")
	}
	for i, m := range []*map[string]string{&e.Metadata, &e.Headers, &e.Tags} {
		if flags&(flagMetadata<<i) != 0 {
			*m = r.Map()
		}
	}
	return flags&flagPacked != 0
}

// same reports whether two stored entries have one identity, or both are absent.
func same(a, b []byte) bool {
	return (a == nil) == (b == nil) && bytes.Equal(codec.NewReader(a).Bytes(), codec.NewReader(b).Bytes())
}

// Contents returns the id of the object's bytes in the store, and that of its parts' sums.
// Each is zero if there are none. A plain object of its own has its store.PlainID.
func (e *Entry) Contents() (data, sums digest.ID) {
	switch {
	case e.Plain == nil && e.Size > 0:
		data = e.ID
	case e.Plain != nil && e.Plain.isOwn():
		data = store.PlainID(e.Plain.Address)
	}
	return data, e.partSums.ID
}

// Grave returns the id under which the object's epitaph is or would be, or zero. An
// imported object has one only if it is purged.
func (e *Entry) Grave() digest.ID {
	if e.IsImported() {
		return store.PlainID(e.Plain.Address + " " + e.Plain.Pin)
	}
	data, _ := e.Contents()
	return data
}

// IsImported reports whether the object's bytes lie outside the store.
func (e *Entry) IsImported() bool { return e.Plain != nil && e.Plain.Address != "" && !e.Plain.isOwn() }

// newEntry describes what was just written.
func newEntry(w written, a Attributes) *Entry {
	a.ContentType = cmp.Or(a.ContentType, DefaultContentType)
	e := &Entry{Content: w.Content, ETag: etagOf(w.MD5[:], 0), Attributes: a, Checksum: w.checksum, Plain: w.plain}
	e.touch()
	return e
}

// SetChecksum gives the object a checksum of its whole content. Its parts' sums
// were by the old algorithm, and are forgotten.
func (e *Entry) SetChecksum(c Checksum) { e.Checksum, e.partSums = c, store.Content{} }

// touch sets the time of modification to now.
func (e *Entry) touch() { e.Modified = time.Now().UTC().Truncate(time.Millisecond) }

// DecodeEntry decodes the value of a tree's entry.
func DecodeEntry(e tree.Entry) (*Entry, error) { return decodeEntry(e.Key, e.Value) }
