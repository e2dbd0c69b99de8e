package search

import "github.com/zeebo/xxh3"

// feature is a hash of something that a text has. Two may collide, so a doc's features prove only
// what it cannot match, and how well it can match at best. Its text decides.
type feature uint16

// The first features are exact: each kind of doc has that of its number.
const repeatFeature, exactFeatures = feature(docKinds), feature(docKinds) + 1

// The sorts of feature.
const (
	trigram     = iota
	folderStart // the first few bytes from where a word starts, even if they go beyond it
	nameStart
	wordEnd // the last endBytes before a word ends, or all bytes from a start that is nearer
	unit
)

const endBytes = 4

// startBytes is the lengths of starts.
var startBytes = [...]int{1, 2, 3, 5}

func featureOf(sort uint64, b []byte) feature {
	return max(feature(xxh3.HashSeed(b, sort)), exactFeatures)
}

// eachFeature visits those of a text, some more than once.
func (t text) eachFeature(visit func(feature)) {
	var units []int // of this field
	for i, mark := range t.marks {
		if mark&startsUnit != 0 {
			for _, start := range units {
				visit(featureOf(unit, t.bytes[start:i]))
			}
			units = append(units, i)
		}
		if mark&startsWord != 0 {
			for n := 1; n <= min(endBytes, i); n++ {
				if n == endBytes || t.marks[i-n]&startsWord != 0 {
					visit(featureOf(wordEnd, t.bytes[i-n:i]))
				}
			}
		}
		if t.bytes[i] == '\n' {
			units = units[:0]
			continue
		}
		rest := t.bytes[i:]
		if len(rest) >= 3 {
			visit(featureOf(trigram, rest[:3]))
		}
		if mark&startsWord != 0 {
			sort := uint64(folderStart)
			if mark&inName != 0 {
				sort = nameStart
			}
			for _, n := range startBytes {
				if n <= len(rest) {
					visit(featureOf(sort, rest[:n]))
				}
			}
		}
	}
}

// maxTrigrams is the most of one term that are looked up.
const maxTrigrams = 12

// clues is the features of a term.
type clues struct {
	trigrams          []feature // a text that has the term has all of them
	folder, name, end feature
}

func cluesOf(term []byte) (c clues) {
	n := len(term) - 2
	for i := range min(n, maxTrigrams) {
		at := i * (n - 1) / max(min(n, maxTrigrams)-1, 1)
		c.trigrams = append(c.trigrams, featureOf(trigram, term[at:at+3]))
	}
	for _, n := range startBytes {
		if n <= len(term) {
			c.folder, c.name = featureOf(folderStart, term[:n]), featureOf(nameStart, term[:n])
		}
	}
	c.end = featureOf(wordEnd, term[max(len(term)-endBytes, 0):])
	return c
}
