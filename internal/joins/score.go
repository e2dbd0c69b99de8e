package joins

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strings"
	"unicode"

	"varve.example/varve/internal/table"
)

// A pair is judged as a child column that refers to a parent. Its score is a product, so that any one doubt brings it down.
const (
	// minScore is the least that is suggested, and minMatched the least share of the child's values that the parent must have.
	minScore, minMatched = 0.1, 0.25
	// A column is like a key if this share of its values is distinct.
	likeKey = 0.9
	// Columns of which neither is like a key must share so many values, or they are just two enumerations.
	manyValues = 20
)

// judge tries both directions.
func (p *pair) judge() {
	p.child, p.score = p.small, p.rate(p.small, p.large)
	if score := p.rate(p.large, p.small); score > p.score {
		p.child, p.score = p.large, score
	}
}

func (c *column) uniqueness() float64 { return float64(c.Distinct) / float64(c.Values) }

func (p *pair) rate(child, parent *column) float64 {
	shared, unique := p.shared(), parent.uniqueness()
	matched := shared / float64(child.Distinct)
	if matched < minMatched || shared < 2 || unique < likeKey && shared < manyValues {
		return 0
	}
	score, named := matched*(0.3+0.7*unique*unique)*shared/(shared+3), namesAgree(child, parent)
	switch {
	case named:
	case shared < 3: // a flag
		return 0
	case child.isMeasure() || parent.isMeasure():
		score *= 0.15
	default:
		score *= 0.9
	}
	either := cmp.Or(child.Numbers, parent.Numbers) // if one side has numbers, those are what they share
	if either == nil {
		return score
	}
	chance, plausible := coincidence(either, cmp.Or(parent.Numbers, either), matched, p.tried), 0.8
	if !named {
		plausible = likeReference(child, parent) * matched * matched
		score *= 0.5 + 0.5*unique
	}
	return score * (1 - chance + chance*plausible)
}

// isMeasure reports whether its numbers have fractions.
func (c *column) isMeasure() bool { return hasPoint(c.Type) && c.Numbers == nil }

// spread is how the distinct whole numbers or days of a column lie. It leaves out the lowest and
// highest tenth, so that a -1 or a 999999 for "unknown" changes nothing.
type spread struct {
	// Low is where they start, and Width how far they reach.
	Low, Width float64
	// Density is the share of that stretch that they fill.
	Density float64
	Days    bool
}

func spreadOf(sample []int64, count int64, days bool) *spread {
	slices.Sort(sample)
	tenth, step := len(sample)/10, int64(1)
	inner := sample[tenth : len(sample)-tenth]
	for step < 1e18 && !slices.ContainsFunc(inner, func(n int64) bool { return n%(step*10) != 0 }) {
		step *= 10 // 10, 20, 30 is a run too
	}
	s := &spread{Low: float64(inner[0]), Days: days}
	s.Width = float64(inner[len(inner)-1]) - s.Low + float64(step)
	s.Density = min(1, float64(count)*float64(len(inner))/float64(len(sample))*float64(step)/s.Width)
	return s
}

// coincidence is how likely it is that unrelated numbers overlap so much. A run of numbers has all that
// lie in its range, and most runs start near zero.
func coincidence(child, parent *spread, matched float64, tried int) float64 {
	usual := func(s *spread) float64 {
		if s.Days {
			return 0.6
		}
		return min(1, 10*s.Width/(s.Width+math.Abs(s.Low)))
	}
	chance := max(usual(child), usual(parent))
	density := 1.25 * max(child.Density, parent.Density) // as those come from samples
	if matched <= density {
		return chance
	}
	// Chernoff's bound on so many hits, if each has the chance of the density.
	divergence := matched * math.Log(matched/density)
	if matched < 1 {
		divergence += (1 - matched) * math.Log((1-matched)/(1-density))
	}
	return chance * math.Exp(-divergence*float64(min(tried, probed)))
}

// likeReference is what speaks for numbers whose overlap does not. References reach all over their parent, where
// quantities and ages keep to its start. They do not just count their own rows, and seldom leave their repository.
func likeReference(child, parent *column) float64 {
	a, b := child.Numbers, parent.Numbers
	if a == nil || b == nil {
		return 0
	}
	reach := min(a.Width, b.Width) / max(a.Width, b.Width)
	switch {
	case child.uniqueness() >= likeKey && a.Density >= 0.8 && !a.Days:
		return 0.1 * reach
	case child.of.Place != parent.of.Place:
		return 0.2 * reach
	}
	return 0.5 * reach
}

// anyTables has the names of columns that say nothing about which table they are of.
var anyTables = []string{"id", "idx", "index", "key", "no", "nr", "n", "num", "number", "row", "rowid", "seq", "pk", "unnamed", "column", "indexlevel"}

// namesAgree reports whether two columns have the same telling name, or the child is named after the parent's table.
// That only adds to what values show.
func namesAgree(child, parent *column) bool {
	own, theirs, thing := child.plainName(), parent.plainName(), parent.of.thing()
	isGeneric := slices.Contains(anyTables, strings.TrimRight(theirs, "0123456789"))
	if own == theirs && own != "" && (!isGeneric || child.of.thing() == thing) {
		return true
	}
	return len(thing) >= 3 && strings.Contains(own, thing) && (isGeneric || strings.HasSuffix(own, theirs))
}

// plainName leaves out a prefix that only abbreviates the table, as in l_partkey of lineitem.
func (c *column) plainName() string {
	if prefix, rest, has := strings.Cut(strings.ToLower(c.Name), "_"); has && prefix != "" && len(prefix) <= 2 && strings.HasPrefix(c.of.thing(), prefix[:1]) {
		return plain(rest)
	}
	return plain(c.Name)
}

// thing is what the table's name and its singular have in common.
func (t *subject) thing() string {
	name := plain(table.Stem(path.Base(t.path)))
	for _, ending := range []string{"ies", "es", "s", "y", "e"} {
		if rest, has := strings.CutSuffix(name, ending); has {
			return rest
		}
	}
	return name
}

// plain makes CustomerID and customer_id alike.
func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
