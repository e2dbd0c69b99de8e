package text

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The kinds of JSON value, as bits. The cells of CSV have none.
const (
	jsonString = 1 << iota
	jsonNumber
	jsonBoolean
	jsonNested
)

// Profile is what all values of a column have in common. It has none of them.
type Profile struct {
	Values bool // some cell is not null or blank
	Spaced bool // some cell is blank, or has spaces around it
	Kinds  int
	// Fits has the spellings that every value has, and loses nothing by.
	Fits []Fit
	// Doubt means that some value has different meanings under two of those.
	Doubt bool
	// ISO is set if all are dates as ISO 8601 has them. Clock means that some have a time.
	ISO   *Form
	Clock bool
}

// Fit is a spelling of numbers or dates, by its place in spellings, and what the numbers need.
type Fit struct {
	Spelling      int
	Digits, Scale int // before and after the point
	// Float means that some are no plain decimals, and Inexact that a double would change some.
	Float, Inexact bool
}

// candidates leaves out the spellings that do not say the century, and those that ISO covers.
var candidates = func() (all []Fit) {
	for i, s := range spellings {
		if s.layout == "" || strings.Contains(s.layout, "2006") && !strings.HasPrefix(s.layout, time.DateOnly) {
			all = append(all, Fit{Spelling: i})
		}
	}
	return all
}()

// AddCell takes a cell of CSV into account.
func (p *Profile) AddCell(cell []byte) {
	if cell == nil || p.IsText() {
		return
	}
	value := bytes.Trim(cell, " ")
	if p.Spaced = p.Spaced || len(value) < len(cell) || len(value) == 0; len(value) > 0 {
		p.add(value, true)
	}
}

// AddJSON takes a cell of JSON Lines into account, and returns it as JSON.
func (p *Profile) AddJSON(cell []byte) []byte {
	if cell == nil {
		return nil
	}
	value, kind := valueOf(cell), jsonNumber
	switch value[0] {
	case '"':
		kind = jsonString
	case 't', 'f':
		kind = jsonBoolean
	case '{', '[':
		kind = jsonNested
	}
	if !p.Values && kind == jsonNumber {
		p.Values, p.Fits = true, []Fit{{}}
	}
	switch p.Kinds |= kind; {
	case p.Kinds == jsonNumber && bytes.Equal(value, []byte("-0")):
		p.add([]byte("-0.0"), true)
	case p.Kinds == jsonNumber && bytes.ContainsAny(value, "eE") && !bytes.Contains(value, []byte(".")): // which is no code here
		p.add(bytes.Replace(bytes.ToLower(value), []byte("e"), []byte(".0e"), 1), true)
	case p.Kinds == jsonNumber:
		p.add(value, true)
	case p.Kinds == jsonString && !p.IsText():
		p.add(cell, false)
	default:
		p.Values, p.Fits, p.ISO = true, nil, nil
	}
	return value
}

// IsText reports whether the values so far have nothing in common.
func (p *Profile) IsText() bool { return p.Values && len(p.Fits) == 0 && p.ISO == nil }

func (p *Profile) add(value []byte, numbers bool) {
	if !p.Values {
		p.Values, p.Fits, p.ISO = true, slices.Clone(candidates), &Form{}
		if p.addISO(value, true); p.ISO != nil {
			p.Fits = nil
		}
	} else if p.ISO != nil {
		p.addISO(value, false)
	}
	var meaning int64
	var last exactness
	kept := 0
	for i := range p.Fits {
		fit := &p.Fits[i]
		own, ok := int64(0), false
		if s := spellings[fit.Spelling]; s.layout != "" {
			t, err := time.Parse(s.layout, string(value))
			own, ok = t.Unix(), err == nil && t.Year() > 0 && t.Format(s.layout) == string(value)
		} else if numbers {
			own, ok = fit.addNumber(s, value, &last)
		}
		if ok {
			p.Doubt, meaning, p.Fits[kept] = p.Doubt || kept > 0 && own != meaning, own, *fit
			kept++
		}
	}
	p.Fits = p.Fits[:kept]
}

var isoClock = regexp.MustCompile(`^([T ])(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,6}0*)?)?(Z|\+00(?::?00)?)?$`)

func (p *Profile) addISO(value []byte, first bool) {
	day, err := time.Parse(time.DateOnly, string(value[:min(len(value), 10)]))
	form, clock := Form{}, len(value) > 10
	if err == nil && clock {
		if m := isoClock.FindSubmatch(value[10:]); m != nil {
			form = Form{Between: string(m[1]), Zone: string(m[2])}
		}
	}
	switch {
	case err != nil || day.Year() == 0 || clock && form.Between == "", !first && (form.Zone == "") != (p.ISO.Zone == ""):
		p.ISO = nil
	case clock && !p.Clock:
		*p.ISO, p.Clock = form, true
	}
}

// specials is how programs write the floats that are no numbers.
var specials = []string{"NaN", "nan", "inf", "Inf", "Infinity"}

// addNumber returns how many digits follow the point. 007, +7 and -0 are no numbers, as they would not come back.
func (f *Fit) addNumber(s *Spelling, value []byte, last *exactness) (scale int64, ok bool) {
	rest, negative := bytes.CutPrefix(value, []byte("-"))
	if len(rest) > 2 && rest[0] > '9' && slices.Contains(specials, string(rest)) {
		f.Float = true
		return 0, true
	}
	digits := func() (run []byte) {
		n := 0
		for n < len(rest) && rest[n]-'0' <= 9 {
			n++
		}
		run, rest = rest[:n], rest[n:]
		return run
	}
	lead := digits()
	whole, fraction := len(lead), 0
	if whole == 0 || lead[0] == '0' && (whole > 1 || len(rest) == 0 && negative) || s.group != "" && whole > 3 {
		return 0, false
	}
	for s.group != "" && lead[0] != '0' && len(rest) > len(s.group) && string(rest[:len(s.group)]) == s.group {
		if rest, whole = rest[len(s.group):], whole+3; len(digits()) != 3 {
			return 0, false
		}
	}
	if len(rest) > 1 && rest[0] == s.point[0] {
		rest = rest[1:]
		if fraction = len(digits()); fraction == 0 {
			return 0, false
		}
	}
	// Without a point or a sign, such as 12E4 is more likely a code.
	float := len(rest) > 1 && rest[0]|0x20 == 'e' && (fraction > 0 || rest[1] == '-' || rest[1] == '+')
	if float {
		if rest = rest[1:]; rest[0] == '-' || rest[0] == '+' {
			rest = rest[1:]
		}
		if len(digits()) == 0 {
			return 0, false
		}
	}
	if len(rest) > 0 {
		return 0, false
	}
	if whole+fraction > 15 || float {
		plain := value
		if whole > len(lead) || fraction > 0 && s.point != "." {
			plain = s.plainNumber(value)
		}
		if fraction == 0 && !float {
			if _, err := strconv.ParseInt(string(plain), 10, 64); err == nil {
				whole = min(whole, bigintDigits)
			}
		}
		f.Inexact = f.Inexact || !last.fitsDouble(plain)
	}
	f.Digits, f.Scale, f.Float = max(f.Digits, whole), max(f.Scale, fraction), f.Float || float
	return int64(fraction), true
}

// exactness remembers the last answer of fitsDouble, which is slow, and is asked the same for most spellings of a value.
type exactness struct {
	number []byte
	fits   bool
}

func (e *exactness) fitsDouble(number []byte) bool {
	if !bytes.Equal(number, e.number) {
		e.number, e.fits = number, fitsDouble(string(number))
	}
	return e.fits
}

// fitsDouble reports whether a double gives back all digits of a number.
func fitsDouble(number string) bool {
	significant := func(text string) string {
		mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
		return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
	}
	f, err := strconv.ParseFloat(number, 64)
	digits := significant(number)
	return err == nil && (digits == "" || digits == significant(strconv.FormatFloat(f, 'e', -1, 64)) || digits == significant(strconv.FormatFloat(f, 'e', len(digits)-1, 64)))
}
