package s3

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"varve.example/varve/internal/s3/s3err"
)

const xmlHeader = `<?xml version="1.0" encoding="UTF-8"?>` + "\n"

// document is an XML reply being written. Package xml will not do for these: it
// replaces a key's control characters, where S3 writes character references.
type document struct {
	root string
	buf  []byte
	// The last time that was written, as the objects of a listing often share theirs.
	second int64
	stamp  []byte
}

func newDocument(root string) *document {
	return &document{root: root, buf: []byte(xmlHeader + "<" + root + ` xmlns="http://s3.amazonaws.com/doc/2006-03-01/">`)}
}

func (d *document) open(name string)  { d.buf = append(append(append(d.buf, '<'), name...), '>') }
func (d *document) close(name string) { d.buf = append(append(append(d.buf, "</"...), name...), '>') }

// within writes an element with what fill writes.
func (d *document) within(name string, fill func()) {
	d.open(name)
	fill()
	d.close(name)
}

// entities has what stands for each byte that cannot stand for itself.
var entities = func() (all [256]string) {
	for c := range ' ' {
		all[c] = fmt.Sprintf("&#x%X;", c)
	}
	all['&'], all['<'], all['>'], all['"'] = "&amp;", "&lt;", "&gt;", "&quot;"
	return all
}()

func (d *document) escape(value string) {
	buf, plain := d.buf, 0
	for i := range len(value) {
		if entity := entities[value[i]]; entity != "" {
			buf, plain = append(append(buf, value[plain:i]...), entity...), i+1
		}
	}
	buf = append(buf, value[plain:]...)
	d.buf = buf
}

func (d *document) text(name, value string) {
	d.open(name)
	d.escape(value)
	d.close(name)
}

// optional writes an element unless it would be empty.
func (d *document) optional(name, value string) {
	if value != "" {
		d.text(name, value)
	}
}

func (d *document) size(name string, n int64) {
	d.open(name)
	d.buf = strconv.AppendInt(d.buf, n, 10)
	d.close(name)
}

func (d *document) count(name string, n int) { d.size(name, int64(n)) }
func (d *document) flag(name string, b bool) { d.text(name, strconv.FormatBool(b)) }

func (d *document) etag(etag string) {
	d.buf = append(d.buf, "<ETag>&quot;"...)
	d.escape(etag)
	d.buf = append(d.buf, "&quot;</ETag>"...)
}

// time writes whole seconds, as headers have, or sync tools would see changes.
func (d *document) time(name string, t time.Time) {
	if d.stamp == nil || t.Unix() != d.second {
		d.second, d.stamp = t.Unix(), t.UTC().AppendFormat(d.stamp[:0], time.RFC3339)
		d.stamp = append(d.stamp[:len(d.stamp)-1], ".000Z"...)
	}
	d.open(name)
	d.buf = append(d.buf, d.stamp...)
	d.close(name)
}

func (d *document) user(element, name string) {
	d.within(element, func() {
		d.text("ID", name)
		d.text("DisplayName", name)
	})
}

func (d *document) send(w http.ResponseWriter, status int) {
	d.close(d.root)
	w.Header().Set("Content-Type", "application/xml")
	w.Header().Set("Content-Length", strconv.Itoa(len(d.buf)))
	w.WriteHeader(status)
	_, _ = w.Write(d.buf) // fails only if the client has gone
}

var replyBuffers = sync.Pool{New: func() any { return new([]byte) }}

// reply answers with a document that fill writes.
func (r *request) reply(root string, fill func(*document)) error {
	spare := replyBuffers.Get().(*[]byte)
	defer replyBuffers.Put(spare)
	d := newDocument(root)
	d.buf = append((*spare)[:0], d.buf...)
	fill(d)
	d.send(r.w, http.StatusOK)
	*spare = d.buf
	return nil
}

// The limits on an XML body have room for 1,000 keys of the greatest length
// however they are escaped, and for 10,000 parts with checksums. Decoding takes
// far more memory for a tag or an attribute than for text.
const (
	maxXML    = 8 << 20
	maxMarkup = 150_000
)

// readXML decodes the request's body, once its digests have been checked.
func (r *request) readXML(sums *digests, into any) error {
	tooLong := s3err.MaxMessageLengthExceeded.New("An XML body may have %d MiB at most.", maxXML>>20)
	if r.payload.Length > maxXML {
		return tooLong
	}
	data, err := sums.readAll(&limitedReader{r.payload, maxXML, tooLong})
	if err != nil {
		return err
	}
	if markup := bytes.Count(data, []byte("<")) + bytes.Count(data, []byte(`"`))/2 + bytes.Count(data, []byte("'"))/2; markup > maxMarkup {
		return s3err.MalformedXML.New("The XML has over %d tags and attributes.", maxMarkup)
	}
	if err := xml.Unmarshal(data, into); err != nil {
		return s3err.MalformedXML.New("The XML is not well-formed or does not follow the schema: %.200s", err)
	}
	return nil
}
