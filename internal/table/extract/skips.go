package extract

import (
	"regexp"
	"slices"
	"strings"
)

// labelled matches the start of a line that says what the rest is: a label, a comment or a ruler.
var labelled = regexp.MustCompile(`^\s*(\pL[\pL ]*[:=]|#|//|[-=_*+~|]{3})`)

// skips returns the patterns for the lines of the example that are in no row.
func (l *learner) skips(e *Extractor, kinds []*kind) (patterns []string) {
	used, starts, groups := usedLines(kinds), []string(nil), map[string][]instance{}
	first, last := len(l.lines), 0
	for n := range used {
		first, last = min(first, n), max(last, n)
	}
	fitsUsed := func(p *pattern) bool {
		for n := range used {
			if p.fits(l.lines[n]) {
				return true
			}
		}
		return false
	}
	add := func(p *pattern) bool {
		if p == nil || fitsUsed(p) {
			return false
		} else if !slices.Contains(patterns, p.String()) {
			patterns = append(patterns, p.String())
		}
		return true
	}
	var doubtful []instance
	for n, line := range l.lines {
		if used[n] || strings.TrimSpace(line) == "" || n > last && !l.Chosen {
			continue
		}
		in, namesColumns := instance{number: n, line: line}, n < first && strings.Contains(strings.ToLower(line), strings.ToLower(l.Columns[0]))
		if role, p := e.roleOf(line); p != nil && !namesColumns && (!p.isBare() || !labelled.MatchString(line)) {
			// To pass over what looks like data takes a line that the user has chosen, and a word that tells it from data.
			if !l.Chosen || role == Heading || role == First && len(e.layout.Lines) > 1 && p.label > 0 || p.gives(in) || startOf(line) == "0" {
				continue
			} else if n > last {
				doubtful = append(doubtful, in)
				continue
			}
		}
		if label := labelled.FindString(line); label != "" {
			if p, _ := parsePattern(escapeLiteral.Replace(strings.ReplaceAll(label, "\t", " ")) + "{:any}"); add(p) {
				continue
			}
		}
		start := startOf(line)
		if groups[start] = append(groups[start], in); len(groups[start]) == 1 {
			starts = append(starts, start)
		}
	}
	for _, start := range starts {
		group := groups[start]
		if add(generalise(slices.Concat(group, slices.DeleteFunc(slices.Clone(doubtful), func(in instance) bool { return startOf(in.line) != start })), false)) {
			continue
		}
		for i := range group {
			_ = add(generalise(group[i:i+1], false)) || add(generalise(group[i:i+1], true))
		}
	}
	return patterns
}

func (p *pattern) fits(line string) bool {
	text, _ := trim(line)
	_, fits := p.match(text, nil)
	return fits
}

// roleOf returns the most exact pattern that a line fits wherever it stands, or nil.
func (e *Extractor) roleOf(line string) (role string, best *pattern) {
	for _, r := range e.rules {
		if r.fits(line) && (best == nil || r.label > best.label || r.label == best.label && r.detail > best.detail) {
			role, best = e.layout.Lines[r.line].Is, r.pattern
		}
	}
	return role, best
}
