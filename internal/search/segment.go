package search

import (
	"encoding/binary"
	"time"

	"varve.example/varve/internal/codec"
)

// Docs are appended to segments, each of which has postings of its own. So nothing is ever
// merged or written twice but for the last segment, and a search takes one at a time.
const (
	segmentDocs, segmentBytes = 8192, 1 << 20
	// pageDocs is how many lie in one row.
	pageDocs = 32
	// The last segment gets new postings once it has so many docs, or bytes, without. A search reads all those.
	looseDocs, looseBytes = 256, 64 << 10
)

// segment is what a search needs in order to pass one over.
type segment struct {
	number, docs, bytes int
	// posted is how many of its docs the postings have, and postedBytes their size.
	posted, postedBytes int
	oldest, newest      time.Time
}

func (s *segment) read(r *codec.Reader) {
	s.docs, s.bytes, s.posted, s.postedBytes, s.oldest, s.newest = int(r.Uint()), int(r.Uint()), int(r.Uint()), int(r.Uint()), r.Time(), r.Time()
	if s.docs > segmentDocs || s.posted > s.docs {
		r.Fail("a segment has too many docs")
	}
}

// segments returns an area's, the last first.
func (t *tx) segments(a area, most int) (all []segment) {
	for rest, value := range t.under(a.key(segmentRow)) {
		s := segment{number: int(^binary.BigEndian.Uint32(rest))}
		if t.decode(value, s.read) {
			all = append(all, s)
		}
		if len(all) == most {
			break
		}
	}
	return all
}

// run is docs of one commit that follow each other. Filters and reach are decided for all of them at once.
type run struct {
	commit, first, end int
	time               time.Time
	author             string
}

func (t *tx) runs(a area, s segment) (runs []run) {
	t.must(a.key(runsRow, ordinal(s.number)), func(r *codec.Reader) {
		for r.More() {
			next := run{int(r.Uint()), int(r.Uint()), s.docs, r.Time(), r.Text()}
			if next.first >= s.docs {
				r.Fail("a run is outside its segment")
			}
			if len(runs) > 0 {
				runs[len(runs)-1].end = next.first
			}
			runs = append(runs, next)
		}
	})
	return runs
}

// page returns the docs of one, still encoded.
func (t *tx) page(a area, segment, page int) (docs [pageDocs][]byte) {
	t.must(a.key(pageRow, ordinal(segment), ordinal(page)), func(r *codec.Reader) {
		for i := 0; i < pageDocs && r.More(); i++ {
			docs[i] = r.Bytes()
		}
	})
	return docs
}

// appender adds docs to an area. It must be flushed before its tx is committed, and nobody else may add any meanwhile.
type appender struct {
	t *tx
	a area
	segment
	runs, page codec.Writer
	lastCommit int
	isDirty    bool
}

func (t *tx) appender(a area) *appender {
	p := &appender{t: t, a: a}
	for _, last := range t.segments(a, 1) {
		if p.segment, p.runs = last, t.get(a.key(runsRow, ordinal(last.number))); last.docs%pageDocs != 0 {
			p.page = t.get(p.pageKey())
		}
	}
	return p
}

func (p *appender) pageKey() []byte {
	return p.a.key(pageRow, ordinal(p.number), ordinal((p.docs-1)/pageDocs))
}

func (p *appender) isFull() bool { return p.docs == segmentDocs || p.bytes >= segmentBytes }

// add leaves out a doc that has nothing to be found by.
func (p *appender) add(c *commit, d doc) {
	if !d.kind.isPath() && len(d.fields) == 0 {
		return
	}
	if p.isFull() {
		p.flush()
		*p = appender{t: p.t, a: p.a, segment: segment{number: p.number + 1}}
	}
	if p.docs == 0 || c.time.Before(p.oldest) {
		p.oldest = c.time
	}
	if p.docs == 0 || c.time.After(p.newest) {
		p.newest = c.time
	}
	if c.number != p.lastCommit {
		p.runs.Uint(int64(c.number))
		p.runs.Uint(int64(p.docs))
		p.runs.Time(c.time)
		p.runs.Text(c.author)
	}
	w := make(codec.Writer, 0, 128)
	d.append(&w)
	p.page.Bytes(w)
	if p.docs, p.bytes, p.lastCommit, p.isDirty = p.docs+1, p.bytes+len(w), c.number, true; p.docs%pageDocs == 0 {
		p.t.note(p.pageKey(), p.page)
		p.page = nil
	}
}

func (p *appender) flush() {
	if !p.isDirty {
		return
	}
	if p.isDirty = false; p.page != nil {
		p.t.note(p.pageKey(), p.page)
	}
	if p.isFull() || p.docs-p.posted >= looseDocs || p.bytes-p.postedBytes >= looseBytes {
		p.t.post(p.a, p.segment)
		p.posted, p.postedBytes = p.docs, p.bytes
	}
	var w codec.Writer
	for _, n := range []int{p.docs, p.bytes, p.posted, p.postedBytes} {
		w.Uint(int64(n))
	}
	w.Time(p.oldest)
	w.Time(p.newest)
	p.t.put(p.a.key(segmentRow, ordinal(^p.number)), w)
	p.t.put(p.a.key(runsRow, ordinal(p.number)), p.runs)
}
