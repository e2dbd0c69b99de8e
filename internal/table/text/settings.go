package text

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Settings is what a declaration or a recipe may say of how a file is read.
type Settings struct {
	Encoding   string `yaml:"encoding,omitempty"`
	Separator  string `yaml:"separator,omitempty"`
	Quote      string `yaml:"quote,omitempty"`
	HeaderLine *int64 `yaml:"header_line,omitempty"`
	Decimal    string `yaml:"decimal,omitempty"`
	Dates      string `yaml:"dates,omitempty"`
}

// Check spells a tab as one, and returns what is wrong with a field.
func (s *Settings) Check() (field string, _ error) {
	if s.Separator == "tab" || s.Separator == `\t` {
		s.Separator = "\t"
	}
	switch {
	case len(s.Separator) > 1 || strings.ContainsAny(s.Separator, "\"\r\n\x00"):
		return "separator", errors.New("its separator must be one ASCII character, or tab")
	case s.HeaderLine != nil && (*s.HeaderLine < 0 || *s.HeaderLine > 1000):
		return "header_line", errors.New("its header_line must be from 1 to 1000, or 0 for none")
	}
	if field, err := CheckChoices([]string{"quote", s.Quote, Doubled, Backslash, Unquoted}, []string{"decimal", s.Decimal, ".", ","}, []string{"dates", s.Dates, DayFirst, MonthFirst}); err != nil {
		return field, err
	}
	return "encoding", CheckEncoding(s.Encoding)
}

// CheckChoices takes lists of a field, its value, and those that it may have. It returns the first that has another.
func CheckChoices(choices ...[]string) (field string, _ error) {
	for _, choice := range choices {
		if field, value, allowed := choice[0], choice[1], choice[2:]; value != "" && !slices.Contains(allowed, value) {
			return field, fmt.Errorf("its %s is %.40q, and must be one of %q", field, value, allowed)
		}
	}
	return "", nil
}

// Reading returns them as the readers take them.
func (s *Settings) Reading() (Options, Habits) {
	o := Options{Encoding: s.Encoding, Separator: s.Separator, Quote: s.Quote}
	if s.HeaderLine != nil {
		o.HeaderLine = cmp.Or(*s.HeaderLine, NoHeader)
	}
	return o, Habits{s.Decimal, s.Dates}
}
