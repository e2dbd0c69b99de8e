package sqltext

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"varve.example/varve/internal/fault"
)

// Statement is one as its user wrote it.
type Statement struct {
	Text string
	Tokens
}

var errLong = fault.New(fault.TooLarge, "a statement may have %d MiB, and %d words, values and signs", MaxStatement>>20, MaxTokens)

// Error is a fault at a place in a statement. Line and Column count from 1, and from its first token's line.
type Error struct {
	Err          error
	Line, Column int
	excerpt      string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%v\nat line %d, column %d:\n%s", e.Err, e.Line, e.Column, e.excerpt)
}

func (e *Error) Unwrap() error { return e.Err }

// FaultKind is that of the cause, which is Invalid if it has none.
func (e *Error) FaultKind() fault.Kind { return max(fault.KindOf(e.Err), fault.Invalid) }

// Blame has an error point at a token, if that is the user's and the error points nowhere yet. A refusal needs no place.
func (s Statement) Blame(t Token, err error) error {
	if _, placed := errors.AsType[*Error](err); placed || err == nil || fault.KindOf(err) == fault.Denied || t.End == 0 || int(t.At) > len(s.Text) {
		return err
	}
	const around = 60
	start := strings.LastIndexByte(s.Text[:t.At], '\n') + 1
	before := s.Text[start:t.At]
	after, _, _ := strings.Cut(s.Text[t.At:], "\n")
	e := &Error{Err: err, Line: 1, Column: utf8.RuneCountInString(before) + 1}
	if len(s.Tokens) > 0 && s.Tokens[0].At < t.At {
		e.Line += strings.Count(s.Text[s.Tokens[0].At:t.At], "\n")
	}
	tidy := func(text string) string {
		return strings.Map(func(c rune) rune { return max(c, ' ') }, strings.ToValidUTF8(text, ""))
	}
	before = tidy(before[max(len(before)-around, 0):])
	e.excerpt = "  " + before + strings.TrimRight(tidy(after[:min(len(after), around)]), " ") + "\n  " + strings.Repeat(" ", utf8.RuneCountInString(before)) + "^"
	return e
}

// Source returns the user's text for some tokens.
func (s Statement) Source(ts Tokens) string {
	if first, last := ts.At(0), ts.At(len(ts)-1); first.End > 0 && last.End > first.At && int(last.End) <= len(s.Text) {
		return s.Text[first.At:last.End]
	}
	return ts.String()
}

// Check refuses brackets that do not match, or are nested too deep.
func (s Statement) Check() error {
	var open Tokens
	for _, t := range s.Tokens {
		switch last := len(open) - 1; {
		case t.Opens() && last+1 == MaxDepth:
			return s.Blame(t, fault.New(fault.TooLarge, "brackets may be nested %d deep", MaxDepth))
		case t.Opens():
			open = append(open, t)
		case !t.closes():
		case last < 0 || !slices.Contains([]string{"()", "[]", "{}"}, open[last].Text+t.Text):
			return s.Blame(t, errors.New("syntax error: this bracket closes nothing"))
		default:
			open = open[:last]
		}
	}
	if len(open) > 0 {
		return s.Blame(open[len(open)-1], errors.New("syntax error: this bracket is not closed"))
	}
	return nil
}

// Only reads text that has one statement.
func Only(text string, d Dialect) (Statement, error) {
	s, rest, _, err := Next(text, d)
	for more := (Statement{}); err == nil && rest != ""; {
		if more, rest, _, err = Next(rest, d); len(more.Tokens) > 0 {
			return s, fault.New(fault.Invalid, "only one statement is allowed here")
		}
	}
	if err == nil {
		err = s.Check()
	}
	return s, err
}

// Unplaced reads SQL that goes into another statement. Its tokens have no place, so no error points at them there.
func Unplaced(text string) (Tokens, error) {
	s, err := Only(text, Dialect{})
	for i := range s.Tokens {
		s.Tokens[i].At, s.Tokens[i].End = 0, 0
	}
	return s.Tokens, err
}

// eachParam visits the parameters with their numbers, from 0, and returns how many there are.
func (s Statement) eachParam(visit func(at, number int)) (count int) {
	for i, t := range s.Tokens {
		if t.Kind == Param {
			n := count + 1
			if t.Text != "" {
				n, _ = strconv.Atoi(t.Text) // which gives the largest number for one that is too large
			}
			visit(i, n-1)
			count = max(count, n)
		}
	}
	return count
}

// Params returns how many values the statement needs.
func (s Statement) Params() int { return s.eachParam(func(int, int) {}) }

// Bind returns the statement with values in place of its parameters.
func (s Statement) Bind(values []Token) (Statement, error) {
	if n := s.Params(); n != len(values) {
		return s, fault.New(fault.Invalid, "the statement has %d parameters, and %d values were given", n, len(values))
	}
	if len(values) == 0 {
		return s, nil
	}
	bound := Statement{s.Text, append(Tokens(nil), s.Tokens...)}
	s.eachParam(func(at, number int) {
		if number >= 0 {
			bound.Tokens[at] = values[number].In(s.Tokens[at])
		}
	})
	return bound, nil
}
