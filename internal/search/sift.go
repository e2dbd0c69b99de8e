package search

import (
	"cmp"
	"slices"
	"strings"

	"varve.example/varve/internal/codec"
)

const (
	// maxRemembered is how many bytes of fields a search keeps the scores of, since many versions have the same.
	maxRemembered = 1 << 20
	// maxHeldDoc is the most bytes of a doc whose hit holds more than it shows.
	maxHeldDoc = 2 << 10
	// ownPenalty is the highest score that a path can have. It puts the files that describe data below all else.
	ownPenalty = maxTerms*nameWord + wholeUnit
)

// search is one that is under way. It reads a doc only if the postings leave it a chance to be among the
// best so far. As the newest come first and win a tie, a word that every path has costs no more than a rare one.
type search struct {
	*tx
	*Query
	words terms
	clues []clues
	best  podium

	offered    int64 // counts the hits that have no doc
	spelled    text
	scores     map[string]int
	remembered int
}

func newSearch(t *tx, q *Query, words terms, size int) *search {
	s := &search{tx: t, Query: q, words: words, best: podium{size: size, byKey: map[hitKey]*hit{}}, scores: map[string]int{}}
	for _, term := range words.each {
		s.clues = append(s.clues, cluesOf(term))
	}
	return s
}

func (s *search) score(d *doc) int {
	key := strings.Join(d.fields, "\x00\n")
	score, isKnown := s.scores[key]
	if !isKnown {
		d.spell(&s.spelled)
		score = s.words.score(s.spelled)
	}
	if !isKnown && key != "" && s.remembered < maxRemembered {
		s.scores[key], s.remembered = score, s.remembered+len(key)+64
	}
	return score
}

func (s *search) searchArea(f *family, a area) {
	segments := s.segments(a, -1)
	slices.SortFunc(segments, func(x, y segment) int { return cmp.Or(y.newest.Compare(x.newest), x.number-y.number) })
	v := sieve{search: s, family: f, area: a, terms: make([]termSets, len(s.clues))}
	for _, v.segment = range segments {
		v.postings, v.loaded = postings{t: s.tx, a: a, s: v.segment}, -1
		if s.overlaps(v.oldest, v.newest) && v.fill() {
			v.sift()
		}
	}
}

// sieve is what the postings of a segment say of a query.
type sieve struct {
	*search
	*family
	area area
	segment
	postings postings

	// candidates has all that may match, and those that have no postings yet.
	candidates, authors, units docSet
	terms                      []termSets

	page   [pageDocs][]byte
	loaded int
}

type termSets struct{ folder, name, end docSet }

func (v *sieve) with(f feature) *docSet { return new(v.postings.having(f)) }

// fill reports whether there are any candidates.
func (v *sieve) fill() bool {
	v.candidates, v.authors = docSet{}, *v.with(feature(author))
	for k := range docKinds {
		if v.wants(k) && slices.ContainsFunc(v.members, func(m *member) bool { return m.shows(k) }) {
			v.candidates.or(v.with(feature(k)))
		}
	}
	if !v.isFiltered() {
		v.candidates.andNot(v.with(repeatFeature))
	}
	for _, c := range v.clues {
		for i := 0; i < len(c.trigrams) && !v.candidates.isEmpty(); i++ {
			v.candidates.and(v.with(c.trigrams[i]))
		}
	}
	for i := 0; i < len(v.clues) && !v.candidates.isEmpty(); i++ {
		c := v.clues[i]
		if v.terms[i] = (termSets{*v.with(c.folder), *v.with(c.name), *v.with(c.end)}); c.trigrams == nil {
			starts := v.terms[i].folder
			starts.or(&v.terms[i].name)
			v.candidates.and(&starts)
		}
	}
	if !v.candidates.isEmpty() {
		v.units = *v.with(featureOf(unit, v.words.whole))
	}
	for doc := v.posted; doc < v.docs; doc++ {
		v.candidates.add(doc)
	}
	return !v.candidates.isEmpty()
}

// bound returns the highest score that a doc can have which is in the sets that isIn says.
func (v *sieve) bound(isIn func(*docSet) bool) (score int) {
	for i := range v.terms {
		switch t := &v.terms[i]; {
		case isIn(&t.name):
			score += wordWorth(true, isIn(&t.end))
		case isIn(&t.folder):
			score += wordWorth(false, isIn(&t.end))
		default:
			score += insideWord
		}
	}
	if isIn(&v.units) {
		score += wholeUnit
	}
	return score
}

func (v *sieve) rankOf(score int, r *run, m *member, doc int) rank {
	// After the hits that have no doc, and with columns last.
	serial := int64(^v.area.lane)<<48 | int64(v.number)*segmentDocs + int64(doc)
	return rank{score, r.time.UnixMicro(), m.place, serial}
}

// narrow drops the candidates that have no chance, 64 at a time, and returns the highest bound of the others.
func (v *sieve) narrow() (highest int) {
	for i, some := range &v.candidates {
		if some == 0 {
			continue
		}
		hasLoose := v.posted < min(v.docs, 64*i+64)
		bound := v.bound(func(docs *docSet) bool { return hasLoose || docs[i]&some != 0 })
		if v.best.admits(v.rankOf(bound, &run{time: v.newest}, v.members[0], 0)) {
			highest = max(highest, bound)
		} else {
			v.candidates[i] = 0
		}
	}
	return highest
}

func (v *sieve) sift() {
	highest := v.narrow()
	if highest == 0 {
		return
	}
	for _, r := range slices.Backward(v.runs(v.area, v.segment)) {
		first := firstWith(v.members, r.commit)
		if first == nil || !v.passes(r.author, r.time) {
			continue
		}
		for doc := range v.candidates.between(r.first, r.end) {
			best := v.rankOf(highest, &r, first, doc)
			if !v.best.admits(best) || v.err != nil {
				break
			}
			if doc < v.posted {
				best.score = v.bound(func(docs *docSet) bool { return docs.has(doc) })
			}
			if v.best.admits(best) {
				v.try(&r, doc)
			}
		}
	}
}

func (v *sieve) load(r *run, i int) (d doc) {
	if v.authors.has(i) { // every commit has one, and they lie far apart
		return doc{kind: author, fields: []string{r.author}}
	}
	if v.loaded != i/pageDocs {
		v.page, v.loaded = v.tx.page(v.area, v.number, i/pageDocs), i/pageDocs
	}
	v.decode(v.page[i%pageDocs], func(r *codec.Reader) { d = readDoc(r) })
	return d
}

// try offers a doc for the first repository that may show it.
func (v *sieve) try(r *run, i int) {
	d := v.load(r, i)
	if !v.wants(d.kind) || d.isRepeat && !v.isFiltered() {
		return
	}
	if d.kind == tablePath && !strings.HasSuffix(d.path, "/") && v.wants(filePath) { // its file is a hit already
		return
	}
	first := slices.IndexFunc(v.members, func(m *member) bool { return m.reach.has(r.commit) && m.sees(d.kind, d.path, d.sources) })
	if first < 0 {
		return
	}
	m, score := v.members[first], v.score(&d)
	if score == 0 {
		return
	}
	if strings.HasPrefix(d.path, ownFolder) {
		score -= ownPenalty
	}
	key := hitKey{family: v.family, kind: d.kind, name: d.path}
	if d.kind == author { // so that their commits to a fork are not lost behind later ones to its origin
		key.name, key.own = r.author, m
	} else if !d.kind.hasPath() {
		key.of = r.commit
	}
	h := &hit{rank: v.rankOf(score, r, m, i), hitKey: key, in: m, fields: d.fields, commit: r.commit}
	if v.best.offer(h) && d.kind != author && len(v.page[i%pageDocs]) > maxHeldDoc {
		h.fields, h.isSifted = v.words.matching(d.fields), true
	}
}
