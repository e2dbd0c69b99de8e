package extract

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// kind is the lines of the example that hold the same columns.
type kind struct {
	instances []instance
	// lineOf has its line in each of the rows that have one.
	lineOf map[int]int
	spread bool
}

// isCarried reports whether one line serves several rows.
func (k *kind) isCarried() bool { return len(k.lineOf) > len(k.instances) }

// kindsOf returns those of an alignment, in the order in which a record has them.
func kindsOf(a *alignment, lines, columns []string) (all []*kind) {
	var cells []*alignment
	for ; a.span != nil; a = a.before {
		cells = append(cells, a)
	}
	slices.SortFunc(cells, func(a, b *alignment) int { return cmp.Or(a.row-b.row, order(a.span, b.span)) })
	group := make([]int, len(columns)) // columns that ever share a line have the same
	for i := range group {
		group[i] = i
	}
	for i := 1; i < len(cells); i++ {
		for c, old := 0, group[cells[i].column]; c < len(group) && cells[i].span.line == cells[i-1].span.line; c++ {
			if group[c] == old {
				group[c] = group[cells[i-1].column]
			}
		}
	}
	byGroup, next := map[int]*kind{}, 0
	for i, c := range cells {
		if i > 0 && cells[i-1].row != c.row {
			next = 0
		}
		k := byGroup[group[c.column]]
		if k == nil {
			k = &kind{lineOf: map[int]int{}}
			all, byGroup[group[c.column]] = slices.Insert(all, next, k), k
		}
		next, k.lineOf[c.row] = slices.Index(all, k)+1, c.span.line
		at := slices.IndexFunc(k.instances, func(in instance) bool { return in.number == c.span.line })
		if at < 0 {
			at, k.instances = len(k.instances), append(k.instances, instance{number: c.span.line, line: lines[c.span.line]})
		}
		if own := (taken{columns[c.column], c.span.from, c.span.to}); !slices.Contains(k.instances[at].taken, own) {
			k.instances[at].taken = append(k.instances[at].taken, own)
		}
	}
	return all
}

func usedLines(kinds []*kind) map[int]bool {
	used := map[int]bool{}
	for _, k := range kinds {
		for _, in := range k.instances {
			used[in.number] = true
		}
	}
	return used
}

// withFillers adds a kind without columns wherever each of several records has an unwanted line that only its place tells.
func withFillers(kinds []*kind, lines []string) []*kind {
	for i := 0; i < len(kinds); i++ {
		used, filler, starts := usedLines(kinds), &kind{lineOf: map[int]int{}}, map[string]bool{}
		for _, row := range slices.Sorted(maps.Keys(kinds[i].lineOf)) {
			if n := kinds[i].lineOf[row] + 1; n < len(lines) && !used[n] && strings.TrimSpace(lines[n]) != "" {
				filler.instances, filler.lineOf[row], used[n] = append(filler.instances, instance{number: n, line: lines[n]}), n, true
				starts[startOf(lines[n])] = true
			}
		}
		if len(starts) > 1 && len(filler.lineOf) == len(kinds[i].lineOf) && !slices.ContainsFunc(filler.instances, func(in instance) bool { return labelled.MatchString(in.line) }) {
			kinds = slices.Insert(slices.Clone(kinds), i+1, filler)
		}
	}
	return kinds
}

// startOf is equal for lines that start alike.
func startOf(line string) string { return (&draft{}).sort(tokens(strings.TrimLeft(line, blanks))[0]) }

var digits = regexp.MustCompile(`\d+`)

// keyed returns the kind as one that spreads, if each of its lines has its column's name, or a number that is in all of those.
func (k *kind) keyed() (_ *kind, byNumber bool) {
	if len(k.instances[0].taken) == 0 {
		return nil, false
	}
	name := k.instances[0].taken[0].name
	for _, key := range append([]string{name}, digits.FindAllString(name, -1)...) {
		spread := &kind{lineOf: k.lineOf, spread: true}
		for _, in := range k.instances {
			if own, ok := in.keyed(key); ok {
				spread.instances = append(spread.instances, own)
			}
		}
		if len(spread.instances) == len(k.instances) {
			return spread, numberLength(key) == len(key)
		}
	}
	return nil, false
}

func (in instance) keyed(key string) (_ instance, ok bool) {
	in.taken = slices.Clone(in.taken)
	for i := range in.taken {
		if !strings.Contains(in.taken[i].name, key) {
			return in, false
		}
		in.taken[i].name = strings.Replace(in.taken[i].name, key, keyMark, 1)
	}
	for _, s := range (&aligner{[]string{in.line}, map[string][]*span{}}).spans(key) {
		if s.cut < 6 && !slices.ContainsFunc(in.taken, func(t taken) bool { return t.from < s.to && s.from < t.to }) {
			in.taken = append(in.taken, taken{keyName, s.from, s.to})
			slices.SortFunc(in.taken, func(a, b taken) int { return a.from - b.from })
			return in, true
		}
	}
	return in, false
}

// withSpreads joins the kinds of a record that differ only in a key which names their columns.
// A first line that has a word for its key stays as it is, as that tells where a record starts.
func withSpreads(record []*kind) (all []*kind) {
	keyed, shapes, worth := make([]*kind, len(record)), make([]string, len(record)), map[string]int{}
	for i, k := range record {
		spread, byNumber := k.keyed()
		if spread == nil || i == 0 && (!byNumber || len(record) == 1) {
			continue
		}
		in := spread.instances[0]
		for n, name := range append(in.names(), "") {
			shapes[i] += strings.Trim(digits.ReplaceAllString(strings.Join(strings.Fields(in.gap(n)), ""), "0"), `"`) + "\n" + name + "\n"
		}
		keyed[i], worth[shapes[i]] = spread, worth[shapes[i]]+1+flag(byNumber)
	}
	joined := map[string]*kind{}
	for i, k := range record {
		switch into := joined[shapes[i]]; {
		case worth[shapes[i]] < 2:
			all = append(all, k)
		case into == nil:
			all, joined[shapes[i]] = append(all, keyed[i]), keyed[i]
		default:
			into.instances = append(into.instances, keyed[i].instances...)
		}
	}
	return all
}
