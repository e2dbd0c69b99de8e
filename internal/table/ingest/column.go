package ingest

import (
	"bytes"
	"slices"

	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/sheet"
	"varve.example/varve/internal/table/text"
)

// kind is what a source says of a value.
type kind byte

const (
	null    kind = iota
	untyped      // text, which is a number or a date if all of its column is
	words        // text, whatever it looks like
	number
	boolean
	moment // a date, or that and a time, in ISO 8601
	nested // JSON
)

type cell struct {
	kind kind
	text []byte
}

// column is one of the table's. Its type is the one that SQL would give the same values in CSV or JSON Lines.
type column struct {
	sheet.Column
	place            int // in a row of the source
	profile          text.Profile
	filled, hasWords bool
	form             text.Form
	// becomes is the kind of its untyped cells.
	becomes kind
	// lead is how many more of those look like numbers or dates than do not, and odd the first that does not.
	lead int64
	odd  []byte
}

// weigh goes only by the ends of a value.
func (c *column) weigh(value []byte) {
	switch digits := bytes.TrimPrefix(bytes.TrimSpace(value), []byte("-")); {
	case len(value) == 0:
	case len(digits) > 0 && digits[0]-'0' <= 9 && digits[len(digits)-1]-'0' <= 9:
		c.lead++
	default:
		if c.lead--; c.odd == nil && len(bytes.TrimSpace(value)) > 0 {
			c.odd = clip(value)
		}
	}
}

func (c *column) observe(v cell) {
	switch c.filled = c.filled || v.kind != null; v.kind {
	case null:
	case untyped:
		c.profile.AddCell(v.text)
		c.weigh(v.text)
	case words, moment:
		if !c.hasWords || !c.profile.IsText() { // or else more of them tell nothing
			c.profile.AddJSON(text.JSONCell(v.text, true))
		}
		c.hasWords = true
	default:
		c.profile.AddJSON(v.text)
	}
}

// settleColumns gives them their names and types. With verbatim, all stay text.
func (f *found) settleColumns(habits text.Habits, verbatim bool) {
	f.columns = slices.DeleteFunc(f.columns, func(c *column) bool { return c.Name == "" && !c.filled })
	given, samples := make([]sheet.Column, len(f.columns)), make([]text.Sample, len(f.columns))
	for i, c := range f.columns {
		given[i], samples[i] = c.Column, text.Sample{Profile: &c.profile, Semicolons: f.semicolons}
	}
	habits = habits.Evident(samples)
	for i, name := range rows.Distinct(given) {
		c, typing := f.columns[i], text.TypeOf(samples[i:i+1], habits)
		if name != c.Name {
			f.warn("column %d is named %.80q, as it has no name of its own", i+1, name)
		}
		c.Name, c.Type, c.form, c.becomes = name, typing.Type, typing.Forms[0], number
		switch isDate := c.Type == text.Date || c.Type == text.Timestamp || c.Type == text.TimestampTZ; {
		case verbatim, isDate && c.profile.Kinds != 0 && c.form.Layout != "":
			c.Type, c.becomes = text.Varchar, words
		case isDate:
			c.becomes = moment
		case c.Type == text.Varchar:
			if c.becomes = words; typing.Doubt != "" && c.profile.Kinds == 0 {
				f.warn("%.80q stays text, as its values are ambiguous; the recipe's field %s settles that", name, typing.Doubt)
			} else if c.lead > 0 && c.odd != nil {
				f.warn("%.80q stays text, as it has values such as %.80q among its numbers or dates", name, c.odd)
			}
		}
	}
}

func (f *found) names() []string {
	names := make([]string, len(f.columns))
	for i, c := range f.columns {
		names[i] = c.Name
	}
	return names
}

// settled appends a cell for each column. None is untyped, and numbers and dates have their plain spelling.
func (f *found) settled(all, row []cell) []cell {
	for _, c := range f.columns {
		var v cell
		if c.place < len(row) {
			v = row[c.place]
		}
		if v.kind == untyped {
			v = c.typed(v.text)
		}
		all = append(all, v)
	}
	return all
}

func (c *column) typed(value []byte) cell {
	if c.becomes == words {
		return cell{words, value}
	}
	if value = bytes.Trim(value, " "); len(value) == 0 {
		return cell{}
	}
	return cell{c.becomes, c.form.Plain(value)}
}
