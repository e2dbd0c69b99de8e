package extract

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type elementKind int

const (
	literal elementKind = iota
	space               // one or more
	wide                // between fields two or more, or a tab; beside punctuation any padding, or none
	field
)

// class is what a field takes.
type class string

const (
	textClass   class = ""       // anything but the separators beside it, and tabs
	anyClass    class = "any"    // those too
	numberClass class = "number" // also dates, times and addresses that are made of digits
	wordsClass  class = "words"
	charsClass  class = "chars"
)

// In a field's name, keyName stands for {@}, and keyMark for the * that its value replaces.
const keyName, keyMark = "\x00@", "\x00*"

// element is part of a pattern. The text of a field is its column's name, or empty if its value is not wanted.
type element struct {
	kind  elementKind
	text  string
	class class
	count int // of words or characters

	excluded   []string
	mayBeEmpty bool
}

func (e *element) isUnwanted() bool { return e.kind == field && e.text == "" }

func (e *element) isSpread() bool { return strings.Contains(e.text, keyMark) }

var (
	escapeLiteral = strings.NewReplacer(`\`, `\\`, `{`, `\{`, `}`, `\}`)
	escapeName    = strings.NewReplacer(keyName, "@", keyMark, "*", `\`, `\\`, `{`, `\{`, `}`, `\}`, `:`, `\:`, `*`, `\*`, `@`, `\@`)
)

func (e *element) String() string {
	switch name := escapeName.Replace(e.text); {
	case e.kind == literal:
		return escapeLiteral.Replace(e.text)
	case e.kind == space:
		return " "
	case e.kind == wide:
		return "  "
	case e.class == textClass:
		return "{" + name + "}"
	case e.class == wordsClass && e.count == 1:
		return "{" + name + ":word}"
	case e.count > 0:
		return fmt.Sprintf("{%s:%d %s}", name, e.count, e.class)
	default:
		return fmt.Sprintf("{%s:%s}", name, e.class)
	}
}

// pattern describes a line.
type pattern struct {
	indent   int
	elements []*element
	fields   []*element
	// label is how much constant text names the line, and detail how much else the pattern asks of it.
	label, detail int
}

func (p *pattern) String() string {
	text := strings.Repeat(" ", p.indent)
	for _, e := range p.elements {
		text += e.String()
	}
	return text
}

func (p *pattern) isBare() bool { return len(p.elements) == 1 && len(p.fields) == 1 }

// maxElements is the most in a pattern, and so the depth of a match.
const maxElements = 20_000

var (
	patternToken = regexp.MustCompile(`(?s)^(?:( +)|\{((?:[^\\{}:]|\\.)*)(?::([^{}]*))?\}|(\t|(?:[^\\{} \t]|\\.)+))`)
	nameToken    = regexp.MustCompile(`(?s)\\.|\*|^@$`)
	escapedChar  = regexp.MustCompile(`(?s)\\(.)`)
	countedClass = regexp.MustCompile(`^([1-9]\d{0,5}) (words|chars)$`)
)

func parsePattern(text string) (*pattern, error) {
	rest := strings.TrimLeft(text, " ")
	p := &pattern{indent: len(text) - len(rest)}
	for rest = strings.TrimRight(rest, " "); rest != ""; {
		m := patternToken.FindStringSubmatch(rest)
		if m == nil {
			return nil, invalid(`it has a stray brace or backslash at %.20q; write \{, \} or \\ for one that is text`, rest)
		}
		e := &element{kind: literal, text: escapedChar.ReplaceAllString(m[4], "$1")}
		switch rest = rest[len(m[0]):]; {
		case m[1] == " ":
			e.kind = space
		case m[1] != "":
			e.kind = wide
		case m[4] == "":
			if err := e.parseField(m[2], m[3]); err != nil {
				return nil, err
			}
		}
		p.elements = append(p.elements, e)
	}
	if len(p.elements) == 0 || len(p.elements) > maxElements {
		return nil, invalid("it must have from 1 to %d parts", maxElements)
	}
	p.prepare()
	return p, nil
}

func (e *element) parseField(name, takes string) error {
	e.kind, e.class = field, class(takes)
	e.text = nameToken.ReplaceAllStringFunc(name, func(token string) string {
		if token[0] == '\\' {
			return token[1:]
		}
		return "\x00" + token
	})
	if m := countedClass.FindStringSubmatch(takes); m != nil {
		e.class = class(m[2])
		e.count, _ = strconv.Atoi(m[1]) // which the pattern has passed
	} else if takes == "word" {
		e.class, e.count = wordsClass, 1
	} else if e.class != textClass && e.class != anyClass && e.class != numberClass {
		return invalid("a field cannot take %.40q; use number, word, any, N words or N chars", takes)
	}
	return nil
}

func isWordChar(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) || unicode.IsMark(c) }

// prepare works out all that follows from the elements.
func (p *pattern) prepare() {
	p.fields, p.label, p.detail = nil, 0, 0
	last := -1
	for i, e := range p.elements {
		switch e.kind {
		case literal:
			for _, c := range e.text {
				if p.detail += 2; isWordChar(c) || last < 0 {
					p.label++
				}
			}
		case field:
			if e.excluded, e.mayBeEmpty = nil, len(p.elements) > 1 && e.text != keyName; e.class != textClass && e.class != anyClass {
				p.detail++
			}
			if last >= 0 {
				separate(p.elements[last], p.elements[last+1:i], e)
			}
			p.fields, last = append(p.fields, e), i
		default:
			p.detail++
		}
	}
}

// separate tells two fields what stands between them. A value that has that too could be cut in more than one way.
func separate(left *element, between []*element, right *element) {
	separator, hasLiteral := "", false
	for _, e := range between {
		if hasLiteral = hasLiteral || e.kind == literal; e.kind == space {
			separator += " "
		}
		separator += e.text
	}
	if !hasLiteral {
		if left.mayBeEmpty, right.mayBeEmpty, separator = false, false, "  "; len(between) == 0 || between[0].kind == space {
			return
		}
	}
	left.excluded = append(left.excluded, separator)
	if right.class != numberClass || separator == "," { // the rest of a date has the dash that is before it
		right.excluded = append(right.excluded, separator)
	}
}

// padding reports whether the wide space at an element stands beside punctuation.
func (p *pattern) padding(i int) bool {
	before, after := p.elements[i-1], p.elements[i+1]
	last, _ := utf8.DecodeLastRuneInString(before.text)
	first, _ := utf8.DecodeRuneInString(after.text)
	return before.kind == literal && !isWordChar(last) || after.kind == literal && !isWordChar(first)
}
