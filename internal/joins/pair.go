package joins

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"varve.example/varve/internal/wire"
)

const (
	// enough is how many values of a column must have been tried to say how much of it another has.
	// If none of hopeless is found, too few of the rest would be.
	enough, hopeless = 32, 16
	// probed is how many are looked for in the other table itself, if its sketch does not tell.
	probed = 64
)

// pair is two columns of different tables.
type pair struct {
	// small has no more distinct values than large. Of tried of them, large has found.
	small, large *column
	tried, found int

	// child is the one that refers to the other. Until the pair is settled, score is the most that it could come to.
	child *column
	score float64
}

// pairsOf yields those of two tables that may be worth suggesting.
func pairsOf(a, b *subject) iter.Seq[*pair] {
	return func(yield func(*pair) bool) {
		for _, x := range a.columns {
			for _, y := range b.columns {
				if p := match(x, y); p != nil && !yield(p) {
					return
				}
			}
		}
	}
}

// match compares two sketches. Below its highest hash a sketch has every one, so there it tells
// for each of the other's values whether its column has that.
func match(a, b *column) *pair {
	p := pair{small: a, large: b}
	if a.Distinct > b.Distinct {
		p.small, p.large = b, a
	}
	if p.small.Distinct < 2 || a.Longest < b.Shortest || b.Longest < a.Shortest {
		return nil
	}
	theirs, isWhole := p.large.Hashes, int64(len(p.large.Hashes)) == p.large.Distinct
	for _, h := range p.small.Hashes {
		for len(theirs) > 0 && theirs[0] < h {
			theirs = theirs[1:]
		}
		if len(theirs) == 0 && !isWhole {
			break
		}
		if p.tried++; len(theirs) > 0 && theirs[0] == h {
			p.found++
		}
	}
	if p.isSettled() && p.found == 0 {
		return nil
	}
	best := p
	if !p.isSettled() {
		best.tried, best.found = len(p.small.probes()), len(p.small.probes())
	}
	if best.judge(); best.score < minScore {
		return nil
	}
	p.score = best.score
	return new(p)
}

func (p *pair) isExact() bool { return int64(p.tried) == p.small.Distinct }

func (p *pair) isSettled() bool {
	return p.isExact() || p.tried >= enough || p.tried >= hopeless && p.found == 0
}

func (c *column) probes() []uint64 { return c.Hashes[:min(len(c.Hashes), probed)] }

// shared is about how many distinct values both have.
func (p *pair) shared() float64 {
	return float64(p.small.Distinct) * float64(p.found) / float64(max(p.tried, 1))
}

// worthwhile returns the pairs that are, the best first.
func worthwhile(pairs []*pair) []*pair {
	pairs = slices.DeleteFunc(pairs, func(p *pair) bool { p.judge(); return p.score < minScore })
	slices.SortStableFunc(pairs, byScore)
	return pairs
}

func byScore(a, b *pair) int { return cmp.Compare(b.score, a.score) }

// sides returns the column of a table, and the other one.
func (p *pair) sides(t *subject) (own, other *column) {
	if p.small.of == t {
		return p.small, p.large
	}
	return p.large, p.small
}

func (p *pair) describe(own, other *column) wire.Join {
	side := func(c *column) wire.JoinColumn {
		return wire.JoinColumn{
			Repository: c.of.Repo.Name, Ref: c.of.Ref, Path: c.of.path, Column: c.Name, Type: c.Type,
			Distinct: c.Distinct, Unique: c.Distinct == c.Values, Matched: p.shared() / float64(c.Distinct),
		}
	}
	return wire.Join{
		Own: side(own), Other: side(other), Shared: int64(math.Round(p.shared())), Estimated: !p.isExact(),
		Score: math.Round(p.score*100) / 100, Query: joinQuery(own, other),
	}
}
