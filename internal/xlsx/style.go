package xlsx

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// style is what a cell's format says of the meaning of its number.
type style struct {
	date, clock, elapsed bool
	// digits is how far zeros pad it, as they do a postcode.
	digits int
}

// builtIn returns a format like the one that an id stands for, if that is of dates or times.
func builtIn(id int) string {
	switch {
	case id == 22:
		return "d h"
	case id == 46:
		return "[h]"
	case 18 <= id && id <= 21, id == 32, id == 33, id == 45, id == 47:
		return "h"
	case 14 <= id && id <= 17, 27 <= id && id <= 36, 50 <= id && id <= 58:
		return "d"
	}
	return ""
}

var (
	decoration = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm`)
	elapsed    = regexp.MustCompile(`\[(h+|m+|s+)\]`)
)

func styleOf(format string) style {
	format = strings.ToLower(format)
	if len(format) > 1 && strings.Trim(format, "0") == "" {
		return style{digits: min(len(format), 30)}
	}
	bare, _, _ := strings.Cut(decoration.ReplaceAllString(format, ""), ";")
	clock := strings.ContainsAny(bare, "hs")
	return style{date: strings.ContainsAny(bare, "dy") || !clock && strings.Contains(bare, "m"), clock: clock, elapsed: elapsed.MatchString(format)}
}

func (b *Book) readStyles(part string) error {
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var sheet struct {
		Formats []format `xml:"numFmts>numFmt"`
		Cells   []format `xml:"cellXfs>xf"`
	}
	if part == "" {
		return nil
	}
	err, known := b.decode(part, &sheet), map[int]style{}
	for _, f := range sheet.Formats {
		known[f.ID] = styleOf(f.Code)
	}
	for _, f := range sheet.Cells {
		if _, is := known[f.ID]; !is {
			known[f.ID] = styleOf(builtIn(f.ID))
		}
		b.styles = append(b.styles, known[f.ID])
	}
	return err
}

// lastDay is the number of 9999-12-31.
const lastDay = 2_958_465

// number returns what a stored one means. Excel stores 4.1 as 4.0999999999999996.
func (b *Book) number(stored string, s style) Cell {
	f, err := strconv.ParseFloat(strings.TrimSpace(stored), 64)
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		return Text(stored)
	}
	if s.date || s.clock || s.elapsed {
		if c, ok := b.moment(f, s); ok {
			return c
		}
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if size := math.Abs(f); size >= 1e21 || size != 0 && size < 1e-7 {
		text = strconv.FormatFloat(f, 'e', -1, 64)
	} else if len(stored) > 15 && !strings.ContainsAny(stored, ".eE") && decimal.MatchString(stored) { // some programs store more digits than a double has
		text = stored
	}
	if s.digits > 0 && f >= 0 && f == math.Trunc(f) {
		return Text(strings.Repeat("0", max(s.digits-len(text), 0)) + text)
	}
	return Number(text)
}

func (b *Book) moment(days float64, s style) (_ Cell, ok bool) {
	if days < 0 || days > lastDay {
		return Cell{}, false
	}
	millis := int64(math.Round(days * millisPerDay))
	t := time.UnixMilli(epoch.UnixMilli() + millis).UTC()
	switch {
	case s.elapsed || !s.date && days < 1:
		return Text(fmt.Sprintf("%02d", millis/time.Hour.Milliseconds()) + t.Format(clockLayout[2:])), true
	case b.from1904:
		t = t.AddDate(0, 0, 1462)
	case t.Before(firstDay):
		t = t.AddDate(0, 0, 1)
	}
	if millis%millisPerDay == 0 && !s.clock {
		return Time(t.Format(time.DateOnly)), true
	}
	return Time(t.Format(timeLayout)), true
}
