package chart

import (
	"fmt"
	"regexp"
	"strings"

	"varve.example/varve/internal/plot"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/wire"
)

// class is how a column's values can be drawn.
type class int

const (
	opaque class = iota // not at all: blobs, lists and structs
	words               // as categories only
	numbers
	times
)

func classOf(c wire.SQLColumn) class {
	switch {
	case query.IsNested(c.Type) || c.Type == "BLOB" || strings.HasPrefix(c.Type, "GEOMETRY"):
		return opaque
	case c.IsNumber():
		return numbers
	case c.Type == "DATE" || strings.HasPrefix(c.Type, "TIMESTAMP"):
		return times
	}
	return words
}

// column is what is known of one.
type column struct {
	wire.ColumnSummary
	class
	index int
	// label is its name in titles and reasons, which is short however long that is.
	label string
	// present is how many rows have a value, and commonest the share of those that have the commonest.
	present   int64
	commonest float64
	// These are of its values as numbers. They are NaN if it has none.
	lo, hi, mean float64
	whole        bool
	observed
}

// maxText is how many characters of a value are shown, and tell categories apart.
const maxText = 200

func newColumn(index int, c wire.SQLColumn) *column {
	label := c.Name
	if runes := []rune(label); len(runes) > maxText {
		label = string(runes[:maxText/2]) + "…" + string(runes[len(runes)-maxText/2+1:])
	}
	return &column{ColumnSummary: wire.ColumnSummary{Name: c.Name, Type: c.Type}, class: classOf(c), index: index, label: label}
}

func (c *column) sql() string { return fmt.Sprint("c", c.index) }

func (c *column) asText() string {
	return fmt.Sprintf("left(CAST(%s AS VARCHAR), %d)", c.sql(), maxText)
}

// asNumber is SQL for a value on an axis, where a time is seconds since 1970. It is null for what no axis can
// show: NaN, infinities, numbers whose differences would overflow, and times outside the years 1 to 9999.
func (c *column) asNumber() string {
	value, lo, hi := "epoch(TRY_CAST("+c.sql()+" AS TIMESTAMP))", -62135596800.0, 253402300800.0
	switch {
	case c.class == numbers:
		value, lo, hi = "TRY_CAST("+c.sql()+" AS DOUBLE)", -1e290, 1e290
	case c.class != times:
		return "CAST(NULL AS DOUBLE)"
	case c.Type == "VARCHAR":
		value = "epoch(TRY_CAST(" + c.sql() + " || '-01' AS DATE))"
	case strings.HasSuffix(c.Type, "ZONE"): // whose cast would consult a calendar for each row
		value = "epoch_us(" + c.sql() + ") / 1e6"
	}
	return fmt.Sprintf("(CASE WHEN %s BETWEEN %s AND %s THEN %[1]s END)", value, double(lo), double(hi))
}

var (
	idName   = regexp.MustCompile(`(?i:(^|[^a-z])(id|key|uuid|zip|postcode|code|no|index))$|[a-z](Id|ID|Key)$`)
	yearName = regexp.MustCompile(`(?i)year|^yr$|^fy$`)
)

func (c *column) isContinuous() bool { return c.class == numbers || c.class == times }

func (c *column) isUnique() bool { return c.Top == "" && c.commonest == 0 }

func (c *column) isYear() bool {
	return c.class == numbers && c.whole && c.lo >= 1000 && c.hi <= 2999 && yearName.MatchString(c.label)
}

// isCounter reports whether it numbers the rows.
func (c *column) isCounter() bool {
	return c.class == numbers && c.whole && c.isUnique() && c.hi-c.lo < 1.1*float64(c.present) && (c.index == 0 || c.present > 20)
}

func (c *column) isID() bool { return (c.class == words || c.whole) && idName.MatchString(c.label) }

// isMeasure reports whether it has amounts, which are worth comparing and averaging.
func (c *column) isMeasure() bool {
	return c.class == numbers && c.lo < c.hi && !c.isID() && !c.isCounter() && !c.isYear()
}

// isTimeline reports whether other columns can be followed along it, as along the hours or the steps that a result starts with.
func (c *column) isTimeline() bool {
	return c.lo < c.hi && (c.class == times || c.isYear() || c.index == 0 && c.isCounter() && !c.isID())
}

// isSeries reports whether it has one row for each step of a timeline, as readings have and events have not.
func (c *column) isSeries() bool { return c.isUnique() && c.present <= maxPoints && c.even }

// isCategory reports whether its values put the rows into groups.
func (c *column) isCategory() bool {
	if c.class == numbers {
		return c.Distinct > 1 && c.whole && !c.isYear() && c.present >= 4*c.Distinct && (c.Distinct <= 5 || c.isID() && c.Distinct <= 50)
	}
	return c.class == words && c.Distinct > 1 && (c.present >= 2*c.Distinct || c.commonest >= 0.1)
}

// isLabel reports whether its values name the rows.
func (c *column) isLabel() bool { return c.class == words && c.Distinct > 1 && !c.isCategory() }

func (c *column) axis() plot.Axis {
	a := plot.Axis{Title: c.label, Log: c.log}
	switch {
	case c.class == times && (c.Type == "DATE" || c.Type == "VARCHAR"):
		a.Unit = plot.Dates
	case c.class == times:
		a.Unit = plot.Times
	case c.isYear():
		a.Unit = plot.Years
	case c.whole:
		a.Unit = plot.Integers
	}
	return a
}

// find returns the column of a name, in another letter case if none has just that.
func (t *table) find(name string) (found *column, _ error) {
	for _, c := range t.columns {
		if c.Name == name || found == nil && strings.EqualFold(c.Name, name) {
			found = c
		}
	}
	switch {
	case name == "":
		return nil, nil
	case found == nil && t.width > len(t.columns):
		return nil, invalid("there is no column %.80q among the first %d; select it with a query", name, maxColumns)
	case found == nil:
		return nil, invalid("there is no column %.80q at %s; there are %.400s", name, t.ref, list(t.columns, func(_ int, c *column) string { return fmt.Sprintf("%q", c.label) }))
	case found.class == opaque:
		return nil, invalid("%.80q is a %.80s, which cannot be drawn; select a part of it with a query", name, found.Type)
	}
	return found, nil
}
