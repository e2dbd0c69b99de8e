package parquet

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

const (
	dateLayout    = time.DateOnly
	clockLayout   = "15:04:05.999999999"
	instantLayout = dateLayout + "T" + clockLayout

	secondsPerDay = 24 * 60 * 60
	julianEpoch   = 2_440_588 // the Julian day of 1970-01-01
)

var units = map[schema.TimeUnitType]arrow.TimeUnit{
	schema.TimeUnitMillis: arrow.Millisecond, schema.TimeUnitMicros: arrow.Microsecond, schema.TimeUnitNanos: arrow.Nanosecond,
}

func timeName(name string, unit arrow.TimeUnit, utc bool) string {
	if utc {
		return fmt.Sprintf("%s(%s, UTC)", name, unit)
	}
	return fmt.Sprintf("%s(%s)", name, unit)
}

func fromTicks(n int64, unit arrow.TimeUnit) time.Time {
	perSecond := int64(time.Second / unit.Multiplier())
	return time.Unix(n/perSecond, n%perSecond*int64(unit.Multiplier())).UTC()
}

func toTicks(t time.Time, unit arrow.TimeUnit) int64 {
	return t.Unix()*int64(time.Second/unit.Multiplier()) + int64(t.Nanosecond())/int64(unit.Multiplier())
}

// parseTime takes years of any size, unlike time.Parse. Bad text gives a time with another.
func parseTime(layout, text string) time.Time {
	rest := strings.TrimLeft(strings.TrimPrefix(text, "-"), "0123456789")
	year, _ := strconv.ParseInt(text[:len(text)-len(rest)], 10, 32)
	t, _ := time.Parse(layout, "2000"+rest) // a leap year
	return t.AddDate(int(year)-2000, 0, 0)
}

func date() scalar {
	return scalar{
		name: "date", arrow: arrow.FixedWidthTypes.Date32,
		text: func(dst, value []byte) []byte {
			return time.Unix(signed(value)*secondsPerDay, 0).UTC().AppendFormat(dst, dateLayout)
		},
		parse: func(text string) []byte { return encodeInt(parseTime(dateLayout, text).Unix()/secondsPerDay, 4) },
	}
}

func timeOfDay(width int, unit arrow.TimeUnit, utc bool) scalar {
	s := scalar{name: timeName("time", unit, utc), arrow: &arrow.Time64Type{Unit: unit}}
	if width == 4 {
		s.arrow = &arrow.Time32Type{Unit: unit}
	}
	s.text = func(dst, value []byte) []byte {
		t := fromTicks(signed(value), unit)
		if t.Unix() < 0 || t.Unix() >= secondsPerDay { // no time of day, and must not pass for one
			return fmt.Appendf(dst, "%d%s", signed(value), unit)
		}
		return t.AppendFormat(dst, clockLayout)
	}
	s.parse = func(text string) []byte {
		t, err := time.Parse(instantLayout, "1970-01-01T"+text)
		if err != nil {
			return nil
		}
		return encodeInt(toTicks(t, unit), width)
	}
	return s
}

func timestamp(unit arrow.TimeUnit, utc bool) scalar {
	typ := &arrow.TimestampType{Unit: unit}
	if utc {
		typ.TimeZone = "UTC"
	}
	return scalar{
		name: timeName("timestamp", unit, utc), arrow: typ,
		text:  func(dst, value []byte) []byte { return fromTicks(signed(value), unit).AppendFormat(dst, instantLayout) },
		parse: func(text string) []byte { return encodeInt(toTicks(parseTime(instantLayout, text), unit), 8) },
	}
}

// int96 is the nanosecond of the day in 8 bytes, then the Julian day in 4.
func int96() scalar {
	return scalar{
		name: "timestamp(int96)", width: 12, arrow: &arrow.TimestampType{Unit: arrow.Nanosecond},
		text: func(dst, value []byte) []byte {
			t := time.Unix((signed(value[8:])-julianEpoch)*secondsPerDay, signed(value[:8]))
			return t.UTC().AppendFormat(dst, instantLayout)
		},
		parse: func(text string) []byte {
			t := parseTime(instantLayout, text)
			midnight := t.Truncate(24 * time.Hour)
			return append(encodeInt(int64(t.Sub(midnight)), 8), encodeInt(midnight.Unix()/secondsPerDay+julianEpoch, 4)...)
		},
	}
}
