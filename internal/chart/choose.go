package chart

import (
	"cmp"
	"math"
	"slices"

	"varve.example/varve/internal/plot"
	"varve.example/varve/internal/wire"
)

// maxRelated is how many columns are tried against each other.
const maxRelated = 40

// wish is a request with its columns found. Those that it leaves open are nil.
type wish struct {
	wire.ChartRequest
	x, y, series *column
}

func (t *table) wishOf(q wire.ChartRequest) (w wish, _ error) {
	var errs [3]error
	w.ChartRequest = q
	w.x, errs[0] = t.find(q.X)
	w.y, errs[1] = t.find(q.Y)
	w.series, errs[2] = t.find(q.Series)
	return w, cmp.Or(errs[:]...)
}

func (w wish) isOpen() bool { return w.Kind+w.X+w.Y+w.Series+w.Aggregate == "" }

// shortlist returns the columns that were asked for, and the first of the others that could be drawn.
func (t *table) shortlist(w wish) (columns []*column) {
	for _, c := range t.columns {
		switch useful := c.isMeasure() || c.isTimeline() || c.isCategory() || c.isLabel(); {
		case c == w.x || c == w.y || c == w.series, useful && len(columns) < maxRelated:
			columns = append(columns, c)
		case useful && (w.x == nil || w.y == nil):
			t.note("Charts are chosen from the first %d columns that can be drawn; name any other to see it.", maxRelated)
		}
	}
	return columns
}

// idea is a chart that could be drawn. y and series may be nil.
type idea struct {
	*kind
	x, y, series *column
	aggregate    string
	score        float64
	reason       string
}

// worthwhile is the least score of a chart that is offered while there is a better one.
const worthwhile = 0.3

// choose returns the best charts that fulfil a wish.
func choose(w wish, columns []*column) ([]*idea, error) {
	ideas := w.ideas(columns)
	if ideas == nil && w.x != nil && w.y != nil && w.Kind == "" {
		w.x, w.y = w.y, w.x
		ideas = w.ideas(columns)
	}
	if ideas == nil && !w.isOpen() {
		return nil, w.misfit()
	}
	var chosen []*idea
	for len(chosen) < w.Limit && len(ideas) > 0 {
		best := slices.MaxFunc(ideas, func(a, b *idea) int { return cmp.Compare(a.score, b.score) })
		if best.score < worthwhile && (chosen != nil || w.isOpen() && best.y != nil) {
			break
		}
		chosen, ideas = append(chosen, best), slices.DeleteFunc(ideas, best.repeats)
		for _, other := range ideas {
			if other.score >= worthwhile {
				other.score = worthwhile + (other.score-worthwhile)*best.novelty(other)
			}
		}
		best.series = cmp.Or(w.series, best.bestSeries(columns))
	}
	return chosen, nil
}

// ideas returns every chart that fulfils a wish. A column that was asked for need only have the right type.
func (w wish) ideas(columns []*column) (all []*idea) {
	for _, k := range kinds {
		if w.Kind != "" && w.Kind != k.name || w.series != nil && !k.coloured || w.Aggregate != "" && !k.aggregates {
			continue
		}
		ys := w.options(w.y, k.y, columns)
		if w.y == nil && k.counts && w.Aggregate == "" {
			if w.x != nil && w.Kind != "" {
				ys = nil
			}
			ys = append(ys, nil)
		}
		for _, x := range w.options(w.x, k.x, columns) {
			for _, y := range ys {
				if i := (&idea{kind: k, x: x, y: y, aggregate: cmp.Or(w.Aggregate, wire.ChartAggregates[0])}); x != y {
					i.score, i.reason = k.rate(i)
					all = append(all, i)
				}
			}
		}
	}
	return all
}

func (w wish) options(asked *column, r role, columns []*column) (all []*column) {
	for _, c := range columns {
		if r.takes != nil && r.takes(c) && (c == asked || asked == nil && c != w.series && r.suits(c)) {
			all = append(all, c)
		}
	}
	return all
}

// misfit says why no chart fulfils a wish.
func (w wish) misfit() error {
	at := slices.IndexFunc(kinds, func(k *kind) bool { return k.name == w.Kind })
	if at < 0 {
		return invalid("no kind of chart fits these columns and options; name a kind to learn what it needs")
	}
	switch k := kinds[at]; {
	case w.series != nil && !k.coloured:
		return invalid("only a line or a scatter chart has series")
	case w.Aggregate != "" && !k.aggregates:
		return invalid("only a bar or a line chart has an aggregate")
	case w.y != nil && k.y.takes == nil:
		return invalid("a %s shows one column: leave y out", k.noun)
	case w.x != nil && !k.x.takes(w.x):
		return invalid("a %s needs %s as x, and %.80q is %.80s", k.noun, k.x.what, w.x.Name, w.x.Type)
	case w.y != nil && !k.y.takes(w.y):
		return invalid("a %s needs %s as y, and %.80q is %.80s", k.noun, k.y.what, w.y.Name, w.y.Type)
	case w.x != nil && w.x == w.y:
		return invalid("x and y are the same column")
	case k.y.takes == nil || k.counts && w.Aggregate == "":
		return invalid("no column suits a %s, which needs %s as x; name one", k.noun, k.x.what)
	default:
		return invalid("no columns suit a %s, which needs %s as x and %s as y; name them", k.noun, k.x.what, k.y.what)
	}
}

// repeats reports whether another is the same chart, perhaps on its side.
func (i *idea) repeats(other *idea) bool {
	return other == i || other.kind == i.kind && other.x == i.y && other.y == i.x
}

// novelty is how much of another's appeal is left once this one is shown.
func (i *idea) novelty(other *idea) float64 {
	left := 1.0
	if other.kind == i.kind {
		left *= 0.65
	}
	for _, c := range []*column{other.x, other.y} {
		if c != nil && (c == i.x || c == i.y) {
			left *= 0.8
		}
	}
	return left
}

// bestSeries returns the column of few values that says most about y, if any says much.
func (i *idea) bestSeries(columns []*column) (best *column) {
	if i.name == wire.LineChart && i.x.present*2 < i.x.Distinct*3 { // the lines would only take turns at the points of one
		return nil
	}
	most := 0.1
	for _, c := range columns {
		if !i.coloured || i.y == nil || c == i.x || c == i.y || !c.isCategory() || c.Distinct > plot.Grey+1 {
			continue
		}
		share := explained(c.level, plot.Grey, i.y.ranks)
		if i.name == wire.LineChart && i.x.present == i.x.Distinct*c.Distinct { // as in the result of a GROUP BY of both
			share = math.Inf(1)
		}
		if share > most {
			best, most = c, share
		}
	}
	return best
}
