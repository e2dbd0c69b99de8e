package search

import (
	"iter"
	"math/bits"
	"slices"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
)

// A store's commits have numbers from 1, each higher than its parents'. So one pass over the numbers
// carries anything from ancestors to descendants, or back.

// graphPage is how many commits have their parents in one row.
const graphPage = 1024

// commit is what the index keeps of one.
type commit struct {
	number          int
	id, tree        digest.ID
	time            time.Time
	author, subject string
	parents         []int
	// chain is the first of an unbroken line of first parents. Of two commits of a chain, the lower leads to the higher.
	chain int
}

func (t *tx) commit(a area, n int) commit {
	c := commit{number: n}
	t.must(a.in(names).key(commitRow, ordinal(n)), func(r *codec.Reader) {
		c.id, c.tree, c.time, c.author, c.subject, c.chain = r.ID(), r.ID(), r.Time(), r.Text(), r.Text(), int(r.Uint())
		c.parents = readParents(r, n, nil)
	})
	return c
}

// addCommit gives c the next number, and its chain.
func (t *tx) addCommit(a area, c *commit) {
	c.number = t.number(a.key(countRow)) + 1
	if c.chain = c.number; len(c.parents) > 0 {
		if chain := t.commit(a, c.parents[0]).chain; t.number(a.key(tipRow, ordinal(chain))) == c.parents[0] {
			c.chain = chain
		}
	}
	var w, parents codec.Writer
	parents.Uint(int64(len(c.parents)))
	for _, p := range c.parents {
		parents.Uint(int64(c.number - p))
	}
	w.ID(c.id)
	w.ID(c.tree)
	w.Time(c.time)
	w.Text(c.author)
	w.Text(c.subject)
	w.Uint(int64(c.chain))
	w.Raw(parents)
	t.note(a.key(commitRow, ordinal(c.number)), w)
	page := a.key(graphRow, ordinal((c.number-1)/graphPage))
	t.note(page, slices.Concat(t.get(page), parents))
	t.putNumber(a.key(tipRow, ordinal(c.chain)), c.number)
	t.putNumber(a.key(countRow), c.number)
}

// descend goes down the first parents of c, a chain at a time, until it is on one that starts no higher than n.
func (t *tx) descend(a area, c commit, n int) commit {
	for c.chain > n && t.err == nil {
		first := t.commit(a, c.chain)
		if len(first.parents) == 0 {
			break
		}
		c = t.commit(a, first.parents[0])
	}
	return c
}

func readParents(r *codec.Reader, n int, to []int) []int {
	for range r.Count() {
		if parent := n - int(r.Uint()); 0 < parent && parent < n {
			to = append(to, parent)
		} else {
			r.Fail("a commit is not above its parent")
		}
	}
	return to
}

// lineage yields the commits from one number to another, up or down, with their parents.
func (t *tx) lineage(a area, from, to int) iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		step, loaded := 1, -1
		if to < from {
			step = -1
		}
		var page [graphPage][]int
		for n := from; n != to+step; n += step {
			if at := (n - 1) / graphPage; at != loaded {
				t.must(a.in(names).key(graphRow, ordinal(at)), func(r *codec.Reader) {
					for i := 0; i < graphPage && r.More(); i++ {
						page[i] = readParents(r, at*graphPage+i+1, page[i][:0])
					}
				})
				loaded = at
			}
			if t.err != nil || !yield(n, page[(n-1)%graphPage]) {
				return
			}
		}
	}
}

// commitSet has a bit for each number.
type commitSet []byte

func (s commitSet) has(n int) bool { return n/8 < len(s) && s[n/8]>>(n%8)&1 != 0 }

// top returns the highest, or 0.
func (s commitSet) top() int {
	if len(s) == 0 {
		return 0
	}
	return 8*(len(s)-1) + bits.Len8(s[len(s)-1]) - 1
}

// reach returns the commits that lead to some heads. old is that set for some former heads: once the walk
// has met all of those, and has nothing new before it, the rest is known.
func (t *tx) reach(a area, heads, former []int, old commitSet) commitSet {
	if len(heads) == 0 {
		return nil
	}
	top := slices.Max(heads)
	found, fresh, unmet := make(commitSet, top/8+1), 0, map[int]bool{}
	for _, n := range former {
		unmet[n] = true
	}
	mark := func(some []int) {
		for _, n := range some {
			if !found.has(n) && !old.has(n) {
				fresh++
			}
			found[n/8] |= 1 << (n % 8)
			delete(unmet, n)
		}
	}
	mark(heads)
	for n, parents := range t.lineage(a, top, 1) {
		if fresh == 0 && len(unmet) == 0 {
			for i := range min(len(old), len(found)) {
				found[i] |= old[i]
			}
			break
		}
		if found.has(n) {
			if mark(parents); !old.has(n) {
				fresh--
			}
		}
	}
	return found
}
