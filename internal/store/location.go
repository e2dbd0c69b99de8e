package store

import (
	"crypto/sha256"
	"encoding/binary"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
)

// Content names the bytes of a file within a store.
type Content struct {
	ID   digest.ID
	Size int64
}

// location is the row of a tree node or the manifest of a content. It is one of
//
//	0 | the bytes themselves
//	1 | (token of a pack | uint first ordinal | uint chunks | uint bytes)...
//	2 | (id of a content | uint bytes)...
//	3 | purged (1 byte) | time | bytes reason
//
// Form 2 joins contents: the parts of a multipart upload, or the pages of a long
// stream. Form 3 is left where the bytes have been removed.
type location struct {
	inline   []byte
	extents  []extent
	children []Content
	gone     *Epitaph
}

const (
	formInline = iota
	formExtents
	formList
	formGone
)

// extent is a run of chunks that are neighbours in a pack.
type extent struct {
	pack         digest.Token
	first, count int
	size         int64
}

func (l location) encode() []byte {
	w := make(codec.Writer, 0, 1+len(l.inline))
	switch {
	case l.inline != nil:
		w.Byte(formInline)
		w.Raw(l.inline)
	case l.gone != nil:
		w.Byte(formGone)
		w.Bool(l.gone.Purged)
		w.Time(l.gone.Time)
		w.Text(l.gone.Reason)
	case l.extents != nil:
		w.Byte(formExtents)
		for _, e := range l.extents {
			w.Token(e.pack)
			w.Uint(int64(e.first))
			w.Uint(int64(e.count))
			w.Uint(e.size)
		}
	default:
		w.Byte(formList)
		for _, c := range l.children {
			w.ID(c.ID)
			w.Uint(c.Size)
		}
	}
	return w
}

func isInline(row []byte) bool { return len(row) > 0 && row[0] == formInline }

func decodeLocation(id digest.ID, row []byte) (l location, err error) {
	r, total := codec.NewReader(row), int64(0)
	size := func() int64 {
		n := r.Uint()
		if total += n; total < 0 {
			r.Fail("its sizes overflow")
		}
		return n
	}
	switch r.Byte() {
	case formInline:
		l.inline = r.Rest()
	case formExtents:
		for r.More() {
			l.extents = append(l.extents, extent{r.Token(), int(r.Uint()), int(r.Uint()), size()})
		}
	case formList:
		for r.More() {
			l.children = append(l.children, Content{r.ID(), size()})
		}
	case formGone:
		l.gone = &Epitaph{r.Bool(), r.Time(), r.Text()}
	default:
		r.Fail("its form is unknown")
	}
	if r.Failed() {
		return location{}, r.Done("the location of " + id.String())
	}
	return l, nil
}

func (l location) size() int64 {
	size := int64(len(l.inline))
	for _, e := range l.extents {
		size += e.size
	}
	for _, c := range l.children {
		size += c.Size
	}
	return size
}

// chunkList gathers the hashes that the id of a content of chunks comes from:
//
//	SHA-256(1 | hash of each chunk)
type chunkList []byte

func (l *chunkList) add(chunk digest.ID) { *l = append(*l, chunk[:]...) }

func (l chunkList) len() int { return len(l) / digest.Size }

func (l chunkList) id() (id digest.ID) {
	h := sha256.New()
	h.Write([]byte{formExtents})
	h.Write(l)
	h.Sum(id[:0])
	return id
}

// smallID is the id of a content that is one chunk, or none.
func smallID(data []byte) digest.ID {
	var l chunkList
	if len(data) > 0 {
		l.add(digest.Of(data))
	}
	return l.id()
}

// join returns the content that is children end to end. Its id is
//
//	SHA-256(2 | (id | size as 8 bytes, big-endian) of each child)
func join(children []Content) (c Content) {
	list := []byte{formList}
	for _, child := range children {
		list = binary.BigEndian.AppendUint64(append(list, child.ID[:]...), uint64(child.Size))
		c.Size += child.Size
	}
	c.ID = digest.Of(list)
	return c
}
