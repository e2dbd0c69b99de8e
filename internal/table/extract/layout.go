// Package extract finds rows in lines of text by a layout, and learns a layout from an example.
//
// Learning has four steps. align.go searches for the place of each of the example's cells in its text.
// generalise.go turns the lines that hold the same columns into a pattern. learn.go puts patterns together into
// layouts, keeps those that give the example's rows, and picks the one that fits the file best. loosen.go
// widens that where the file shows that the example was narrow by chance.
package extract

import (
	"slices"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/yamlfile"
)

// The roles of lines.
const (
	Heading = "heading" // its values go into all rows below it, until it or an earlier heading comes again
	First   = "first"   // starts a record
	Part    = "part"    // goes on with one
	Spread  = "spread"  // is a part that repeats, and names its own columns
	Skip    = "skip"    // is passed over
)

// maxPatterns is the most in a layout.
const maxPatterns = 5000

// Layout says how lines become rows. It is part of a recipe.
type Layout struct {
	Columns yamlfile.List `yaml:"columns,flow,omitempty"`
	// Split has the characters at which each line is cut into pieces, which then count as lines.
	Split string `yaml:"split,omitempty"`
	// BlanksWithin means that a blank line does not end a record.
	BlanksWithin bool   `yaml:"blanks_within,omitempty"`
	Lines        []Line `yaml:"lines,omitempty"`
}

// Line is one kind of line.
type Line struct {
	Is       string        `yaml:"is"`
	Match    yamlfile.List `yaml:"match"`
	Optional bool          `yaml:"optional,omitempty"`
}

func (l *Line) isInRecord() bool { return l.Is != Heading && l.Is != Skip }

func invalid(format string, args ...any) error { return fault.New(fault.Invalid, format, args...) }

// rule is one pattern of a Line.
type rule struct {
	*pattern
	line int
}

// Extractor applies a Layout.
type Extractor struct {
	// Columns grows as spread lines name new ones.
	Columns []string

	layout   *Layout
	rules    []rule
	index    map[string]int
	hasFirst bool
}

// Compile checks a layout.
func (l *Layout) Compile() (*Extractor, error) {
	e := &Extractor{Columns: slices.Clone(l.Columns), layout: l, index: map[string]int{}}
	for i, name := range l.Columns {
		if _, taken := e.index[name]; taken || name == "" {
			return nil, invalid("column %d, %.80q, needs a name of its own", i+1, name)
		}
		e.index[name] = i
	}
	if !slices.ContainsFunc(l.Lines, func(line Line) bool { return line.isInRecord() }) {
		return nil, invalid("it has no line that is %s, %s or %s, and so would give no rows", First, Part, Spread)
	}
	for i, line := range l.Lines {
		if !slices.Contains([]string{Heading, First, Part, Spread, Skip}, line.Is) {
			return nil, invalid("a line cannot be %.40q; use %s, %s, %s, %s or %s", line.Is, Heading, First, Part, Spread, Skip)
		}
		e.hasFirst = e.hasFirst || line.Is == First
		for _, text := range line.Match {
			p, err := parsePattern(text)
			if err == nil {
				err = e.check(p, line.Is)
			}
			if err != nil {
				return nil, fault.About(err, "the pattern %.200q", text)
			}
			if e.rules = append(e.rules, rule{p, i}); len(e.rules) > maxPatterns {
				return nil, fault.New(fault.TooLarge, "it has more than %d patterns", maxPatterns)
			}
		}
	}
	e.guardBareHeadings()
	return e, nil
}

func (e *Extractor) check(p *pattern, role string) error {
	hasKey := slices.ContainsFunc(p.fields, func(f *element) bool { return f.text == keyName })
	if hasKey != (role == Spread) {
		return invalid("each line that is %s, and no other, has the field {@}", Spread)
	}
	for _, f := range p.fields {
		if _, known := e.index[f.text]; f.text != "" && f.text != keyName && (role == Skip || !known && (!hasKey || !f.isSpread())) {
			return invalid("%s is not a column that this line can fill", f)
		}
	}
	return nil
}

// guardBareHeadings keeps a heading that is just a field from taking a faulty row for one.
func (e *Extractor) guardBareHeadings() {
	var separators []string
	for _, r := range e.rules {
		for _, f := range r.fields {
			if e.layout.Lines[r.line].isInRecord() {
				separators = append(separators, f.excluded...)
			}
		}
	}
	slices.Sort(separators)
	for _, r := range e.rules {
		if e.layout.Lines[r.line].Is == Heading && r.isBare() && r.fields[0].class == textClass {
			r.fields[0].excluded = slices.Compact(slices.Clone(separators))
		}
	}
}
