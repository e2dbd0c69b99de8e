package search

import (
	"cmp"
	"slices"
)

// rank orders hits: by score, then the newest first, then by repository, and then as the index has them,
// which for the files of one commit is by path. Nothing that a caller may not see has a say in it.
type rank struct {
	score  int
	time   int64
	place  int
	serial int64
}

func (r rank) compare(other rank) int {
	switch {
	case r.score != other.score:
		return other.score - r.score
	case r.time != other.time:
		return cmp.Compare(other.time, r.time)
	case r.place != other.place:
		return r.place - other.place
	}
	return cmp.Compare(r.serial, other.serial)
}

// hitKey is equal for the docs that make one hit. Relatives have one between them, but for what is each one's own.
type hitKey struct {
	family *family
	own    *member
	kind   kind
	name   string // a path, an author or a ref
	// of is the commit of a message, of its metadata or of a ref.
	of int
}

type hit struct {
	rank
	hitKey
	// in is the first of the family that may show the best doc.
	in     *member
	fields []string
	// isSifted means that those are just the ones to show.
	isSifted bool
	commit   int
}

// podium keeps the best hits so far, each once.
type podium struct {
	size  int
	hits  []*hit
	byKey map[hitKey]*hit
}

// admits reports whether a hit of some rank would be among them.
func (p *podium) admits(r rank) bool {
	return len(p.hits) < p.size || r.compare(p.hits[p.size-1].rank) < 0
}

func (p *podium) find(r rank) int {
	i, _ := slices.BinarySearchFunc(p.hits, r, func(h *hit, r rank) int { return h.compare(r) })
	return i
}

// offer reports whether the hit is taken.
func (p *podium) offer(h *hit) bool {
	out := p.byKey[h.hitKey]
	if !p.admits(h.rank) || out != nil && out.compare(h.rank) <= 0 {
		return false
	}
	if out == nil && len(p.hits) == p.size {
		out = p.hits[p.size-1]
	}
	if out != nil {
		i := p.find(out.rank)
		p.hits = slices.Delete(p.hits, i, i+1)
		delete(p.byKey, out.hitKey)
	}
	p.hits, p.byKey[h.hitKey] = slices.Insert(p.hits, p.find(h.rank), h), h
	return true
}
