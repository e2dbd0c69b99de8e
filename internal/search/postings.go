package search

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"sync"

	"varve.example/varve/internal/codec"
)

// docSet has a bit for each doc of a segment.
type docSet [segmentDocs / 64]uint64

func (s *docSet) add(doc int)      { s[doc/64] |= 1 << (doc % 64) }
func (s *docSet) has(doc int) bool { return s[doc/64]>>(doc%64)&1 != 0 }
func (s *docSet) isEmpty() bool    { return *s == docSet{} }

func (s *docSet) and(other *docSet) {
	for i := range s {
		s[i] &= other[i]
	}
}

func (s *docSet) andNot(other *docSet) {
	for i := range s {
		s[i] &^= other[i]
	}
}

func (s *docSet) or(other *docSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

// between yields those from first up to end.
func (s *docSet) between(first, end int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for doc := first; doc < end; doc++ {
			word := s[doc/64] >> (doc % 64)
			if word == 0 {
				doc |= 63
			} else if doc += bits.TrailingZeros64(word); doc >= end || !yield(doc) {
				return
			}
		}
	}
}

// A row of postings has the features of one high byte. Each is its low byte, and then its docs as bytes: a whole
// docSet if they are many, and else each as a uint, less the one before it. The latter is always shorter.
const setBytes, manyDocs = segmentDocs / 8, segmentDocs / 16

// poster is the memory that making a segment's postings takes.
type poster struct {
	last   [1 << 16]uint16 // by feature: the last doc to have it, plus one
	ends   [1 << 16]int32  // by feature: where its docs end in sorted
	pairs  []uint32
	sorted []uint16
}

var posters = sync.Pool{New: func() any { return new(poster) }}

// post writes the postings of all of a segment's docs.
func (t *tx) post(a area, s segment) {
	p := posters.Get().(*poster)
	defer posters.Put(p)
	*p = poster{pairs: p.pairs[:0], sorted: p.sorted[:0]}
	var page [pageDocs][]byte
	var spelled text
	for i := 0; i < s.docs && t.err == nil; i++ {
		if i%pageDocs == 0 {
			page = t.page(a, s.number, i/pageDocs)
		}
		var d doc
		t.decode(page[i%pageDocs], func(r *codec.Reader) { d = readDoc(r) })
		if p.add(feature(d.kind), i); d.isRepeat {
			p.add(repeatFeature, i)
		}
		d.spell(&spelled)
		spelled.eachFeature(func(f feature) { p.add(f, i) })
	}
	p.sort()
	var list []byte
	for high, from := 0, int32(0); high < 256; high++ {
		var w codec.Writer
		for low := range 256 {
			if to := p.ends[high<<8|low]; to > from {
				list, from = appendDocs(list[:0], p.sorted[from:to]), to
				w.Byte(byte(low))
				w.Bytes(list)
			}
		}
		t.put(a.key(postingsRow, ordinal(s.number), []byte{byte(high)}), w)
	}
}

func (p *poster) add(f feature, doc int) {
	if p.last[f] != uint16(doc+1) {
		p.last[f], p.pairs = uint16(doc+1), append(p.pairs, uint32(f)<<16|uint32(doc))
		p.ends[f]++
	}
}

// sort is a counting sort, which keeps each feature's docs in order. Until then ends has the counts.
func (p *poster) sort() {
	start := int32(0)
	for f, count := range &p.ends {
		p.ends[f], start = start, start+count
	}
	p.sorted = append(p.sorted, make([]uint16, len(p.pairs))...)
	for _, pair := range p.pairs {
		p.sorted[p.ends[pair>>16]] = uint16(pair)
		p.ends[pair>>16]++
	}
}

func appendDocs(to []byte, docs []uint16) []byte {
	if len(docs) > manyDocs {
		to = append(to, make([]byte, setBytes)...)
		for _, doc := range docs {
			to[doc/8] |= 1 << (doc % 8)
		}
		return to
	}
	last := uint16(0)
	for _, doc := range docs {
		to, last = binary.AppendUvarint(to, uint64(doc-last)), doc
	}
	return to
}

// postings reads those of a segment.
type postings struct {
	t *tx
	a area
	s segment
	// row is the last that was read, for the features of one high byte.
	row  []byte
	high byte
}

// having returns the posted docs that have a feature.
func (p *postings) having(f feature) (docs docSet) {
	t, high := p.t, byte(f>>8)
	if p.s.posted == 0 {
		return docs
	}
	if p.row == nil || p.high != high {
		t.must(p.a.key(postingsRow, ordinal(p.s.number), []byte{high}), func(r *codec.Reader) { p.row, p.high = r.Rest(), high })
	}
	var list []byte
	t.decode(p.row, func(r *codec.Reader) {
		for r.More() {
			if low, some := r.Byte(), r.Bytes(); low == byte(f) {
				list = some
				r.Rest()
			}
		}
	})
	if len(list) == setBytes {
		for i := range docs {
			docs[i] = binary.LittleEndian.Uint64(list[8*i:])
		}
		return docs
	}
	t.decode(list, func(r *codec.Reader) {
		for doc := int64(0); r.More(); {
			if doc += r.Uint(); doc < 0 || doc >= segmentDocs {
				r.Fail("a doc is outside its segment")
			} else {
				docs.add(int(doc))
			}
		}
	})
	return docs
}
