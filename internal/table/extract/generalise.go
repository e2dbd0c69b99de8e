package extract

import (
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// instance is a line of the example, with the values that are taken from it.
type instance struct {
	number int
	line   string
	taken  []taken // from left to right
}

type taken struct {
	name     string
	from, to int
}

func (in instance) names() (all []string) {
	for _, t := range in.taken {
		all = append(all, t.name)
	}
	return all
}

// gap returns the text before one of its values, or after the last.
func (in instance) gap(i int) string {
	from, to := len(in.line)-len(strings.TrimLeft(in.line, blanks)), len(strings.TrimRight(in.line, blanks))
	if i > 0 {
		from = in.taken[i-1].to
	}
	if i < len(in.taken) {
		to = in.taken[i].from
	}
	return in.line[from:to]
}

// gives reports whether a pattern takes just the instance's values from its line.
func (p *pattern) gives(in instance) bool {
	text, _ := trim(in.line)
	values, fits := p.match(text, nil)
	rest := in.taken
	for i := 0; i < len(values) && fits; i++ {
		if name := p.fields[i].text; name != "" && values[i] != "" {
			if fits = len(rest) > 0 && rest[0].name == name && in.line[rest[0].from:rest[0].to] == values[i]; fits {
				rest = rest[1:]
			}
		}
	}
	return fits && len(rest) == 0
}

// patternsOf returns a few patterns that cover some instances between them. With exact, their constant numbers stay constant.
func patternsOf(all []instance, exact bool) (patterns []*pattern, ok bool) {
	all = slices.Clone(all)
	slices.SortStableFunc(all, func(a, b instance) int { return len(b.taken) - len(a.taken) })
	for len(all) > 0 {
		alike := slices.DeleteFunc(slices.Clone(all), func(in instance) bool { return !slices.Equal(in.names(), all[0].names()) })
		p := generalise(alike, exact)
		for i, group := 0, []instance(nil); i < len(alike) && (p == nil || i > 0); i++ {
			if wider := generalise(append(slices.Clip(group), alike[i]), exact); wider != nil {
				p, group = wider, append(group, alike[i])
			} else if i == 0 {
				return nil, false
			}
		}
		patterns, all = append(patterns, p), slices.DeleteFunc(all, p.gives)
	}
	return patterns, true
}

// draft is a pattern in the making.
type draft struct {
	pattern
	exact bool
	texts map[*element][]string // what each instance has there
}

// generalise returns the pattern of some instances that have the same columns in the same order, or nil.
// What their gaps share is constant, and the rest becomes fields without names.
func generalise(all []instance, exact bool) *pattern {
	d := &draft{exact: exact, texts: map[*element][]string{}}
	_, d.indent = trim(all[0].line)
	for i := 0; i <= len(all[0].taken); i++ {
		gaps, values := make([][]string, len(all)), make([]string, len(all))
		for n, in := range all {
			if gaps[n] = tokens(in.gap(i)); i < len(in.taken) {
				values[n] = in.line[in.taken[i].from:in.taken[i].to]
			}
		}
		if d.unify(gaps); i < len(all[0].taken) {
			d.add(&element{kind: field, text: all[0].taken[i].name}, values)
		}
	}
	d.settleSpaces()
	if !d.classify() {
		return nil
	}
	p, err := parsePattern(d.String()) // as a recipe will have it
	if err != nil || slices.ContainsFunc(all, func(in instance) bool { return !p.gives(in) }) {
		return nil
	}
	return p
}

// add joins a field without a name to one before it: nothing tells where they part, and nobody needs to know.
func (d *draft) add(e *element, texts []string) {
	if n := len(d.elements); n > 0 && e.isUnwanted() && d.elements[n-1].isUnwanted() {
		for i, text := range texts {
			d.texts[d.elements[n-1]][i] += text
		}
		return
	}
	d.elements, d.texts[e] = append(d.elements, e), texts
}

// tokens cuts text into words, numbers, runs of blanks and single marks.
func tokens(text string) (all []string) {
	for text != "" {
		first, size := utf8.DecodeRuneInString(text)
		switch isLetter := func(c rune) bool { return unicode.IsLetter(c) || unicode.IsMark(c) }; {
		case isDigit(text[0]):
			size = numberLength(text)
		case isBlank(text[0]):
			size = len(text) - len(strings.TrimLeft(text, blanks))
		case isLetter(first):
			size = len(text) - len(strings.TrimLeftFunc(text, isLetter))
		}
		all, text = append(all, text[:size]), text[size:]
	}
	return all
}

// sort is equal for tokens that one element can stand for.
func (d *draft) sort(token string) string {
	if isBlank(token[0]) {
		return " "
	} else if isDigit(token[0]) && !d.exact {
		return "0"
	}
	return token
}

// unify adds the elements for one gap of each instance. It cuts them at a token that all have equally often.
func (d *draft) unify(gaps [][]string) {
	for {
		anchor := d.anchor(gaps)
		before, found := make([][]string, len(gaps)), make([]string, len(gaps))
		if anchor == "" {
			for i, gap := range gaps {
				found[i] = strings.Trim(strings.Join(gap, ""), blanks)
			}
			d.addUnlike(gaps, found)
			return
		}
		for i, gap := range gaps {
			at := slices.IndexFunc(gap, func(token string) bool { return d.sort(token) == anchor })
			before[i], found[i], gaps[i] = gap[:at], gap[at], gap[at+1:]
		}
		switch d.unify(before); {
		case anchor == " ":
			d.add(&element{kind: space}, found)
		case !d.exact && (anchor == "0" || isInDate(anchor, gaps[0])):
			d.add(&element{kind: field}, found)
		default:
			d.add(&element{kind: literal, text: anchor}, found)
		}
	}
}

// isInDate reports whether a word names a month or a day, with a number soon after it. Records that lie
// close together share those by chance.
func isInDate(word string, after []string) bool {
	const soon = 5 // tokens, as from "Mon" to the 2 of "Mon, Jan 2"
	if !slices.ContainsFunc(after[:min(len(after), soon)], func(token string) bool { return isDigit(token[0]) }) {
		return false
	}
	return slices.ContainsFunc([]string{"Jan", "January", "Mon", "Monday"}, func(layout string) bool {
		_, err := time.Parse(layout, word)
		return err == nil
	})
}

// anchor returns a sort of token that all gaps start with, or else a mark, a word or wide space that all have equally often.
func (d *draft) anchor(gaps [][]string) string {
	everywhere := func(is func(gap []string) bool) bool {
		return !slices.ContainsFunc(gaps, func(gap []string) bool { return !is(gap) })
	}
	if len(gaps[0]) > 0 && everywhere(func(gap []string) bool { return len(gap) > 0 && d.sort(gap[0]) == d.sort(gaps[0][0]) }) {
		return d.sort(gaps[0][0])
	}
	count := func(gap []string, sort string) (n int) {
		for _, token := range gap {
			n += flag(d.sort(token) == sort)
		}
		return n
	}
	for _, wanted := range []func(rune) bool{func(c rune) bool { return !isWordChar(c) && c != ' ' }, unicode.IsLetter, unicode.IsSpace} {
		for _, token := range gaps[0] {
			sort := d.sort(token)
			if first, _ := utf8.DecodeRuneInString(sort); wanted(first) && everywhere(func(gap []string) bool { return count(gap, sort) == count(gaps[0], sort) }) {
				return sort
			}
		}
	}
	return ""
}

// addUnlike adds a field for gaps that have nothing in common, and the space that all of them end in.
func (d *draft) addUnlike(gaps [][]string, texts []string) {
	if strings.Join(texts, "") == "" {
		return
	}
	d.add(&element{kind: field}, texts)
	var ends []string
	for _, gap := range gaps {
		if len(gap) == 0 || !isBlank(gap[len(gap)-1][0]) {
			return
		}
		ends = append(ends, gap[len(gap)-1])
	}
	d.add(&element{kind: space}, ends)
}

func (d *draft) each(e *element, is func(string) bool) bool {
	return !slices.ContainsFunc(d.texts[e], func(text string) bool { return !is(text) })
}

// constant returns what a measure gives for all of an element's texts, or 0 if that varies.
func (d *draft) constant(e *element, measure func(string) int) int {
	n := measure(d.texts[e][0])
	return n * flag(d.each(e, func(text string) bool { return measure(text) == n }))
}

// settleSpaces tells single spaces from tabs, from the gaps between aligned columns, and from padding.
func (d *draft) settleSpaces() {
	for i, e := range d.elements {
		switch first := d.texts[e][0]; {
		case e.kind != space || i == 0 || i == len(d.elements)-1:
		case strings.Trim(first, "\t") == "" && d.each(e, func(text string) bool { return text == first }):
			e.kind, e.text = literal, first
		case d.padding(i) && !d.each(e, func(text string) bool { return text == " " }),
			d.elements[i-1].kind == field && d.elements[i+1].kind == field && d.each(e, func(text string) bool { return text != " " }):
			e.kind = wide
		}
	}
}

func countWords(text string) int {
	return len(strings.FieldsFunc(text, func(c rune) bool { return c == ' ' || c == '\t' }))
}

// classify says what each field takes: as much as it can while a line is still cut in only one way.
func (d *draft) classify() (ok bool) {
	var run []*element // fields of text with no more than single spaces and numbers between them
	for i, e := range d.elements {
		if e.kind == literal || e.kind == wide {
			d.bound(run)
			run = nil
		}
		if e.kind != field {
			continue
		}
		if d.each(e, func(text string) bool { return numberLength(text) == len(text) }) {
			e.class = numberClass
		}
		if i+1 < len(d.elements) && d.elements[i+1].kind == field && !d.abut(e, d.elements[i+1]) {
			return false
		} else if e.class == textClass {
			run = append(run, e)
		}
	}
	d.bound(run)
	d.prepare()
	for _, f := range d.fields {
		isProse := f == d.elements[len(d.elements)-1] && f.class == textClass && f.excluded != nil && (f.isSpread() || !d.each(f, func(text string) bool { return countWords(text) < 3 }))
		if isProse || !d.each(f, func(text string) bool {
			return !slices.ContainsFunc(f.excluded, func(separator string) bool { return strings.Contains(text, separator) }) && (f.class != textClass || !strings.Contains(text, "\t"))
		}) {
			f.class, f.count = anyClass, 0
		}
	}
	return true
}

// abut finds where a field ends that has another right after it.
func (d *draft) abut(left, right *element) (ok bool) {
	if left.class == numberClass && d.each(right, func(text string) bool { return text != "" && !isDigit(text[0]) }) ||
		d.each(left, func(text string) bool { return text != "" && !isDigit(text[len(text)-1]) }) && d.each(right, func(text string) bool { return numberLength(text) > 0 }) {
		return true
	}
	left.class, left.count = charsClass, d.constant(left, utf8.RuneCountInString)
	return left.count > 0
}

// bound fixes the number of words in all fields of a run but the one that is most like prose.
func (d *draft) bound(run []*element) {
	freedom := func(e *element) int {
		words := d.constant(e, countWords)
		return 4*flag(words == 0) + flag(words > 1)*(1+flag(!strings.ContainsAny(d.texts[e][0], "0123456789")))
	}
	var free *element
	for _, e := range run {
		if freedom(e) > 0 && (free == nil || freedom(e) >= freedom(free)) {
			free = e
		}
	}
	for _, e := range run {
		if words := d.constant(e, countWords); len(run) > 1 && e != free && words > 0 {
			e.class, e.count = wordsClass, words
		}
	}
}
