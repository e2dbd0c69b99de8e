package extract

import (
	"slices"
	"strings"
)

// A few records cannot show which of their likenesses are chance: that each version is a number, or each file a link.
// The rest of the file can. So a pattern is loosened where that takes in lines of the sample and changes no value that
// was found before. Constant words before or between values always stay, as they tell one kind of line from another.

const (
	// leastGain is how many lines a change must take in, unless it is one of spacing. Fewer may well be faulty.
	leastGain = 3
	// maxTrials bounds the runs over the sample.
	maxTrials = 60
)

// outcome is what a layout makes of the sample.
type outcome struct {
	rows    [][]string
	misfits []string
}

func (l *learner) outcomeOf(layout *Layout) (o outcome) {
	_ = apply(layout, l.sample, Output{ // the real run meets the same error
		Row:    func(cells []string) error { o.rows = append(o.rows, slices.Clone(cells)); return nil },
		Misfit: func(_ int64, text, _ string) { o.misfits = append(o.misfits, text) },
	})
	return o
}

// keeps reports whether it has all values of an earlier one, in their order, and no more of them with a tab inside.
func (o outcome) keeps(earlier outcome) bool {
	rest := earlier.rows
	for _, row := range o.rows {
		if len(rest) > 0 && len(rest[0]) <= len(row) && slices.EqualFunc(rest[0], row[:len(rest[0])], func(was, is string) bool { return was == "" || was == is }) {
			rest = rest[1:]
		}
	}
	return len(rest) == 0 && o.tabbed() <= earlier.tabbed()
}

func (o outcome) tabbed() (n int) {
	for _, row := range o.rows {
		for _, value := range row {
			n += flag(strings.Contains(value, "\t"))
		}
	}
	return n
}

// looser is a pattern that fits more than the one that it was made from.
type looser struct {
	elements []*element
	gain     int  // the least that it must bring
	beside   bool // it does not replace that one
}

// loosen makes one change after another, as long as any is worth it.
func (l *learner) loosen(best *candidate) *Layout {
	now, trials := l.outcomeOf(best.Layout), 0
	try := func(line, at int, p *pattern, change looser) bool {
		text := (&pattern{indent: p.indent, elements: change.elements}).String()
		next, err := parsePattern(text)
		if err != nil || next.isBare() || trials == maxTrials || slices.Contains(best.Lines[line].Match, text) ||
			!slices.ContainsFunc(now.misfits, func(misfit string) bool { return next.fits(misfit) && !p.fits(misfit) }) {
			return false
		}
		trials++
		layout := *best.Layout
		layout.Lines = slices.Clone(layout.Lines)
		layout.Lines[line].Match = slices.Replace(slices.Clone(layout.Lines[line].Match), at+flag(change.beside), at+1, text)
		c, then := l.judge(&layout), l.outcomeOf(&layout)
		if c == nil || c.unasked > best.unasked || len(now.misfits)-len(then.misfits) < change.gain || !then.keeps(now) {
			return false
		}
		best, now = c, then
		return true
	}
	for again := true; again; {
		again = false
		for line := range best.Lines {
			for at := 0; at < len(best.Lines[line].Match) && best.Lines[line].Is != Skip && len(now.misfits) > 0; at++ {
				p, _ := parsePattern(best.Lines[line].Match[at]) // which has been compiled
				again = slices.ContainsFunc(p.loosenings(), func(change looser) bool { return try(line, at, p, change) }) || again
			}
		}
	}
	return best.Layout
}

// maxLoosened is the most elements of a pattern that is loosened.
const maxLoosened = 200

// loosenings returns the smallest changes first. A line may need another end and one more change at once.
func (p *pattern) loosenings() []looser {
	if len(p.elements) > maxLoosened {
		return nil
	}
	ends := p.looserEnds()
	all := append(p.looserParts(), ends...)
	for _, end := range ends {
		both := &pattern{elements: end.elements, label: p.label}
		for _, part := range both.looserParts() {
			all = append(all, looser{part.elements, leastGain, end.beside})
		}
	}
	return all
}

func (p *pattern) numbers() (n int) {
	for _, e := range p.elements {
		n += flag(e.class == numberClass)
	}
	return n
}

func (p *pattern) isLabelled() bool { return p.elements[0].kind == literal && p.label > 1 }

// looserParts changes some spacing, or what a field takes.
func (p *pattern) looserParts() (all []looser) {
	with := func(from, to int, e ...*element) []*element {
		return slices.Replace(slices.Clone(p.elements), from, to, e...)
	}
	for i, e := range p.elements {
		inner, tabs := i > 0 && i < len(p.elements)-1, i
		for tabs < len(p.elements) && p.elements[tabs].text == "\t" {
			tabs++
		}
		switch {
		case e.kind == space && inner && p.elements[i-1].kind != wide && p.padding(i): // on both sides of a mark at once, or on one
			if i+2 < len(p.elements)-1 && p.elements[i+2].kind == space {
				all = append(all, looser{with(i, i+3, &element{kind: wide}, p.elements[i+1], &element{kind: wide}), 1, false})
			}
			all = append(all, looser{with(i, i+1, &element{kind: wide}), 1, false})
		case tabs > i && inner && tabs < len(p.elements) && p.elements[i-1].text != "\t" && p.numbers() > 0: // which align, and do not separate
			all = append(all, looser{with(i, tabs, &element{kind: wide}), leastGain, false})
		case e.class == numberClass && e.text != keyName && (p.isLabelled() || p.numbers() > 1):
			all = append(all, looser{with(i, i+1, &element{kind: field, text: e.text, class: wordsClass, count: 1}), leastGain, false})
			if p.isLabelled() && i == len(p.elements)-1 { // the label tells the line, and the value is all the rest
				all = append(all, looser{with(i, i+1, &element{kind: field, text: e.text}), leastGain, false})
			}
		}
	}
	return all
}

// looserEnds lets what follows the last value vary beyond the mark that ends that, or be absent if enough is left to know the line by.
func (p *pattern) looserEnds() (all []looser) {
	kept := 0
	for i, e := range p.elements {
		if e.kind == field && e.text != "" {
			kept = i + 1
		}
	}
	at := kept + slices.IndexFunc(p.elements[kept:], func(e *element) bool { return e.kind == literal })
	if kept == 0 || at < kept || at == len(p.elements)-1 {
		return nil
	}
	mark := p.elements[at].text
	if word := strings.IndexFunc(mark, isWordChar); word == 0 {
		return nil
	} else if word > 0 {
		mark = mark[:word]
	}
	all = []looser{{append(slices.Clone(p.elements[:at]), &element{kind: literal, text: mark}, &element{kind: field, class: anyClass}), leastGain, false}}
	if p.isLabelled() || p.numbers() > 1 {
		all = append(all, looser{p.elements[:kept], leastGain, true})
	}
	return all
}
