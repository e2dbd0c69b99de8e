package sqltext

import (
	"fmt"
	"strings"
)

// Tokens is a statement or a part of one. Their brackets are balanced if the statement has passed Check.
type Tokens []Token

// At returns a token, or one of the kind None.
func (ts Tokens) At(i int) Token {
	if i < 0 || i >= len(ts) {
		return Token{}
	}
	return ts[i]
}

// Opens reports whether t is an opening bracket.
func (t Token) Opens() bool {
	return t.Kind == Symbol && strings.ContainsAny(t.Text, "([{")
}

func (t Token) closes() bool {
	return t.Kind == Symbol && strings.ContainsAny(t.Text, ")]}")
}

// Past returns the index after a token, or after all that it opens.
func (ts Tokens) Past(i int) int {
	for depth := 0; i < len(ts); {
		if ts[i].Opens() {
			depth++
		} else if ts[i].closes() {
			depth--
		}
		if i++; depth <= 0 {
			break
		}
	}
	return i
}

// Inside returns what is between a bracket and its partner.
func (ts Tokens) Inside(i int) Tokens { return ts[i+1 : ts.Past(i)-1] }

// Starts reports whether the first tokens are these words or symbols.
func (ts Tokens) Starts(words ...string) bool {
	for i, word := range words {
		if !ts.At(i).Is(word) {
			return false
		}
	}
	return true
}

// Index returns where the first of some phrases starts outside brackets, or len(ts). A
// phrase's words have spaces between them. The FROM of IS DISTINCT FROM is no phrase.
func (ts Tokens) Index(phrases ...string) int {
	words := make([][]string, len(phrases))
	for i, phrase := range phrases {
		words[i] = strings.Fields(phrase)
	}
	for i := 0; i < len(ts); i = ts.Past(i) {
		for _, phrase := range words {
			if ts[i:].Starts(phrase...) && !ts.At(i-1).Is(".") && !ts.EndsComparison(i) {
				return i
			}
		}
	}
	return len(ts)
}

// EndsComparison reports whether a token is the FROM of IS [NOT] DISTINCT FROM.
func (ts Tokens) EndsComparison(i int) bool {
	return ts[i].Is("FROM") && ts.At(i-1).Is("DISTINCT") && ts.At(i-2).Is("IS", "NOT")
}

// Split cuts at the commas outside brackets. One at the end starts nothing.
func (ts Tokens) Split() (parts []Tokens) {
	start := 0
	for i := 0; i < len(ts); i = ts.Past(i) {
		if ts[i].Kind == Symbol && ts[i].Text == "," {
			parts, start = append(parts, ts[start:i:i]), i+1
		}
	}
	if start < len(ts) {
		parts = append(parts, ts[start:len(ts):len(ts)])
	}
	return parts
}

// Join undoes Split.
func Join(parts []Tokens) (ts Tokens) {
	for i, part := range parts {
		if i > 0 {
			ts = append(ts, Token{Kind: Symbol, Text: ","})
		}
		ts = append(ts, part...)
	}
	return ts
}

// List returns the SQL of each item, with something between them.
func List[T any](items []T, between string, sql func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = sql(item)
	}
	return strings.Join(parts, between)
}

// Build fills each %s of some trusted SQL with Tokens, a Token, or what fmt makes of trusted SQL.
func Build(template string, parts ...any) (ts Tokens) {
	for i, code := range strings.Split(template, "%s") {
		if i > 0 {
			switch part := parts[i-1].(type) {
			case Tokens:
				ts = append(ts, part...)
			case Token:
				ts = append(ts, part)
			default:
				ts = append(ts, Token{Kind: Code, Text: fmt.Sprint(part)})
			}
		}
		if code != "" {
			ts = append(ts, Token{Kind: Code, Text: code})
		}
	}
	return ts
}

// String returns the tokens as the engine is to read them.
func (ts Tokens) String() string {
	var text strings.Builder
	for i, t := range ts {
		if i > 0 {
			text.WriteByte(' ')
		}
		text.WriteString(t.String())
	}
	return text.String()
}

// Find returns the token that has a byte of what String returns.
func (ts Tokens) Find(offset int) Token {
	for _, t := range ts {
		if offset -= len(t.String()) + 1; offset < 0 {
			return t
		}
	}
	return Token{}
}
